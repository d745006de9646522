// On-device training from C#: load the four artifacts, train, evaluate, save a checkpoint and export.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Security.Cryptography;
using Microsoft.ML.OnnxRuntime;

namespace Ortmatrix;

/// <summary>The files that onnxruntime.training.artifacts makes.</summary>
record Artifacts(string Training, string Eval, string Optimizer, string Checkpoint);

sealed class Trainer : ISession
{
    readonly CheckpointState state;
    readonly TrainingSession session;
    readonly OrtValue[] batch;

    public Trainer(Artifacts files, SessionOptions options, float learningRate, long seed, Values inputs)
    {
        TrainingUtils.SetSeed(seed);
        // The state holds the weights. One that was saved with the optimizer's state resumes where it stopped.
        state = CheckpointState.LoadCheckpoint(files.Checkpoint);
        session = new TrainingSession(options, state, files.Training, files.Eval, files.Optimizer);
        session.SetLearningRate(learningRate);
        batch = InOrder(inputs, training: true);
    }

    public void Step() => TrainStep().Dispose();

    public void WriteOutputs(string path)
    {
        using var outputs = TrainStep();
        new Values { ["loss"] = outputs[0] }.Write(path);
    }

    /// <summary>Forward, backward and optimizer. The first output is the loss.</summary>
    IDisposableReadOnlyCollection<OrtValue> TrainStep()
    {
        var outputs = session.TrainStep(batch);
        session.OptimizerStep();
        session.LazyResetGrad(); // or the next step's gradients would be added to these
        return outputs;
    }

    /// <summary>Forward only, with the weights as they are now.</summary>
    public void Evaluate(Values inputs, string path)
    {
        using var outputs = session.EvalStep(InOrder(inputs, training: false));
        new Values(session.OutputNames(training: false), outputs).Write(path);
    }

    /// <summary>A digest of the trained weights; null where the API cannot give them, as for any but float32.</summary>
    public string DigestOfWeights()
    {
        try
        {
            using var weights = session.ToBuffer(onlyTrainable: true);
            return Convert.ToHexString(SHA256.HashData(weights.GetTensorMutableRawData()));
        }
        catch (OnnxRuntimeException)
        {
            return null;
        }
    }

    public void SaveCheckpoint(string path) => CheckpointState.SaveCheckpoint(state, path, includeOptimizerState: true);

    /// <summary>Writes a model with these outputs, which any inference build runs.</summary>
    public void Export(string path, List<string> outputs) => session.ExportModelForInferencing(path, outputs);

    // A training session takes its inputs by position, the labels among them.
    OrtValue[] InOrder(Values inputs, bool training) => session.InputNames(training).Select(name => inputs[name]).ToArray();

    public void Dispose()
    {
        session.Dispose();
        state.Dispose(); // it must outlive the session
    }
}
