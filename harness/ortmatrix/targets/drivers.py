"""The ways into a binary, and the kinds of step that can be taken through them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Driver:
    name: str
    loads: Literal["module", "library"] | None = None  # the part of a binary that it cannot do without
    lacking: tuple[str, str] = ("", "")  # the cause and the cure, for a binary without that part
    beneath: str | None = None  # it is a layer over this driver, and is set against it
    needs_eval_model: bool = False
    takes_settings: bool = True  # other than the threads, and custom operators
    takes_examples: bool = True  # more than one input, and prompts


@dataclass(frozen=True)
class Mode:
    name: str
    trains: bool = True
    beneath: str | None = None  # the driver of the row that it is set against, where that is not ORT's
    cpu_check: bool = False  # a GPU build that cannot be timed runs it on its CPU provider
    takes_settings: bool = True


PYTHON = Driver("python", "module", ("this binary has no Python module", "Use --driver c."))
C = Driver("c")
CSHARP = Driver(
    "csharp",
    "library",
    ("this binary has no libonnxruntime.so for C# to load", "Use a training-apis build."),
    beneath=C.name,
    needs_eval_model=True,  # its binding takes session options only together with one
    takes_settings=False,
    takes_examples=False,
)
PYTORCH = Driver("pytorch")  # no user's choice: it is what ORTModule is set against
DRIVERS = {each.name: each for each in (PYTHON, C, CSHARP, PYTORCH)}
DRIVER_CHOICES = [PYTHON.name, C.name, CSHARP.name]

INFERENCE = Mode("inference", trains=False, cpu_check=True)
TRAINING = Mode("training", cpu_check=True)
GENERATE = Mode("generate", trains=False, cpu_check=True)
FINETUNE = Mode("finetune")
ORTMODULE = Mode("ortmodule", beneath=PYTORCH.name, takes_settings=False)
MODES = {each.name: each for each in (INFERENCE, TRAINING, GENERATE, FINETUNE, ORTMODULE)}


def driver_beneath(mode: str, driver: str) -> str | None:
    """C# is a layer over the C API, and ORTModule one over PyTorch. Such a row shows what the layer changes."""
    return MODES[mode].beneath or DRIVERS[driver].beneath
