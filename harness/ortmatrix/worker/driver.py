"""What the worker needs from a way of driving a binary."""

from __future__ import annotations

from typing import Any, Callable, Protocol

from .messages import Greeting, Job, ProviderJob
from .values import Values

CPU = "CPUExecutionProvider"
INFO, ERRORS_ONLY = 1, 3  # a warning on every step would be timed too


def providers(job: Job) -> list[ProviderJob]:
    """How to start each, in the order in which they take nodes."""
    own: Job = {**job, "provider_options": {**job["provider_options"], **job.get("engines", {})}}
    return [own, *filter(None, [job.get("rest")])]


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

    def feed(self, inputs: Values) -> None:
        """The inputs of the steps from now on. This may replace `step`."""

    def request(self, inputs: Values) -> Callable[[], Any]:
        """A fetching step on these inputs, which any thread may take. `read` understands what it returns."""


class Decoder(Protocol):
    """A session that hands its cache from one call to the next, and leaves it on its device."""

    def forward(self, inputs: Values) -> dict[str, Any]:
        """Gives the logits, which last until the next call. Inputs that hold a cache start a new text."""

    def close(self) -> None: ...


class Trainer(Session, Protocol):
    def weights(self) -> Any:
        """The bytes of those that are trained."""

    def evaluate(self, inputs: Values) -> Values: ...

    def save_checkpoint(self, path: str) -> None: ...

    def export(self, path: str, outputs: list[str]) -> None: ...


class Driver(Protocol):
    def identify(self) -> Greeting:
        """The binary's version and providers, and whether it has a training API."""

    def register(self, plugin: str) -> list[str]:
        """Gives the providers that this plugin brings."""

    def signature(self, job: Job) -> list[dict[str, Any]]:
        """The name, type and shape of each input."""

    def session(self, job: Job, inputs: Values) -> InferenceSession: ...

    def decoder(self, job: Job) -> Decoder: ...

    def trainer(self, job: Job, inputs: Values) -> Trainer: ...
