"""Whether a binary has code for this machine's GPU."""

import os

from ortmatrix.errors import Skipped


def needs_compiling(architectures: list[str] | None, gpu: str) -> bool:
    """Whether the driver must first compile PTX, which takes minutes. Raises Skipped where nothing can run."""
    if not architectures or gpu in architectures:
        return False
    cure = f"Build it with `architectures: [{gpu.removeprefix('sm_')}]`."
    refusal = Skipped(f"it has code for {', '.join(architectures)}, and this machine's GPU is {gpu}", cure)
    if not gpu.startswith("sm_"):
        if "HSA_OVERRIDE_GFX_VERSION" in os.environ or any(name.endswith("generic") for name in architectures):
            return False
        raise refusal
    own = int(gpu.removeprefix("sm_"))
    older = [(kind, int(number)) for kind, _, number in (name.partition("_") for name in architectures)]
    older = [(kind, number) for kind, number in older if number <= own]
    if not older:
        raise refusal
    # Machine code also runs on later GPUs of the same generation.
    return not any(kind == "sm" and number // 10 == own // 10 for kind, number in older)
