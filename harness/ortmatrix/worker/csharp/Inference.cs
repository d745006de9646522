// Inference from C#.

using System;
using System.Linq;
using Microsoft.ML.OnnxRuntime;

namespace Ortmatrix;

interface ISession : IDisposable
{
    /// <summary>Exactly what is timed. It returns when the provider says that it has finished.</summary>
    void Step();

    /// <summary>A step that ends with its outputs on the host.</summary>
    void FetchingStep() => Step();

    /// <summary>Whether Step leaves its outputs on a device.</summary>
    bool Bound => false;

    /// <summary>Takes one step, and writes its outputs.</summary>
    void WriteOutputs(string path);
}

sealed class Inference : ISession
{
    readonly InferenceSession session;
    readonly RunOptions runOptions = new();
    readonly string[] names;
    readonly OrtValue[] values;
    readonly OrtIoBinding onDevice;

    /// <param name="deviceMemory">ORT's name for a GPU's memory, or null on the CPU.</param>
    public Inference(string model, SessionOptions options, string deviceMemory, Values inputs)
    {
        session = new InferenceSession(model, options);
        names = inputs.Keys.ToArray();
        values = inputs.Values.ToArray();
        onDevice = deviceMemory == null ? null : Bind(deviceMemory);
    }

    // Inputs and outputs stay on the device, so that no copy is timed.
    OrtIoBinding Bind(string deviceMemory)
    {
        var binding = session.CreateIoBinding();
        using var device = new OrtMemoryInfo(deviceMemory, OrtAllocatorType.DeviceAllocator, 0, OrtMemType.Default);
        foreach (var (name, value) in names.Zip(values))
            binding.BindInput(name, value);
        foreach (var name in session.OutputNames)
            binding.BindOutputToDevice(name, device);
        binding.SynchronizeBoundInputs();
        return binding;
    }

    IDisposableReadOnlyCollection<OrtValue> Run() => session.Run(runOptions, names, values, session.OutputNames);

    public bool Bound => onDevice != null;

    public void FetchingStep() => Run().Dispose();

    public void Step()
    {
        if (onDevice == null)
        {
            FetchingStep();
            return;
        }
        session.RunWithBinding(runOptions, onDevice);
        onDevice.SynchronizeBoundOutputs();
    }

    public void WriteOutputs(string path)
    {
        using var outputs = Run();
        new Values(session.OutputNames, outputs).Write(path);
    }

    public void Dispose()
    {
        onDevice?.Dispose();
        session.Dispose();
    }
}
