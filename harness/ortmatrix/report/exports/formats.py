"""The report formats that are one file."""

from io import StringIO
from pathlib import Path

from rich.console import Console

from ortmatrix.analysis.batch import read_batch
from ortmatrix.report.exports import trackers
from ortmatrix.report.exports.comment import comment
from ortmatrix.report.exports.markdown import markdown
from ortmatrix.report.exports.spreadsheet import csv
from ortmatrix.report.survey import Survey, survey
from ortmatrix.report.terminal import conclusion, everything
from ortmatrix.report.text import WIDTH, Page
from ortmatrix.system.progress import warn


def _text(found: Survey) -> str:
    page, report = Page(Console(file=StringIO(), width=WIDTH)), found.report
    return "\n".join(
        [
            *page.sentence(f"From {found.batch.label}."),
            *everything(report, page),
            *conclusion(report.summary, page, whole=True),
            "",
        ]
    )


_FROM_A_SURVEY = {"md": markdown, "comment": comment, "text": _text}
_FROM_A_BATCH = {
    "csv": csv,
    "pytest-benchmark": trackers.pytest_benchmark,
    "bmf": trackers.bmf,
    "bmf-v1": trackers.bmf_v1,
    "github-action-benchmark": trackers.github_action_benchmark,
}


def export(results: Path, format: str, run: str | None = None) -> str:
    if format in _FROM_A_SURVEY:
        return _FROM_A_SURVEY[format](survey(results, run))
    batch = read_batch(results, run)
    if batch.missing:
        warn(f"These shards stored no run, so their rows are missing: {', '.join(batch.missing)}.")
    if not any(row.seconds_per_step for _, row in batch.rows):
        warn(f"Nothing was timed in {batch.label}, so this holds no time. --run chooses another run.")
    return _FROM_A_BATCH[format](batch)
