"""supervisor.py SOCKET: starts, stops, continues and ends workers for the harness.

One runs on the host and one in each container, so a worker is handled alike in both. When the harness
goes, however it goes, the socket closes and every worker is killed.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import json
import os
import resource
import selectors
import signal
import socket
import subprocess
import sys
from typing import Any, Callable

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
KEPT_BYTES = 64 * 1024  # of a worker's output, at its start and again at its end


def start(request: dict[str, Any], channel: int) -> Child:
    prctl = ctypes.CDLL(None).prctl

    def confine() -> None:
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Where memory runs out, a worker is refused more or killed, and nothing else suffers.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")
        if request["max_memory"]:
            with contextlib.suppress(ValueError):  # a lower hard limit stands
                resource.setrlimit(resource.RLIMIT_DATA, (request["max_memory"],) * 2)

    environment = {**os.environ, **request["env"], "ORTMATRIX_CHANNEL": str(channel)}
    libraries = [*request["libraries"], *filter(None, [environment.get("LD_LIBRARY_PATH")])]
    if libraries:
        environment["LD_LIBRARY_PATH"] = ":".join(libraries)
    process = subprocess.Popen(
        request["command"],
        cwd=request["folder"],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[channel],
        start_new_session=True,
        preexec_fn=confine,
    )
    assert process.stdout
    with process.stdout:
        return Child(process.pid, process.stdout.fileno(), process.wait)


def adopt(pid: int, output: int) -> Child:
    """A worker that another has forked."""

    def wait() -> int:
        status = os.waitpid(pid, 0)[1]
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    return Child(pid, output, wait)


class Child:
    def __init__(self, pid: int, output: int, wait: Callable[[], int]) -> None:
        self.pid, self.output, self.wait = pid, os.dup(output), wait
        os.set_blocking(self.output, False)
        self.head, self.tail, self.printed = b"", b"", 0

    def drain(self) -> bool:
        """Takes what the worker has printed, so that it never blocks. False once there is no more."""
        try:
            data = os.read(self.output, 1 << 20)
        except BlockingIOError:
            return True
        room = KEPT_BYTES - len(self.head)
        self.head, self.tail = self.head + data[:room], (self.tail + data[room:])[-KEPT_BYTES:]
        self.printed += len(data)
        return bool(data)

    def stop(self) -> None:
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def pin(self, cores: list[int], one_each: bool) -> None:
        """The main thread gets the first core, and the threads of each pool the others, one each. Or all share all."""
        with contextlib.suppress(OSError):  # it has died, or its container has other cores
            os.sched_setaffinity(self.pid, cores[:1] if one_each else cores)
            threads = sorted(set(map(int, os.listdir(f"/proc/{self.pid}/task"))) - {self.pid})
            for thread, core in zip(threads, itertools.cycle(cores[1:] or cores)):
                os.sched_setaffinity(thread, [core] if one_each else cores)

    def end(self) -> dict[str, Any]:
        # A process that is already dying keeps the signal or status that it was dying with.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        status = self.wait()
        self.drain()
        os.close(self.output)
        dropped = self.printed - len(self.head) - len(self.tail)
        gap = f"\n[{dropped:,} bytes left out]\n".encode() if dropped else b""
        return {"status": status, "output": (self.head + gap + self.tail).decode(errors="replace")}


class Supervisor:
    def __init__(self, control: socket.socket) -> None:
        self.control = control
        self.children: dict[int, Child] = {}
        self.adopts = ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1) == 0  # an emulator may refuse
        self.selector = selectors.DefaultSelector()
        self.selector.register(control, selectors.EVENT_READ)

    def serve(self) -> None:
        while True:
            for key, _ in self.selector.select():
                if key.data is None:
                    if not self.answer():
                        return
                    break  # the request may have closed a pipe that is still in this list
                if not key.data.drain():
                    self.selector.unregister(key.fd)

    def answer(self) -> bool:
        # A user's image may have Python 3.8, which lacks socket.recv_fds.
        line, attached, _, _ = self.control.recvmsg(1 << 16, socket.CMSG_LEN(4))
        descriptors = [int.from_bytes(data, sys.byteorder) for _, _, data in attached]
        if not line:
            return False
        try:
            reply = self.obey(json.loads(line), descriptors)
        except (OSError, subprocess.SubprocessError) as error:
            reply = {"error": str(error)}
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        self.control.sendall(json.dumps(reply).encode() + b"\n")
        return True

    def obey(self, request: dict[str, Any], descriptors: list[int]) -> dict[str, Any]:
        if request["do"] in ("start", "adopt"):
            child = start(request, *descriptors) if request["do"] == "start" else adopt(request["pid"], *descriptors)
            self.children[child.pid] = child
            self.selector.register(child.output, selectors.EVENT_READ, child)
            return {"pid": child.pid, "adopts": self.adopts}
        child = self.children[request["pid"]]
        if request["do"] == "end":
            with contextlib.suppress(KeyError):
                self.selector.unregister(child.output)
            return self.children.pop(request["pid"]).end()
        if request["do"] == "pin":
            child.pin(request["cores"], request["one_each"])
        elif request["do"] == "stop":
            child.stop()
        else:
            os.kill(child.pid, signal.SIGCONT)
        return {}


def main(address: str) -> None:
    control = socket.socket(socket.AF_UNIX)
    control.connect(address)
    supervisor = Supervisor(control)
    try:
        with contextlib.suppress(ConnectionError):
            supervisor.serve()
    finally:
        for child in supervisor.children.values():
            child.end()


if __name__ == "__main__":
    main(sys.argv[1])
