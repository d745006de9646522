"""One example's file or folder, or a folder of these."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ortmatrix.errors import InputError
from ortmatrix.system.progress import warn
from ortmatrix.workloads.examples.example import Example
from ortmatrix.workloads.given_inputs import read_expected, read_inputs
from ortmatrix.workloads.signature import Input


class Files:
    def __init__(self, path: Path, inputs: list[Input], optional: Sequence[Input], outputs: list[str]) -> None:
        self.inputs, self.optional, self.outputs = inputs, optional, outputs
        within = examples_in(path)
        self.folder, self.names = (path, within) if within else (path.parent, [path.name])
        self.prefix, self.unused = f"{path.name}/" if within else "", set[str]()

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> Example:
        path = self.folder / self.names[number]
        arrays, labels, unused = read_inputs(path, self.inputs, self.optional)
        if set(unused) - self.unused:
            warn(f"{path} also holds {', '.join(unused)}, which the model is not given.")
            self.unused.update(unused)
        name, expected = (path.name, read_expected(path, self.outputs)) if path.is_dir() else (path.stem, {})
        return Example(name, self.prefix + path.name, arrays, labels, expected)


def examples_in(path: Path) -> list[str]:
    """The names in a folder of examples. None where the path is one example."""
    try:
        names = [name for name in os.listdir(path) if not name.startswith(".")] if path.is_dir() else None
    except OSError as error:
        raise InputError(f"cannot read the inputs {path}: {error.strerror}", "Check the path.") from error
    if names is None or any(re.fullmatch(r"(?i)input_.*\.pb", name) for name in names):
        return []
    for pattern in (r"(?is).*\.npz|test_data_set_\d+", r"(?is).*\.npy"):
        if found := [name for name in names if re.fullmatch(pattern, name)]:
            return sorted(found, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    cure = "Name the folder that has the .npz files, the test_data_set_N folders or input_0.pb."
    raise InputError(f"the folder {path} holds no example", cure)
