"""Something that a run shows. Only report/sentences.py puts it into words."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    kind: str
    figures: dict[str, Any]
    alert: bool = False


def fact(kind: str, **figures: Any) -> Finding:
    return Finding(kind, figures)


def alert(kind: str, **figures: Any) -> Finding:
    return Finding(kind, figures, alert=True)
