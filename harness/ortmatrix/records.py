"""What a run stores: one JSON line for each top-level record. docs/results.md describes the format.

A new field needs a default, so that stored runs keep opening.
"""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AwareDatetime, BaseModel, Field, PositiveInt, model_validator

from ortmatrix.targets.drivers import INFERENCE
from ortmatrix.targets.providers import short_name, split_providers, waits_count
from ortmatrix.targets.settings import SettingValue, busy_threads, describes_traffic

FORMAT = 1
BUILT_IN = "built-in"  # in place of a model's name
GENERATED_TOKENS = "tokens"  # what a divergence names where texts part although their logits agree

Status = Literal["ok", "unsupported", "skipped", "failed"]
Extent = Literal["full", "reduced", "minimal"]  # with all kernels; with some; without the .onnx format
Origin = Literal["published", "built", "given"]
Agreement = Literal["agree", "differ"]
Ending = Literal["verdict", "clock"]  # what ended the timing of a row that could stop early


class Machine(BaseModel):
    name: str  # what history is kept under; the runners of one pool share it
    cpu: str
    cores: int
    memory_bytes: int
    gpus: list[str] = []
    cpu_quota: float | None = None  # in cores, where a cgroup grants fewer than there are
    system: str = ""


class Settings(BaseModel):
    budget: float = 8.0
    full_budget: bool = False  # no row stops when it is decided
    soak: float = 0.0  # seconds for each row
    p99_limit: float | None = None  # that `tune` was given
    awaited: list[str] = []  # the conditions of --fail-on, whose metrics must be decided too
    allow_unchecked: bool = False
    threshold: float = 2.0
    thresholds: dict[str, float] = {}  # of the metrics for which the user gave one
    tolerance: float | None = None  # the user's, in place of each model's own
    threads: int = 1
    timeout: float = 120.0
    operators: bool = False
    tf32: bool = False
    software_gpu: bool = False
    seed: int = 0
    max_memory_bytes: int | None = None  # for each CPU worker; by default most of what is free


class RunRecord(BaseModel):
    kind: Literal["run"] = "run"
    format: int = FORMAT
    id: str
    started: AwareDatetime
    ortmatrix: str
    command: list[str]
    arguments: list[list[str]] = []  # its words after the first, each option with its value
    request: str  # digest of what was asked, by which --resume finds the run
    machine: Machine
    settings: Settings
    batch: str | None = None  # shared by the shards of one night
    shard: str | None = None
    shards: list[str] = []  # every shard of the batch, so that a missing one shows
    untimed_cells: list[str] = []  # cells that no runner of the fleet can time, and that this shard only inspects
    synthetic: bool = False


class Feature(BaseModel):
    present: bool | None
    expected: bool | None = None
    evidence: str


class NativeFile(BaseModel):
    name: str
    bytes: int
    role: Literal["module", "library", "provider", "other"]
    loaded: bool  # counted in runtime_bytes
    stripped: bool
    sha256: str
    needs: list[str] = []
    sections: dict[str, int] = {}  # sums to bytes
    components: dict[str, int] | None = None  # sums to bytes; known for built cells


class Size(BaseModel):
    runtime_bytes: int
    library_bytes: int | None
    package_bytes: int | None
    installed_bytes: int
    provider_bytes: dict[str, int] | None = None  # of each provider that is a library of its own
    dependency_bytes: int | None = None  # the libraries that it needs beyond libc, libstdc++ and a GPU vendor's
    files: list[NativeFile] = []


class Platform(BaseModel):
    machine: str
    os: Literal["linux", "android", "windows", "macos"]
    glibc: str | None = None  # the newest version that it needs
    oldest_system: str | None = None  # of Windows or macOS, as far as its files show


class RunsOn(BaseModel):
    """What becomes of a binary on one system or processor."""

    outcome: Literal["runs", "differs", "fails", "unknown"]
    how: Literal["read", "run", "emulated"]
    reason: str
    newest_release: str | None = None  # that would run, where it does not
    first_op: str | None = None  # where its answers first part

    @property
    def gravity(self) -> int:
        return ("runs", "unknown", "differs", "fails").index(self.outcome)


class Kernels(BaseModel):
    operators: list[str] | None  # as DOMAIN::NAME; None where the binary cannot tell
    evidence: str


class CompileEstimate(BaseModel):
    """For a cell that has no binary until it is compiled."""

    command: str  # compiles every cell; --only narrows it
    seconds: dict[str, float]  # on this machine, by part. Cells that have a part in common compile it once.
    at_least: bool  # this recipe compiles more than those that were measured


class Build(BaseModel):
    """How a cell is compiled and, once it has been, from what and at what cost."""

    flags: list[str]
    command: list[str]
    environment: dict[str, str] = {}
    source: str
    dependencies: str
    base_image: str
    machine: str | None = None  # the processor that it is for, and the one that its image runs on
    image_machine: str | None = None
    glibc: str | None = None  # the old one that it was built against, and that its workers run on
    base_digest: str | None = None
    compiler: str | None = None  # such as clang-19 or gcc
    image: str | None = None
    source_digest: str | None = None
    commit: str | None = None  # where the source was exactly that, of this repository
    repository: str | None = None
    seconds: float | None = None
    peak_memory_bytes: int | None = None
    compiled_files: int | None = None
    reused_files: int | None = None
    cpu_seconds: float | None = None
    files_without_precompiled_header: int = 0  # because they did not compile with it
    cures: list[str] = []  # the changes that were made to the source
    toolkit: dict[str, str] = {}  # the versions of the image's compilers and GPU packages
    needed_libraries: dict[str, int] | None = None  # those that load with libonnxruntime.so, and their bytes


class SizeSplit(BaseModel):
    """What a cell adds to another's size. Each of the two sums to the whole difference."""

    baseline: str
    by_operator: dict[str, int]
    by_symbol: dict[str, int]


class Plugin(BaseModel):
    source: str
    sha256: str
    providers: list[str] = []  # by ORT's names
    refusal: str | None = None  # why it brought none


class CustomOps(BaseModel):
    source: str
    sha256: str


class CellRecord(BaseModel):
    kind: Literal["cell"] = "cell"
    id: str
    flavor: str | None
    provider: str
    version: str | None
    stated_version: str | None = None  # the matrix's, where the binary turned out to be another
    status: Status = "ok"
    reason: str | None = None
    resumable: bool = False  # the machine was at fault, so --resume tries again
    origin: Origin | None = None
    binary: str | None = None  # the requirement, path or URL
    sha256: str | None = None
    reference: bool = False
    named_baseline: bool = False
    size: Size | None = None
    size_split: SizeSplit | None = None
    extent: Extent | None = None  # as probed
    providers: list[str] = []
    other_providers: list[str] = []  # those that ortmatrix has no entry for, as the binary spells them
    plugins: list[Plugin] = []
    custom_ops: list[CustomOps] = []
    features: dict[str, Feature] = {}
    kernels: dict[str, Kernels] | None = None  # by provider
    missing_kernels: dict[str, list[str] | None] | None = None  # of the model that `inspect` was given
    gpu_architectures: list[str] | None = None
    platform: Platform | None = None
    runs_on: dict[str, RunsOn] = {}
    build: Build | None = None
    to_compile: CompileEstimate | None = None
    notes: list[str] = []
    warnings: list[str] = []
    log: str | None = None  # relative to the run's folder

    @property
    def all_providers(self) -> list[str]:
        return [*self.providers, *map(short_name, self.other_providers)]

    @property
    def usable_providers(self) -> list[str]:
        """Those with an entry, and those that were asked for by giving their plugin."""
        from_plugins = (short_name(name) for plugin in self.plugins for name in plugin.providers)
        return list(dict.fromkeys([*self.providers, *from_plugins]))

    @property
    def broken_promises(self) -> list[str]:
        """The features that are not as the flavor promises."""
        return [name for name, each in self.features.items() if {each.present, each.expected} == {True, False}]

    @property
    def missing_providers(self) -> list[str]:
        return [name for name in split_providers(self.provider) if self.providers and name not in self.all_providers]

    @property
    def hashes(self) -> list[str | None]:
        """Of all that runs."""
        return [self.sha256, *(each.sha256 for each in self.plugins), *(each.sha256 for each in self.custom_ops)]


class WorkloadRecord(BaseModel):
    kind: Literal["workload"] = "workload"
    name: str
    model: str
    model_sha256: str
    inputs_sha256: str
    model_bytes: int | None = None  # with its external data
    sizes: dict[str, str] = {}  # what sets it apart in a sweep of one model's sizes
    shapes: dict[str, list[int]] = {}
    batch: int | float = 1  # the mean, where examples differ in it
    examples: int = 1
    new_tokens: int | None = None
    tolerance: float = 1e-4
    guessed_inputs: list[str] = []  # generated ones whose values set the amount of work
    notes: list[str] = []

    @property
    def hashes(self) -> list[str]:
        return [self.model_sha256, self.inputs_sha256]


class OperatorProfile(BaseModel):
    seconds: float  # per step, without the time of nested nodes
    nodes: int
    cpu_nodes: int
    left_nodes: int = 0  # to another provider on the GPU, as TensorRT leaves some to CUDA's
    error_seconds: float = 0.0  # the standard error of `seconds`


class Divergence(BaseModel):
    output: str
    difference: float | None  # as a share of the values' scale; None where no number says it
    detail: str
    first_node: str | None = None
    first_op: str | None = None
    without_optimizations: Agreement | None = None
    error_without_optimizations: float | None = None
    other_outputs: dict[str, str] = {}  # the further ones that differ, and how
    example: str | None = None  # where there are several

    def __str__(self) -> str:
        return f"'{self.output}'{f' in {self.example}' if self.example else ''}, {self.detail}"


class ExampleFigures(BaseModel):
    """A row's outputs against its baseline's, over all examples."""

    count: int
    timed: int | None = None  # this is worked out from the samples
    differing: int | None = None
    worst: str | None = None  # the one that is furthest from the baseline's, unless all are equal
    top1_agreement: float | None = None
    least_cosine: float | None = None
    slowest: str | None = None  # where a few lose far more time against the baseline than the rest


class Tally(BaseModel):
    """Of labels. A sample, such as a sentence, may have many, and only samples are independent."""

    paired: bool = False  # the baseline was held against the same labels
    labels: int = 0
    squares: int = 0  # the sum, over samples, of their number of labels squared
    right: int = 0
    gained: int = 0  # over the baseline, in the samples that are better
    lost: int = 0


class Generation(BaseModel):
    tokens_per_second: float | None = None  # this and the next are worked out from the samples
    first_token_seconds: float | None = None
    same_text: float | None = None
    first_differing_token: int | None = None  # the earliest of any prompt, counted from 0
    median_differing_token: int | None = None


class Variant(NamedTuple):
    """What sets a row apart: its key in the plan, the store, the analysis and the history."""

    cell: str
    workload: str
    mode: str
    provider: str
    driver: str
    settings: tuple[tuple[str, SettingValue], ...] = ()

    @property
    def words(self) -> list[str]:
        return [*self[:5], *(f"{name}={value}" for name, value in self.settings)]


class RowKey(BaseModel):
    """A variant, as it is stored."""

    cell: str
    workload: str
    mode: str
    provider: str
    driver: str
    settings: dict[str, SettingValue] = {}

    @classmethod
    def of(cls, variant: Variant, **more: Any) -> Self:
        return cls(**variant._asdict() | {"settings": dict(variant.settings)}, **more)

    @property
    def variant(self) -> Variant:
        return Variant(self.cell, self.workload, self.mode, self.provider, self.driver, tuple(self.settings.items()))

    @property
    def threads(self) -> int:
        """All that can work at once."""
        return busy_threads(self.settings)

    @property
    def serves(self) -> bool:
        """It is timed in windows of requests, and not step by step."""
        return self.mode == INFERENCE.name and describes_traffic(self.settings)

    @property
    def callers(self) -> int:
        return int(self.settings.get("callers", 1))

    @property
    def rate(self) -> float:
        """0 where its requests come back to back."""
        return float(self.settings.get("rate", 0))

    @property
    def cpus(self) -> float | None:
        return float(self.settings["cpus"]) if "cpus" in self.settings else None


class Device(BaseModel):
    name: str
    kind: Literal["cpu", "gpu", "software"]
    driver: str | None = None  # the version of NVIDIA's


class Clock(BaseModel):
    """A device's steps by two clocks, from before the timing."""

    step_seconds: float  # until the provider says that a step is done
    wall_seconds: float  # until its outputs can be had on the host
    copies: bool  # each timed step copies its inputs from the host, and its outputs back

    @property
    def agrees(self) -> bool:
        return self.wall_seconds <= self.step_seconds * 1.15


class SoakSamples(BaseModel):
    """Of one process that was kept working."""

    seconds: float
    requests: list[int]  # how many it had served at each reading
    held_bytes: list[int]
    ageing: list[list[float]]  # in each round beside each new process: the logarithm of its time over that one's


class Row(RowKey):
    """What became of one variant, apart from its times."""

    status: Status = "ok"
    reason: str | None = None
    resumable: bool = False  # the machine was at fault, so --resume measures it again
    needs_inputs: bool = False  # no binary ran on the generated ones, so these are taken to be at fault
    baseline: str | None = None
    baseline_driver: str | None = None
    baseline_provider: str | None = None
    baseline_workload: str | None = None
    baseline_settings: dict[str, SettingValue] | None = None
    device: Device | None = None
    clock: Clock | None = None
    gpu_throttled: list[str] = []  # by what, as far as that was seen while it was timed
    gpu_shared: bool = False  # another process was seen computing on it then
    uncached_load_seconds: float | None = None  # of the load and the first step that built its engines
    surroundings: str | None = None  # the Python and the C library that its workers ran under
    steady: bool | None = None  # whether its later steps gave the first one's outputs
    unsteadiness: Divergence | None = None
    random_work: bool = False  # how much a step does is drawn at random
    outputs: Agreement | None = None
    outputs_reason: str | None = None  # why some or all of them could not be compared
    output_error: float | None = None  # the largest difference from the baseline's, as a share of the values' scale
    divergence: Divergence | None = None
    expected_outputs: Agreement | None = None  # against the files beside the inputs
    expected_divergence: Divergence | None = None
    examples: ExampleFigures | None = None
    tally: Tally | None = None
    accuracy_reason: str | None = None  # why its labels give no accuracy
    generation: Generation | None = None
    losses: list[float] | None = None
    provider_share: float | None = None  # of the nodes, those that ran on the provider
    profile: dict[str, OperatorProfile] | None = None
    checked_on: Literal["cpu", "emulator"] | None = None  # where a build that cannot be timed here ran instead
    outputs_on_cpu: Agreement | None = None  # of a GPU build that is not timed, with a CPU cell's
    soak_samples: SoakSamples | None = None
    ended_by: Ending | None = None
    checks: dict[str, str] = {}  # what else was shown to work, with the evidence
    notes: list[str] = []
    log: str | None = None

    @property
    def baseline_variant(self) -> Variant | None:
        if not (self.baseline and self.baseline_workload and self.baseline_provider and self.baseline_driver):
            return None
        settings = tuple((self.baseline_settings or {}).items())
        return Variant(
            self.baseline, self.baseline_workload, self.mode, self.baseline_provider, self.baseline_driver, settings
        )

    @property
    def has_baseline(self) -> bool:
        """Other than itself."""
        return self.baseline_variant not in (None, self.variant)

    @property
    def axis(self) -> str | None:
        """What sets it apart from its baseline."""
        if not self.has_baseline:
            return None
        sides = {
            "binary": (self.cell, self.baseline),
            "provider": (self.provider, self.baseline_provider),
            "model": (self.workload, self.baseline_workload),
            "settings": (self.settings, self.baseline_settings),
        }
        return next((axis for axis, (ours, theirs) in sides.items() if ours != theirs), "driver")

    @property
    def has_wrong_outputs(self) -> bool:
        """Another model, such as a quantized one, is meant to differ. And rounding alone can tip a decoder's choice."""
        tipped = self.generation and self.divergence and self.divergence.output == GENERATED_TOKENS
        return self.outputs == "differ" and self.axis != "model" and not tipped

    def set_baseline(self, variant: Variant) -> None:
        self.baseline, self.baseline_workload = variant.cell, variant.workload
        self.baseline_provider, self.baseline_driver = variant.provider, variant.driver
        self.baseline_settings = dict(variant.settings)


class PlanRecord(BaseModel):
    """Written before anything is timed."""

    kind: Literal["plan"] = "plan"
    comparisons: int  # the number of ratios whose intervals must hold together
    rows: list[Row]


class Serving(BaseModel):
    """What one process served in its windows. Each turn is then a window, and its single steps are latencies."""

    count: int = 0
    seconds: float = 0.0  # that they took back to back, or over which they arrived
    behind_seconds: float = 0.0  # how far its row then lagged behind the arrivals
    back_to_back_seconds: float = 0.0  # for each request
    driver_seconds: float = 0.0  # for each request
    native: bool = False  # its callers ran in C
    examples: int = 0


class Process(RowKey):
    workload: str = ""
    mode: str = ""
    steps_per_sample: PositiveInt | None = None  # else the set's
    interleaved: bool | None = Field(False, exclude=True)  # the set's
    load_seconds: float
    first_step_seconds: float
    peak_memory_bytes: int
    own_peak_bytes: int | None = None  # without the code of libraries
    turns: list[list[PositiveInt]]  # nanoseconds, by round and sample
    waits: list[int] = []  # nanoseconds of each turn's samples in which another process had the core
    own_waits: int = 0  # nanoseconds of all samples in which another of its own threads had it
    cpu_quota: float | None = None  # where that is less than its threads can use
    single_steps: list[int] = []  # nanoseconds of steps that were timed one by one, where a sample holds several
    step_waits: list[int] = []  # as `waits`, for each of those or else for each sample
    examples: int = 1  # how many its steps go through
    new_tokens: int = 0  # of each step
    first_tokens: list[int] = []  # nanoseconds of each sample in which a decoder read its prompt
    first_token_waits: list[int] = []
    load_wait_seconds: float = 0.0
    first_step_wait_seconds: float = 0.0
    cpu_seconds: float | None = None  # of all threads, for one step
    memory_bytes: int | None = None  # resident, and allocated: what the session added to the process
    reserved_bytes: int | None = None
    held_bytes: int | None = None  # what was still resident after the last step
    serving: Serving | None = None
    gpu_memory_bytes: int | None = None  # all that the process holds there after its steps

    @property
    def waits_are_others(self) -> bool:
        """Whether its steps would have been shorter by their waits, had other processes left its core alone."""
        return waits_count(self.provider, self.threads) and not self.cpu_quota and not self.serving


class SetRecord(BaseModel):
    """The samples of one set of fresh processes that took turns."""

    kind: Literal["set"] = "set"
    attempt: str
    steps_per_sample: PositiveInt
    interleaved: bool | None = None  # they shared one core, so that their waits are of our making
    processes: list[Process]

    @model_validator(mode="after")
    def _tell_the_processes(self) -> Self:
        for process in self.processes:
            process.steps_per_sample = process.steps_per_sample or self.steps_per_sample
            process.interleaved = self.interleaved
        return self


class ComparisonRecord(BaseModel):
    """Closes an attempt, and again if that gets more time. The sets of one that was never closed are not used."""

    kind: Literal["comparison"] = "comparison"
    attempt: str
    identity: str  # digest of the binaries, workload and hardware
    seconds: float
    rows: list[Row]


class EndRecord(BaseModel):
    kind: Literal["end"] = "end"
    finished: AwareDatetime


AnyRecord = RunRecord | CellRecord | WorkloadRecord | PlanRecord | SetRecord | ComparisonRecord | EndRecord
Record = Annotated[AnyRecord, Field(discriminator="kind")]
