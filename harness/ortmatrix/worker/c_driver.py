"""Drives a binary through its C API: the only way into a library that has no Python module."""

from __future__ import annotations

import ctypes
from collections import Counter
from ctypes import POINTER, byref, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any, Callable

from .c_api import DEVICE_ALLOCATOR, Api, pointers, texts
from .driver import CPU, ERRORS_ONLY, INFO, providers
from .messages import Greeting, Job, ProviderJob
from .values import FLOAT, Values


def session_options(api: Api, job: Job) -> c_void_p:
    options = api.make("CreateSessionOptions")
    api.call("SetIntraOpNumThreads", options, job["threads"])
    api.call("SetInterOpNumThreads", options, job["inter_threads"])
    api.call("SetSessionLogSeverityLevel", options, INFO if job.get("verbose") else ERRORS_ONLY)
    api.call("SetSessionGraphOptimizationLevel", options, job["optimization"])
    api.call("SetSessionExecutionMode", options, int(job["parallel"]))
    if not job["arena"]:
        api.call("DisableCpuMemArena", options)
    if not job["memory_pattern"]:
        api.call("DisableMemPattern", options)
    for library in job.get("custom_ops", []):
        api.make("RegisterCustomOpsLibrary", options, library)
    if job.get("profile"):
        api.call("EnableProfiling", options, job["profile"])
    for key, value in job["config"].items():
        api.call("AddSessionConfigEntry", options, key, value)
    for name, value in job.get("shared", {}).items():
        api.call("AddInitializer", options, name, api.to_ort(value))
    for each in providers(job) if job["provider"] != CPU else ():
        _append_provider(api, options, each)
    return options


def run_options(api: Api, job: Job) -> c_void_p:
    options = api.make("CreateRunOptions")
    for key, value in job["run_options"].items():
        api.call("AddRunConfigEntry", options, key, value)
    return options


def _append_provider(api: Api, options: c_void_p, job: ProviderJob) -> None:
    """Unlike Python's, this API reports a provider that cannot start, and never falls back."""
    provider, how, given = job["provider"], job["c_api"], job["provider_options"]
    settings = texts(list(given)), texts(list(given.values())), c_size_t(len(given))
    if job.get("from_plugin"):
        devices = pointers([device for name, device in _devices(api) if name == provider][:1])
        api.call("SessionOptionsAppendExecutionProvider_V2", options, api.environment, devices, c_size_t(1), *settings)
    elif how["options"]:
        own = api.make(f"Create{how['options']}ProviderOptions")
        api.call(f"Update{how['options']}ProviderOptions", own, *settings)
        api.call(f"SessionOptionsAppendExecutionProvider_{how['options']}_V2", options, own)
    elif how["function"]:
        append = getattr(api.library, how["function"])
        append.restype = c_void_p
        api.check(append(options, 0))
    else:
        api.call("SessionOptionsAppendExecutionProvider", options, how["name"] or provider, *settings)


def _devices(api: Api) -> list[tuple[str, c_void_p]]:
    """Each provider's name with each device that it can use."""
    array, count = POINTER(c_void_p)(), c_size_t()
    api.call("GetEpDevices", api.environment, byref(array), byref(count))
    devices = [c_void_p(array[index]) for index in range(count.value)]
    return [(ctypes.string_at(api.function("EpDevice_EpName")(device)).decode(), device) for device in devices]


class Fetches:
    """The array that a run fills. ORT would write into values left in it, so they are released first."""

    def __init__(self, api: Api, names: list[str]) -> None:
        self.api, self.names, self.release = api, names, api.function("ReleaseValue")
        self.array, self.count = (c_void_p * len(names))(), c_size_t(len(names))

    def clear(self) -> None:
        for index, value in enumerate(self.array):
            self.release(c_void_p(value))
            self.array[index] = None

    __del__ = clear

    def read(self, copy: bool = True) -> Values:
        return {name: self.api.from_ort(c_void_p(value), copy) for name, value in zip(self.names, self.array)}


class Binding:
    """Says where each input lies, and where each output is to be left."""

    def __init__(self, api: Api, session: c_void_p, options: c_void_p) -> None:
        self.api, self.options, self.own = api, options, api.make("CreateIoBinding", session)
        run, synchronize = api.function("RunWithBinding"), api.function("SynchronizeBoundOutputs")
        self.run: Callable[[], None] = lambda: api.check(run(session, self.options, self.own) or synchronize(self.own))

    def bind(self, inputs: dict[str, c_void_p], outputs: dict[str, c_void_p]) -> None:
        self.api.function("ClearBoundInputs")(self.own)
        self.api.function("ClearBoundOutputs")(self.own)
        for name, value in inputs.items():
            self.api.call("BindInput", self.own, name, value)
        for name, memory in outputs.items():
            self.api.call("BindOutputToDevice", self.own, name, memory)
        self.api.call("SynchronizeBoundInputs", self.own)

    def outputs(self) -> list[c_void_p]:
        """For the caller to release."""
        array, count = POINTER(c_void_p)(), c_size_t()
        self.api.call("GetBoundOutputValues", self.own, self.api.allocator, byref(array), byref(count))
        values = [c_void_p(array[index]) for index in range(count.value)]
        self.api.call("AllocatorFree", self.api.allocator, array)
        return values


def _device_memory(api: Api, job: Job) -> c_void_p:
    memory = job["device_memory"]
    return api.make("CreateMemoryInfo", memory["c"], DEVICE_ALLOCATOR, 0, 0) if memory else api.host_memory


class CRequest:
    """The arguments of a run, but for its outputs."""

    def __init__(self, session: CSession, inputs: Values) -> None:
        self.api, self.run, self.outputs, self.inputs = session.api, session.ort_run, session.fetches.names, inputs
        self.feeds: dict[str, c_void_p] = {}
        self.feeds.update((name, self.api.to_ort(value)) for name, value in inputs.items())
        feeds = texts(list(self.feeds)), pointers(list(self.feeds.values())), c_size_t(len(self.feeds))
        self.arguments = session.session, session.options, *feeds, texts(self.outputs), session.fetches.count

    def new_outputs(self) -> Fetches:
        return Fetches(self.api, self.outputs)

    def __call__(self) -> Fetches:
        outputs = self.new_outputs()
        self.api.check(self.run(*self.arguments, outputs.array))
        return outputs

    def __del__(self) -> None:
        self.api.release(self.feeds.values())


class CSession:
    def __init__(self, api: Api, job: Job, inputs: Values) -> None:
        self.api, self.ort_run, self.options = api, api.function("Run"), run_options(api, job)
        self.session = api.make("CreateSession", api.environment, job["model"], session_options(api, job))
        self.fetches = Fetches(api, api.names("SessionGetOutput", self.session))
        # Inputs and outputs stay on the device, so that no copy is timed.
        stay = job["device_memory"] and not job.get("fetch")
        self.binding = Binding(api, self.session, self.options) if stay else None
        self.step, self.device = self.binding.run if self.binding else self.fetching_step, _device_memory(api, job)
        self.feed(inputs)

    def request(self, inputs: Values) -> CRequest:
        return CRequest(self, inputs)

    def feed(self, inputs: Values) -> None:
        self.fed = self.request(inputs)
        self.arguments = *self.fed.arguments, self.fetches.array
        if self.binding:
            self.binding.bind(self.fed.feeds, dict.fromkeys(self.fetches.names, self.device))

    def fetching_step(self) -> None:
        self.fetches.clear()
        self.api.check(self.ort_run(*self.arguments))

    def outputs(self) -> Values:
        self.fetching_step()
        return self.fetches.read()

    def read(self, result: Fetches | None) -> Values:
        return (result or self.fetches).read(copy=False)

    def close(self) -> None:
        self.fetches.clear()
        self.api.function("ReleaseSession")(self.session)


class CDecoder:
    def __init__(self, api: Api, job: Job) -> None:
        self.api, self.layout = api, job["decoder"]
        self.session = api.make("CreateSession", api.environment, job["model"], session_options(api, job))
        self.binding, cache = Binding(api, self.session, run_options(api, job)), self.layout["cache"]
        self.places = {
            self.layout["logits"]: api.host_memory,
            **dict.fromkeys(cache.values(), _device_memory(api, job)),
        }
        self.outputs: list[c_void_p] = []

    def forward(self, inputs: Values) -> dict[str, Any]:
        given = {name: self.api.to_ort(value) for name, value in inputs.items()}
        self.binding.bind({**dict(zip(self.layout["cache"], self.outputs[1:])), **given}, self.places)
        self.api.release([*self.outputs, *given.values()])  # the binding holds what it needs
        self.binding.run()
        self.outputs = self.binding.outputs()
        logits: dict[str, Any] = self.api.from_ort(self.outputs[0], copy=False)
        return logits

    def close(self) -> None:
        self.api.release(self.outputs)
        self.binding.bind({}, {})
        self.api.function("ReleaseSession")(self.session)


class CTrainer:
    def __init__(self, api: Api, job: Job, inputs: Values) -> None:
        self.api, self.inputs, files = api, inputs, job["artifacts"]
        api.call("SetSeed", c_int64(job["seed"]))
        self.state = api.make("LoadCheckpoint", files["checkpoint"])
        # The two sessions share their options here, so the optimizer's profile would overwrite the model's.
        optimizer = None if job.get("profile") else files["optimizer"]
        models = files["training"], files.get("eval"), optimizer
        self.session = api.make(
            "CreateTrainingSession", api.environment, session_options(api, job), self.state, *models
        )
        self.fetches, arguments = self._prepare("Training", inputs)
        self.calls = [(api.function("TrainStep"), arguments)]
        if optimizer:
            api.call("SetLearningRate", self.session, c_float(job["learning_rate"]))
            self.calls.append((api.function("OptimizerStep"), (self.session, None)))
        self.calls.append((api.function("LazyResetGrad"), (self.session,)))

    def _prepare(self, model: str, inputs: Values) -> tuple[Fetches, tuple[Any, ...]]:
        api = self.api
        feeds = [api.to_ort(inputs[name]) for name in api.names(f"TrainingSessionGet{model}ModelInput", self.session)]
        fetches = Fetches(api, api.names(f"TrainingSessionGet{model}ModelOutput", self.session))
        return fetches, (self.session, None, c_size_t(len(feeds)), pointers(feeds), fetches.count, fetches.array)

    def step(self) -> None:
        self.fetches.clear()
        for function, arguments in self.calls:
            self.api.check(function(*arguments))

    fetching_step = step  # its loss arrives on the host

    def outputs(self) -> Values:
        self.step()
        return {"loss": self.api.from_ort(c_void_p(self.fetches.array[0]))}

    def weights(self) -> Any:
        count = c_size_t()
        self.api.call("GetParametersSize", self.session, byref(count), c_bool(True))
        tensor = {"type": FLOAT, "shape": [count.value], "data": bytearray(4 * count.value)}
        self.api.call("CopyParametersToBuffer", self.session, self.api.to_ort(tensor), c_bool(True))
        return tensor["data"]

    def evaluate(self, inputs: Values) -> Values:
        fetches, arguments = self._prepare("Eval", inputs)
        self.api.call("EvalStep", *arguments)
        return fetches.read()

    def save_checkpoint(self, path: str) -> None:
        self.api.call("SaveCheckpoint", self.state, path, c_bool(True))

    def export(self, path: str, outputs: list[str]) -> None:
        self.api.call("ExportModelForInferencing", self.session, path, c_size_t(len(outputs)), texts(outputs))

    def close(self) -> None:
        self.api.function("ReleaseTrainingSession")(self.session)


class CDriver:
    def __init__(self, api: Api) -> None:
        self.api = api

    def identify(self) -> Greeting:
        names, count = POINTER(c_char_p)(), c_int()
        self.api.call("GetAvailableProviders", byref(names), byref(count))
        providers = [names[index].decode() for index in range(count.value)]
        return {"version": self.api.version, "providers": providers, "training_api": self.api.has_training}

    def register(self, plugin: str) -> list[str]:
        before = Counter(name for name, _ in _devices(self.api))
        self.api.call("RegisterExecutionProviderLibrary", self.api.environment, "plugin", plugin)
        return list(Counter(name for name, _ in _devices(self.api)) - before)

    def signature(self, job: Job) -> list[dict[str, Any]]:
        api, found = self.api, []
        session = api.make("CreateSession", api.environment, job["model"], session_options(api, job))
        for index, name in enumerate(api.names("SessionGetInput", session)):
            info = api.make("CastTypeInfoToTensorInfo", api.make("SessionGetInputTypeInfo", session, c_size_t(index)))
            kind, sizes = api.type_and_shape(info) if info else (0, [])
            symbols = (ctypes.c_char_p * len(sizes))()
            if sizes:
                api.call("GetSymbolicDimensions", info, symbols, c_size_t(len(sizes)))
            shape = [size if size >= 0 else symbol.decode() or None for size, symbol in zip(sizes, symbols)]
            found.append({"name": name, "type": kind, "shape": shape})
        return found

    def session(self, job: Job, inputs: Values) -> CSession:
        return CSession(self.api, job, inputs)

    def decoder(self, job: Job) -> CDecoder:
        return CDecoder(self.api, job)

    def trainer(self, job: Job, inputs: Values) -> CTrainer:
        return CTrainer(self.api, job, inputs)
