"""launch.py COMPILER ARGUMENT...: CMake's compiler launcher. Compiles one file, or finds its object in ccache."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys

from sharing import shared_command, uses_bridge, varies_by_cell

# Over a command whose words are joined by line ends.
PCH_OPTIONS = re.compile(r"\n(-Xclang\n)?-include(-pch)?\n(-Xclang\n)?.*cmake_pch.*")

# Neither changes an object. g++ then names a precompiled header's includes, and collects its garbage less often.
FOR_GCC = ["-fpch-deps", "--param=ggc-min-heapsize=1000000"]


class Compile:
    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.source, self.object, self.depfile = (command[command.index(flag) + 1] for flag in ("-c", "-o", "-MF"))
        # Only device code is worth the try: nearly every other file of a provider uses the bridge.
        self.past_bridge = self.source.endswith(".cu")
        # What the file included when any cell last compiled it.
        self.memo = os.path.join(os.environ["CCACHE_DIR"], "includes", _digest(self.object))
        self.output, self.outcome = b"", "compiled"

    def run(self) -> bool:
        if os.environ.get("SHARE_OBJECTS") == "0":
            return self._run(self.command)
        if not varies_by_cell(self.command):
            done = self._through_ccache(self.command)
        else:
            done = self._find_as_last_time() or self._compile_shared()
        if done:
            os.makedirs(os.path.dirname(self.memo), exist_ok=True)
            with open(self.depfile) as depfile, open(self.memo, "w") as memo:
                memo.write(depfile.read())
        return done

    def _find_as_last_time(self) -> bool:
        """Saves asking the compiler for the includes, which takes longer than a hit in ccache."""
        included = _read_depfile(self.memo)
        return (
            bool(included)
            and self._look_up(shared_command(self.command, included, self.past_bridge))
            and _read_depfile(self.depfile) == included
            and not (self.past_bridge and uses_bridge(self.object))
        )

    def _compile_shared(self) -> bool:
        included = self._list_includes()
        if not included:
            return self._through_ccache(self.command)
        exact = shared_command(self.command, included)
        hopeful = shared_command(self.command, included, True) if self.past_bridge else exact
        if hopeful != exact and self._through_ccache(hopeful) and not uses_bridge(self.object):
            return True
        return self._through_ccache(exact)

    def _list_includes(self) -> list[str]:
        """Empty where the compiler does not tell. Given an output, nvcc would write the list there."""
        at = self.command.index("-o")
        listing = [
            "-M" if word == "-MD" else word for word in self.command[:at] + self.command[at + 2 :] if word != "-c"
        ]
        listing += ["-fpch-preprocess"] if FOR_GCC[0] in listing else []  # or it reads all those headers again
        open(self.depfile, "w").close()
        return _read_depfile(self.depfile) if self._run(listing) else []

    def _look_up(self, command: list[str]) -> bool:
        self.outcome = "reused"
        return self._run(["ccache", *command], CCACHE_PREFIX="false")  # on a miss, that runs in the compiler's place

    def _through_ccache(self, command: list[str]) -> bool:
        if self._look_up(command):
            return True
        self.outcome = "compiled"
        return self._run(["ccache", *command])

    def _run(self, command: list[str], **variables: str) -> bool:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=os.environ | variables)
        self.output = done.stdout + (b"Killed\n" if done.returncode == -9 else b"")
        return done.returncode == 0


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _read_depfile(path: str) -> list[str]:
    if not os.path.exists(path):
        return []
    with open(path) as file:
        return sorted({word for word in file.read().partition(":")[2].split() if not word.endswith(("\\", ".gch"))})


def _is_unlinked(target: str) -> bool:
    """An empty object does in its place."""
    if not os.path.exists(os.environ.get("UNLINKED", "")):
        return False
    with open(os.environ["UNLINKED"]) as file:
        return target in file.read().splitlines()


def _record(outcome: str) -> None:
    with open(os.environ["OUTCOMES"], "a") as log:
        log.write(f"{outcome}\n")


def main(command: list[str]) -> int:
    if not {"-c", "-o", "-MF"} <= set(command):
        return subprocess.run(command).returncode
    if "hip" in command:  # clang would name the file's device code after its whole command
        command = [command[0], f"-cuid={_digest(command[command.index('-c') + 1])}", *command[1:]]
    if re.search(r"(^|[/-])g\+\+(-\d+)?$", os.path.realpath(command[0])):
        command = [command[0], *FOR_GCC, *command[1:]]
    job = Compile(command)
    if _is_unlinked(job.object):
        return subprocess.run(
            [command[0], "-xc", "-c", os.devnull, "-o", job.object, "-MD", "-MF", job.depfile]
        ).returncode
    done = job.run()
    if not done and job.object.endswith((".pch", ".gch")):
        # Every file that tries this empty one is then compiled without it.
        for path in (job.object, job.depfile):
            open(path, "w").close()
        return 0
    plain = PCH_OPTIONS.sub("", "\n".join(command)).split("\n")
    if not done and plain != command:
        job = Compile(plain)
        done = job.run()
        _record("without_precompiled_header")
    _record(job.outcome if done else "failed")
    sys.stdout.buffer.write(job.output)
    return 0 if done else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
