"""What the worker needs from a way of driving a binary."""

from __future__ import annotations

from typing import Any, Callable, Dict, Protocol

from .values import Values

# A load request. docs/architecture.md lists its keys.
Job = Dict[str, Any]

CPU = "CPUExecutionProvider"
ERRORS_ONLY = 3  # a warning on every step would be timed too


def optimization_level(job: Job) -> int:
    return int(job["optimization"]) if job.get("optimize", True) else 0


def providers(job: Job) -> list[Job]:
    """How to start each, in the order in which they take nodes."""
    own = {**job, "provider_options": {**job["provider_options"], **job.get("engines", {})}}
    return [own, job["rest"]] if job.get("rest") else [own]


class Session(Protocol):
    @property
    def step(self) -> Callable[[], Any]:
        """Exactly what is timed. It returns when the provider says that it has finished."""

    @property
    def fetching_step(self) -> Callable[[], Any]:
        """A step that ends with its outputs on the host. It is `step` itself unless that leaves them on a device."""

    def outputs(self) -> Values:
        """Takes one step, and gives its outputs. A training step's output is its loss."""

    def close(self) -> None:
        """Checks that the provider is still in use, and writes the profile if one was asked for."""


class InferenceSession(Session, Protocol):
    def read(self, result: Any) -> Values:
        """The outputs of the last fetching step, from what it returned. They are not copied, so use them at once."""


class Trainer(Session, Protocol):
    def weights(self) -> Any:
        """The bytes of those that are trained."""

    def evaluate(self, inputs: Values) -> Values: ...

    def save_checkpoint(self, path: str) -> None: ...

    def export(self, path: str, outputs: list[str]) -> None: ...


class Driver(Protocol):
    def identify(self) -> dict[str, Any]:
        """The binary's version and providers, and whether it has a training API."""

    def register(self, plugin: str) -> list[str]:
        """Gives the providers that this plugin brings."""

    def signature(self, job: Job) -> list[dict[str, Any]]:
        """The name, type and shape of each input."""

    def session(self, job: Job, inputs: Values) -> InferenceSession: ...

    def trainer(self, job: Job, inputs: Values) -> Trainer: ...
