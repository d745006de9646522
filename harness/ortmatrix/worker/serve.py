"""Answers the harness's requests: one line of JSON each way, on a socket that ORT cannot print to."""

from __future__ import annotations

import gc
import hashlib
import importlib
import json
import os
import platform
import select
import socket
import sys
import time
import traceback
from typing import Any, Iterator

from .driver import Driver
from .generation import Generator
from .memory import MemoryWatch, held_bytes, use_small_pages
from .messages import Answered, ClockTrials, Feed, FilePath, Greeting, Job, Loaded, Probed, Served, Timed, Window
from .timing import time_samples, time_with_waits, waited_for_a_core
from .turns import go_through, repeat
from .values import Values, read_values, write_values
from .watching import Watch, digest


def _sibling(name: str) -> Any:
    """Imported on demand: each needs something that only some binaries bring."""
    return importlib.import_module(f".{name}", __package__)


def _channel() -> int:
    return int(os.environ["ORTMATRIX_CHANNEL"])


def _threads() -> int:
    return len(os.listdir("/proc/self/task"))


class Requests:
    """One method for each request. The harness names the method, so that its arguments and reply are checked."""

    driver: Driver
    session: Any
    sessions: list[Any]  # that one first
    service: Any
    inputs: Values
    memory: MemoryWatch
    from_plugin: list[str]
    watching: Watch | None = None
    lingers = fed = False

    def preload(self, *, driver: str, site: FilePath) -> dict[str, bool]:
        """Imports what does not depend on the runtime, for `fork`."""
        if site:
            sys.path.insert(0, site)
        _sibling("forking")
        if driver == "python":
            _sibling("arrays")
        return {"can_fork": _threads() == 1 and "onnxruntime" not in sys.modules}

    def fork(self, *, folder: FilePath, descriptors: list[int]) -> dict[str, int]:
        return {"pid": _sibling("forking").fork(_channel(), *descriptors, folder, main)}

    def hello(
        self, *, driver: str, site: FilePath, runtime: FilePath = None, hook: FilePath = None, plugin: FilePath = None
    ) -> Greeting:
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
        greeting: Greeting = self.driver.identify()
        greeting.update({"from_plugin": self.from_plugin, "python": f"3.{sys.version_info.minor}"})
        return greeting

    def signature(self, *, job: Job) -> dict[str, list[dict[str, Any]]]:
        return {"inputs": self.driver.signature(job)}

    def load(self, *, job: Job) -> Loaded:
        self.inputs = read_values(job["inputs"])
        job = {**job, "from_plugin": job["provider"] in self.from_plugin}
        if job.get("small_pages"):
            use_small_pages()
        self.sessions = []
        if "callers" in job:
            native = _sibling("native_loop").NativeLoop(job["native_loop"]) if job.get("native_loop") else None
            self.service = _sibling("traffic").Service(self.sessions, job["callers"], native)
        self.memory = MemoryWatch(job.get("model", ""))
        (taken,), (waited,), _, _ = time_with_waits(lambda: self._open(job), 1, 1)
        self.memory.loaded()
        gc.disable()
        surroundings = f"Python 3.{sys.version_info.minor}, {' '.join(platform.libc_ver())}"
        return Loaded(seconds=taken / 1e9, waited=waited, sees_waits=waited_for_a_core() > 0, surroundings=surroundings)

    def _open(self, job: Job) -> None:
        if "decoder" in job:
            self.session = Generator(self.driver.decoder(job), job["decoder"], self.inputs)
        else:
            self.session = (self.driver.trainer if "artifacts" in job else self.driver.session)(job, self.inputs)
        self.sessions += [self.session, *(self.driver.session(job, self.inputs) for _ in range(1, job["sessions"]))]

    def _give(self, feed: Feed | None) -> None:
        """An example or, without one, the job's own inputs again."""
        if feed or self.fed:
            inputs = read_values(feed["inputs"]) if feed else self.inputs
            self.session.feed(inputs, *([feed] if isinstance(self.session, Generator) else []))
        self.fed = bool(feed)

    def outputs(self, *, path: FilePath, feed: Feed | None = None) -> Answered:
        self._give(feed)
        started, outputs = time.perf_counter(), self.session.outputs()
        reply = Answered(seconds=time.perf_counter() - started)
        write_values(path, outputs)
        if hasattr(self.session, "read") and self.session.step == self.session.fetching_step:
            reply["digests"] = {name: digest(value) for name, value in outputs.items()}
        return reply

    def watch(self, *, digests: dict[str, int], path: FilePath) -> None:
        self.watching = Watch(self.session.read, digests, path) if digests else None

    def turn(
        self,
        *,
        warm_up: int,
        samples: int,
        steps_per_sample: int,
        singles: int = 0,
        feeds: list[Feed] | None = None,
        linger: bool = False,
    ) -> Timed:
        """`feeds` has an example for each step, those that warm up first."""
        self.lingers = linger
        if feeds:
            timed = go_through(self.session, self.watching, warm_up, feeds, self._give)
        else:
            self._give(None)
            timed = repeat(self.session, self.watching, warm_up, samples, steps_per_sample, singles)
        seen: Timed = self.watching.end_turn() if self.watching else {}
        return {**timed, "threads": _threads(), **seen}

    def window(self, *, window: Window) -> Served:
        served: Served = self.service.serve(window, self.inputs, self.watching)
        served.update(self.watching.end_turn() if self.watching else {})  # type: ignore[typeddict-item]
        return served

    def held(self) -> dict[str, int]:
        return {"bytes": held_bytes()}

    def clock(self, *, steps: int, seconds: float, most_trials: int) -> ClockTrials:
        """Each trial times the steps, a fetching step right after them, and another on the idle device."""
        step, fetching_step = self.session.step, self.session.fetching_step
        step()
        fetching_step()
        trials: list[list[int]] = []
        deadline = time.monotonic() + seconds
        while not trials or (len(trials) < most_trials and time.monotonic() < deadline):
            trials.append([*time_samples(step, 1, steps), *time_samples(fetching_step, 2, 1)])
        return {"trials": trials, "bound": step != fetching_step}

    def kernels(self) -> dict[str, list[list[str]]]:
        return {"kernels": _sibling("python_driver").kernels()}

    def weights(self) -> dict[str, str | None]:
        """A digest of the trained weights; None where the API cannot give them, as for any but float32."""
        try:
            return {"digest": hashlib.sha256(self.session.weights()).hexdigest()}
        except RuntimeError:
            return {"digest": None}

    def feed(self, *, inputs: FilePath) -> None:
        """The next batch, of the same shapes. Sessions read their inputs where these lie."""
        for name, value in read_values(inputs).items():
            memoryview(self.inputs[name]["data"])[:] = value["data"]

    def evaluate(self, *, inputs: FilePath, path: FilePath) -> None:
        write_values(path, self.session.evaluate(read_values(inputs)))

    def checkpoint(self, *, path: FilePath) -> None:
        self.session.save_checkpoint(path)

    def export(self, *, path: FilePath, outputs: list[str]) -> None:
        self.session.export(path, outputs)

    def close(self) -> dict[str, int]:
        report = self.memory.report()
        for session in self.sessions:
            session.close()
        return report

    def probe(self, *, name: str, job: Job) -> Probed:
        present, evidence = getattr(_sibling("probes"), name)(self.driver, job)
        return {"present": present, "evidence": evidence}

    def convert(self, *, job: Job, path: FilePath, target: str, blocks: bool) -> None:
        _sibling("conversion").convert(job, path, target, blocks)

    def list_operators(self, *, models: list[FilePath], path: FilePath) -> None:
        _sibling("conversion").list_operators(models, path)

    def artifacts(
        self, *, model: FilePath, folder: FilePath, trainable: list[str], frozen: list[str], load: bool
    ) -> dict[str, str]:
        return dict(_sibling("artifacts").try_artifacts(model, folder, trainable, frozen, load))


def _requests(channel: socket.socket) -> Iterator[dict[str, Any]]:
    line, descriptors = b"", []
    while True:
        data, attached, _, _ = channel.recvmsg(1 << 16, socket.CMSG_LEN(8))
        if not data:
            return
        line += data
        descriptors += [each for _, _, packed in attached for each in memoryview(packed).cast("i")]
        if line.endswith(b"\n"):
            yield {**json.loads(line), **({"descriptors": descriptors} if descriptors else {})}
            line, descriptors = b"", []


def main() -> None:
    channel = socket.socket(fileno=_channel())
    channel.set_inheritable(False)
    try:
        _serve(channel, Requests())
    finally:
        channel.detach()  # it closes with the process, so that the harness finds the status that this exits with


def _serve(channel: socket.socket, requests: Requests) -> None:
    for request in _requests(channel):
        requests.lingers = False
        try:
            reply = getattr(requests, request.pop("do"))(**request) or {}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": str(error) or type(error).__name__}
        channel.sendall(json.dumps(reply).encode() + b"\n")
        # A worker that shares a core keeps its share until it is stopped, so that the last has no easier time.
        while requests.lingers and not select.select([channel], [], [], 0)[0]:
            pass
