"""Wheels whose speed is known: copies of a real one, each slowed by an exact share."""

import zipfile
from pathlib import Path

from ortmatrix.binaries.downloads import download_wheel

SESSION = "onnxruntime/capi/onnxruntime_inference_collection.py"
# After each call it spins for a share of the time that the call took. By the wall clock, a wait for the core
# would stretch the call or cut the spin short.
SLOWED = """

def _slowed(call, clock=__import__("time").thread_time_ns):
    def slowed(*arguments, **options):
        started = clock()
        result = call(*arguments, **options)
        until = started + (clock() - started) * {factor}
        while clock() < until:
            pass
        return result
    return slowed

{method} = _slowed({method})
"""
METHODS = {
    SESSION: "Session.run",
    "onnxruntime/training/api/module.py": "Module.__call__",
    "onnxruntime/training/api/optimizer.py": "Optimizer.step",
}


# Each makes one metric worse by a known share, and leaves the undisturbed step as it is.
WORSE = {
    "load": SLOWED.format(factor=1.25, method="InferenceSession.__init__"),
    "memory": """

def _holding(call):
    def holding(self, *arguments, **options):
        if not hasattr(self, "ballast"):  # in pages of its own: malloc might reuse what loading has freed
            self.ballast = __import__("mmap").mmap(-1, {bytes}, flags=2)
            self.ballast[::4096] = bytes(len(range(0, {bytes}, 4096)))
        return call(self, *arguments, **options)
    return holding

Session.run = _holding(Session.run)
""",
    "tail": SLOWED.format(factor="(1 if next(_calls) % 25 else 3)", method="Session.run")
    + "_calls = __import__('itertools').count(1)\n",
}


def altered_wheel(requirement: str, folder: Path, additions: dict[str, str]) -> Path:
    """A copy with text added to the end of some files. Its bytes depend on nothing else, so it is installed once."""
    original, _ = download_wheel(requirement, "3.11")
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(folder / original.name, "w") as copy:
        for member in source.infolist():
            content = source.read(member) + additions.get(member.filename, "").encode()
            copy.writestr(member, content, zipfile.ZIP_STORED)
    return folder / original.name


def slowed_wheel(requirement: str, percent: float, folder: Path, note: str = "") -> Path:
    """Copies with different notes are installed apart, as two builds would be."""
    code = {name: SLOWED.format(factor=1 + percent / 100, method=method) for name, method in METHODS.items()}
    return altered_wheel(requirement, folder / f"slowed-{percent:g}", code | {SESSION: f"{code[SESSION]}# {note}\n"})
