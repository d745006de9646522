"""Gives each template what it shows."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

import ortmatrix
from ortmatrix import units
from ortmatrix.analysis import names
from ortmatrix.analysis.batch import Run
from ortmatrix.analysis.history.series import Series, SeriesKey
from ortmatrix.analysis.result import Result
from ortmatrix.analysis.speed.overall import overall
from ortmatrix.report import markup
from ortmatrix.report.dashboard import charts, sweep_charts, traffic_charts
from ortmatrix.report.dashboard.drawing import Chart, draw
from ortmatrix.report.dashboard.site import FIRST_PAGE, FOLDER, Site
from ortmatrix.report.repeat import bisect_command, repeat_command
from ortmatrix.report.sections import sections
from ortmatrix.report.survey import Survey
from ortmatrix.report.tables import contents as tables
from ortmatrix.report.tables import speed as speed_tables
from ortmatrix.report.tables.matrix import cell_state, matrix, to_compile
from ortmatrix.report.tables.table import State, state
from ortmatrix.report.use_cases import USE_CASES, use_case_outcomes
from ortmatrix.stats.metrics import METRICS
from ortmatrix.system.digests import digest_of
from ortmatrix.targets.flavors import FEATURES
from ortmatrix.targets.providers import split_providers

FEWEST_POINTS_DRAWN = 3
_UNITS = {"ratio": "time over the reference's", "seconds": "time a step", "bytes": "bytes loaded"}


def write_pages(survey: Survey, site: Site) -> None:
    templates = _templates(survey, site)
    groups: dict[str, list[Series]] = defaultdict(list)
    for series in survey.history.all_series:
        groups[_history_page(series.key)].append(series)
    # There are many metrics to each line of steps, so one of theirs is drawn only once something has happened in it.
    listed = {each.key for each in survey.history.series} | {each.key for each in survey.history.changes}
    for name, group in groups.items():
        shown = [each for each in group if each.key in listed]
        drawn = {
            each.key: _history_chart(site, each, shown) for each in shown if len(each.points) >= FEWEST_POINTS_DRAWN
        }
        site.write(name, templates.get_template("series.html").render(group=group, shown=shown, charts=drawn))
    for name in ("history.html", "regressions.html"):
        site.write(name, templates.get_template(name).render(listed=listed))
    first = templates.get_template("index.html").render(_first_page(survey, site), folder=f"{FOLDER}/", home="")
    site.write_first_page(first)


def _first_page(survey: Survey, site: Site) -> dict[str, Any]:
    batch, summary = survey.batch, survey.report.summary
    label = "SYNTHETIC: " if batch.synthetic else ""
    timed: dict[str, list[tuple[Run, Result]]] = defaultdict(list)
    for run, row in batch.rows:
        if row.status == "ok":
            timed[run.header.machine.name].append((run, row))
    speed_charts: dict[str, list[Chart]] = defaultdict(list)
    for machine, pairs in timed.items():
        swept = sweep_charts.swept(summary, [row for _, row in pairs])
        for title, points in swept.items():
            figure = partial(sweep_charts.sweep, label + title, points, [*chain(*swept.values())])
            speed_charts[machine].append(draw(site, f"sweep-{_short_digest(machine, title)}", figure))
        if rows := [row for _, row in pairs if row.is_compared and row.verdict]:
            title = f"{label}Step time against the baseline's, on {machine}"
            figure = partial(charts.ratios, title, rows, summary.settings.threshold)
            at = len(speed_charts[machine]) if rows[0].axis == "settings" else 0  # what was compared comes first
            speed_charts[machine].insert(at, draw(site, f"speed-{_short_digest(machine)}", figure))
        served = traffic_charts.figures([row for _, row in pairs], summary.settings.p99_limit, label)
        speed_charts[machine][:0] = [draw(site, f"traffic-{_short_digest(machine, name)}", it) for name, it in served]
    sizes = partial(charts.sizes, f"{label}What one process loads", summary.cells)
    return {
        "summary": summary,
        "sections": sections(survey.report),
        "matrix": matrix(summary),
        "to_compile": to_compile(summary),
        "jobs": use_case_outcomes(summary.results),
        "timed": timed,
        "speed_charts": speed_charts,
        "first_chart": None if survey.report.answers else next(chain(*speed_charts.values()), None),
        "size_chart": draw(site, "size", sizes) if sum(bool(cell.size) for cell in summary.cells) > 1 else None,
    }


def _history_chart(site: Site, series: Series, beside: list[Series]) -> Chart:
    key = series.key
    label = "SYNTHETIC: " if key.synthetic else ""
    unit = "" if key.metric else f": {_UNITS[key.unit]}"
    title = f"{label}{names.series_name(key)}, {names.series_subject(key)}{unit}"
    return draw(site, f"history-{_series_digest(key)}", partial(charts.history, title, series, beside))


def _series_digest(key: SeriesKey) -> str:
    return _short_digest(*key[:8], *filter(None, key[8:]))  # so that links to an ordinary series last


def _short_digest(*parts: object) -> str:
    """Users' names may hold anything, so files and anchors are named by a digest."""
    return digest_of(*parts)[:10]


def _history_page(key: SeriesKey) -> str:
    return f"history-{_short_digest(key.machine, key.synthetic, key.workload, key.mode)}.html"


def _copy_log(site: Site, run: Run, log: str | None) -> str | None:
    """Its name in the site. A stored run may come from anyone, so only files inside its folder are published."""
    path = (run.folder / log).resolve() if log and "\0" not in log else None
    if not (path and path.is_relative_to(run.folder.resolve()) and path.is_file()):
        return None
    name = f"log-{_short_digest(run.header.id, log)}.txt"
    return name if name in site.written else site.write(name, path.read_bytes())


def _prose(text: object, verbatim: list[str]) -> Markup:
    """Escaped, with what stands in backticks as code."""
    parts = markup.pieces(str(text), verbatim)
    return Markup().join(Markup("<code>{}</code>").format(piece) if code else _whole(piece) for piece, code in parts)


def _whole(text: str) -> Markup:
    """No line breaks between a number and its unit."""
    return Markup(re.sub(rf"[\d.,]*\d {units.SYMBOL}", r'<span class="whole">\g<0></span>', str(escape(text))))


def _when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _choices(items: Iterable[Any], name: str) -> list[str]:
    return sorted({part for item in items for part in _split(name, getattr(item, name))})


def _split(name: str, value: str | None) -> list[str]:
    return [] if not value else split_providers(value) if name == "provider" else [value]


def _templates(survey: Survey, site: Site) -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "prose": partial(_prose, verbatim=markup.users_names(survey.batch.summary)),
        "tone": lambda word: (word if isinstance(word, State) else state(word)).tone,
        "when": _when,
        "shell": shlex.join,
        "choices": _choices,
        "anchor": lambda cell: f"cell-{_short_digest(cell)}",
        "series_name": names.series_name,
        "subject": names.series_subject,
        "in_unit_of": names.series_value,
        "listed": units.listed,
        "series_anchor": lambda key: f"series-{_series_digest(key)}",
        "history_page": _history_page,
        "bytes": units.show_bytes,
        "seconds": units.show_seconds,
        "duration": units.show_duration,
        "rate": units.show_rate,
        "change": units.show_change,
        "interval": units.show_interval,
        "known": units.show_known,
        "plural": units.plural,
    }
    templates.globals |= {
        "survey": survey,
        "batch": survey.batch,
        "version": ortmatrix.__version__,
        "folder": "",
        "home": f"../{FIRST_PAGE}",
        "tables": tables,
        "cell_state": cell_state,
        "speed_tables": speed_tables,
        "FEATURES": FEATURES,
        "USE_CASES": USE_CASES,
        "names": names,
        "METRICS": METRICS,
        "overall": overall,
        "bisect_command": bisect_command,
        "repeat_command": repeat_command,
        "copy_log": partial(_copy_log, site),
    }
    return templates
