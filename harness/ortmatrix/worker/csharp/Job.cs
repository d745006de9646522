// A load request, and the session that it asks for.

using System.Collections.Generic;
using Microsoft.ML.OnnxRuntime;

namespace Ortmatrix;

/// <summary>ORT's name for the place where a provider's tensors live.</summary>
record DeviceMemory(string C);

record Job(
    string Provider,
    Dictionary<string, string> ProviderOptions,
    int Threads,
    long Seed,
    string Inputs,
    string Model,
    Artifacts Artifacts,
    float LearningRate,
    DeviceMemory DeviceMemory = null,
    bool Fetch = false,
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
        AppendProvider(options);
        return Artifacts == null
            ? new Inference(Model, options, Fetch ? null : DeviceMemory?.C, inputs)
            : new Trainer(Artifacts, options, LearningRate, Seed, inputs);
    }

    void AppendProvider(SessionOptions options)
    {
        switch (Provider)
        {
            case "CPUExecutionProvider":
                break;
            case "CUDAExecutionProvider":
                using (var cuda = new OrtCUDAProviderOptions())
                {
                    cuda.UpdateOptions(ProviderOptions);
                    options.AppendExecutionProvider_CUDA(cuda);
                }
                break;
            case "ROCMExecutionProvider":
                options.AppendExecutionProvider_ROCm();
                break;
            case "MIGraphXExecutionProvider":
                options.AppendExecutionProvider_MIGraphX();
                break;
            default:
                throw new KeyNotFoundException($"the C# worker does not know {Provider}");
        }
    }
}
