"""Time by operator type, from ORT's profiler. It slows small operators, so it runs apart from the timing."""

import json
import random
import re
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from ortmatrix import upstream
from ortmatrix.errors import Failed
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.entrant import Entrant
from ortmatrix.measure.turns import ProcessSet, Turn
from ortmatrix.records import OperatorProfile

PROFILE_SECONDS, FEWEST_ROUNDS, MOST_ROUNDS = 1.0, 3, 30
CPU = upstream.PROVIDERS["cpu"].ort_name


def profile(entrants: list[Entrant], launcher: Launcher) -> None:
    """Fills in each row's profile, in turns like the timing. A row with no node on its GPU fails."""
    with ExitStack() as stack:
        folders = [stack.enter_context(launcher.folder()) for _ in entrants]
        doubles = [
            replace(entrant, row=entrant.row.model_copy(), job=entrant.job | {"profile": folder / "profile"})
            for entrant, folder in zip(entrants, folders, strict=True)
        ]
        processes = ProcessSet(doubles, launcher, stack, random.Random())
        deadline = time.monotonic() + PROFILE_SECONDS * len(entrants)
        for done in range(MOST_ROUNDS):
            if done < FEWEST_ROUNDS or time.monotonic() < deadline:
                processes.round(Turn(warm_up=0, samples=2, steps_per_sample=1))
        processes.finish()
        for entrant, double, folder in zip(entrants, doubles, folders, strict=True):
            with entrant.bearing_setbacks():
                _record(entrant, double, sorted(folder.glob("profile*.json")))


def _record(entrant: Entrant, double: Entrant, files: list[Path]) -> None:
    row, on_gpu = entrant.row, entrant.launch.hardware != "cpu"
    with suppress(json.JSONDecodeError):
        row.profile = read_profile(files) if double.ok and files else None
    if row.profile is None:
        cause = f"the profiled run gave no profile{f': {double.row.reason}' if double.row.reason else ''}"
        if on_gpu:
            raise Failed(f"nothing shows that {row.provider} was used, as {cause}", log=double.log)
        row.notes.append(cause)
        return
    nodes = sum(each.nodes for each in row.profile.values())
    if on_gpu:
        row.provider_share = 1 - sum(each.cpu_nodes for each in row.profile.values()) / nodes if nodes else 0.0
        if not row.provider_share:
            raise Failed(f"no node ran on {row.provider}: the whole model fell back to the CPU")


def read_profile(files: list[Path]) -> dict[str, OperatorProfile]:
    seconds: dict[str, float] = defaultdict(float)
    nodes: dict[str, dict[tuple[Path, str], str]] = defaultdict(dict)
    for file in files:
        events = _events(file.read_text(errors="replace"))
        steps = _own_times_by_step(events)
        for op in {op for step in steps for op in step}:
            # The first step allocates, and the median passes over steps that were interrupted.
            seconds[op] += median(step.get(op, 0) for step in steps[1:] or steps) / 1e6
        for event in filter(_is_kernel, events):
            nodes[event["args"]["op_name"]][file, event["name"]] = event["args"]["provider"]
    return {
        op: OperatorProfile(seconds=seconds[op], nodes=len(placed), cpu_nodes=list(placed.values()).count(CPU))
        for op, placed in nodes.items()
    }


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
