"""Finds the user's model, says what is wrong with it, and copies it where every worker can read it."""

import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import onnx
from google.protobuf.message import DecodeError

from ortmatrix.errors import InputError
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.workloads import ort_format
from ortmatrix.workloads.graphs import all_tensors


@dataclass(frozen=True)
class ModelFile:
    path: Path  # the copy in the cache
    sha256: str  # of the model and its external data
    model: onnx.ModelProto | None  # without external data; None for the .ort format
    original: Path  # where the user has it
    has_links: bool  # it has external data, and that or the model is a link
    bytes: int

    def output_names(self) -> list[str]:
        if self.model is None:
            return ort_format.output_names(self.path)
        return [each.name for each in self.model.graph.output]


def locate(named: str, external_data: str | None = None) -> Path:
    if not named.startswith("hf://"):
        return _beside(Path(named), external_data) if external_data else Path(named)
    from ortmatrix.workloads import hub  # its client is slow to import

    model = hub.resolve(named)
    return hub.fetch(model.beside(external_data) if external_data else model)


def is_ort_format(named: str) -> bool:
    return _check_readable(locate(named), "the model")[4:8] == b"ORTM"


def input_names(named: str) -> list[str]:
    path = locate(named)
    return ort_format.input_names(path) if is_ort_format(named) else [each.name for each in _parse(path).graph.input]


def read_graph(named: str) -> onnx.ModelProto | None:
    """Without external data; None for the .ort format."""
    return None if is_ort_format(named) else _parse(locate(named))


def open_model(named: str) -> ModelFile:
    path = locate(named)
    _check_readable(path, "the model")
    own, model = file_digest(path), read_graph(named)
    sources = weight_files(named, model)
    digests = {location: file_digest(source) for location, source in sources.items()}
    sha256 = digest_of(own, digests) if sources else own
    name = f"{own[:8]}.onnx" if model is not None else "model.ort"

    def copy(folder: Path) -> None:
        # Real files, not links: some releases refuse external data that a link leads out of the folder.
        for location, source in {name: path, **sources}.items():
            (folder / location).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / location)
            if file_digest(source) != digests.get(location, own):
                raise InputError(f"{source} changed while it was read", "Let whatever writes to it finish.")

    has_links = bool(sources) and any(each.is_symlink() for each in (path, *sources.values()))
    size = sum(each.stat().st_size for each in (path, *sources.values()))
    return ModelFile(cached("models", sha256, path.name, copy) / name, sha256, model, path.absolute(), has_links, size)


def weight_files(named: str, model: onnx.ModelProto | None) -> dict[str, Path]:
    """Its external data, by the names that the model has for them."""
    path = locate(named)
    external = _external_data(model) if model is not None else {}
    sources = {}
    for location, needed in external.items():
        if location.startswith("/") or ".." in PurePosixPath(location).parts:
            cause = f"{path.name} keeps its weights outside its folder, in {location}"
            raise InputError(cause, "Save the model again, with its external data beside it.")
        source = locate(named, location)
        _check_readable(source, f"the external data of {path.name}")
        if source.stat().st_size < needed:
            cause = f"the external data {source} is cut off: it has {source.stat().st_size:,} of {needed:,} bytes"
            raise InputError(cause, "Download or export it again.")
        sources[location] = source
    return sources


def _beside(model: Path, location: str) -> Path:
    """Beside the model as it was named or, failing that, beside what its link leads to."""
    linked = model.resolve().parent / location
    return linked if linked.exists() and not (model.parent / location).exists() else model.parent / location


def _check_readable(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        cure = "Name the file in it." if path.is_dir() else "Check that the file is there."
        raise InputError(f"cannot read {what}, {path}: {error.strerror}", cure) from error
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not {what}", "Run `git lfs pull` to fetch the real file.")
    if not start:
        raise InputError(f"{path} is empty", "Download or export it again.")
    return start


def _parse(path: Path) -> onnx.ModelProto:
    start = _check_readable(path, "the model")
    if start.lstrip().startswith((b"<", b"PK")):
        kind = "a zip archive or a PyTorch checkpoint" if start.startswith(b"PK") else "a web page"
        raise InputError(f"{path} is {kind}, not an ONNX model", "Name the .onnx file itself.")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path} is cut off, or not an ONNX model", "Download or export it again.") from error
    if not model.graph.output or not model.opset_import:
        cause = f"{path} is cut off, or not an ONNX model: it has no {'opset' if model.graph.output else 'outputs'}"
        raise InputError(cause, "Download or export it again.")
    return model


def _external_data(model: onnx.ModelProto) -> dict[str, int]:
    """Each file of weights, and the size that it must have at least."""
    sizes: dict[str, int] = {}
    for tensor in all_tensors(model.graph):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            facts = {entry.key: entry.value for entry in tensor.external_data}
            end = int(facts.get("offset", 0)) + int(facts.get("length", 0))
            sizes[facts["location"]] = max(end, sizes.get(facts["location"], 0))
    return sizes
