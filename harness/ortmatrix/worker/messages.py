"""What the harness and a worker send each other. The requests themselves are the methods in serve.py."""

from __future__ import annotations

from typing import Any, TypedDict

FilePath = Any  # a Path in the harness, and its text in the worker


class ProviderJob(TypedDict, total=False):
    provider: str  # by ORT's name
    provider_options: dict[str, str]
    c_api: dict[str, Any]  # how the C API appends it
    from_plugin: bool


class DecoderLayout(TypedDict):
    """The names of a decoder's inputs and outputs, by what they are for."""

    tokens: str
    mask: str | None
    positions: str | None
    segments: str | None
    switch: str | None  # says whether the cache holds anything
    cache: dict[str, str]  # each input, and the output that it takes in the next call
    logits: str


class Job(ProviderJob, total=False):
    """What to load, and how."""

    model: FilePath
    artifacts: dict[str, FilePath]  # in place of a model, for training
    inputs: FilePath
    decoder: DecoderLayout  # a step then generates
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
    run_options: dict[str, str]
    sessions: int
    callers: int
    native_loop: FilePath  # the library that the C driver's callers run in
    small_pages: bool  # so that the resident memory grows as it is used
    custom_ops: tuple[FilePath, ...]
    seed: int
    learning_rate: float
    profile: FilePath
    verbose: bool  # the session logs what its optimizers do
    # For the probes:
    models: FilePath
    converted: dict[str, FilePath]
    reduced: bool
    shared: dict[str, Any]


class Feed(TypedDict, total=False):
    """One example, in place of the job's inputs."""

    inputs: FilePath
    number: int
    digests: dict[str, int]  # of the outputs that it gave before
    new_tokens: int  # how many a decoder chooses
    tokens: list[int]  # or those that it is fed, whatever it would choose


class Answered(TypedDict, total=False):
    seconds: float
    digests: dict[str, int]  # where a timed step ends with its outputs on the host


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
    unusual: list[int | None]  # the example of each step whose outputs it has written, as they are not the first
    first_tokens: list[int]  # the part of each sample in which a decoder read its prompt
    first_token_waits: list[int]


class Window(TypedDict, total=False):
    """Requests to serve. Without a rate, each caller takes the next as soon as it is free."""

    requests: int
    lead: int  # how many come first, untimed
    feeds: list[Feed]  # they go through these again and again
    stride: int  # the latency of one request in so many is kept
    new_objects: bool  # each request gets a copy of its inputs
    rate: float
    seed: int  # of the arrivals
    behind: list[int]  # as the last window has left them


class Served(Timed, total=False):
    """A window, in nanoseconds."""

    nanoseconds: int  # that its requests took back to back, or over which they arrived
    latencies: list[int]
    mean_latency: int
    driver: int  # from when a request could have begun until it did
    behind: list[int]  # from when the last request was due until each caller was free, the first first


class ClockTrials(TypedDict):
    trials: list[list[int]]
    bound: bool  # a step leaves its outputs on the device


class Probed(TypedDict):
    present: bool | None
    evidence: str
