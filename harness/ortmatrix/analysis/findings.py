"""What a run found, the most pressing first."""

from collections import defaultdict
from collections.abc import Iterator

from ortmatrix.analysis.contents.sizes import SizeChange, cuda_of, size_changes
from ortmatrix.analysis.finding import Finding, alert, fact
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.overall import overall
from ortmatrix.analysis.speed.sweeps import sweeps
from ortmatrix.records import CPU_CHECK, CellRecord, Variant
from ortmatrix.stats.metrics import METRICS
from ortmatrix.targets.drivers import MODES
from ortmatrix.targets.providers import CPU, provider_named, split_providers


def mismatches(cell: CellRecord) -> list[str]:
    """The features that are not as the flavor promises."""
    known = {name: each for name, each in cell.features.items() if None not in (each.present, each.expected)}
    return [name for name, feature in known.items() if feature.present != feature.expected]


def missing_providers(cell: CellRecord) -> list[str]:
    return [name for name in split_providers(cell.provider) if cell.providers and name not in cell.all_providers]


def findings(summary: Summary) -> list[Finding]:
    changes = size_changes(summary.cells, against_first=summary.run is None)
    return [
        *(alert("not_steady", row=row) for row in summary.results if row.unsteadiness),
        *(alert("cannot_follow", row=row) for row in summary.results if row.cannot_follow),
        *_failures(summary),
        *_broken_promises(summary),
        *(alert("outputs_differ", row=row) for row in summary.results if _differs_steadily(row)),
        *(
            alert("not_as_expected", row=row)
            for row in summary.results
            if row.expected_divergence and row.axis != "model"
        ),
        *(alert("not_compared", row=row) for row in summary.results if row.is_unchecked and row.outputs_reason),
        *(fact("partly_compared", row=row) for row in summary.results if row.outputs and row.outputs_reason),
        *(
            fact("random_work", workload=name)
            for name in {row.workload: 0 for row in summary.results if row.random_work}
        ),
        *_disturbed_gpus(summary),
        *sorted(_verdicts(summary), key=lambda each: not each.alert),
        *(fact("best_settings", sweep=each) for each in sweeps(summary) if len(each.rows) > 2),
        *_other_models(summary),
        *_speed(summary),
        *(fact("size", change=change) for change in changes),
        *_features(changes),
        *_checks_on_the_cpu(summary),
        *(fact("guessed_inputs", workload=each) for each in summary.workloads if each.guessed_inputs),
        *_unused_providers(summary),
        *_gaps(summary),
    ]


def _differs_steadily(row: Result) -> bool:
    return bool(row.divergence) and row.has_wrong_outputs and not row.unsteadiness


def _disturbed_gpus(summary: Summary) -> Iterator[Finding]:
    if rows := [row for row in summary.results if row.gpu_throttled]:
        yield fact("gpu_throttled", rows=rows, causes=sorted({cause for row in rows for cause in row.gpu_throttled}))
    if rows := [row for row in summary.results if row.gpu_shared]:
        yield fact("gpu_shared", rows=rows)


def _in_long_sweeps(summary: Summary) -> set[Variant]:
    """The tables have these rows, and one finding sums each sweep up."""
    return {row.variant for each in sweeps(summary) if len(each.rows) > 2 for row in each.rows}


def _verdicts(summary: Summary) -> Iterator[Finding]:
    summed_up = _in_long_sweeps(summary)
    losers = summed_up - {each.best.variant for each in sweeps(summary)}
    for row in (row for row in summary.own_rows if row.variant not in losers):
        if row.verdict in ("slower", "faster") and row.variant not in summed_up:
            yield Finding("verdict", {"row": row, "threshold": summary.settings.threshold}, row.verdict == "slower")
        for verdict in ("worse", "better"):
            if names := changed_metrics(row, verdict):
                yield Finding("metrics", {"row": row, "metrics": names}, verdict == "worse")


def changed_metrics(row: Result, verdict: str) -> list[str]:
    """Those with this verdict, but for those that only repeat the step's."""
    repeats = row.verdict == {"worse": "slower", "better": "faster"}[verdict]
    names = (name for name, each in row.metrics.items() if each.verdict == verdict)
    return [name for name in names if not (repeats and METRICS[name].follows_step)]


def _other_models(summary: Summary) -> Iterator[Finding]:
    for row in (row for row in summary.own_rows if row.status == "ok" and row.axis == "model"):
        ours, theirs = map(summary.workload_of, (row.workload, row.baseline_workload))
        if ours and theirs and ours.model_sha256 != theirs.model_sha256:
            yield fact("other_model", row=row, ours=ours, theirs=theirs)


def _failures(summary: Summary) -> Iterator[Finding]:
    failed = {cell.id: cell for cell in summary.cells if cell.status == "failed"}
    yield from (alert("cell_failed", cell=cell) for cell in failed.values())
    alike: dict[tuple[str, str | None], list[Result]] = defaultdict(list)
    for row in summary.results:
        if row.status == "failed" and row.cell not in failed and not row.cannot_follow:
            alike[row.cell, row.reason].append(row)
    yield from (alert("rows_failed", rows=rows) for rows in alike.values())
    if unfinished := sum(row.unfinished for row in summary.results):
        yield alert("rows_unfinished", count=unfinished)
    if summary.run and any(each.resumable for each in summary.outcomes):
        yield alert("cut_off")
    if summary.damaged_lines:
        yield alert("damaged_lines", count=summary.damaged_lines)


def _broken_promises(summary: Summary) -> Iterator[Finding]:
    for cell in summary.cells:
        if names := mismatches(cell):
            yield alert("not_as_promised", cell=cell, features=names)
        if lacking := missing_providers(cell):
            yield alert("lacks_providers", cell=cell, providers=lacking)
        if cell.origin == "given":
            yield from (alert("cell_note", cell=cell, note=note) for note in cell.notes if note.startswith("warning: "))
        if cell.stated_version and cell.status == "ok":
            yield alert("another_version", cell=cell)


def _features(changes: list[SizeChange]) -> Iterator[Finding]:
    alike: dict[tuple[tuple[str, ...], ...], list[SizeChange]] = defaultdict(list)
    for change in changes:
        cell, baseline = change.cell, change.baseline
        both = {name: (each.present, _has(baseline, name)) for name, each in cell.features.items()}
        gains = tuple(name for name, pair in both.items() if pair == (True, False))
        losses = tuple(name for name, pair in both.items() if pair == (False, True))
        providers = tuple(name for name in cell.providers if baseline.providers and name not in baseline.providers)
        if gains or losses or providers:
            alike[gains, providers, losses].append(change)
    for (gains, providers, losses), group in alike.items():
        yield fact("features", changes=group, gains=gains, providers=providers, losses=losses)


def _has(cell: CellRecord, feature: str) -> bool | None:
    return cell.features[feature].present if feature in cell.features else None


def _speed(summary: Summary) -> Iterator[Finding]:
    cells = {cell.id: cell for cell in summary.cells}
    summed_up = _in_long_sweeps(summary)
    for each in overall([row for row in summary.results if row.variant not in summed_up]):
        if len(each.rows) > 1:
            yield fact("overall", overall=each)
        elif each.rows and each.rows[0].verdict == "same":
            yield fact("as_fast", row=each.rows[0])
        libraries = [cuda_of(cells[name]) for name in (each.first.cell, each.first.baseline) if name in cells]
        if all(libraries) and len(set(libraries)) > 1:
            yield fact("cuda_differs_in_time", row=each.first, libraries=libraries)
    for row in summary.results:
        if row.is_compared and row.shows_a_drivers_cost and row.verdict:
            yield fact("drivers_cost", row=row)
    if unsettled := [row for row in summary.results if row.budget_to_settle]:
        yield fact("inconclusive", rows=unsettled, budget=max(row.budget_to_settle or 0 for row in unsettled))


def _checks_on_the_cpu(summary: Summary) -> Iterator[Finding]:
    for mode in MODES.values():
        rows = [row for row in summary.results if row.mode == mode.name and CPU_CHECK in row.checks]
        doubtful = {row.cell for row in rows if row.outputs_on_cpu != "agree"}
        if agreeing := [name for name in dict.fromkeys(row.cell for row in rows) if name not in doubtful]:
            yield fact("agree_on_the_cpu", cells=agreeing, trains=mode.trains)


def _unused_providers(summary: Summary) -> Iterator[Finding]:
    for cell in (cell for cell in summary.cells if not cell.reference):
        asked = {row.provider for row in summary.results if row.cell == cell.id}
        if asked == {CPU.name} and (unused := [name for name in cell.usable_providers if name not in asked]):
            unused.sort(key=lambda name: provider_named(name).only_when_named)  # the first is suggested
            yield fact("unused_providers", cell=cell, providers=unused)
        for plugin in (plugin for plugin in cell.plugins if plugin.refusal):
            yield alert("plugin_refused", cell=cell, plugin=plugin)


def _gaps(summary: Summary) -> Iterator[Finding]:
    if skipped := [cell for cell in summary.cells if cell.status == "skipped" and not cell.to_compile]:
        yield fact("no_binary", count=len(skipped), cells=len(summary.cells))
    tried = {
        (row.cell, row.provider)
        for row in summary.results
        if row.status in ("ok", "failed") or row.unfinished or row.cannot_follow
    }
    working = {cell.id for cell in summary.cells if cell.status == "ok"}
    untimed: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for row in summary.results:
        if row.cell in working and (row.cell, row.provider) not in tried:
            untimed[row.cell, row.provider].append(row)
    alike: dict[str | None, list[Result]] = defaultdict(list)
    for rows in untimed.values():
        clearest = next((row for row in rows if row.status == "skipped"), rows[0])
        alike[clearest.reason].append(clearest)
    yield from (fact("no_times", rows=rows) for rows in alike.values())
