"""The answer of `ortmatrix bisect`, for the terminal and for a bug report."""

import shlex
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from ortmatrix.report.markdown import escape
from ortmatrix.report.repeat import narrowed_bisect
from ortmatrix.report.units import listed
from ortmatrix.targets.settings import SettingValue

WHOLE_SHARE = 0.8  # a smaller one is worth a word; a larger one is the whole, within the noise
MOST_FILES = 10
_VERBS = {
    "fails": "fails",
    "differs": "differs",
    "slower": "is slower",
    "load": "loads more slowly",
    "memory": "takes more memory",
    "bigger": "is bigger",
}


class Step(BaseModel):
    version: str  # or a commit
    outcome: Literal["good", "bad", "skipped"]
    evidence: str


class Bisection(BaseModel):
    symptom: str | None = None
    last_good: str | None = None
    first_bad: str | None = None
    workload: str | None = None
    mode: str | None = None
    provider: str | None = None
    driver: str | None = None
    settings: dict[str, SettingValue] = {}
    evidence: str = ""  # of first_bad against last_good
    whole: str = ""  # the same of BAD against GOOD
    share: float | None = None  # of that, how much lies between last_good and first_bad
    operator: str | None = None
    subject: str | None = None
    files: list[str] = []
    skipped: list[str] = []  # between last_good and first_bad: the change may be in any of these
    untestable: list[str] = []  # all that could not be built or tried
    steps: list[Step] = []
    command: str | None = None
    markdown: str | None = None


def lines(found: Bisection) -> list[str]:
    if not (found.symptom and found.first_bad and found.last_good):
        return [f"No symptom: {found.evidence}."]
    noun = "release" if found.subject is None else "commit"
    settings = " ".join(f"{name}={value}" for name, value in found.settings.items() if (name, value) != ("threads", 1))
    where = f"{found.workload} {found.mode}{f' with {settings}' if settings else ''}"
    task = _VERBS[found.symptom] + ("" if found.symptom == "bigger" else f" on {where}")
    if found.skipped:
        said = [f"The first {noun} that {task} is one of {listed([*found.skipped, found.first_bad], 8)}."]
        hidden = set(found.skipped) <= set(found.untestable)
        said.append("All but the last could not be tried." if hidden else "No single one of them stands out.")
    else:
        said = [f"{found.first_bad} is the first {noun} that {task}."]
        said += [f"Subject: {found.subject}"] if found.subject else []
    said += [f"Evidence: {found.evidence}", *([f"Operator: {found.operator}"] if found.operator else [])]
    if found.share is not None and found.share < WHOLE_SHARE:
        said.append(f"That is {found.share:.0%} of the whole change, {found.whole}. Bisect each side for the rest.")
    said += [f"Files: {listed(found.files, MOST_FILES)}"] if found.files else []
    return [*said, f"The last good {noun} is {found.last_good}."]


def with_report(found: Bisection, typed: Sequence[str]) -> Bisection:
    first, *others = map(escape, lines(found))
    found.markdown = "\n".join([f"**{first}**", "", *(f"- {line}" for line in others)])
    if typed:
        found.command = shlex.join(
            narrowed_bisect(typed, str(found.last_good), str(found.first_bad), str(found.symptom))
        )
        found.markdown += "\n\nTo reproduce it:\n\n" + "\n".join(f"    {line}" for line in found.command.splitlines())
    return found
