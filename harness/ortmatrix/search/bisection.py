"""`ortmatrix bisect`: the first release or commit that shows a symptom."""

from contextlib import nullcontext

from ortmatrix.errors import Failed, InputError
from ortmatrix.pipeline.run import RunOptions
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import RowKey
from ortmatrix.report.bisection import Bisection, with_report
from ortmatrix.search.candidates import Candidates
from ortmatrix.search.halving import ATTEMPTS, Halving, Rise
from ortmatrix.search.symptoms import UNASKED, evidence, rise, shown
from ortmatrix.search.trials import Journal, Target, Trials, compare, plan_for
from ortmatrix.store.writer import check_writable
from ortmatrix.system import machine
from ortmatrix.system.cache import locked
from ortmatrix.system.digests import digest_of
from ortmatrix.system.progress import say
from ortmatrix.targets.drivers import MODES
from ortmatrix.workloads.workload import needs_a_binary, prepare_workload


def bisect(candidates: Candidates, symptom: str | None, options: RunOptions) -> Bisection:
    plan, repository = candidates.plan, candidates.repository
    if len(plan.drivers) > 1:  # their rows would be set against each other, not against GOOD
        raise InputError("bisect follows one driver at a time", "Give --driver once.")
    check_writable(options.results)
    request = candidates.names, plan.digest, list(map(_content, plan.workloads)), symptom, machine.this_machine().name
    path = options.results / f"journal-{digest_of(*request)[:16]}.json"
    # Its commits share one tree.
    with locked(repository.folder, "a bisection of this repository") if repository else nullcontext():
        journal = Journal.read(path)
        if journal.target:
            say(f"Going on with an interrupted bisection, which has {len(journal.readings)} measurements")
        target = journal.target or _target(candidates, symptom, options)
        if isinstance(target, Bisection):
            return target
        journal.target = target
        journal.write(path)
        found = _search(Trials(candidates, target, journal, path, options))
    path.unlink()
    return with_report(found, options.command)


def _content(spec: WorkloadSpec) -> object:
    return spec if needs_a_binary(spec) else prepare_workload(spec).record.hashes


def _target(candidates: Candidates, symptom: str | None, options: RunOptions) -> Target | Bisection:
    """What the ends show; or, where they show nothing, the answer."""
    good, bad = candidates.names[0][:12], candidates.names[-1][:12]
    for attempt in range(ATTEMPTS if symptom else 1):
        summary = compare(
            candidates, [0, len(candidates.names) - 1], plan_for(candidates.plan, symptom), attempt, options
        )
        if broken := next((cell for cell in summary.cells if cell.status != "ok"), None):
            raise Failed(f"{broken.id} cannot be used: {broken.reason}")
        first, last = (cell.id for cell in summary.cells)
        own = [row for row in summary.results if row.cell == first]
        running = {row.variant._replace(cell=last) for row in own if row.status == "ok"}
        if not running:
            telling = min(own, key=lambda row: row.status == "unsupported" and MODES[row.mode].trains)
            raise Failed(f"GOOD ({good}) does not run: {telling.reason}", "Name one that does.")
        # Where the user names a driver that is a layer, the row beneath it is there too, and is the one to compare.
        rows = [row for row in summary.results if row.variant in running and not row.shows_a_drivers_cost]
        rows += [row for row in summary.results if row.variant in running and row.status != "ok" and row not in rows]
        seen = list(shown((symptom,) if symptom else UNASKED, rows, summary))
        for sign, row, _ in (each for each in seen if each[2]):
            total = rise(sign, row, summary) or Rise(1)
            return Target(sign=sign, row=RowKey.of(row.variant), total=total, evidence=evidence(sign, row, summary))
        if not (unsure := [evidence(sign, row, summary) for sign, row, shows in seen if shows is None]):
            break
    doubt = f"; {unsure[0]} is inconclusive, which a larger --budget should settle" if unsure else ""
    if symptom:
        return Bisection(evidence=f"{bad} does not show the symptom '{symptom}' against {good}{doubt}")
    others = "--symptom also looks for load, memory and bigger"
    return Bisection(evidence=f"{bad} does not fail, differ or run slower than {good}{doubt}; {others}")


def _search(trials: Trials) -> Bisection:
    names, repository, target = trials.candidates.names, trials.candidates.repository, trials.target
    halving = Halving(trials, len(names), target.total)
    (good, bad), confirmed = halving.search()
    narrowed = confirmed is not target.total
    found = Bisection(
        symptom=target.sign.symptom,
        last_good=names[good],
        first_bad=names[bad],
        **target.row.model_dump(exclude={"cell"}),
        evidence=trials.latest.evidence[0] if narrowed else target.evidence,
        whole=target.evidence,
        share=confirmed.value / target.total.value,
        operator=trials.latest.operator if narrowed else None,
        skipped=names[good + 1 : bad],
        untestable=[names[index] for index in sorted(halving.untestable)],
        steps=trials.steps,
    )
    if repository:
        found.subject, found.files = repository.subject(names[bad]), repository.changed_files(names[good], names[bad])
    return found
