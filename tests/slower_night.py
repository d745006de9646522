"""A synthetic night on which the training cell is slower."""

from ortmatrix.testing import stored
from synthetic_runs import Night

INFERENCE, TRAINING = "inference-cpu@1.21.0", "training-cpu@1.21.0"
NIGHT = Night(0, cells=(INFERENCE, TRAINING), workloads=("mlp",), slower={TRAINING: 1.3})
ROW = f"synthetic/{TRAINING}/mlp/inference/cpu/python"


def slower_row(results):
    return next(row for row in stored(results).results if (row.cell, row.mode) == (TRAINING, "inference"))
