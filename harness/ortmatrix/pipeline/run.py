"""The main job: get each cell's binary, inspect it, measure it, and store what arrives."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from shlex import join

import ortmatrix
from ortmatrix.analysis.result import Summary
from ortmatrix.analysis.summary import summarize
from ortmatrix.compiling.compilers import with_one_compiler
from ortmatrix.errors import InputError
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.cpu_check import check_on_cpu
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.measure.scheduler import Scheduler
from ortmatrix.measure.traffic.drivers import rows_past_the_lock
from ortmatrix.pipeline.compiles import compile_cells, require_engine_for
from ortmatrix.pipeline.inspection import inspect_cell, refuse_unknown_providers
from ortmatrix.pipeline.on_processors import try_processors
from ortmatrix.pipeline.planning import planned_effort
from ortmatrix.pipeline.preparing import prepare_workloads, signature
from ortmatrix.pipeline.size_splits import add_size_splits
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.effort import Effort, effort_of
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord, EndRecord, PlanRecord, Row, RunRecord
from ortmatrix.store.reader import has_ended, read_headers, read_run
from ortmatrix.store.writer import RunWriter, new_run_id
from ortmatrix.system import machine
from ortmatrix.system.progress import say, tick, warn
from ortmatrix.targets.hardware import NVIDIA, UNKNOWN
from ortmatrix.targets.providers import provider_named, split_providers
from ortmatrix.units import effort_line, listed
from ortmatrix.workloads.workload import Workload

_say_once = cache(say)  # in all the runs of a search


@dataclass(frozen=True)
class RunOptions:
    results: Path = Path("results")
    resume: bool = False
    bundle: Path | None = None
    arguments: Sequence[list[str]] = ()  # of the command, each option with its value
    machine: str | None = None
    batch: str | None = None
    shard: str | None = None
    shards: Sequence[str] = ()
    untimed_cells: Sequence[str] = ()
    is_trial: bool = False  # one of a search's many runs, which needs all its cells and announces its own time


def run(plan: Plan, options: RunOptions) -> Summary:
    machine.require_linux()
    announced = planned_effort(with_one_compiler(plan))
    if not options.is_trial:
        say(effort_line(announced))
    workloads = prepare_workloads(plan, {})
    if options.bundle and not options.bundle.is_dir():
        raise InputError(f"--from {options.bundle} is not a folder", "Name the folder that `build --out` wrote.")
    require_engine_for(plan)
    _warn_of_idle_options(plan)
    bundled = _cells_in(options.bundle, plan) if options.bundle else []
    if options.bundle and not bundled and not options.shard:  # a shard may need none of the builds
        warn(f"--from {options.bundle} has no cell of this run. Give the --matrix that `build --out` was given.")
    with workspace(plan.settings) as launcher, closing(_open_run(plan, options)) as writer:
        cells = {}
        try:
            compiled = {cell.id: outcome for cell, outcome in compile_cells(plan, launcher, leave_out=bundled)}
            plan = with_one_compiler(plan)
            for cell in plan.cells:
                built = compiled.get(cell.id)
                cells[cell.id] = inspect_cell(cell, plan, launcher, writer.save_log, options.bundle, built)
                writer.append(cells[cell.id].record)
            refuse_unknown_providers(cells.values())
            workloads = prepare_workloads(plan, workloads, partial(signature, cells, launcher))
        except InputError:
            writer.discard()
            raise
        for record in add_size_splits([cell for cell in cells.values() if cell.binary and cell.binary.build], False):
            writer.append(record)
        for record in try_processors([*cells.values()], [*workloads.values()], plan, launcher):
            writer.append(record)
        if not options.is_trial or all(cell.binary for cell in cells.values()):
            _measure(RowPlanner(plan, cells), workloads, announced, launcher, writer)
        summary = summarize(read_run(writer.folder))
        summary.settings = plan.settings  # a resumed run may be asked for other gates
        summary.finished = not _cut_short(summary.outcomes)
        if summary.finished:
            writer.append(EndRecord(finished=datetime.now(UTC)))
    return summary


def _cut_short(outcomes: Sequence[CellRecord | Row]) -> bool:
    return any(each.resumable for each in outcomes)


def _measure(
    planner: RowPlanner, ready: dict[str, Workload], announced: Effort, launcher: Launcher, writer: RunWriter
) -> None:
    latest = {record.identity: record for record in read_run(writer.folder).comparisons}
    finished = {identity for identity, record in latest.items() if not _cut_short(record.rows)}
    tasks = [
        (workloads, rows_past_the_lock(planner, workloads, mode, launcher))
        for specs, mode in planner.plan.tasks
        if (workloads := [ready[spec.name] for spec in specs if spec.name in ready])
    ]
    for workload in (ready[spec.name] for spec in planner.plan.workloads if spec.name in ready):
        writer.append(workload.record)
        for note in workload.record.notes:
            _say_once(f"{workload.spec.name}: {note}")
    for workload, rows in ((each, rows) for workloads, rows in tasks for each in workloads):
        check_on_cpu(planner, workload, rows, launcher, writer.save_log)
    planned = [row for _, rows in tasks for row in rows]
    count = sum(row.has_baseline and row.status == "ok" for row in planned)
    _announce(planner.plan, [rows for _, rows in tasks], count, announced)
    writer.append(PlanRecord(comparisons=count, rows=planned))
    tasks = [(workloads, rows) for workloads, rows in tasks if any(row.status == "ok" for row in rows)]
    scheduler = Scheduler(launcher, writer.append, writer.save_log, count)
    for number, (workloads, rows) in enumerate(tasks, start=1):
        step = f"[{number}/{len(tasks)}] {listed([each.spec.name for each in workloads], 3)}, {rows[0].mode}"
        if planner.identity(workloads, rows) in finished:
            say(f"{step}: already measured")
            continue
        names = list(dict.fromkeys(row.cell for row in rows if row.status == "ok"))
        tick(f"{step}: {', '.join(names) if len(names) <= 4 else f'{len(names)} cells'}")
        scheduler.measure(planner.comparison(workloads, rows, launcher))
    scheduler.spend_what_was_saved()


def _announce(plan: Plan, comparisons: list[list[Row]], count: int, announced: Effort) -> None:
    """What only the probed binaries could tell."""
    pairs = ({row.variant: row.baseline_variant for row in rows if row.status == "ok"} for rows in comparisons)
    if (effort := effort_of(pairs, plan.settings)) != announced:
        tick(f"With these binaries: {effort_line(effort)}")
    if not count and plan.across == "provider":
        warn("--across provider has no two rows to compare.")
    notes = (f"{row.cell}: {note}" for rows in comparisons for row in rows for note in row.notes)
    for note in dict.fromkeys(notes):
        warn(note)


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


def _cells_in(bundle: Path, plan: Plan) -> list[str]:
    from ortmatrix.compiling.bundle import has_cell

    return [cell.id for cell in plan.cells if has_cell(bundle, cell.id)]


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
        command=["ortmatrix", *(word for words in options.arguments for word in words)],
        arguments=list(options.arguments),
        request=plan.digest,
        machine=this,
        settings=plan.settings,
        batch=options.batch,
        shard=options.shard,
        shards=list(options.shards),
        untimed_cells=list(options.untimed_cells),
    )
    return RunWriter.create(options.results, header)


def _unfinished_runs(results: Path) -> Iterator[tuple[Path, RunRecord]]:
    """Newest first."""
    return ((folder, header) for folder, header in reversed(read_headers(results)) if not has_ended(folder))
