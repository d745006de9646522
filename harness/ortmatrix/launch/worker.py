"""The harness's handle on one worker process."""

import os
import re
import signal
import socket
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

from ortmatrix.errors import CutOff, Failed, Setback, Unsupported
from ortmatrix.launch.channel import Channel, Message
from ortmatrix.launch.supervisors import SupervisorLink
from ortmatrix.worker.arrays import to_array
from ortmatrix.worker.values import Values, read_values

_UNKNOWN_OPERATOR = "this binary does not know the operator {}. If it is a custom one, add --custom-ops."
# What the runtime says where this binary can never run the model, and how the report says it.
_UNSUPPORTED = {
    r"IR version: (\d+), max supported IR version: (\d+)": "the model has IR version {}; this binary reads up to {}",
    r"(?s)Opset (\d+) is under development.*domain (\S+) is till opset (\d+)": (
        "the model has opset {0} of {1}, and this binary supports up to {2}"
    ),
    r"Could not find an implementation for (?:the node \S*:)?(\w+)\((\d+)\)": (
        "this binary has no kernel for the operator {} as of opset {}, with these types"
    ),
    r"Could not find an implementation for (?:the node \S*:)?(\w+)": "this binary has no kernel for the operator {}",
    r"Failed to find kernel for (?:\S*\.)?(\w+)": "this binary has no kernel for the operator {}",
    r"(\w+)\(-?\d+\) is not a registered function/op": _UNKNOWN_OPERATOR,
    r"No Op registered for (\w+)": _UNKNOWN_OPERATOR,
    r"gradient builder has not been registered:? *(\w+)": "the operator {} has no gradient",
    r"/(\w+)\.(?:cc|h):\d+ .*Unsupported data type": "its {} kernel was built without this model's types",
    r"ortmatrix cannot read (.*)": "ortmatrix cannot read {}",
    r"Unknown provider name": "the C API does not take this provider by its name",
    r"NOT_IMPLEMENTED : (.{1,300})": "not implemented in this binary: {}",
}
_OUT_OF_MEMORY = re.compile(r"bad_alloc|Failed to allocate memory|MemoryError|Unable to allocate|[Oo]ut of memory")
_NO_LIBRARY = re.compile(r"(?<!\S)(lib[^\s/]+): cannot open shared object file")
# The file, line and C++ signature that ORT puts before a message. The log keeps them.
_WHERE_IN_THE_SOURCE = re.compile(
    r"\[ONNXRuntimeError] : \d+ : |/\S+\.(cc|h):\d+ [^(]{0,200}\([^)]*\)( const)?( \[.*?])?"
)
_DOING = {
    "preload": "starting",
    "fork": "starting",
    "hello": "starting",
    "load": "loading",
    "turn": "taking a step",
    "outputs": "taking a step",
    "clock": "taking a step",
}


REFUSED_A_STEP = f"error while {_DOING['outputs']}"


def _unsupported(message: str) -> Unsupported | None:
    matches = ((re.search(pattern, message), sentence) for pattern, sentence in _UNSUPPORTED.items())
    return next((Unsupported(sentence.format(*found.groups())) for found, sentence in matches if found), None)


def explain(message: str, doing: str) -> Setback:
    if unsupported := _unsupported(message):
        return unsupported
    text = " ".join(_WHERE_IN_THE_SOURCE.sub("", message).split())
    text = text if len(text) <= 500 else f"{text[:200]} ... {text[-300:]}"
    if _OUT_OF_MEMORY.search(message):
        return Failed(f"out of memory while {doing}: {text}", "Use smaller inputs, or a machine with more memory.")
    lacking = _NO_LIBRARY.search(message)
    cure = f"Install {lacking[1]}, or add its folder to LD_LIBRARY_PATH." if lacking else ""
    return Failed(f"error while {doing}: {text}", cure)


class Worker:
    def __init__(self, supervisor: SupervisorLink, origin: "Message | Worker", folder: Path, timeout: float) -> None:
        """`origin` is a request to start a process, or the worker to fork."""
        self.supervisor, self.folder, self.timeout = supervisor, folder, timeout
        self.doing, self.paused = "starting", False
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
            self.send("fork", [channel, writing], folder=folder)
            return self.supervisor.ask({"do": "adopt", **self.receive()}, [reading])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()

    def ask(self, do: str, **arguments: Any) -> Message:
        self.send(do, **arguments)
        return self.receive()

    def send(self, do: str, descriptors: Sequence[int] = (), /, **arguments: Any) -> None:
        self.doing = _DOING.get(do, f"answering '{do}'")
        try:
            self.channel.send({"do": do, **arguments}, descriptors)
        except OSError as error:
            raise self._death() from error

    def receive(self, patience: float = 0) -> Message:
        """The reply. After any error the worker is gone, and the setback holds what it printed."""
        timeout = max(self.timeout, patience)
        try:
            reply = self.channel.receive(timeout)
        except TimeoutError as error:
            cause = f"timed out after {timeout:g} s while {self.doing}"
            raise Failed(cause, "If it is only slow, raise --timeout.", self.end()["output"]) from error
        except OSError as error:
            raise self._death() from error
        if "error" in reply:
            setback = explain(reply["error"], self.doing)
            setback.log = self.end()["output"]
            raise setback
        return reply

    def outputs(self) -> Values:
        """Takes one step, and gives its outputs."""
        path = self.folder / "outputs"
        self.ask("outputs", path=path)
        return read_values(str(path))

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

    def _death(self) -> Setback:
        status, output = self.end()["status"], self.end()["output"]
        if status is None:
            return CutOff(self.supervisor.lost)
        if status == -signal.SIGABRT and (unsupported := _unsupported(output)):  # a build without exceptions
            unsupported.log = output
            return unsupported
        if status >= 0:
            last = output.strip().rpartition("\n")[2][:300]
            return Failed(f"exited with status {status} while {self.doing}{f': {last}' if last else ''}", log=output)
        name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
        starved = name == "SIGKILL" or _OUT_OF_MEMORY.search(output)
        return Failed(
            f"crashed with {name} while {self.doing}", "It may have run out of memory." if starved else "", output
        )
