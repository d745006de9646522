"""What the harness and a worker send each other. The requests themselves are the methods in serve.py."""

from __future__ import annotations

from typing import Any, TypedDict

FilePath = Any  # a Path in the harness, and its text in the worker


class ProviderJob(TypedDict, total=False):
    provider: str  # by ORT's name
    provider_options: dict[str, str]
    c_api: dict[str, Any]  # how the C API appends it
    from_plugin: bool


class Job(ProviderJob, total=False):
    """What to load, and how."""

    model: FilePath
    artifacts: dict[str, FilePath]  # in place of a model, for training
    inputs: FilePath
    labels: FilePath  # only PyTorch takes them apart from the inputs
    rest: ProviderJob | None  # the provider that gets the remaining nodes
    engines: dict[str, str]  # the options that name this very load's cached engines
    device_memory: dict[str, str] | None  # where tensors stay between steps
    fetch: bool  # each step fetches its outputs all the same
    threads: int
    inter_threads: int
    optimization: int
    parallel: bool
    arena: bool
    memory_pattern: bool
    config: dict[str, str]
    custom_ops: tuple[FilePath, ...]
    seed: int
    learning_rate: float
    profile: FilePath
    # For the probes:
    models: FilePath
    converted: dict[str, FilePath]
    reduced: bool
    shared: dict[str, Any]


class Hello(TypedDict, total=False):
    driver: str
    site: FilePath
    runtime: FilePath  # the library or, with a hook, the Python module
    hook: FilePath
    plugin: FilePath


class Greeting(TypedDict, total=False):
    version: str
    providers: list[str]
    training_api: bool
    from_plugin: list[str]
    python: str


class Loaded(TypedDict, total=False):
    seconds: float
    waited: int
    sees_waits: bool
    surroundings: str


class Timed(TypedDict, total=False):
    """A turn, in nanoseconds. The C# worker gives only the first two."""

    times: list[int]
    waited: int
    own_waits: int
    cpu: int
    single_steps: list[int]
    step_waits: list[int]
    threads: int
    watched: bool
    unusual: int  # how many steps' outputs it has written, as they are not the first step's


class ClockTrials(TypedDict):
    trials: list[list[int]]
    bound: bool  # a step leaves its outputs on the device


class Probed(TypedDict):
    present: bool | None
    evidence: str
