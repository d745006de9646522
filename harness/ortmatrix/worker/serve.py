"""Answers the harness's requests: one line of JSON each way, on a socket that ORT cannot print to."""

from __future__ import annotations

import gc
import hashlib
import importlib
import json
import os
import re
import select
import sys
import time
import traceback
from typing import Any, Callable, Dict

from .driver import Driver, Job
from .values import Values, read_values, write_values

Message = Dict[str, Any]


def time_samples(step: Callable[[], Any], samples: int, steps_per_sample: int) -> list[int]:
    clock, steps, times = time.perf_counter_ns, range(steps_per_sample), []
    for _ in range(samples):
        started = clock()
        for _ in steps:
            step()
        times.append(clock() - started)
    return times


def waited_for_a_core() -> int:
    """Nanoseconds that this thread has been ready to run while another had its core."""
    try:
        with open("/proc/thread-self/schedstat", "rb") as file:
            return int(file.read().split()[1])
    except (OSError, IndexError):
        return 0


def peak_memory() -> int:
    with open("/proc/self/status") as file:
        found = re.search(r"VmHWM:\s*(\d+)", file.read())
    return int(found[1]) * 1024 if found else 0


def _sibling(name: str) -> Any:
    """Imported on demand: each needs something that only some binaries bring."""
    return importlib.import_module(f".{name}", __package__)


class Requests:
    """One method for each request."""

    driver: Driver
    session: Any
    inputs: Values
    from_plugin: list[str]

    def hello(
        self, driver: str, site: str | None, runtime: str, hook: str | None, plugin: str | None = None
    ) -> Message:
        """`runtime` is the library or, with a hook, the Python module."""
        if site:
            sys.path.insert(0, site)
        if driver == "c":
            c_api = _sibling("c_api")
            api = c_api.borrow_from_module(runtime, hook) if hook else c_api.open_library(runtime)
            self.driver = _sibling("c_driver").CDriver(api)
        elif driver in ("pytorch", "ortmodule"):
            self.driver = _sibling("torch_driver").TorchDriver(with_ortmodule=driver == "ortmodule")
        else:
            self.driver = _sibling("python_driver").PythonDriver()
        self.from_plugin = self.driver.register(plugin) if plugin else []
        return {**self.driver.identify(), "from_plugin": self.from_plugin}

    def signature(self, model: str) -> Message:
        return {"inputs": self.driver.signature(model)}

    def load(self, job: Job) -> Message:
        self.inputs = read_values(job["inputs"])
        load = self.driver.trainer if "artifacts" in job else self.driver.session
        started = time.perf_counter()
        self.session = load({**job, "from_plugin": job["provider"] in self.from_plugin}, self.inputs)
        seconds = time.perf_counter() - started
        if job.get("fetch"):
            self.session.step = self.session.fetching_step
        gc.disable()
        return {"seconds": seconds, "sees_waits": waited_for_a_core() > 0}

    def outputs(self, path: str) -> Message:
        write_values(path, self.session.outputs())
        return {}

    def turn(self, warm_up: int, samples: int, steps_per_sample: int) -> Message:
        step = self.session.step
        time_samples(step, warm_up, steps_per_sample)
        started, before = time.perf_counter_ns(), waited_for_a_core()
        times = time_samples(step, samples, steps_per_sample)
        waited = waited_for_a_core() - before
        # Some of the wait may have fallen between the readings and the samples. Only what cannot have counts.
        outside = time.perf_counter_ns() - started - sum(times)
        return {"times": times, "waited": max(waited - outside, 0)}

    def clock(self, steps: int, seconds: float, most_trials: int) -> Message:
        """Each trial times the steps, a fetching step right after them, and another on the idle device."""
        step, fetching_step = self.session.step, self.session.fetching_step
        step()
        fetching_step()
        trials: list[list[int]] = []
        deadline = time.monotonic() + seconds
        while not trials or (len(trials) < most_trials and time.monotonic() < deadline):
            trials.append([*time_samples(step, 1, steps), *time_samples(fetching_step, 2, 1)])
        return {"trials": trials, "bound": step != fetching_step}

    def kernels(self) -> Message:
        return {"kernels": _sibling("python_driver").kernels()}

    def weights(self) -> Message:
        """A digest of the trained weights; None where the API cannot give them, as for any but float32."""
        try:
            return {"digest": hashlib.sha256(self.session.weights()).hexdigest()}
        except RuntimeError:
            return {"digest": None}

    def feed(self, inputs: str) -> Message:
        """The next batch, of the same shapes. Sessions read their inputs where these lie."""
        for name, value in read_values(inputs).items():
            memoryview(self.inputs[name]["data"])[:] = value["data"]
        return {}

    def evaluate(self, inputs: str, path: str) -> Message:
        write_values(path, self.session.evaluate(read_values(inputs)))
        return {}

    def checkpoint(self, path: str) -> Message:
        self.session.save_checkpoint(path)
        return {}

    def export(self, path: str, outputs: list[str]) -> Message:
        self.session.export(path, outputs)
        return {}

    def close(self) -> Message:
        self.session.close()
        return {"peak_memory_bytes": peak_memory()}

    def probe(self, name: str, job: Job) -> Message:
        present, evidence = getattr(_sibling("probes"), name)(self.driver, job)
        return {"present": present, "evidence": evidence}

    def artifacts(self, **order: Any) -> Message:
        return dict(_sibling("artifacts").try_artifacts(**order))


def main() -> None:
    descriptor = int(os.environ["ORTMATRIX_CHANNEL"])
    os.set_inheritable(descriptor, False)
    requests = Requests()
    with open(descriptor, "rb") as incoming, open(descriptor, "wb", closefd=False) as outgoing:
        for line in incoming:
            request = json.loads(line)
            linger = request.pop("linger", False)
            try:
                reply = getattr(requests, request.pop("do"))(**request)
            except Exception as error:
                traceback.print_exc()
                reply = {"error": str(error) or type(error).__name__}
            outgoing.write(json.dumps(reply).encode() + b"\n")
            outgoing.flush()
            # A worker that shares a core keeps its share until it is stopped, so that the last has no easier time.
            while linger and not select.select([descriptor], [], [], 0)[0]:
                pass
