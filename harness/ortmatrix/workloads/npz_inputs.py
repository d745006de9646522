"""The user's own inputs, from an .npz file."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ortmatrix.binaries.archives import check_zip
from ortmatrix.errors import InputError, Setback
from ortmatrix.workloads.signature import Input

LABEL_NAMES = ("labels", "label", "target", "targets")
_CURE = "Write it with numpy.savez(FILE, NAME=array, ...)."


def read_npz(path: Path, inputs: list[Input]) -> tuple[dict[str, Any], Any]:
    """The model's inputs, and the labels if the file has any."""
    names = [each.name for each in inputs]
    try:
        if path.is_file():
            check_zip(path)
        with np.load(path, allow_pickle=False) as archive:
            if missing := [name for name in names if name not in archive]:
                cause = f"{path} has no array for the input '{missing[0]}'"
                raise InputError(cause, f"It has {', '.join(archive) or 'none'}; the model wants {', '.join(names)}.")
            arrays = {each.name: _convert(_array(archive, each.name, path), each, path) for each in inputs}
            label_name = next((name for name in LABEL_NAMES if name in archive and name not in names), None)
            return arrays, _array(archive, label_name, path) if label_name else None
    except Setback as error:
        raise InputError(error.cause, _CURE) from error
    except OSError as error:
        raise InputError(f"cannot read the inputs {path}: {error.strerror or error}", "Check the path.") from error


def _array(archive: Any, name: str, path: Path) -> Any:
    try:
        array = archive[name]
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        problem = "holds pickled objects, which are never loaded" if "pickle" in str(error) else "is damaged"
        raise InputError(f"'{name}' in {path} {problem}", f"{_CURE} Text needs dtype=str.") from error
    if not isinstance(array, np.ndarray):
        raise InputError(f"'{name}' in {path} is not an array", _CURE)
    # The runtime would read big-endian numbers and byte strings wrongly, and say nothing.
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8", "replace")
    return array.astype(array.dtype.newbyteorder("="))


def _convert(array: Any, wanted: Input, path: Path) -> Any:
    dtype = np.dtype(wanted.dtype)
    if array.dtype != dtype and (array.dtype.kind, dtype.kind) != ("U", "O"):
        kind = "text" if dtype.kind == "O" else dtype.name
        cause = f"the input '{wanted.name}' in {path} is {array.dtype.name}, but the model wants {kind}"
        raise InputError(cause, f"Save it with .astype('{'str' if dtype.kind == 'O' else kind}').")
    wanted.check_shape(array.shape, str(path))
    return array
