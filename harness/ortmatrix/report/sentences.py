"""Findings in English. Each function has the name of a kind of finding, and takes its figures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, TypeVar

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.sizes import Cuda, SizeChange
from ortmatrix.analysis.finding import Finding
from ortmatrix.analysis.history.series import ChangePoint
from ortmatrix.analysis.result import Result
from ortmatrix.analysis.speed.operators import OperatorChange, likely_cause
from ortmatrix.analysis.speed.overall import Overall
from ortmatrix.analysis.speed.sweeps import Sweep
from ortmatrix.records import CellRecord, Plugin, RunRecord, WorkloadRecord
from ortmatrix.stats.metrics import METRICS
from ortmatrix.units import (
    listed,
    plural,
    show_bytes,
    show_change,
    show_interval,
    show_known,
    show_seconds,
    show_times,
)

MOST_INCONCLUSIVE_TOLD = 3  # the speed table has all
Wording = TypeVar("Wording", bound=Callable[..., str])
_WORDINGS: dict[str, Callable[..., str]] = {}


class Sentence(NamedTuple):
    level: Literal["alert", "info"]
    text: str


def wording(function: Wording) -> Wording:
    _WORDINGS[function.__name__] = function
    return function


def in_words(finding: Finding) -> str:
    return _WORDINGS[finding.kind](**finding.figures)


def sentences(findings: Iterable[Finding]) -> list[Sentence]:
    return [Sentence("alert" if each.alert else "info", in_words(each)) for each in findings]


# Runs and cells


@wording
def shard_missing(name: str) -> str:
    return f"Shard {name} is missing: it was planned, and stored no run."


def _run(header: RunRecord) -> str:
    return f"Shard {header.shard}" if header.shard else f"Run {header.id}"


@wording
def run_unfinished(header: RunRecord) -> str:
    return f"{_run(header)} is unfinished: it was stopped, or is still going."


@wording
def run_had_failures(header: RunRecord) -> str:
    return f"{_run(header)} had failures on {header.machine.name}."


@wording
def rows_unfinished(count: int) -> str:
    return f"The run stopped with {plural(count, 'row')} still to measure; --resume finishes it."


@wording
def cut_off() -> str:
    return "The machine was at fault, and not the binary. Run again with --resume."


@wording
def damaged_lines(count: int) -> str:
    return f"Passed over {plural(count, 'torn or damaged line')}, so cells or rows may be missing."


@wording
def unlike_namesakes(name: str, runs: list[RunRecord]) -> str:
    return f"{name} is not the same file in the runs {listed([run.id for run in runs])}: do not compare its rows."


@wording
def cannot_follow(row: Result) -> str:
    if row.axis == "model":
        return f"{names.subject(row)} runs {names.baseline(row)}, but cannot run {names.task(row)}: {row.reason}"
    return f"{names.subject(row)} cannot run {names.task(row)}, which {names.baseline(row)} runs: {row.reason}"


@wording
def guessed_inputs(workload: WorkloadRecord) -> str:
    guessed = listed([f"'{name}'" for name in workload.guessed_inputs])
    return f"The values of {guessed} set how much work {workload.name} does, and are guesses. Give yours with --inputs."


@wording
def gpu_throttled(rows: list[Result], causes: list[str]) -> str:
    return f"The GPU was throttled ({listed(causes)}) {_during(rows)}"


@wording
def gpu_shared(rows: list[Result]) -> str:
    return f"Another process was using the GPU {_during(rows)}"


def _during(rows: list[Result]) -> str:
    return f"during {listed(list(dict.fromkeys(map(names.task, rows))))}, so those times may be too long."


@wording
def unused_providers(cell: CellRecord, providers: list[str]) -> str:
    return f"{cell.id} was timed on its CPU provider. It also has {listed(providers)}: add `--provider {providers[0]}`."


@wording
def plugin_refused(cell: CellRecord, plugin: Plugin) -> str:
    return f"The plugin {plugin.source} gave {cell.id} no provider: {plugin.refusal}"


@wording
def cell_note(cell: CellRecord, note: str) -> str:
    return f"In {cell.id}, {note.removeprefix('warning: ')}."


@wording
def cell_failed(cell: CellRecord) -> str:
    return f"{cell.id} failed: {cell.reason}"


@wording
def rows_failed(rows: list[Result]) -> str:
    subjects, tasks = (list(dict.fromkeys(map(name, rows))) for name in (names.subject, names.task))
    return f"{listed(subjects)} failed on {listed(tasks)}: {rows[0].reason}"


@wording
def no_binary(count: int, cells: int) -> str:
    return f"{count} of {plural(cells, 'cell')} had no binary here, so nothing is known of them."


@wording
def no_times(rows: list[Result]) -> str:
    return f"No times for {listed([names.subject(row) for row in rows])}: {str(rows[0].reason).rstrip('.')}."


# What binaries hold


@wording
def not_as_promised(cell: CellRecord, features: list[str]) -> str:
    parts = [f"{'has' if cell.features[name].present else 'lacks'} {name}" for name in features]
    return f"{cell.id} is not what the {cell.flavor} flavor promises: it {listed(parts, 10)}."


@wording
def lacks_providers(cell: CellRecord, providers: list[str]) -> str:
    return f"{cell.id} lacks the {listed(providers)} provider."


@wording
def another_version(cell: CellRecord) -> str:
    return f"{cell.id} is listed as version {cell.stated_version}, but the binary is {cell.version}."


@wording
def features(changes: list[SizeChange], gains: Sequence[str], providers: Sequence[str], losses: Sequence[str]) -> str:
    added = [*gains, *(f"the {name} provider" for name in providers)]
    parts = [f"{verb} {listed(each, 12)}" for verb, each in (("adds", added), ("lacks", list(losses))) if each]
    first, *others = changes
    also = f" So {'does' if len(others) == 1 else 'do'} {listed([each.cell.id for each in others])}." if others else ""
    return f"Beside {first.baseline.id}, {first.cell.id} {', and '.join(parts)}.{also}"


@wording
def size(change: SizeChange) -> str:
    cell, baseline = change.cell, change.baseline
    if cell.sha256 == baseline.sha256:
        return f"{cell.id} and {baseline.id} are the same binary."
    direction = "larger" if change.added > 0 else "smaller"
    text = f"The {change.basis} of {cell.id} is {_percent(change.ratio)} {direction} than that of {baseline.id}"
    text += f" ({show_bytes(change.bytes)} against {show_bytes(change.baseline_bytes)})"
    if not change.added:
        text = f"The {change.basis} of {cell.id} is as large as that of {baseline.id} ({show_bytes(change.bytes)})"
    ours, theirs = (each.size.package_bytes if each.size else None for each in (cell, baseline))
    if ours and theirs and (ours - theirs) * change.added < 0:
        text += f", although its package is {_percent(ours / theirs)} {'smaller' if change.added > 0 else 'larger'}"
    return f"{text}.{f' Note that {caveats(change)}.' if change.caveats else ''}"


def _percent(ratio: float) -> str:
    return f"{abs(ratio - 1):.{0 if abs(ratio - 1) >= 0.1 else 1}%}"


def caveats(change: SizeChange) -> str:
    return listed([in_words(each) for each in change.caveats])


@wording
def module_beside_library() -> str:
    return "one is a Python module and the other a bare library"


@wording
def not_stripped(cell: CellRecord) -> str:
    return f"{cell.id} is not stripped"


@wording
def providers_left_out(cell: CellRecord, sizes: dict[str, int]) -> str:
    libraries = listed([f"{name} ({show_bytes(size)})" for name, size in sizes.items()])
    return f"this leaves out the provider libraries of {cell.id} for {libraries}"


@wording
def versions_differ(versions: list[str]) -> str:
    return f"the versions differ ({listed(versions)})"


@wording
def processors_differ() -> str:
    return "they are for different processors"


@wording
def one_links_to_the_system() -> str:
    return "one links to the system's onnx, protobuf and abseil, and so leaves them out"


@wording
def cuda_differs_in_size(libraries: list[Cuda]) -> str:
    return f"they are built for different CUDA libraries ({'; '.join(map(_cuda, libraries))})"


def _cuda(libraries: Cuda) -> str:
    return f"CUDA {libraries.cuda}" + (f", cuDNN {libraries.cudnn}" if libraries.cudnn else "")


# Answers and speed


@wording
def outputs_differ(row: Result) -> str:
    found = row.divergence
    assert found
    text = (
        f"{names.subject(row)} and {names.baseline(row)} differ on {names.task(row)}: '{found.output}', {found.detail}."
    )
    if found.other_outputs:
        text += f" Also {'; '.join(f'{name!r}, {detail}' for name, detail in found.other_outputs.items())}."
    if found.first_node:
        text += f" They first part at the {found.first_op} node '{found.first_node}'."
    if found.without_optimizations:
        still = "still differ" if found.without_optimizations == "differ" else "agree"
        text += f" With graph optimizations off they {still}."
    elif found.error_without_optimizations:
        text += (
            f" With graph optimizations off they are still {found.error_without_optimizations:.2g} of the scale apart."
        )
    return text


@wording
def not_steady(row: Result) -> str:
    found = row.unsteadiness
    assert found
    later = "a fresh process" if row.losses else "a later step on the same inputs"
    return f"{names.subject(row)} is not steady on {names.task(row)}: {later} changes '{found.output}', {found.detail}."


@wording
def not_compared(row: Result) -> str:
    return f"The outputs of {names.side(row)} on {names.task(row)} were not compared: {row.outputs_reason}."


@wording
def partly_compared(row: Result) -> str:
    return f"Not every output of {names.side(row)} on {names.task(row)} says something: {row.outputs_reason}."


@wording
def random_work(workload: str) -> str:
    return f"How much a step of {workload} does is random, so it has no verdict. Give --inputs that turn its noise off."


@wording
def not_as_expected(row: Result) -> str:
    found = row.expected_divergence
    assert found
    where = f"'{found.output}', {found.detail}"
    return f"{names.subject(row)} does not give the expected outputs of {names.task(row)}: {where}."


def outputs_apart(row: Result) -> str:
    if row.outputs is None:
        return f"outputs were not compared{f', as {row.outputs_reason}' if row.outputs_reason else ''}"
    if row.divergence:
        return f"outputs differ ('{row.divergence.output}', {row.divergence.detail})"
    if row.output_error:
        return f"outputs {row.outputs}, to {row.output_error:.2g} of their scale"
    return f"outputs {row.outputs}"


def file_size(ours: WorkloadRecord, theirs: WorkloadRecord) -> list[str]:
    if not (ours.model_bytes and theirs.model_bytes):
        return []
    return [f"its file has {show_bytes(ours.model_bytes)} against {show_bytes(theirs.model_bytes)}"]


@wording
def other_model(row: Result, ours: WorkloadRecord, theirs: WorkloadRecord) -> str:
    return f"{names.claim(row, 'beside')}: {'; '.join([*file_size(ours, theirs), outputs_apart(row)])}."


@wording
def agree_on_the_cpu(cells: list[str], trains: bool) -> str:
    return f"On the CPU provider, {listed(cells, 3)} gave a CPU cell's {'losses' if trains else 'outputs'}."


def _time(row: Result) -> str:
    return f"time {show_change(row.time_ratio)} ({show_interval(row.interval)})"


@wording
def verdict(row: Result, threshold: float) -> str:
    text = f"{names.claim(row, f'is {row.verdict} than')}: {_time(row)}."
    if not row.operators:
        return text
    if top := likely_cause(row.operators, row.verdict == "slower", threshold):
        text += f" The largest change is in {top.op}, {show_seconds(top.added_seconds, signed=True)} a step."
    else:
        text += " No operator's own time accounts for it."
    graph = graph_differences(row.operators, row.provider_share is not None)
    return text + (f" Its optimized graph {listed(graph)}." if graph else "")


@wording
def metrics(row: Result, metrics: list[str]) -> str:
    figures = [
        f"{METRICS[name].title} {show_change(each.ratio)} ({show_interval(each.interval)}), "
        f"to {METRICS[name].unit.show(each.value)}"
        for name, each in row.metrics.items()
        if name in metrics
    ]
    return f"{names.claim(row, f'does {row.metrics[metrics[0]].verdict} than')}: {'; '.join(figures)}."


def best_of(sweep: Sweep, most: int = 4) -> str:
    best, first, ties = sweep.best, sweep.rows[0], [names.settings(row) for row in sweep.ties]
    if len(ties) == len(sweep.ranked) - 1 and ties:
        rows = [names.settings(row) for row in sweep.rows if not row.has_wrong_outputs]
        return f"{f'the {len(rows)} settings' if rows[2:] else listed(rows)} cannot be told apart"
    lead = f" ({show_times(best.time_ratio or 1, 'slower', 'faster')} than {names.settings(first)})"
    text = f"{names.settings(best)} is fastest{'' if first is best or first in sweep.ties else lead}"
    return text + (f", and {listed(ties, most)} cannot be told from it" if ties else "")


@wording
def best_settings(sweep: Sweep) -> str:
    return f"On {names.task(sweep.best)} with {names.without_settings(sweep.best)}, {best_of(sweep)}."


def graph_differences(changes: list[OperatorChange], on_device: bool) -> list[str]:
    """How the optimized graph differs from the baseline's, in phrases."""
    found = []
    for change in changes:
        if not change.baseline_nodes:
            found.append(f"gains {change.nodes} {change.op}")
        elif not change.nodes:
            found.append(f"loses {change.baseline_nodes} {change.op}")
        elif change.nodes != change.baseline_nodes:
            found.append(f"has {change.nodes} {change.op} instead of {change.baseline_nodes}")
        if on_device and change.cpu_nodes:
            found.append(f"runs {change.cpu_nodes} {change.op} on the CPU")
    return found


@wording
def as_fast(row: Result) -> str:
    return f"{names.claim(row, 'is as fast as')} ({show_interval(row.interval)})."


@wording
def overall(overall: Overall) -> str:
    counts = [f"{count} {word}" for word, count in overall.verdicts]
    if overall.differing:
        counts.append(f"{overall.differing} left out for differing outputs")
    ours, theirs = names.side(overall.first), names.baseline(overall.first)
    figures = f"{show_interval(overall.interval)}; {listed(counts)}"
    return f"Overall, the time of {ours} is {show_change(overall.ratio)} against {theirs} ({figures})."


@wording
def cuda_differs_in_time(row: Result, libraries: list[Cuda]) -> str:
    ours, theirs = map(_cuda, libraries)
    return f"{row.cell} ran on {ours} and {row.baseline} on {theirs}, so their times differ for that too."


@wording
def drivers_cost(row: Result) -> str:
    return (
        f"On {names.subject(row)}, {row.workload} {row.mode}, {row.driver} against {row.baseline_driver}: {_time(row)}."
    )


@wording
def inconclusive(rows: list[Result], budget: float) -> str:
    known = [
        f"on {names.task(row)}, {names.side(row)} {show_known(row.interval)} {names.baseline(row)}"
        for row in rows
        if row.interval
    ]
    told = f": {'; '.join(known)}" if len(rows) <= MOST_INCONCLUSIVE_TOLD else ""
    return f"{plural(len(rows), 'comparison')} stayed inconclusive{told}. `--budget {budget:g}` should settle that."


# History


@wording
def regression(change: ChangePoint) -> str:
    key, since = change.key, f"{change.first_after.run.started:%Y-%m-%d}"
    doubt = " Too few runs have followed to confirm it." if change.state == "unconfirmed" else ""
    old, new = change.last_before.cell, change.first_after.cell
    claim = f"{names.series_name(key._replace(cell=new))} is {change.word}{f' than {old} was' if old != new else ''}"
    return f"Since {since}, {claim} on {key.machine}: {names.series_subject(key)} {show_change(change.ratio)}.{doubt}"


@wording
def more_regressions(count: int) -> str:
    return f"The history has {count} more such regressions."
