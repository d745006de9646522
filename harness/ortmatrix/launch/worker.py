"""The harness's handle on one worker process."""

import os
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ortmatrix.errors import CutOff, Failed, StatusError
from ortmatrix.launch.channel import Channel, Message
from ortmatrix.launch.failures import StepRefused, explain, explain_death
from ortmatrix.launch.supervisors import SupervisorLink
from ortmatrix.launch.watch import Watch
from ortmatrix.worker.arrays import to_array
from ortmatrix.worker.messages import Timed
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import Values, read_values

Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")
Request = Callable[Concatenate[Requests, Arguments], Reply]

_STEPS = (Requests.turn, Requests.window, Requests.outputs, Requests.clock)
_DOING: dict[object, str] = {
    **dict.fromkeys([Requests.preload, Requests.fork, Requests.hello], "starting"),
    **dict.fromkeys(_STEPS, "taking a step"),
    Requests.load: "loading",
}
# After these the files are checked: the first two read them, and a library stays mapped until the last.
_CHECKED = (Requests.hello, Requests.load, Requests.close)


class Worker:
    def __init__(
        self,
        supervisor: SupervisorLink,
        origin: "Message | Worker",
        folder: Path,
        timeout: float,
        digests: Mapping[Path, str],
        compile_seconds: float = 0,
    ) -> None:
        """`origin` is a request to start a process, or the worker to fork. Until it has taken a step, a load or a
        step may take `compile_seconds`."""
        self.supervisor, self.folder, self.timeout = supervisor, folder, timeout
        self.doing, self.paused, self.compile_seconds = "starting", False, compile_seconds
        self.watch, self.request = Watch(digests), object()
        self.ending: Message | None = None
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        with closing(theirs), ExitStack() as on_error:
            on_error.callback(self.channel.close)
            if isinstance(origin, Worker):
                started = origin._fork(folder, theirs.fileno())
            else:
                started = supervisor.ask({"do": "start", "folder": folder, **origin}, [theirs.fileno()])
            on_error.pop_all()
        self.pid, self.may_fork = started["pid"], started["adopts"]

    def _fork(self, folder: Path, channel: int) -> Message:
        reading, writing = os.pipe()
        with open(reading), open(writing, "w"):
            self.send(Requests.fork, folder=folder, descriptors=[channel, writing])
            return self.supervisor.ask({"do": "adopt", **self.receive()}, [reading])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()

    def ask(self, request: Request[Arguments, Reply], /, *none: Arguments.args, **arguments: Arguments.kwargs) -> Reply:
        self.send(request, *none, **arguments)
        reply: Reply = self.receive()
        return reply

    def send(self, request: Request[Arguments, Any], /, *none: Arguments.args, **arguments: Arguments.kwargs) -> None:
        message: Message = {"do": request.__name__, **arguments}
        self.request, self.doing = request, _DOING.get(request, f"answering '{request.__name__}'")
        self.watch.add(message.get("job"))
        try:
            self.channel.send(message, message.pop("descriptors", ()))
        except OSError as error:
            self._check_files()
            raise self._death() from error

    def receive(self, patience: float = 0) -> Any:
        """The reply. After any error the worker is gone, and the error holds what it printed."""
        compiling = self.compile_seconds if self.request in (Requests.load, *_STEPS) else 0
        if self.request in _STEPS:
            self.compile_seconds = 0
        try:
            reply = self._reply(max(self.timeout, patience, compiling))
        except StatusError:
            self._check_files()  # a file that was changed under the worker is the better explanation
            raise
        if self.request in _CHECKED:
            self._check_files()
        return reply

    def _check_files(self) -> None:
        try:
            self.watch.check()
        except CutOff:
            self.end()
            raise

    def _reply(self, timeout: float) -> Message:
        try:
            reply = self.channel.receive(timeout)
        except TimeoutError as error:
            cause = f"timed out after {timeout:g} s while {self.doing}"
            raise Failed(cause, "If it is only slow, raise --timeout.", self.end()["output"]) from error
        except OSError as error:
            raise self._death() from error
        if "error" in reply:
            problem = explain(
                reply["error"], self.doing, self.end()["output"], StepRefused if self.request in _STEPS else Failed
            )
            problem.log = self.end()["output"]
            raise problem
        return reply

    def outputs(self) -> Values:
        """Takes one step, and gives its outputs."""
        path = self.folder / "outputs"
        self.ask(Requests.outputs, path=path)
        return read_values(str(path))

    def steps(self, count: int = 1) -> Timed:
        """Each timed on its own."""
        return self.ask(Requests.turn, warm_up=0, samples=count, steps_per_sample=1)

    def loss(self) -> float:
        """Takes one training step."""
        return float(to_array(self.outputs()["loss"]).mean())

    def pause(self) -> None:
        """An idle thread pool spins, and would slow whichever worker has the turn."""
        self.supervisor.ask({"do": "stop", "pid": self.pid})
        self.paused = True

    def resume(self) -> None:
        if self.paused:
            self.supervisor.ask({"do": "continue", "pid": self.pid})
            self.paused = False

    def pin(self, cores: list[int], one_each: bool) -> None:
        self.supervisor.ask({"do": "pin", "pid": self.pid, "cores": cores, "one_each": one_each})

    def end(self) -> Message:
        if self.ending is None:
            self.ending = {"status": None, "output": ""}
            try:
                self.ending = self.supervisor.ask({"do": "end", "pid": self.pid})
            except Failed:
                pass  # the supervisor is gone, and its workers with it
            finally:
                self.channel.close()
        return self.ending

    def _death(self) -> StatusError:
        status, output = self.end()["status"], self.end()["output"]
        if status is None:
            return CutOff(self.supervisor.lost)
        problem = explain_death(status, self.doing, output)
        problem.log = output
        return problem
