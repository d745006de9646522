"""The keys of matrix.yaml."""

import os
import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    PositiveInt,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from ortmatrix.errors import InputError, suggest
from ortmatrix.plan import sweeps
from ortmatrix.plan.matrix import spelling
from ortmatrix.plan.matrix.yaml_file import Document, Location, read_yaml
from ortmatrix.plan.pairs import AXES
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.platforms import PLATFORMS
from ortmatrix.targets.providers import PROVIDERS
from ortmatrix.targets.settings import SettingValue
from ortmatrix.targets.systems import ALL, TARGETS
from ortmatrix.targets.toolkits import BUILT_PROVIDERS

FREE_KEYS = ("shapes", "defines", "settings")  # what stands under these is the user's own text
OWN_FLAGS = {
    "--config": "Use the key `config`.",
    "--build_dir": "Remove it; ORTMATRIX_CACHE moves the build trees.",
}
INTEROP_WORKLOAD = "torch-interop"  # built in too, but only a PyTorch model


class UnknownKey(ValueError):
    """Its arguments are the cause, the cure and the key."""


@dataclass(frozen=True, eq=False)
class Choice:
    """Takes any spelling of one of the choices, and offers them to editors."""

    choices: Collection[str]
    what: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        chosen = partial(spelling.choose, choices=self.choices, what=self.what)
        return core_schema.no_info_before_validator_function(chosen, core_schema.literal_schema([*self.choices]))


def _listed(split: Callable[[str], list[str]] = lambda text: [text]) -> BeforeValidator:
    """Takes one value where a list is expected."""

    def as_list(value: Any) -> Any:
        values = split(value) if isinstance(value, str) else value if isinstance(value, list) else [value]
        return [item for item in values if item is not None]

    return BeforeValidator(as_list)


def _flags(value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    # "--minimal_build extended" as one item is two words; any other item stays as it is.
    words = (shlex.split(item) if re.match(r"--?[\w-]+\s", str(item)) else [item] for item in items)
    flags = [word for group in words for word in group]
    for flag in (str(word).partition("=")[0] for word in flags):
        if flag in OWN_FLAGS:
            raise ValueError(f"{flag} is set by ortmatrix", OWN_FLAGS[flag])
    return flags


def _defines(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: text or "" for name, text in value.items()}
    pairs = [str(item).removeprefix("-D").partition("=") for item in (value if isinstance(value, list) else [value])]
    if not all(name and equals for name, equals, _ in pairs):
        raise ValueError("a define has no value", "Write NAME=VALUE, or {NAME: VALUE}.")
    return {name: text for name, _, text in pairs}


def _settings(value: Any) -> Any:
    found = []
    for name, typed in value.items() if isinstance(value, dict) else ():
        try:
            found.append(sweeps.setting(name, typed))
        except ValueError as error:
            raise UnknownKey(*error.args, name) from error
    return sweeps.gathered(found) if isinstance(value, dict) else value


Names = _listed(spelling.split_list)
Text = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00-\x1f]*$")]
Version = Annotated[str, BeforeValidator(spelling.version)]
FlavorName = Annotated[str, Choice(FLAVORS, "flavor")]
ProviderName = Annotated[str, Choice(BUILT_PROVIDERS, "provider")]
AnyProviderName = Annotated[str, BeforeValidator(spelling.provider), Field(examples=list(PROVIDERS))]


class Section(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)  # they become the schema's descriptions

    @classmethod
    def from_text(cls, text: str) -> dict[str, Any]:
        """What the section means where it is one word instead of a mapping."""
        raise ValueError(f"expected keys and values, not '{text}'", f"The keys are: {', '.join(cls.model_fields)}.")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        value = cls.from_text(value) if isinstance(value, str) else value
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields:
                raise UnknownKey(f"unknown key '{key}'", suggest(key, cls.model_fields), key)
        return {key: item for key, item in value.items() if item is not None}


class SourceSection(Section):
    git: Text | None = None
    ref: Text | None = None
    path: Text | None = None
    debian: bool = False

    @classmethod
    def from_text(cls, text: str) -> dict[str, Any]:
        if "/" in text or text.startswith("."):
            raise ValueError(f"'{text}' is not a kind of source", "Write {path: DIR} or {git: URL, ref: REF}.")
        return {"debian": spelling.choose(text, ["git", "debian"], "source") == "debian"}

    @model_validator(mode="after")
    def _one_kind(self) -> "SourceSection":
        if bool(self.git or self.ref) + bool(self.path) + self.debian > 1:
            raise ValueError("the source is of two kinds", "Keep either git and ref, or path.")
        return self


def _layers(typed: Any) -> Any:
    """How many of the encoder's last layers are trained. None is all of it."""
    text = str(typed).strip().lower()
    if found := re.fullmatch(r"(?:last\s*)?(\d{1,4})", text):
        return int(found[1])
    if text not in ("head", "all"):
        raise ValueError(f"'{typed}' does not say which layers to train", "Write head, all or a number of last layers.")
    return 0 if text == "head" else None


class FinetuneSection(Section):
    layers: Annotated[int | None, BeforeValidator(_layers), WithJsonSchema({"type": "string"})] = 0
    classes: Annotated[int, Field(ge=2, le=100_000)] | None = None
    batch: PositiveInt | None = None
    epochs: PositiveInt = 3
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    keep: Text | None = None

    @classmethod
    def from_text(cls, text: str) -> dict[str, Any]:
        return {} if text.lower() == "true" else {"layers": text}


class WorkloadSection(Section):
    name: Text | None = None
    model: Text | None = None
    """An .onnx or .ort file, or hf://OWNER/NAME/FILE."""
    inputs: Text | None = None
    """One example, a folder of them, or a file of texts. Without this they are generated."""
    tokenizer: Text | None = None
    """For a file of texts: a tokenizer.json, or hf://OWNER/NAME. By default the one beside the model."""
    shapes: dict[str, Annotated[list[Any], BeforeValidator(sweeps.shapes)]] = {}
    """Of generated inputs or dimensions: {input_ids: 1x128}, {batch: [1, 8]} for both, or {length: 5..256}."""
    new_tokens: Annotated[int, BeforeValidator(spelling.token_count)] | None = None
    """How many tokens the mode generate makes for each prompt. By default 32."""
    train: bool = False
    finetune: FinetuneSection | None = None

    @classmethod
    def from_text(cls, text: str) -> dict[str, Any]:
        return {"model": text} if text.lower().endswith((".onnx", ".ort")) else {"name": text}

    @model_validator(mode="after")
    def _model_or_built_in(self) -> "WorkloadSection":
        if self.model is None:
            if self.inputs or self.tokenizer or self.shapes or self.finetune or not self.name:
                raise ValueError("this workload has no model", "Add `model: PATH`.")
            self.name = spelling.choose(self.name, [*spelling.BUILT_IN_WORKLOADS, INTEROP_WORKLOAD], "workload")
        return self


class BuildSection(Section):
    source: SourceSection = SourceSection()
    """git for upstream's tag, debian, {git: URL, ref: REF} or {path: DIR}."""
    dependencies: Annotated[str, Choice(["upstream", "system"], "dependencies")] = "upstream"
    """The archives that ORT's source names, or Debian's libraries and GPU toolkits."""
    mirror: Text | None = None
    """A folder with those archives, each at HOST/PATH of its URL. The compile then has no network."""
    config: Annotated[str, Choice(["Release", "RelWithDebInfo", "MinSizeRel", "Debug"], "build type")] = "Release"
    flags: Annotated[list[Text], BeforeValidator(_flags)] = []
    """More flags for build.py."""
    defines: Annotated[dict[Text, str], BeforeValidator(_defines)] = {}
    """CMake defines."""
    compiler: Annotated[str, Field(pattern=r"^(gcc|clang)(-\d+)?$")] | None = None
    architectures: Annotated[list[Annotated[str, BeforeValidator(spelling.gpu_architecture)]], Names] = []
    """GPU architectures, such as 80 and gfx90a."""
    base_image: Text | None = None
    packages: Annotated[list[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9+.=:~-]*$")]], Names] = []
    """More apt packages for the image."""
    glibc: Annotated[str, BeforeValidator(spelling.glibc)] | None = None
    """The oldest glibc that the result must load on, such as "2.28"; or image, for the image's own."""
    link: Annotated[str, Choice(["shared", "static"], "way to link")] = "shared"
    """static gives one libonnxruntime.a with its dependencies inside, and a pkg-config file."""
    precompiled_headers: bool | None = None
    share_objects: bool = True
    """Whether objects that other cells compiled are used."""
    parallel: PositiveInt | None = None
    models: Annotated[list[WorkloadSection], Names] = []
    """Only the kernels that these need are kept. Each is written as a workload is."""
    minimal: Annotated[str, Choice(["basic", "extended"], "kind of minimal build")] | None = None
    """A build that loads only the .ort format."""
    platform: Annotated[str, Choice(PLATFORMS, "platform")] | None = None
    """By default, this machine's."""

    def over(self, general: "BuildSection") -> "BuildSection":
        """A cell's settings on top of the matrix's: flags, defines and packages add up, the rest replaces."""
        own = {name: getattr(self, name) for name in self.model_fields_set}
        added = {
            "flags": general.flags + self.flags,
            "defines": general.defines | self.defines,
            "packages": general.packages + self.packages,
        }
        return general.model_copy(update=own | added)


class ExcludeSection(Section):
    id: Text | None = None
    flavor: Annotated[list[FlavorName], Names] = []
    provider: Annotated[list[ProviderName], Names] = []
    version: Annotated[list[Version], Names] = []

    @classmethod
    def from_text(cls, text: str) -> dict[str, Any]:
        return {"id": text}


class IncludeSection(Section):
    id: Text | None = None
    flavor: FlavorName | None = None
    provider: AnyProviderName = "cpu"
    version: Version | None = None
    binary: Text | None = None
    """A pip requirement, wheel, library, folder, archive, URL, virtual environment or docker://IMAGE."""
    plugin: Annotated[list[Text], _listed()] = []
    """Plugin providers to register: pip requirements or libraries."""
    build: BuildSection | None = None

    @model_validator(mode="after")
    def _binary_or_build(self) -> "IncludeSection":
        if self.binary and self.build:
            raise ValueError("this cell has both a binary and a build", "Keep one of them.")
        if not self.binary and not self.flavor:
            raise ValueError("this cell has neither a flavor nor a binary", "Add `flavor:` or `binary:`.")
        if not self.binary and not self.plugin and self.provider not in BUILT_PROVIDERS:
            cure = f"Add a `binary:` or a `plugin:` that has it, or choose from: {', '.join(BUILT_PROVIDERS)}."
            raise ValueError(f"ortmatrix cannot compile the provider {self.provider}", cure)
        return self


def _built_in(names: list[str]) -> list[WorkloadSection]:
    return [WorkloadSection(name=name) for name in names]


class Matrix(Section):
    versions: Annotated[list[Version], Names] = []
    """Releases of ONNX Runtime."""
    flavors: Annotated[list[FlavorName], Names] = ["inference", "training", "training-apis"]
    providers: Annotated[list[ProviderName], Names] = ["cpu", "cuda", "rocm", "migraphx"]
    """Those that are compiled in. Others come through `include`."""
    workloads: Annotated[list[WorkloadSection], Names] = _built_in(spelling.SMALL_WORKLOADS)
    """mlp, cnn, transformer, resnet50, bert, decoder, or models of your own."""
    gpu_workloads: Annotated[list[WorkloadSection], Names] = _built_in(spelling.FULL_SIZE_WORKLOADS)
    """Further ones for the cells that are timed on a GPU. Beside `workloads` of your own, there are none by default."""
    modes: Annotated[list[Annotated[str, Choice(spelling.MODES, "mode")]], Names] = ["inference", "training"]
    drivers: Annotated[list[Annotated[str, Choice(spelling.DRIVERS, "driver")]], Names] = []
    """By default Python where a cell has it, else C."""
    settings: Annotated[dict[str, list[SettingValue]], BeforeValidator(_settings)] = {}
    """Session settings, such as {threads: [1, 2], optimization: basic}. Each combination is a row."""
    custom_ops: Annotated[list[Text], _listed()] = []
    """Custom operator libraries, or pip requirements that bring one."""
    runs_on: Annotated[list[Annotated[str, Choice([*TARGETS, ALL], "system or processor")]], Names] = []
    """Systems and processors that each binary is held against."""
    python: Annotated[str, BeforeValidator(spelling.python_version)] = "3.11"
    """For published wheels."""
    build: BuildSection = BuildSection()
    """How --build compiles."""
    exclude: Annotated[list[ExcludeSection], _listed()] = []
    """Cells to leave out. Applied before `include`."""
    include: Annotated[list[IncludeSection], _listed()] = []
    """Further cells."""
    baseline: Text | None = None
    """One cell that all are compared with."""
    across: Annotated[str, Choice(AXES, "axis")] | None = None
    """What is compared."""
    reference: Annotated[list[Text], _listed()] = []
    """Pinned binaries that are measured in every run, so that nights compare."""


def load_matrix(path: Path, name: str) -> tuple[Matrix, Document]:
    document = read_yaml(path, name, _spell_key)
    if document.data is None:
        raise document.error((), "the matrix is empty", "Write its keys, or {} for the default matrix.")
    try:
        return Matrix.model_validate(document.data), document
    except ValidationError as invalid:
        raise _explain(invalid.errors()[0], document) from invalid


def local_path(typed: str, folder: Path) -> Path:
    """A path relative to a folder. Links are kept: a model's external data lies beside its link."""
    path = folder / os.path.expanduser(typed)
    windows = folder / typed.replace("\\", "/")
    return (windows if not os.path.lexists(path) and os.path.lexists(windows) else path).absolute()


def _spell_key(location: Location, key: str) -> str:
    if location and location[-1] in FREE_KEYS:
        return key
    return key.strip().lower().replace("-", "_").replace("flavour", "flavor")


_EXPECTED: dict[str, Literal["text", "keys and values", "true or false"]] = {
    "string_type": "text",
    "model_type": "keys and values",
    "dict_type": "keys and values",
    "bool_parsing": "true or false",
}


def _explain(error: ErrorDetails, document: Document) -> InputError:
    location = tuple(error["loc"])
    raised = error.get("ctx", {}).get("error")
    if isinstance(raised, ValueError) and len(raised.args) > 1:
        # One value typed for a list has no index in the file.
        location = tuple(part for part in location if part != 0) if location not in document.lines else location
        return document.error((*location, *raised.args[2:]), *raised.args[:2])
    key = next((part for part in reversed(location) if isinstance(part, str)), "the matrix")
    cause = f"expected {_EXPECTED[error['type']]}" if error["type"] in _EXPECTED else error["msg"]
    return document.error(location, f"{key}: {cause}", "`ortmatrix init` writes a matrix that shows each key's form.")
