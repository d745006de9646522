"""Turns what a worker says, or how it ends, into an error."""

import re
import signal
from pathlib import Path

from ortmatrix.binaries.native.elf import newest_versions
from ortmatrix.errors import Failed, StatusError, Unsupported

_UNKNOWN_OPERATOR = "this binary does not know the operator {operator}. If it is a custom one, add --custom-ops."
_NO_KERNEL = "this binary has no kernel for the operator {operator}"
# What the runtime says where this binary can never run the model, and how the report says it.
_UNSUPPORTED = {
    r"IR version: (\d+), max supported IR version: (\d+)": "the model has IR version {}; this binary reads up to {}",
    r"(?s)Opset (\d+) is under development.*domain (\S+) is till opset (\d+)": (
        "the model has opset {0} of {1}, and this binary supports up to {2}"
    ),
    r"Could not find an implementation for (?:the node \S*:)?(?P<operator>\w+)\((\d+)\)": (
        _NO_KERNEL + " as of opset {1}, with these types"
    ),
    r"Could not find an implementation for (?:the node \S*:)?(?P<operator>\w+)": _NO_KERNEL,
    r"Failed to find kernel for (?:\S*\.)?(?P<operator>\w+)": _NO_KERNEL,
    r"(?P<operator>\w+)\(-?\d+\) is not a registered function/op": _UNKNOWN_OPERATOR,
    r"No Op registered for (?P<operator>\w+)": _UNKNOWN_OPERATOR,
    r"gradient builder has not been registered:? *(\w+)": "the operator {} has no gradient",
    r"/(\w+)\.(?:cc|h):\d+ .*Unsupported data type": "its {} kernel was built without this model's types",
    r"ortmatrix cannot read (.*)": "ortmatrix cannot read {}",
    r"Unknown provider name": "the C API does not take this provider by its name",
    r"NOT_IMPLEMENTED : (.{1,300})": "not implemented in this binary: {}",
}
_OUT_OF_MEMORY = re.compile(r"bad_alloc|Failed to allocate memory|MemoryError|Unable to allocate|[Oo]ut of memory")
_NO_LIBRARY = re.compile(r"(?<!\S)(lib[^\s/]+): cannot open shared object file")
_NO_VERSION = re.compile(r"(\S+: version `[^']+' not found) \(required by ([^\n]+?\.so[.\d]*)\)")
# The file, line and C++ signature that ORT puts before a message. The log keeps them.
_WHERE_IN_THE_SOURCE = re.compile(
    r"\[ONNXRuntimeError] : \d+ : |/\S+\.(cc|h):\d+ [^(]{0,200}\([^)]*\)( const)?( \[.*?])?"
)


class NoKernel(Unsupported):
    def __init__(self, cause: str, operator: str) -> None:
        super().__init__(cause)
        self.operator = operator


class IllegalInstruction(Failed):
    """The processor lacks one that the binary has used."""


class StepRefused(Failed):
    """The runtime answered a step with an error, which may be the inputs' fault."""


def explain(message: str, doing: str, output: str = "", otherwise: type[Failed] = Failed) -> StatusError:
    """`output` is what the worker printed. ORT only logs why a provider's library did not load."""
    if unsupported := _unsupported(message):
        return unsupported
    if too_old := _system_too_old(message):
        return Failed(f"error while {doing}: {too_old.cause}", too_old.cure)
    text = " ".join(_WHERE_IN_THE_SOURCE.sub("", message).split())
    text = text if len(text) <= 500 else f"{text[:200]} ... {text[-300:]}"
    if _OUT_OF_MEMORY.search(message):
        return Failed(f"out of memory while {doing}: {text}", "Use smaller inputs, or a machine with more memory.")
    if too_old := _system_too_old(output):
        return Failed(f"error while {doing}: {text.rstrip('.')}, after {too_old.cause}", too_old.cure)
    lacking = _NO_LIBRARY.search(message)
    cure = f"Install {lacking[1]}, or add its folder to LD_LIBRARY_PATH." if lacking else ""
    return otherwise(f"error while {doing}: {text}", cure)


def explain_death(status: int, doing: str, output: str) -> StatusError:
    if status == -signal.SIGABRT and (unsupported := _unsupported(output)):  # a build without exceptions
        return unsupported
    if too_old := _system_too_old(output):
        return Failed(f"ended while {doing}, after {too_old.cause}", too_old.cure)
    if status >= 0:
        last = output.strip().rpartition("\n")[2][:300]
        return Failed(f"exited with status {status} while {doing}{f': {last}' if last else ''}")
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    starved = name == "SIGKILL" or _OUT_OF_MEMORY.search(output)
    kind = IllegalInstruction if name == "SIGILL" else Failed
    return kind(f"crashed with {name} while {doing}", "It may have run out of memory." if starved else "")


def _unsupported(message: str) -> Unsupported | None:
    for pattern, sentence in _UNSUPPORTED.items():
        if found := re.search(pattern, message):
            cause = sentence.format(*found.groups(), **found.groupdict())
            return NoKernel(cause, found["operator"]) if found.groupdict() else Unsupported(cause)
    return None


def _system_too_old(text: str) -> Failed | None:
    """The loader names only the first version that it misses, so the others are read from the file."""
    found = _NO_VERSION.search(text)
    if not found:
        return None
    library = Path(found[2])
    needs = ", ".join(newest_versions(library)) if library.is_file() else ""  # else it is in an image
    cure = f"{f'It needs {needs}. ' if needs else ''}Run it on a newer system, or build it on an older one."
    return Failed(f"{found[1]} (required by {library.name})", cure)
