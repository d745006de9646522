"""Finds the user's model, says what is wrong with it, and copies it where every worker can read it."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import onnx
from google.protobuf.message import DecodeError

from ortmatrix.errors import InputError
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.system.progress import say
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


def _locate(named: str) -> Path:
    return _from_hub(named) if named.startswith("hf://") else Path(named)


def is_ort_format(named: str) -> bool:
    return _check_readable(_locate(named), "the model")[4:8] == b"ORTM"


def input_names(named: str) -> list[str]:
    path = _locate(named)
    return ort_format.input_names(path) if is_ort_format(named) else [each.name for each in _parse(path).graph.input]


def open_model(named: str) -> ModelFile:
    path = _locate(named)
    model = None if is_ort_format(named) else _parse(path)
    external = _external_data(model) if model is not None else {}
    sources = {}
    for location, needed in external.items():
        if location.startswith("/") or ".." in PurePosixPath(location).parts:
            cause = f"{path.name} keeps its weights outside its folder, in {location}"
            raise InputError(cause, "Save the model again, with its external data beside it.")
        on_hub = named.startswith("hf://")
        source = _from_hub(f"{named.rpartition('/')[0]}/{location}") if on_hub else _beside(path, location)
        _check_readable(source, f"the external data of {path.name}")
        if source.stat().st_size < needed:
            cause = f"the external data {source} is cut off: it has {source.stat().st_size:,} of {needed:,} bytes"
            raise InputError(cause, "Download or export it again.")
        sources[location] = source
    own = file_digest(path)
    sha256 = digest_of(own, {name: file_digest(source) for name, source in sources.items()}) if sources else own
    name = f"{own[:8]}.onnx" if model is not None else "model.ort"

    def copy(folder: Path) -> None:
        # Real files, not links: some releases refuse external data that a link leads out of the folder.
        for location, source in {name: path, **sources}.items():
            (folder / location).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / location)

    has_links = bool(sources) and any(each.is_symlink() for each in (path, *sources.values()))
    size = sum(each.stat().st_size for each in (path, *sources.values()))
    return ModelFile(cached("models", sha256, path.name, copy) / name, sha256, model, path.absolute(), has_links, size)


def _beside(model: Path, location: str) -> Path:
    """Beside the model as it was named or, failing that, beside what its link leads to."""
    linked = model.resolve().parent / location
    return linked if linked.exists() and not (model.parent / location).exists() else model.parent / location


def _from_hub(named: str) -> Path:
    import huggingface_hub

    parts = re.fullmatch(r"hf://([^/]+/[^/@]+)(?:@([^/]+))?(?:/(?:(?:blob|resolve)/main/)?(.*))?", named)
    if not parts:
        raise InputError(f"{named} names no model", "Write hf://OWNER/NAME/FILE.")
    repository, revision, file = parts[1], parts[2], parts[3] or "onnx/model.onnx"
    # A cached copy stands, so that a warm run needs no network and every night gets the same bytes.
    local = huggingface_hub.try_to_load_from_cache(repository, file, revision=revision)
    if isinstance(local, str):
        return Path(local)
    say(f"Downloading {named}")
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = f"could not download {named}: {str(error).strip().partition(chr(10))[0] or type(error).__name__}"
        raise InputError(cause, "Check the name and the network; a private model needs HF_TOKEN.") from error


def _check_readable(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(f"cannot read {what}, {path}: {error.strerror}", "Check that the file is there.") from error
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
