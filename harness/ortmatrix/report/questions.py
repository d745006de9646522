"""The questions that people ask about ORT's builds, answered from a summary and from nothing else."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.kernels import kernel_changes, short_names
from ortmatrix.analysis.contents.sizes import like_sizes, size_change
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.overall import overall
from ortmatrix.records import CellRecord
from ortmatrix.report.tables.speed import show_verdict
from ortmatrix.report.use_cases import USE_CASES, against_driver
from ortmatrix.units import listed, plural, show_bytes, show_change

KEPT_BY_LEAN = ["training_ops", "optimizers", "training_api"]
DROPPED_BY_LEAN = ["aten_fallback", "strided_tensors", "gradient_builder", "legacy_trainer"]
BOTH_AMD = "rocm+migraphx"


@dataclass(frozen=True)
class Reply:
    short: str
    detail: str
    lacking: str = ""  # the part of the question that this data leaves open


@dataclass(frozen=True)
class Part:
    """What one run can settle. The parts of a question may be answered by different runs."""

    command: str
    answer: Callable[[Summary], Reply | None]
    needs: str  # the cell or the row that it takes
    name: str = ""


@dataclass(frozen=True)
class Answer:
    part: Part
    reply: Reply | None = None
    source: str = ""  # the run and machine that measured it

    @property
    def short(self) -> str:
        if self.reply:
            return self.reply.short
        return f"{f'{self.part.name}: no' if self.part.name else 'No'} run has {self.part.needs}"

    @property
    def is_whole(self) -> bool:
        return bool(self.reply and not self.reply.lacking)

    def told(self, source_shown: str) -> str:
        text = f"{self.short}." + (f" From {self.source}." if self.reply and self.source != source_shown else "")
        text += f" Not measured: {self.reply.lacking}." if self.reply and self.reply.lacking else ""
        return text if self.is_whole else f"{text} Run `{self.part.command}`."


def _cells(summary: Summary, *flavors: str) -> list[CellRecord]:
    """Those that were probed; a reference comes last, since it is there for history's sake."""
    probed = [cell for cell in summary.cells if cell.features and (cell.flavor in flavors or not flavors)]
    return sorted(probed, key=lambda cell: (cell.reference, cell.provider != "cpu"))


def _partner(cell: CellRecord, others: list[CellRecord]) -> CellRecord | None:
    """The most alike, so that a difference is the flavor's."""
    alike = [other for other in others if other.provider == cell.provider]
    return min(alike, key=lambda other: (other.version != cell.version, other.origin != cell.origin), default=None)


def _with(cell: CellRecord, present: bool | None, features: Iterable[str]) -> list[str]:
    return [name for name in features if name in cell.features and cell.features[name].present is present]


def _ids(cells: Iterable[CellRecord]) -> str:
    return listed([cell.id for cell in cells], 4)


def _growth(cell: CellRecord, other: CellRecord, summary: Summary) -> str:
    """By the sizes that the matrix shows."""
    ours, theirs = (like_sizes(summary.cells).get(each.id) for each in (cell, other))
    if not (ours and theirs and theirs.bytes and ours.kind == theirs.kind):
        return ""
    return f"{show_bytes(ours.bytes - theirs.bytes, signed=True)} ({show_change(ours.bytes / theirs.bytes)})"


def _size(cell: CellRecord, other: CellRecord) -> str:
    if not all(each.size and each.size.files for each in (cell, other)):
        return ""
    change = size_change(cell, other)
    text = f"Its {change.basis} is {show_bytes(change.bytes)}, {show_change(change.ratio)} against {other.id}"
    return f"{text}{f' ({change.caveats})' if change.caveats else ''}."


def _speed(rows: list[Result]) -> str:
    sentences = []
    for each in overall(rows):
        counts = [f"{count} {word}" for word, count in Counter(map(show_verdict, each.rows)).most_common()]
        if each.differing:
            counts.append(f"{each.differing} with differing outputs")
        time = f"time {show_change(each.ratio)} " if each.rows else ""
        sentences.append(f"{names.subject(each.first)} against {names.baseline(each.first)}: {time}({listed(counts)}).")
    return " ".join(sentences)


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _what_training_adds(summary: Summary) -> Reply | None:
    partners = ((cell, _partner(cell, _cells(summary, "inference"))) for cell in _cells(summary, "training"))
    pairs = [(cell, partner) for cell, partner in partners if partner]
    if not pairs:
        return None

    def rows_of(*cells: CellRecord) -> list[Result]:
        ids = {cell.id for cell in cells}
        return [row for row in summary.results if row.mode == "inference" and {row.cell, row.baseline} == ids]

    training, inference = max(pairs, key=lambda pair: bool(rows_of(*pair)))
    rows = [row for row in rows_of(training, inference) if row.is_judged]
    added = _with(inference, False, _with(training, True, training.features))
    detail = _sentences(f"{training.id} adds {listed(added, 10) or 'no feature'}.", _size(training, inference))
    adds = ", for ".join(filter(None, [plural(len(added), "feature"), _growth(training, inference, summary)]))
    if training.version != inference.version:
        return Reply(f"{plural(len(added), 'feature')}, beside another version", detail, "two builds of one version")
    if not _with(training, True, ["inference"]):
        return Reply(f"{adds}. This one cannot do inference", detail)
    if not rows:
        return Reply(f"{adds}. It still does inference", detail, "its speed")
    # A verdict is about the row's own cell, which may be either of the two.
    turned = {"slower": "faster", "faster": "slower"}
    verdicts = {row.verdict if row.cell == training.id else turned.get(str(row.verdict), row.verdict) for row in rows}
    words = {
        None: "with other outputs",
        "slower": "slower on some workloads",
        "faster": "faster on some workloads",
        "inconclusive": "with no difference in speed shown",
        "same": "just as fast",
    }
    speed = next(text for verdict, text in words.items() if verdict in verdicts)
    return Reply(f"{adds}. It still does inference, {speed}", _sentences(detail, _speed(rows)))


def _rocm_with_migraphx(summary: Summary) -> Reply | None:
    providers = set(BOTH_AMD.split("+"))
    cell = next((cell for cell in _cells(summary) if cell.provider == BOTH_AMD or providers <= {*cell.providers}), None)
    if not cell:
        return None
    detail = f"{cell.id} lists {listed(cell.providers)}."
    if not providers <= set(cell.providers):
        return Reply("No: this build lacks one of them", detail)
    singles = [each for each in _cells(summary, str(cell.flavor)) if each.provider in providers and each is not cell]
    lost = {name for each in singles for name in _with(cell, False, _with(each, True, each.features))}
    if singles:
        detail += f" Beside {_ids(singles)} it lacks {listed(sorted(lost), 10) or 'no feature'}."
    changes = [change for each in singles for change in kernel_changes(cell, each)]
    if changes:
        gone = short_names([name for change in changes for name in change.lacking])
        detail += f" Of their kernels it lacks {listed(gone, 10) or 'none'}."
    sizes = [
        f"its {name} library is {show_bytes(size)}, against {show_bytes(alone[name])} alone"
        for name, size in _provider_bytes(cell).items()
        for alone in map(_provider_bytes, singles)
        if name in alone
    ]
    detail += f" In size, {'; '.join(sizes)}." if sizes else ""
    short = "Yes, one build holds both"
    if {change.provider for change in changes} >= providers:
        takes = lost or any(change.lacking for change in changes)
        short += ", but with less than each has alone" if takes else ", with every kernel and feature of each alone"
    rows = [row for row in summary.results if row.cell == cell.id and row.provider in providers and row.is_judged]
    lacking = "" if {row.provider for row in rows} == providers else "its speed against a build with each alone"
    return Reply(short, _sentences(detail, _speed(rows)), lacking)


def _provider_bytes(cell: CellRecord) -> dict[str, int]:
    return (cell.size and cell.size.provider_bytes) or {}


def _how_lean(summary: Summary) -> Reply | None:
    lean = next(iter(_cells(summary, "training-apis")), None)
    if not lean:
        return None
    probed = KEPT_BY_LEAN + DROPPED_BY_LEAN
    groups = (("has", True), ("lacks", False), ("could not be probed for", None))
    parts = [f"{verb} {listed(found, 10)}" for verb, present in groups if (found := _with(lean, present, probed))]
    others = [_partner(lean, _cells(summary, flavor)) for flavor in ("inference", "training")]
    sizes = [_size(lean, other) for other in others if other]
    surprises = _with(lean, False, KEPT_BY_LEAN) + _with(lean, True, DROPPED_BY_LEAN)
    short = "As lean as promised" + (", as far as probes can tell" if _with(lean, None, probed) else "")
    if others[0] and others[0].version == lean.version and (growth := _growth(lean, others[0], summary)):
        short += f": {growth} beside an inference build"
    return Reply(
        f"Not as promised: see {listed(surprises)}" if surprises else short,
        _sentences(f"{lean.id} {'; it '.join(parts)}.", *sizes),
        ""
        if any(other and other.version == lean.version for other in others) and sizes
        else "its size beside the other flavors of its version",
    )


def _has(feature: str, flavors: list[str], yes: str, no: str) -> Callable[[Summary], Reply | None]:
    def answer(summary: Summary) -> Reply | None:
        cells = _cells(summary, *flavors)
        having, lacking = ([cell for cell in cells if _with(cell, present, [feature])] for present in (True, False))
        parts = [
            f"{word} in {_ids(group)}: {group[0].features[feature].evidence.rstrip('.')}."
            for word, group in (("Present", having), ("Absent", lacking))
            if group
        ]
        short = "It depends on the build" if having and lacking else yes if having else no
        return Reply(short, _sentences(*parts)) if parts else None

    return answer


def _does(job: str, wanted: Callable[[Result], bool], show_cost: bool = False) -> Callable[[Summary], Reply | None]:
    def answer(summary: Summary) -> Reply | None:
        rows = list(filter(wanted, summary.results))
        if not any(row.status in ("ok", "failed") for row in rows):
            return None
        working = list(filter(_works, rows))
        flavors = {cell.flavor or cell.id: None for cell in summary.cells if cell.id in {row.cell for row in working}}
        checks = {name: evidence for row in working for name, evidence in row.checks.items()}
        costs = [against_driver(row) for row in working if row.is_compared and row.shows_a_drivers_cost]
        workloads = listed(list(dict.fromkeys(row.workload for row in working)))
        detail = _sentences(
            _who(job, rows),
            f"Checked on {workloads}: {listed(list(checks))}." if checks else "",
            *(f"Its {cost}." for cost in costs[:1] if show_cost),
        )
        able = f"yes, with the {listed(list(flavors))} {'builds' if len(flavors) > 1 else 'build'}"
        # A failure may be the model's or the machine's, so it does not overturn a run that worked.
        return Reply(f"{job}: {able}", detail) if working else Reply(f"{job}: failed", detail, "a run that works")

    return answer


def _works(row: Result) -> bool:
    return row.status == "ok" and row.outputs != "differ"


def _who(job: str, rows: list[Result]) -> str:
    verbs: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        verb = {"unsupported": "is unsupported", "skipped": ""}.get(row.status, "ran" if _works(row) else "failed")
        verbs[verb].add(row.cell)
    verbs["is unsupported"] -= verbs["ran"]
    parts = [
        f"{verb} on {listed(sorted(verbs[verb]), 4)}" for verb in ("ran", "failed", "is unsupported") if verbs[verb]
    ]
    return f"{job} {'; it '.join(parts)}."


def _job(name: str, needs: str, command: str, wanted: Callable[[Result], bool], show_cost: bool = False) -> Part:
    return Part(command, _does(name, wanted, show_cost), needs, name)


def _trains_from_csharp(row: Result) -> bool:
    return USE_CASES["csharp"].has_row(row) and row.mode != "inference"


_TRAINING_FLAVORS = ["training", "training-apis", "training-ops"]
_TRAINING_CELL = "a training cell with a binary"
_PROBE_TRAINING = "ortmatrix run --only training-cpu"
QUESTIONS = {
    "What does a training build add to an inference build? Can it still do inference, and as fast?": [
        Part(
            "ortmatrix run --only inference-cpu --only training-cpu",
            _what_training_adds,
            "both a training and an inference cell of one provider",
        )
    ],
    "Can ROCm and MIGraphX go into one build, and does one take from the other?": [
        Part(
            "ortmatrix run --build --matrix examples/amd.yaml",
            _rocm_with_migraphx,
            "a rocm+migraphx cell with a binary",
        )
    ],
    "How lean is --enable_training_apis?": [
        Part("ortmatrix run --build --provider cpu", _how_lean, "a training-apis cell with a binary")
    ],
    "Does a full training build include the on-device API?": [
        Part(_PROBE_TRAINING, _has("training_api", ["training"], "Yes", "No"), _TRAINING_CELL)
    ],
    "Do training builds lose weight prepacking?": [
        Part(
            _PROBE_TRAINING,
            _has("prepacking", _TRAINING_FLAVORS, "No, they keep it", "Yes, they lose it"),
            _TRAINING_CELL,
        )
    ],
    "Large-model training (ORTModule) or on-device training: which binary does which?": [
        _job(
            "On-device training",
            "a training or training-apis cell that trains",
            "ortmatrix run --mode training",
            lambda row: row.mode in ("training", "finetune"),
        ),
        _job(
            "ORTModule",
            "a training cell in the mode ortmodule",
            USE_CASES["ortmodule"].command,
            USE_CASES["ortmodule"].has_row,
            show_cost=True,
        ),
    ],
    "Can I fine-tune a Hugging Face ONNX model without PyTorch, from C#, and export it for inference?": [
        _job(
            "Fine-tuning",
            "a training or training-apis cell in the mode finetune",
            USE_CASES["finetune"].command,
            USE_CASES["finetune"].has_row,
        ),
        _job(
            "Training from C#",
            "a training-apis cell with the driver csharp",
            USE_CASES["csharp"].command,
            _trains_from_csharp,
            show_cost=True,
        ),
    ],
}
