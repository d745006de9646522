"""What a bisection has found."""

from typing import Literal

from pydantic import BaseModel

from ortmatrix.targets.settings import SettingValue


class Trial(BaseModel):
    version: str  # or a commit
    outcome: Literal["good", "bad", "skipped"]
    evidence: str


class Bisection(BaseModel):
    good: str  # the two ends
    bad: str
    fix: bool = False  # GOOD is the later one, so last_good is the first with the fix
    symptom: str | None = None
    unchecked: list[str] = []  # where no symptom was found: what could not be looked at or settled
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
    steps: list[Trial] = []
    platform: dict[str, str] = {}
    command: str | None = None
    reduce_command: str | None = None
    markdown: str | None = None
