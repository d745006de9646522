"""Features as the strings in a binary show them, where no probe can or none may run."""

from ortmatrix.binaries.binary import Binary, holds_text
from ortmatrix.records import Extent, Feature

# Only a minimal build has this refusal.
MINIMAL_STRING = "ONNX format model is not supported in this build"
TELLING_STRINGS = {
    "training_ops": "ReluGrad\0",
    "optimizers": "AdamWOptimizer\0",
    "training_api": "orttraining/training_api/",
    "gradient_builder": "gradient builder has not been registered",
    "strided_tensors": "SetShapeAndStrides",
    "legacy_trainer": "orttraining/core/session/training_session.cc",
}
KERNELS = ("training_ops", "optimizers")


def is_minimal(binary: Binary) -> bool:
    return holds_text(binary.main, MINIMAL_STRING)


def read_feature(name: str, binary: Binary, extent: Extent | None) -> Feature:
    if name not in TELLING_STRINGS:
        return Feature(present=None, evidence="no string shows it, and no probe of it can run")
    spellings = {TELLING_STRINGS[name], TELLING_STRINGS[name].replace("/", "\\")}  # a path, as Windows has it
    text, present = TELLING_STRINGS[name].rstrip("\0"), any(holds_text(binary.main, each) for each in spellings)
    if not present and name in KERNELS and extent == "minimal":
        return Feature(present=None, evidence=f"this build may keep only some kernels, and {text} is not among them")
    evidence = f'the string "{text}" is {"" if present else "not "}in the binary; nothing was run'
    return Feature(present=present, evidence=evidence)
