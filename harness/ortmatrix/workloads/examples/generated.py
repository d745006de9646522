"""Generated examples: one, or a hundred where a size is a range."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ortmatrix.plan.matrix.spelling import Span
from ortmatrix.plan.sweeps import Shape, show_shape
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.system.cache import cached
from ortmatrix.system.progress import counting
from ortmatrix.workloads.examples.example import Example, Stored
from ortmatrix.workloads.generated_inputs import generate_inputs
from ortmatrix.workloads.model_file import ModelFile
from ortmatrix.workloads.signature import Input, choose_shapes
from ortmatrix.workloads.storing import code_digest, write_arrays

DRAWN = 100
GUESSED = "guessed"


def draw_shapes(asked: Mapping[str, Shape]) -> list[dict[str, tuple[int, ...]]]:
    """Evenly over each range, from both its ends. Equal ranges move together, as a mask's must with its tokens'."""
    spans = dict.fromkeys(size for shape in asked.values() for size in shape if isinstance(size, Span))
    random = np.random.RandomState(0)
    sizes = {span: np.floor(np.linspace(span.low, span.high + 0.999, DRAWN)).astype(int) for span in spans}
    sizes |= {span: random.permutation(sizes[span]) for span in list(spans)[1:]}
    return [
        {
            name: tuple(int(sizes[size][number]) if isinstance(size, Span) else size for size in shape)
            for name, shape in asked.items()
        }
        for number in range(DRAWN if spans else 1)
    ]


def generate_examples(spec: WorkloadSpec, inputs: list[Input], file: ModelFile) -> tuple[Stored, list[str]]:
    """With the inputs whose values are guesses that set the amount of work."""
    drawn = draw_shapes(spec.shapes)
    choose_shapes(inputs, file.model, drawn[-1])  # which refuses what is too large before anything is written

    def write(folder: Path) -> None:
        guessed: list[str] = []
        for number in counting(len(drawn), f"{spec.name}: generating inputs"):
            generated = generate_inputs(inputs, choose_shapes(inputs, file.model, drawn[number]), file.model, number)
            write_arrays(folder / str(number), generated.arrays)
            guessed += generated.guessed
        (folder / GUESSED).write_text("\n".join(dict.fromkeys(guessed)), "utf-8")

    folder = cached("inputs", (file.sha256, drawn, code_digest()), f"generated inputs of {spec.name}", write)
    names = [" ".join(f"{name}={show_shape(shape)}" for name, shape in each.items()) for each in drawn]
    examples = [Example(name, f"--shape {name}" if name else "the generated inputs", {}) for name in names]
    files = [folder / str(number) for number in range(len(drawn))]
    return Stored(examples, files), (folder / GUESSED).read_text("utf-8").splitlines()
