"""A provider's self-test, as a block to paste into a bug report."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.records import CellRecord
from ortmatrix.report.commands.bug_report import without_paths
from ortmatrix.report.tables.speed import clock_note, engines_note, share_note
from ortmatrix.targets.drivers import MODES
from ortmatrix.units import show_seconds


class Outcome(BaseModel):
    cell: str
    name: str
    status: Literal["ok", "failed", "not run"]
    detail: str


def outcomes(summary: Summary, provider: str) -> list[Outcome]:
    found = []
    for cell in (cell for cell in summary.cells if not cell.to_compile):
        rows = [row for row in summary.results if (row.cell, row.provider) == (cell.id, provider)]
        found += [
            Outcome(cell=cell.id, name=name, status=status, detail=detail) for name, status, detail in _checks(rows)
        ]
    return found


def _checks(rows: list[Result]) -> Iterator[tuple[str, Literal["ok", "failed", "not run"], str]]:
    for row in rows:
        trains = MODES[row.mode].trains
        if row.status != "ok":
            yield "training" if trains else "load", "failed" if row.status == "failed" else "not run", str(row.reason)
            continue
        if trains and row.losses:
            yield (
                "training",
                "ok",
                f"the weights change, and the loss goes from {row.losses[0]:.4g} to {row.losses[-1]:.4g}",
            )
        else:
            said = [f"in {show_seconds(row.load_seconds)}", share_note(row), engines_note(row)]
            yield "load", "ok", "; ".join(filter(None, said))
        answers = "losses" if trains else "outputs"
        if row.unsteadiness:
            yield answers, "failed", f"change from step to step: {row.unsteadiness.detail}"
        elif row.divergence:
            yield answers, "failed", f"differ from those of {names.baseline(row)}: {row.divergence.detail}"
        else:
            compared = f"agree with those of {names.baseline(row)}"
            yield (answers, "ok", compared) if row.outputs else (answers, "not run", "nothing ran to compare them with")
        if not trains and (note := clock_note(row)):
            yield "clock", "ok", note


def block(summary: Summary, provider: str, logs: dict[str, str]) -> str:
    assert summary.run
    machine, found = summary.run.machine, outcomes(summary, provider)
    devices = {
        (names.software_label(row.device.name) if row.on_software else row.device.name)
        + (f" with driver {row.device.driver}" if row.device.driver else "")
        for row in summary.results
        if row.provider == provider and row.device
    }
    lines = [
        f"ortmatrix {summary.run.ortmatrix}, self-test of {provider}",
        f"machine: {machine.system}, {machine.cpu}, {machine.cores} cores",
        f"device: {', '.join(sorted(devices)) or 'not known'}",
    ]
    files = [(cell.id, _name(cell.id)) for cell in summary.cells]
    for cell in (cell for cell in summary.cells if not cell.to_compile):
        lines += ["", _heading(cell)]
        lines += [
            f"  {each.name:<9}{each.status:<9}{without_paths(each.detail, files)}"
            for each in found
            if each.cell == cell.id
        ]
    failed = dict.fromkeys(each.log for each in summary.outcomes if each.status == "failed")
    for name in filter(None, failed):
        lines += ["", "The end of a failed worker's log:", without_paths(logs[name], files)]
    return "\n".join(["````text", *lines, "````"])


def _name(source: str) -> str:
    """The block is for posting, so it says nothing of where a file lies."""
    return source.rstrip("/").rpartition("/")[2]


def _heading(cell: CellRecord) -> str:
    facts = [f"version {cell.version}", f"sha256 {cell.sha256[:12]}"] if cell.sha256 else []
    facts += [f"plugin {_name(plugin.source)}" for plugin in cell.plugins]
    facts += [f"code for {', '.join(cell.gpu_architectures)}"] if cell.gpu_architectures else []
    return _name(cell.id) + (f" ({', '.join(facts)})" if facts else "")
