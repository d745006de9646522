"""The main job: get each cell's binary, inspect it, measure it, and store what arrives."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from shlex import join

import ortmatrix
from ortmatrix.analysis.result import Summary
from ortmatrix.analysis.summary import summarize
from ortmatrix.errors import InputError, Setback, suggest
from ortmatrix.launch.launcher import Launcher, default_driver, prepare_launch
from ortmatrix.launch.worker import REFUSED_A_STEP
from ortmatrix.measure.comparison import measure
from ortmatrix.measure.cpu_check import check_on_cpu
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.pipeline.inspection import inspect_cell, require_engine_for
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord, ComparisonRecord, EndRecord, PlanRecord, Row, RunRecord
from ortmatrix.store.reader import has_ended, read_headers, read_run
from ortmatrix.store.writer import RunWriter, new_run_id
from ortmatrix.system import machine
from ortmatrix.system.progress import say, warn
from ortmatrix.targets.drivers import MODES
from ortmatrix.targets.hardware import NVIDIA, UNKNOWN
from ortmatrix.targets.providers import PROVIDERS, provider_named, split_providers
from ortmatrix.workloads.model_file import open_model
from ortmatrix.workloads.needed_operators import missing_kernels
from ortmatrix.workloads.signature import Input
from ortmatrix.workloads.workload import Workload, needs_a_binary, prepare_workload


@dataclass(frozen=True)
class RunOptions:
    results: Path = Path("results")
    resume: bool = False
    bundle: Path | None = None
    command: Sequence[str] = ()
    machine: str | None = None
    batch: str | None = None
    shard: str | None = None
    shards: Sequence[str] = ()


def run(plan: Plan, options: RunOptions) -> Summary:
    machine.require_linux()
    # Bad input is refused before anything is installed.
    workloads = {spec.name: prepare_workload(spec) for spec in plan.workloads if not needs_a_binary(spec)}
    if options.bundle and not options.bundle.is_dir():
        raise InputError(f"--from {options.bundle} is not a folder", "Name the folder that `build --out` wrote.")
    require_engine_for(plan)
    _warn_of_idle_options(plan)
    with workspace(plan.settings) as launcher, closing(_open_run(plan, options)) as writer:
        cells = {}
        for cell in plan.cells:
            cells[cell.id] = inspect_cell(cell, plan, launcher, writer.save_log, options.bundle)
            writer.append(cells[cell.id].record)
        if unknown := _unknown_provider(cells.values()):
            writer.discard()
            raise unknown
        for spec in plan.workloads:
            with suppress(Setback):  # no binary works, which the cells already say
                if spec.name not in workloads:
                    workloads[spec.name] = prepare_workload(spec, lambda model: _signature(model, cells, launcher))
        ready = [workloads[spec.name] for spec in plan.workloads if spec.name in workloads]
        _measure(RowPlanner(plan, cells), ready, launcher, writer)
        summary = summarize(read_run(writer.folder))
        summary.finished = not _cut_short([*summary.cells, *summary.results])
        if summary.finished:
            writer.append(EndRecord(finished=datetime.now(UTC)))
    return summary


def _unknown_provider(cells: Iterable[Inspected]) -> InputError | None:
    """A name without an entry counts only if a binary reports it."""
    probed = [cell.record for cell in cells if cell.binary]
    known = [*PROVIDERS, *(name for cell in probed for name in cell.all_providers)]
    for name in (name for cell in probed for name in split_providers(cell.provider) if name not in known):
        return InputError(f"unknown provider '{name}': no binary here reports it", suggest(name, dict.fromkeys(known)))
    return None


def _cut_short(outcomes: Sequence[CellRecord | Row]) -> bool:
    return any(each.resumable for each in outcomes)


def inspect(plan: Plan, model: str | None = None, all_providers: bool = False) -> Summary:
    """With `all_providers`, a binary's size counts those that it has, and not those of the plan."""
    graph = open_model(model).model if model else None
    if model and graph is None:
        raise InputError(f"the operators of {model} cannot be read from the .ort format", "Name its .onnx file.")
    with workspace(plan.settings) as launcher:
        cells = [
            inspect_cell(cell, plan, launcher, lambda name, text: None, all_providers=all_providers)
            for cell in plan.cells
        ]
    if unknown := _unknown_provider(cells):
        raise unknown
    for record in (cell.record for cell in cells):
        record.missing_kernels = missing_kernels(graph, record.kernels) if graph and record.kernels else None
    return Summary(cells=[cell.record for cell in cells], settings=plan.settings)


def _measure(planner: RowPlanner, workloads: list[Workload], launcher: Launcher, writer: RunWriter) -> None:
    finished = {record.identity for record in read_run(writer.folder).comparisons if not _cut_short(record.rows)}
    tasks = [
        (each, planner.rows(each.spec.name, mode)) for each in workloads for mode in planner.plan.modes_of(each.spec)
    ]
    for workload in workloads:
        writer.append(workload.record)
        for note in workload.record.notes:
            say(f"{workload.spec.name}: {note}")
    for workload, rows in tasks:
        check_on_cpu(planner, workload, rows, launcher, writer.save_log)
    count = sum(row.has_baseline and row.status == "ok" for _, rows in tasks for row in rows)
    if not count and (planner.plan.settings.operators or planner.plan.across == "provider"):
        warn(f"{'--operators' if planner.plan.settings.operators else '--across provider'} has no two rows to compare.")
    writer.append(PlanRecord(comparisons=count, rows=[row for _, rows in tasks for row in rows]))
    tasks = [(workload, rows) for workload, rows in tasks if any(row.status == "ok" for row in rows)]
    for number, (workload, rows) in enumerate(tasks, start=1):
        step = f"[{number}/{len(tasks)}] {workload.spec.name}, {rows[0].mode}"
        if planner.identity(workload, rows) in finished:
            say(f"{step}: already measured")
            continue
        names = list(dict.fromkeys(row.cell for row in rows if row.status == "ok"))
        say(f"{step}: {', '.join(names) if len(names) <= 4 else f'{len(names)} cells'}")
        for record in measure(planner.comparison(workload, rows, launcher), launcher, writer.save_log):
            if isinstance(record, ComparisonRecord):
                _blame_our_guess(workload, record.rows)
            writer.append(record)


def _blame_our_guess(workload: Workload, rows: list[Row]) -> None:
    """Where every binary loads the model and none takes a step on what was guessed, no binary is at fault."""
    if not workload.guesses or any(row.status == "ok" for row in rows):
        return
    for row in rows:
        about_inputs = workload.record.guessed_inputs or not MODES[row.mode].trains
        if row.status == "failed" and about_inputs and str(row.reason).startswith(REFUSED_A_STEP):
            cause = f"no binary runs it on what ortmatrix guessed for {workload.guesses} ({row.reason})"
            row.status, row.needs_inputs = "skipped", True
            row.reason = (
                f"{cause}. Give real inputs with --inputs{', or sizes with --shape' * workload.has_open_sizes}."
            )


def _warn_of_idle_options(plan: Plan) -> None:
    needed = [provider_named(name).hardware for cell in plan.cells for name in split_providers(cell.provider)]
    chosen = plan.across != "provider" and UNKNOWN not in needed  # else only the binaries can tell what will run
    idle = {
        "--tf32": plan.settings.tf32 and chosen and NVIDIA not in needed,
        "--software-gpu": plan.settings.software_gpu and chosen and not any(each.software for each in needed),
        "--build": plan.build and not any(cell.recipe for cell in plan.cells),
    }
    for option in (option for option, has_no_effect in idle.items() if has_no_effect):
        warn(f"{option} has no effect on any cell of this run.")


def _signature(model: Path, cells: dict[str, Inspected], launcher: Launcher) -> list[Input]:
    binaries = [cell.binary for cell in cells.values() if cell.binary]
    refusal = None
    for binary in binaries:
        try:
            with launcher.worker(prepare_launch(binary, default_driver(binary))) as worker:
                return [Input(**each) for each in worker.ask("signature", model=model)["inputs"]]
        except Setback as setback:
            refusal = setback
    if refusal:
        raise InputError(f"no binary can read the .ort model: {refusal}", "Convert it again from its .onnx file.")
    raise Setback("no binary")


def _open_run(plan: Plan, options: RunOptions) -> RunWriter:
    this = machine.this_machine(options.machine)
    for folder, header in _unfinished_runs(options.results) if options.resume else ():
        if (header.request, header.machine.name, header.batch) != (plan.digest, this.name, options.batch):
            say(f"Not resuming {header.id}: it had another matrix, machine or options ({join(header.command)})")
            continue
        with suppress(BlockingIOError):  # it is not interrupted: another command is writing it
            writer = RunWriter(folder)
            writer.drop_torn_line()
            say(f"Resuming {header.id}")
            return writer
    header = RunRecord(
        id=new_run_id(),
        started=datetime.now(UTC),
        ortmatrix=ortmatrix.__version__,
        command=list(options.command),
        request=plan.digest,
        machine=this,
        settings=plan.settings,
        batch=options.batch,
        shard=options.shard,
        shards=list(options.shards),
    )
    return RunWriter.create(options.results, header)


def _unfinished_runs(results: Path) -> Iterator[tuple[Path, RunRecord]]:
    """Newest first."""
    return ((folder, header) for folder, header in reversed(read_headers(results)) if not has_ended(folder))
