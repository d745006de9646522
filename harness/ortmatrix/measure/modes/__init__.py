"""What each mode asks of a binary, what it runs, and what it proves besides its time."""

from ortmatrix.measure.modes.finetune import Finetune
from ortmatrix.measure.modes.mode import Inference, Runner
from ortmatrix.measure.modes.ortmodule import OrtModule
from ortmatrix.measure.modes.training import Training

RUNNERS: dict[str, Runner] = {
    "inference": Inference(),
    "training": Training(),
    "finetune": Finetune(),
    "ortmodule": OrtModule(),
}
