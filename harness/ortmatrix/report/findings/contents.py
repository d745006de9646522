"""Findings about what binaries hold."""

from collections import defaultdict
from collections.abc import Iterator

from ortmatrix.analysis.contents.sizes import SizeChange
from ortmatrix.analysis.result import Summary
from ortmatrix.units import listed, show_bytes


def broken_promises(summary: Summary) -> Iterator[str]:
    for cell in summary.cells:
        if parts := [f"{'has' if cell.features[name].present else 'lacks'} {name}" for name in cell.broken_promises]:
            yield f"{cell.id} is not what the {cell.flavor} flavor promises: it {listed(parts, 10)}."
        if cell.missing_providers:
            yield f"{cell.id} lacks the {listed(cell.missing_providers)} provider."
        yield from (f"In {cell.id}, {warning}." for warning in cell.warnings)
        if cell.stated_version and cell.status == "ok":
            yield f"{cell.id} is listed as version {cell.stated_version}, but the binary is {cell.version}."
        for plugin in (plugin for plugin in cell.plugins if plugin.refusal and not cell.reference):
            yield f"The plugin {plugin.source} gave {cell.id} no provider: {plugin.refusal}"


def sizes(summary: Summary) -> Iterator[str]:
    return map(_size, summary.size_changes)


def _size(change: SizeChange) -> str:
    cell, baseline = change.cell, change.baseline
    if cell.sha256 == baseline.sha256:
        return f"{cell.id} and {baseline.id} are the same binary."
    text = f"The {change.basis} of {cell.id} is {_percent(change.ratio)} than that of {baseline.id}"
    text += f" ({show_bytes(change.bytes)} against {show_bytes(change.baseline_bytes)})"
    if not change.added:
        text = f"The {change.basis} of {cell.id} is as large as that of {baseline.id} ({show_bytes(change.bytes)})"
    ours, theirs = (each.size.package_bytes if each.size else None for each in (cell, baseline))
    if ours and theirs and (ours - theirs) * change.added < 0:
        text += f", although its package is {_percent(ours / theirs)}"
    return f"{text}.{f' Note that {change.caveats}.' if change.caveats else ''}"


def _percent(ratio: float) -> str:
    return f"{abs(ratio - 1):.{0 if abs(ratio - 1) >= 0.1 else 1}%} {'larger' if ratio > 1 else 'smaller'}"


def features(summary: Summary) -> Iterator[str]:
    alike: dict[str, list[SizeChange]] = defaultdict(list)
    for change in summary.size_changes:
        cell, baseline = change.cell, change.baseline
        both = {
            name: (each.present, baseline.features[name].present)
            for name, each in cell.features.items()
            if name in baseline.features
        }
        gains, losses = ([name for name in both if both[name] == (has, not has)] for has in (True, False))
        gains += [
            f"the {name} provider" for name in cell.providers if baseline.providers and name not in baseline.providers
        ]
        if parts := [f"{verb} {listed(each, 12)}" for verb, each in (("adds", gains), ("lacks", losses)) if each]:
            alike[", and ".join(parts)].append(change)
    for text, (first, *others) in alike.items():
        also = f" So {'do' if others[1:] else 'does'} {listed([each.cell.id for each in others])}." if others else ""
        yield f"Beside {first.baseline.id}, {first.cell.id} {text}.{also}"
