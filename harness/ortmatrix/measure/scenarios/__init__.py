"""What each mode asks of a binary, what it runs, and what it proves besides its time."""

from ortmatrix.measure.scenarios.finetune import Finetune
from ortmatrix.measure.scenarios.ortmodule import OrtModule
from ortmatrix.measure.scenarios.scenario import Inference, Runner
from ortmatrix.measure.scenarios.training import Training

RUNNERS: dict[str, Runner] = {
    "inference": Inference(),
    "training": Training(),
    "finetune": Finetune(),
    "ortmodule": OrtModule(),
}
