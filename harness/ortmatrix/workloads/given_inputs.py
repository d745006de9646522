"""One example of the user's: an .npz file, one .npy or .pb file, or a folder of ONNX's test data."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ortmatrix.binaries.archives import check_zip
from ortmatrix.errors import InputError, StatusError
from ortmatrix.workloads.signature import Input

LABEL_NAMES = ("labels", "label", "target", "targets")
_CURE = "Write it with numpy.savez(FILE, NAME=array, ...)."
_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)


class Given(NamedTuple):
    arrays: dict[str, Any]
    labels: Any
    unused: list[str]


def read_inputs(path: Path, inputs: list[Input], optional: Sequence[Input] = ()) -> Given:
    names = [each.name for each in inputs]
    try:
        with _opened(path, names) as archive:
            if missing := [name for name in names if name not in archive]:
                cause = f"{path} has no array for the input '{missing[0]}'"
                raise InputError(cause, f"It has {', '.join(archive) or 'none'}; the model wants {', '.join(names)}.")
            given = [*inputs, *(each for each in optional if each.name in archive)]
            arrays = {each.name: _convert(_array(archive, each.name, path), each, path) for each in given}
            label_name = next((name for name in LABEL_NAMES if name in archive and name not in names), None)
            unused = [name for name in archive if name not in arrays and name != label_name]
            return Given(arrays, _array(archive, label_name, path) if label_name else None, unused)
    except StatusError as error:
        raise InputError(error.cause, _CURE) from error
    except OSError as error:
        raise InputError(f"cannot read the inputs {path}: {error.strerror or error}", "Check the path.") from error


def read_expected(path: Path, outputs: list[str]) -> dict[str, Any]:
    """The output_N.pb files of a folder of test data: by the names of the model's outputs."""
    found = _test_data(path, "output", outputs)
    if unknown := [name for name in found if name not in outputs]:
        raise InputError(f"the model has no output for {path / unknown[0]}.pb", "Name this model's own test data.")
    return found


@contextmanager
def _opened(path: Path, names: list[str]) -> Iterator[Mapping[str, Any]]:
    ending = path.suffix.lower()
    if path.is_dir():
        if not (found := _test_data(path, "input", names)):
            raise InputError(f"the folder {path} has no input_0.pb", "Put its inputs there, or remove it.")
        yield found
    elif ending in (".npy", ".pb") and len(names) != 1:
        cause = f"{path} holds one array, and the model has {len(names)} inputs"
        raise InputError(cause, f"Name a folder of input_0.pb, input_1.pb and so on, or an .npz file. {_CURE}")
    elif ending == ".pb":
        yield dict([_tensor(path, names[0], names)])
    elif ending == ".npy":
        try:
            array = np.load(path, allow_pickle=False)
        except _DAMAGE as error:
            raise _damaged(str(path), error) from error
        yield {names[0]: array}
    elif ending == ".npz" or not path.exists():
        path.stat()
        check_zip(path)
        with np.load(path, allow_pickle=False) as archive:
            yield archive
    else:
        cause = f"inputs in {ending or 'this'} format are not supported: {path}"
        raise InputError(cause, f"Use .npz, .npy or ONNX's .pb, or .txt, .csv or .tsv for texts. {_CURE}")


def _test_data(folder: Path, kind: str, names: list[str]) -> dict[str, Any]:
    """Such as input_0.pb, in any letter case. A tensor goes by its own name or, failing that, by its file's number."""
    files: dict[str, Path] = {}
    tensors = {}
    for file in sorted(folder.iterdir(), key=lambda each: (len(each.name), each.name)):
        if found := re.fullmatch(rf"(?i){kind}_(?:([0-9]+)|.*)\.pb", file.name):
            in_order = names[int(found[1])] if found[1] and int(found[1]) < len(names) else file.stem
            name, tensors[name] = _tensor(file, in_order, names)
            if files.setdefault(name, file) != file:
                raise InputError(f"both {files[name]} and {file.name} hold the {kind} '{name}'", "Keep one.")
    return tensors


def _tensor(path: Path, unnamed: str, names: list[str]) -> tuple[str, Any]:
    try:
        tensor = onnx.load_tensor(path, format="protobuf")
        return tensor.name if tensor.name in names else unnamed, onnx.numpy_helper.to_array(tensor, str(path.parent))
    except (DecodeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut off, or not an ONNX tensor", "Write it with onnx.save_tensor.") from error


def _damaged(what: str, error: Exception) -> InputError:
    problem = "holds pickled objects, which are never loaded" if "pickle" in str(error) else "is damaged"
    return InputError(f"{what} {problem}", f"{_CURE} Text needs dtype=str.")


def _array(archive: Mapping[str, Any], name: str, path: Path) -> Any:
    try:
        array = archive[name]
    except _DAMAGE as error:
        raise _damaged(f"'{name}' in {path}", error) from error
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
