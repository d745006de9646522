"""Reads a failed build's log for its first real error and, where the error is a known one, the cure."""

import re
from collections.abc import Sequence

from ortmatrix.errors import DISK_FULL_CURE, CutOff, Failed

OUT_OF_MEMORY_CURE = "The compiler ran out of memory. Lower `parallel` in the matrix's `build`, or add memory."
MACHINES_FAULTS = (OUT_OF_MEMORY_CURE, DISK_FULL_CURE)  # with these, the source is not to blame
KILLED = 137
_CURES = {
    r"Killed signal terminated|unable to execute command: Killed|[Oo]ut of memory|Cannot allocate memory|"
    r"virtual memory exhausted|signal 9|code=137|^Killed$": OUT_OF_MEMORY_CURE,
    r"No space left on device": DISK_FULL_CURE,
    r"does not match expected value|Hash mismatch": (
        "A dependency's archive has changed its hash. Check the new archive, put its hash in cmake/deps.txt of a "
        "checkout and build that with `source: {path: DIR}`; or use `dependencies: system`."
    ),
    r"cuda_home and cudnn_home paths must be|rocm_home paths must be|No CMAKE_(CUDA|HIP)_COMPILER|"
    r"Could NOT find (CUDA|cudnn|CUDNN)|Failed to find nvcc|provided by \"(hip|migraphx|miopen|rocblas)\"|"
    r"cudnn(_version)?\.h|migraphx_home|ROCM_HOME|NvInfer\w*\.h": (
        "The image lacks the provider's toolkit. Name a `base_image` that has it, with cuDNN for CUDA."
    ),
    r"unrecognized arguments|invalid choice|expected one argument|ambiguous option": (
        "Correct it under `flags`: `build.py --help` lists the flags of this version."
    ),
    r"Compatibility with CMake < 3\.5 has been removed": "This tag needs CMake 3. Name a `base_image` that has it.",
    r"CMake [\d.]+ or higher is required": "Name a `base_image` with a newer CMake.",
    r"Unable to locate package|has no installation candidate|Version \S+ for \S+ was not found": (
        "The base image's distribution has no such package. Check `compiler` and `packages`; "
        "`dependencies: system` needs Debian 13."
    ),
    r"Could ?n.t resolve|Could not resolve|Temporary failure resolving|Each download failed|Failed to fetch": (
        "The build could not reach the network. Set https_proxy, or use `source: debian` with `dependencies: system`."
    ),
    r"Debian's sid has HIP": "Use `dependencies: upstream`, which takes AMD's image, or name a `base_image`.",
    r"certificate (problem|verif)": "Name your certificate authority's bundle in SSL_CERT_FILE.",
}
_ERROR = re.compile(
    r"(^|[ :])(fatal )?error( ?:| \w+\d+:)|^CMake Error|^E: |undefined reference|"
    r"\[ERROR]|^\w*(Error|Exception): |^Killed$"
)
_COLOR = re.compile(r"\x1b\[[\d;]*m")


class CompileError(Failed):
    """The compiler refused a file."""

    @property
    def objects(self) -> list[str]:
        return re.findall(r"(?m)^FAILED: (?:\[code=\d+] )?(\S+\.o)\s*$", _COLOR.sub("", self.log))


def failure(doing: str, log: str, status: int) -> Failed:
    cause, cure = diagnose(log.splitlines(), status)
    in_a_file = not cure and re.search(r":\d+:(\d+:)? (fatal )?error|\(\d+\): error", cause)
    kind = CutOff if cure in MACHINES_FAULTS else CompileError if in_a_file else Failed
    # The container's own folder means nothing to a user.
    return kind(f"did not {doing}: {cause.replace('/work/src/', '')}", cure, log)


def diagnose(log: Sequence[str], status: int = 1) -> tuple[str, str]:
    """The cause and the cure. What a failing build prints last is only the echo of its first error."""
    lines = [text for line in log if (text := _COLOR.sub("", line).strip())]
    first = next((index for index, line in enumerate(lines) if _ERROR.search(line)), None)
    if first is None:
        return ("it was killed", OUT_OF_MEMORY_CURE) if status == KILLED else (" ".join(lines[-2:])[:500], "")
    # CMake puts its message on the lines that follow.
    cause = " ".join(lines[first : first + (3 if lines[first].startswith("CMake Error") else 1)])
    near = "\n".join(lines[max(first - 12, 0) : first + 12])
    cures = (cure for text in (cause, near) for pattern, cure in _CURES.items() if re.search(pattern, text, re.M))
    return cause[:500], next(cures, "")
