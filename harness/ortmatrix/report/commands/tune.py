"""The report of `ortmatrix tune`."""

from collections.abc import Iterator, Mapping

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result
from ortmatrix.report.commands.session_code import session_code
from ortmatrix.report.tables.table import Table
from ortmatrix.search.tuning.ranking import Limits, is_right
from ortmatrix.search.tuning.tune import Tuned
from ortmatrix.stats.latency import Latency
from ortmatrix.targets.drivers import C
from ortmatrix.targets.settings import SettingValue, run_options
from ortmatrix.units import listed, plural, show_bytes, show_cores, show_interval, show_rate, show_seconds

_UNSAID = {"arena": "on", "spinning": "on", "sessions": 1}


def _spelt(settings: Mapping[str, SettingValue]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items() if _UNSAID.get(name) != value)


def table(found: Tuned) -> Table:
    rows = [
        [
            ("tuned" if found.tuned else "nearest") if row.has_baseline or not found.results[1:] else "ORT's defaults",
            _spelt(row.settings),
            show_rate(row.shown_requests),
            *map(show_seconds, (latency.p50, latency.p99)),
            show_cores(row.traffic.cores_used),
            show_bytes(row.peak_memory_bytes),
        ]
        for row in found.results
        if row.traffic and found.last
        for latency in [row.latency or Latency()]
    ]
    return Table("", ["", "settings", "requests/s", "p50", "p99", "cores", "peak"], rows, (2, 3, 4, 5, 6))


def remarks(found: Tuned) -> Iterator[str]:
    if wrong := list(dict.fromkeys(map(_spelt, found.wrong_settings))):
        yield f"Left out, as they fail or change the outputs: {listed(wrong, 3)}."
    if found.last and found.last.driver == C.name and found.last.callers > 1:
        yield "These are the figures of callers in C. Threads in Python share its lock, and may answer fewer."
    yield from (f"{note[0].upper()}{note[1:]}." for note in (found.last.notes if found.last else ()))


def unchecked(found: Tuned) -> str | None:
    """Why the choice is not known to be right."""
    row = found.last
    if guessed := [each for each in found.workloads if each.guessed_inputs]:
        return names.guessed_inputs(guessed[0])
    if row and row.random_work:
        return names.random_work(row.workload)
    return f"Its {names.outputs_apart(row)}." if row and row.is_unchecked else None


def headline(found: Tuned, limits: Limits) -> str:
    row, tried = found.last, plural(found.candidates, "setting")
    if not row or not is_right(row):
        return f"None of {tried} keeps the outputs right and steady."
    if not found.tuned and limits.excess(row) == 1:
        return f"The best of {tried}, {_spelt(row.settings)}, took too few requests for a p99. Raise --budget."
    if not found.tuned:
        return f"None of {tried} meets the limits. The nearest, {_spelt(row.settings)}, {_miss(row, limits)}."
    answer = f"Of {tried}, take {_spelt(row.settings)}: it {names.service(row)}"
    if not row.has_baseline:
        return f"{answer}. Those are ORT's defaults."
    if any(each.is_overloaded for each in found.results):
        return f"{answer}. ORT's defaults cannot hold that rate."
    gain = f"{found.tuned.gain:.2f} times as {'fast' if row.rate else 'many'} as ORT's defaults"
    agree = "; outputs agree" if row.outputs == "agree" else ""
    return f"{answer}, {gain} ({show_interval(found.tuned.gain_interval)}){agree}."


def _miss(row: Result, limits: Limits) -> str:
    if not row.latency:
        return names.overload(row)
    if limits.peak_bytes and (row.peak_memory_bytes or 0) > limits.peak_bytes:
        return f"peaks at {show_bytes(row.peak_memory_bytes)}"
    name, value = [each for each in row.latency if each[1]][-1]
    return f"has a {name} of {show_seconds(value)}"


def python(row: Result, model: str) -> str:
    """To paste."""
    count, keys = int(row.settings["sessions"]), run_options(row.settings)
    *options, session = session_code(
        {name: it for name, it in row.settings.items() if _UNSAID.get(name) != it}, row.provider, repr(model)
    )
    lines = ["import onnxruntime as ort", "", *options]
    lines += [f"sessions = [{session} for _ in range({count})]" if count > 1 else f"session = {session}"]
    lines += ["run_options = ort.RunOptions()  # give these to each run"] if keys else []
    lines += [f"run_options.add_run_config_entry({key!r}, {value!r})" for key, value in keys.items()]
    if row.callers > 1:
        lines += [
            f"# Call {'them in turn' if count > 1 else 'it'} from {row.callers} threads, and queue further requests."
        ]
    return "\n".join(lines)
