"""`ortmatrix bisect`: the first release or commit that shows a symptom."""

from contextlib import nullcontext

from ortmatrix.errors import InputError
from ortmatrix.pipeline.run import RunOptions
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.search.answer import Bisection
from ortmatrix.search.candidates import Candidates, with_only_their_kernels
from ortmatrix.search.ends import target_of
from ortmatrix.search.halving import Halving
from ortmatrix.search.idle import idle_commits
from ortmatrix.search.trials import Journal, Trials
from ortmatrix.store.writer import check_writable
from ortmatrix.system import machine
from ortmatrix.system.cache import locked
from ortmatrix.system.digests import digest_of
from ortmatrix.system.progress import say
from ortmatrix.workloads.workload import needs_a_binary, prepare_workload

MANY_COMMITS = 50


def bisect(candidates: Candidates, symptom: str | None, options: RunOptions, reduced: bool = False) -> Bisection:
    if reduced:
        found = _bisect(with_only_their_kernels(candidates), symptom, options)
        if found.symptom:
            return found
        say("With only the workloads' kernels, the symptom does not show. Going on with whole builds.")
    elif candidates.repository and len(candidates.names) > MANY_COMMITS:
        say(f"There are {len(candidates.names) - 1} commits. --reduced compiles only the workloads' kernels in each.")
    return _bisect(candidates, symptom, options)


def _bisect(candidates: Candidates, symptom: str | None, options: RunOptions) -> Bisection:
    plan, repository = candidates.plan, candidates.repository
    if len(plan.drivers) > 1:  # their rows would be set against each other, not against GOOD
        raise InputError("bisect follows one driver at a time", "Give --driver once.")
    check_writable(options.results)
    request = (
        candidates.cell(candidates.names[0]),
        candidates.names,
        plan.digest,
        list(map(_content, plan.workloads)),
        symptom,
        machine.this_machine().name,
    )
    path = options.results / f"journal-{digest_of(*request)[:16]}.json"
    # Its commits share one tree.
    with locked(repository.folder, "a bisection of this repository") if repository else nullcontext():
        journal = Journal.read(path)
        if journal.target:
            say(f"Going on with an interrupted bisection, which has {len(journal.readings)} measurements")
        target = journal.target or target_of(candidates, symptom, options)
        if isinstance(target, Bisection):
            return target
        journal.target = target
        journal.write(path)
        found = _search(Trials(candidates, target, journal, path, options))
    path.unlink()
    return found


def _content(spec: WorkloadSpec) -> object:
    return spec if needs_a_binary(spec) else prepare_workload(spec).record.hashes


def _search(trials: Trials) -> Bisection:
    candidates, target = trials.candidates, trials.target
    names, repository = candidates.names, candidates.repository
    if idle := idle_commits(candidates):
        say(f"{len(idle)} of the {len(names) - 1} commits change nothing that this build reads, and are passed over.")
    halving = Halving(trials, len(names), target.total, idle)
    answer = halving.search()
    searched = Bisection(
        good=names[0],
        bad=names[-1],
        fix=candidates.for_a_fix,
        untestable=[names[index] for index in sorted(halving.untestable)],
        steps=trials.steps,
    )
    if answer is None:
        doubt = (
            f"the symptom '{target.symptom.name}' showed once ({target.evidence}), and not when it was measured again"
        )
        searched.unchecked = [f"{target.row.workload} {target.row.mode}: {doubt} ({trials.latest.evidence[0]})"]
        return searched
    (good, bad), confirmed = answer
    found = Bisection(
        **searched.model_dump(exclude_unset=True),
        **target.row.model_dump(exclude={"cell"}),
        symptom=target.symptom.name,
        last_good=names[good],
        first_bad=names[bad],
        evidence=trials.latest.evidence[0],
        whole=target.evidence,
        share=confirmed.value / target.total.value,
        operator=trials.latest.operator,
        skipped=names[good + 1 : bad],
        platform=target.platform,
    )
    if repository:
        found.subject = repository.subject(names[good if found.fix else bad])
        found.files = repository.changed_files(names[good], names[bad])
    return found
