"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
INFERENCE, TRAINING = "onnxruntime==1.19.2", "onnxruntime-training-cpu==1.19.2"


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_bytes: int  # of the harness's own process
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def _peak_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM")), 0)


def ortmatrix(*arguments: object, cwd: Path, env: dict[str, str] | None = None, python: str = sys.executable) -> Timed:
    """A gate's outcome is a result, and any other exit status an error."""
    command = [python, "-m", "ortmatrix", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.monotonic(), 0
        process = subprocess.Popen(command, cwd=cwd, stdout=output, stderr=errors, env=os.environ | (env or {}))
        while process.poll() is None:
            peak = max(peak, _peak_bytes(process.pid))
            time.sleep(0.01 if time.monotonic() - started < 1 else 0.1)
        seconds = time.monotonic() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode not in (0, 5, 6):
            raise subprocess.SubprocessError(f"{command} exited with {process.returncode}:\n{errors.read()}")
        return Timed(seconds, peak, output.read())


class Targets:
    """Prints each figure beside its target. The script's exit status says whether all were met."""

    def __init__(self) -> None:
        self.missed = 0

    def judge(self, figure: str, target: str, met: bool) -> None:
        self.missed += not met
        print(f"{'met   ' if met else 'MISSED'} {figure} (target: {target})", flush=True)

    def exit(self) -> None:
        sys.exit(bool(self.missed))
