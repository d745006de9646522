// Answers the harness's requests, as serve.py does: one line of JSON each way, on an inherited socket.

using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text.Json;
using System.Text.Json.Nodes;
using Microsoft.ML.OnnxRuntime;
using Microsoft.Win32.SafeHandles;

namespace Ortmatrix;

static class Serve
{
    static readonly JsonSerializerOptions SnakeCase = new() { PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower };
    const int ProcessClock = 2, ThreadClock = 3;
    static ISession session;
    static Values inputs;

    static void Main()
    {
        var descriptor = int.Parse(Environment.GetEnvironmentVariable("ORTMATRIX_CHANNEL"));
        using var channel = new FileStream(new SafeFileHandle(descriptor, true), FileAccess.ReadWrite, bufferSize: 0);
        var incoming = new StreamReader(channel);
        var outgoing = new StreamWriter(channel) { AutoFlush = true };
        while (incoming.ReadLine() is string line)
        {
            object reply;
            try
            {
                reply = Answer(JsonNode.Parse(line));
            }
            catch (Exception error)
            {
                Console.Error.WriteLine(error);
                reply = new { error = error.GetBaseException().Message };
            }
            outgoing.Write(JsonSerializer.Serialize(reply) + "\n");
        }
    }

    static object Answer(JsonNode request)
    {
        var path = (string)request["path"];
        switch ((string)request["do"])
        {
            case "hello":
                return Hello((string)request["runtime"]);
            case "load":
                return Load(request["job"].Deserialize<Job>(SnakeCase));
            case "turn":
                return Turn((int)request["warm_up"], (int)request["samples"], (int)request["steps_per_sample"]);
            case "clock":
                return Clock((int)request["steps"], (double)request["seconds"], (int)request["most_trials"]);
            case "outputs":
                session.WriteOutputs(path);
                break;
            case "weights":
                return new { digest = ((Trainer)session).DigestOfWeights() };
            case "feed":
                Feed(Values.Read((string)request["inputs"]));
                break;
            case "evaluate":
                ((Trainer)session).Evaluate(Values.Read((string)request["inputs"]), path);
                break;
            case "checkpoint":
                ((Trainer)session).SaveCheckpoint(path);
                break;
            case "export":
                ((Trainer)session).Export(path, request["outputs"].Deserialize<List<string>>());
                break;
            case "close":
                session.Dispose();
                var peak = Process.GetCurrentProcess().PeakWorkingSet64;
                var files = File.ReadLines("/proc/self/status").First(line => line.StartsWith("RssFile:"));
                var code = 1024 * long.Parse(string.Concat(files.Where(char.IsDigit)));
                return new { peak_memory_bytes = peak, own_peak_bytes = peak - code };
            default:
                throw new KeyNotFoundException($"the C# worker does not know the request '{request["do"]}'");
        }
        return new { };
    }

    static object Hello(string library)
    {
        NativeLibrary.SetDllImportResolver(
            typeof(OrtEnv).Assembly, (name, _, _) => name == "onnxruntime" ? NativeLibrary.Load(library) : IntPtr.Zero);
        var options = new EnvironmentCreationOptions { logId = "ortmatrix", logLevel = OrtLoggingLevel.ORT_LOGGING_LEVEL_ERROR };
        return new { version = OrtEnv.CreateInstanceWithOptions(ref options).GetVersionString() };
    }

    static object Load(Job job)
    {
        inputs = Values.Read(job.Inputs);
        var clock = Stopwatch.StartNew();
        session = job.Open(inputs);
        return new { seconds = clock.Elapsed.TotalSeconds, sees_waits = WaitedForACore() > 0 };
    }

    static void Feed(Values batch)
    {
        foreach (var (name, value) in batch)
            using (value)
                value.GetTensorMutableRawData().CopyTo(inputs[name].GetTensorMutableRawData());
    }

    static object Turn(int warmUp, int samples, int stepsPerSample)
    {
        TimeSamples(warmUp, stepsPerSample);
        var started = Stopwatch.GetTimestamp();
        var (before, usedBefore) = (WaitedForACore(), UsedByOwnThreads());
        var times = TimeSamples(samples, stepsPerSample);
        var (waited, used) = (WaitedForACore() - before, UsedByOwnThreads() - usedBefore);
        // Some of the wait may have fallen between the readings and the samples. Only what cannot have counts.
        var outside = (long)Stopwatch.GetElapsedTime(started).TotalNanoseconds - times.Sum();
        waited = Math.Max(waited - outside, 0);
        var own = Math.Clamp(used, 0, waited);
        return new { times, waited = waited - own, own_waits = own };
    }

    // Each trial times the steps, a fetching step right after them, and another on the idle device.
    static object Clock(int steps, double seconds, int mostTrials)
    {
        session.Step();
        session.FetchingStep();
        var trials = new List<long[]>();
        var clock = Stopwatch.StartNew();
        while (trials.Count == 0 || (trials.Count < mostTrials && clock.Elapsed.TotalSeconds < seconds))
            trials.Add(new[] { TimeSamples(1, steps)[0], TimeFetchingStep(), TimeFetchingStep() });
        return new { trials, bound = session.Bound };
    }

    static long TimeFetchingStep()
    {
        var started = Stopwatch.GetTimestamp();
        session.FetchingStep();
        return (long)Stopwatch.GetElapsedTime(started).TotalNanoseconds;
    }

    static long[] TimeSamples(int samples, int stepsPerSample)
    {
        var nanoseconds = new long[samples];
        for (var sample = 0; sample < samples; sample++)
        {
            var started = Stopwatch.GetTimestamp();
            for (var step = 0; step < stepsPerSample; step++)
                session.Step();
            nanoseconds[sample] = (long)((Stopwatch.GetTimestamp() - started) * (1e9 / Stopwatch.Frequency));
        }
        return nanoseconds;
    }

    // Nanoseconds of CPU time that the other threads of this process have had.
    static long UsedByOwnThreads() => CpuTime(ProcessClock) - CpuTime(ThreadClock);

    static long CpuTime(int clock)
    {
        var time = new long[2];
        clock_gettime(clock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    [DllImport("libc")]
    static extern int clock_gettime(int clock, [Out] long[] time);

    // Nanoseconds that this thread has been ready to run while another had its core.
    static long WaitedForACore()
    {
        const string statistics = "/proc/thread-self/schedstat";
        return File.Exists(statistics) ? long.Parse(File.ReadAllText(statistics).Split(' ')[1]) : 0;
    }
}
