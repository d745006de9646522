"""A static site that works from a file and loads nothing from the network."""

from pathlib import Path

from ortmatrix.analysis.batch import require_runs
from ortmatrix.report.dashboard.pages import write_pages
from ortmatrix.report.dashboard.site import FIRST_PAGE, open_site
from ortmatrix.report.survey import survey


def write_dashboard(results: Path, out: Path, run: str | None = None) -> Path:
    """The path of the first page."""
    require_runs(results)
    with open_site(out) as site:  # the runs are read under its lock, so that the last to write has seen them all
        write_pages(survey(results, run), site)
    return out / FIRST_PAGE
