// A load request, and the session that it asks for.

using System.Collections.Generic;
using Microsoft.ML.OnnxRuntime;

namespace Ortmatrix;

record Job(
    string Provider,
    Dictionary<string, string> ProviderOptions,
    int Threads,
    long Seed,
    string Inputs,
    string Model,
    Artifacts Artifacts,
    float LearningRate,
    bool Optimize = true)
{
    public ISession Open(Values inputs)
    {
        using var options = new SessionOptions
        {
            IntraOpNumThreads = Threads,
            InterOpNumThreads = 1,
            LogSeverityLevel = OrtLoggingLevel.ORT_LOGGING_LEVEL_ERROR, // a warning on every step would be timed too
        };
        if (!Optimize)
            options.GraphOptimizationLevel = GraphOptimizationLevel.ORT_DISABLE_ALL;
        var deviceMemory = AppendProvider(options);
        return Artifacts == null
            ? new Inference(Model, options, deviceMemory, inputs)
            : new Trainer(Artifacts, options, LearningRate, Seed, inputs);
    }

    /// <returns>ORT's name for the provider's memory, or null for the CPU.</returns>
    string AppendProvider(SessionOptions options)
    {
        switch (Provider)
        {
            case "CPUExecutionProvider":
                return null;
            case "CUDAExecutionProvider":
                using (var cuda = new OrtCUDAProviderOptions())
                {
                    cuda.UpdateOptions(ProviderOptions);
                    options.AppendExecutionProvider_CUDA(cuda);
                }
                return "Cuda";
            case "ROCMExecutionProvider":
                options.AppendExecutionProvider_ROCm();
                return "Hip";
            case "MIGraphXExecutionProvider":
                options.AppendExecutionProvider_MIGraphX();
                return "Hip";
            default:
                throw new KeyNotFoundException($"the C# worker does not know {Provider}");
        }
    }
}
