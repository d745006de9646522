"""Time by operator type, from ORT's profiler. It slows small operators, so it runs apart from the timing."""

import json
import re
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ortmatrix.errors import Failed
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.timing.starts import start_workers
from ortmatrix.measure.timing.turns import ProcessSet, Turn
from ortmatrix.records import OperatorProfile
from ortmatrix.system.progress import tick
from ortmatrix.targets.providers import CPU, PROVIDERS

PROFILE_SECONDS, FEWEST_ROUNDS, MOST_ROUNDS, STEPS = 1.0, 3, 30, 2
MEDIANS_ERROR = 1.86  # times the median deviation, over the root of the count


class Calls(NamedTuple):
    """Those at the end of a profile, where its steps went through examples."""

    steps: int
    in_a_step: int
    then: int  # that came after them


def profile(group: list[Measurement], launcher: Launcher) -> None:
    """Fills in the profiles that are needed, in turns like the timing. A row with no node on its provider fails."""
    able = [each for each in group if each.ok and each.can_be_profiled]
    measurements = [each for each in able if launcher.settings.operators or not each.provider.is_ort_cpu]
    if not measurements:
        return
    tick(f"{measurements[0].row.workload}, {measurements[0].row.mode}: profiling")
    with ExitStack() as stack:
        folders = [stack.enter_context(launcher.folder()) for _ in measurements]
        doubles = [
            replace(
                measurement,
                row=measurement.row.model_copy(deep=True),
                job=measurement.job | {"profile": folder / "profile", "sessions": 1},
            )
            for measurement, folder in zip(measurements, folders, strict=True)
        ]
        processes = ProcessSet(doubles, partial(start_workers, launcher=launcher), stack)
        deadline = time.monotonic() + PROFILE_SECONDS * len(measurements)
        for done in range(MOST_ROUNDS):
            if done < FEWEST_ROUNDS or time.monotonic() < deadline:
                processes.round(dict.fromkeys(doubles, Turn(warm_up=0, samples=STEPS, steps_per_sample=1)))
        processes.finish()
        for measurement, double, folder in zip(measurements, doubles, folders, strict=True):
            with measurement.catching_errors():
                process = processes.processes.get(double)
                calls = (
                    Calls(STEPS * len(process.turns), process.new_tokens or 1, not double.answer.digests)
                    if process and double.feeder
                    else None
                )
                _record(measurement, double, sorted(folder.glob("profile*.json")), calls)


def _record(measurement: Measurement, double: Measurement, files: list[Path], calls: Calls | None) -> None:
    row, on_device = measurement.row, not measurement.provider.is_ort_cpu
    helper = measurement.provider.leaves_rest_to
    with suppress(json.JSONDecodeError):
        row.profile = read_profile(files, helper and PROVIDERS[helper].ort_name, calls) if double.ok and files else None
    if row.profile is None:
        cause = f"the profiled run gave no profile{f': {double.row.reason}' if double.row.reason else ''}"
        if on_device:
            raise Failed(f"nothing shows that {row.provider} was used, as {cause}", log=double.log)
        row.notes.append(cause)
        return
    nodes = sum(each.nodes for each in row.profile.values())
    if on_device:
        left = sum(each.left_nodes for each in row.profile.values())
        row.provider_share = 1 - (left + sum(each.cpu_nodes for each in row.profile.values())) / nodes if nodes else 0.0
        if not row.provider_share:
            raise Failed(f"no node ran on {row.provider}: the whole model fell back to {helper if left else 'the CPU'}")


def read_profile(
    files: list[Path], helper: str | None = None, calls: Calls | None = None
) -> dict[str, OperatorProfile]:
    """`helper` is the provider that gets the nodes which the row's own leaves."""
    seconds: dict[str, float] = defaultdict(float)
    errors: dict[str, float] = defaultdict(float)
    nodes: dict[str, dict[tuple[Path, str], str]] = defaultdict(dict)
    for file in files:
        events = _events(file.read_text(errors="replace"))
        steps = _own_times_by_step(events)
        times = {
            op: np.array([step.get(op, 0) / 1e6 for step in steps]) for op in {op for step in steps for op in step}
        }
        totals = sum(times.values())
        for op, own in times.items():
            value, error = _over_examples(own, totals, calls) if calls else _of_like_steps(own)
            seconds[op], errors[op] = seconds[op] + value, errors[op] + error
        for event in filter(_is_kernel, events):
            nodes[event["args"]["op_name"]][file, event["name"]] = event["args"]["provider"]
    return {
        op: OperatorProfile(
            seconds=seconds[op],
            error_seconds=errors[op],
            nodes=len(placed),
            cpu_nodes=list(placed.values()).count(CPU.ort_name),
            left_nodes=sum(each == helper for each in placed.values()),
        )
        for op, placed in nodes.items()
    }


def _of_like_steps(times: Any) -> tuple[float, float]:
    """With its error. The first step allocates, and the median passes over steps that were interrupted."""
    later = times[1:] if len(times) > 1 else times
    middle = float(np.median(later))
    return middle, MEDIANS_ERROR * float(np.median(np.abs(later - middle))) / len(later) ** 0.5


def _over_examples(times: Any, totals: Any, calls: Calls) -> tuple[float, float]:
    """The mean, and its error. Both sides have the same examples, so what an example's size explains is no noise."""
    own, whole = (each[: -calls.then or None][-calls.steps * calls.in_a_step :] for each in (times, totals))
    unexplained = own - whole * own.sum() / (whole.sum() or 1)
    return float(own.mean()) * calls.in_a_step, float(unexplained.std()) / len(own) ** 0.5 * calls.in_a_step


def _events(text: str) -> Any:
    """The profiler writes nodes' names as they are, quotes and backslashes included."""
    escaped = re.sub(r'(?s)(?<="name" :)"(.*?)"(?=,"args" :)', lambda name: json.dumps(name[1]), text)
    return json.loads(escaped, strict=False)


def _is_kernel(event: dict[str, Any]) -> bool:
    return bool(event.get("cat") == "Node" and event["name"].endswith("_kernel_time"))


def _own_times_by_step(events: list[dict[str, Any]]) -> list[dict[str, int]]:
    """Events come in the order in which they end, so a Loop's children come before it and are taken off its time."""
    steps: list[dict[str, int]] = []
    step: dict[str, int] = defaultdict(int)
    ended: list[dict[str, Any]] = []
    for event in events:
        if _is_kernel(event):
            own = event["dur"]
            while event["args"]["op_name"] in ("If", "Loop", "Scan") and ended and ended[-1]["ts"] >= event["ts"]:
                own -= ended.pop()["dur"]
            ended.append(event)
            step[event["args"]["op_name"]] += max(own, 0)
        elif event["name"] == "model_run":
            steps.append(step)
            step, ended = defaultdict(int), []
    return steps or [step]  # the profiler stops at a million events, which may be within the first step
