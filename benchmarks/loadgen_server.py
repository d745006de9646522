"""loadgen_server.py MODEL INPUTS CALLERS SECONDS RATE [offline]: MLPerf's LoadGen on the ORT of this Python."""

import json
import queue
import re
import sys
import threading
from pathlib import Path

import mlperf_loadgen as loadgen
import numpy as np
import onnxruntime as ort

model, inputs, callers, seconds, rate, *offline = sys.argv[1:]
options, feeds, waiting = ort.SessionOptions(), dict(np.load(inputs)), queue.SimpleQueue()
options.intra_op_num_threads = 1
session = ort.InferenceSession(model, options)


def serve():
    while True:
        sample = waiting.get()
        session.run(None, feeds)
        loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(sample, 0, 0)])


def issue(samples):
    for sample in samples:
        waiting.put(sample.id)


for _ in range(10):
    session.run(None, feeds)
for _ in range(int(callers)):
    threading.Thread(target=serve, daemon=True).start()
settings, logging = loadgen.TestSettings(), loadgen.LogSettings()
settings.scenario = loadgen.TestScenario.Offline if offline else loadgen.TestScenario.Server
settings.mode = loadgen.TestMode.PerformanceOnly
settings.server_target_qps = settings.offline_expected_qps = float(rate)
settings.server_target_latency_ns, settings.min_query_count = 10**9, 1
settings.min_duration_ms = round(float(seconds) * 1000)
settings.schedule_rng_seed = int(np.random.default_rng().integers(2**31))
logging.enable_trace = False
library = loadgen.ConstructQSL(1, 1, lambda samples: None, lambda samples: None)
loadgen.StartTestWithLogSettings(loadgen.ConstructSUT(issue, lambda: None), library, settings, logging)
summary = Path("mlperf_log_summary.txt").read_text()
figures = {
    "p50": r"50\.00 percentile latency \(ns\)",
    "p99": r"99\.00 percentile latency \(ns\)",
    "rate": "amples per second",
}
print(json.dumps({name: float(re.search(rf"{label}\s*: ([\d.e+]+)", summary)[1]) for name, label in figures.items()}))
