"""Drives a binary through its Python API."""

from __future__ import annotations

import ctypes
import functools
import importlib
import math
import os
import sys
import types
from collections import Counter
from typing import Any

from .arrays import DTYPES, to_array, to_value
from .driver import CPU, ERRORS_ONLY, INFO, providers
from .messages import Greeting, Job
from .values import STRING, TYPES, Values, byte_count


def _import_runtime() -> Any:
    """A training wheel would import onnx, and PyTorch if it is there, which would count as its memory."""
    if "onnxruntime" in sys.modules:
        return sys.modules["onnxruntime"]
    sys.modules["onnxruntime.training"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("onnxruntime")
    finally:
        del sys.modules["onnxruntime.training"]


ort = _import_runtime()
_KINDS = {f"tensor({name})": kind for kind, (name, _) in TYPES.items()}


def import_training(name: str) -> Any:
    """A module of onnxruntime.training, without that package's own code, which imports PyTorch."""
    if "onnxruntime.training" not in sys.modules:
        package = types.ModuleType("onnxruntime.training")
        package.__path__ = [os.path.join(ort.__path__[0], "training")]
        sys.modules[package.__name__] = ort.training = package
    return importlib.import_module(f"onnxruntime.training.{name}")


def kernels() -> list[list[str]]:
    """The provider, domain and operator of each. This starts every provider that the binary has."""
    listed = getattr(ort.capi._pybind_state, "get_all_opkernel_def", list)  # a training build has none
    return [[each.provider, each.domain, each.op_name] for each in listed()]


def session_options(job: Job) -> Any:
    if hasattr(ort, "set_seed"):
        ort.set_seed(job["seed"])
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = job["threads"], job["inter_threads"]
    options.log_severity_level = INFO if job.get("verbose") else ERRORS_ONLY
    options.graph_optimization_level = ort.GraphOptimizationLevel(job["optimization"])
    options.execution_mode = ort.ExecutionMode(int(job["parallel"]))
    options.enable_cpu_mem_arena, options.enable_mem_pattern = job["arena"], job["memory_pattern"]
    for library in job.get("custom_ops", []):
        options.register_custom_ops_library(library)
    if job.get("profile"):
        options.enable_profiling, options.profile_file_prefix = True, job["profile"]
    for key, value in job["config"].items():
        options.add_session_config_entry(key, value)
    return options


def _open_session(job: Job, options: Any) -> Any:
    if not job.get("from_plugin"):
        asked = [(each["provider"], each["provider_options"]) for each in providers(job)]
        return ort.InferenceSession(job["model"], options, asked)
    devices = [device for device in ort.get_ep_devices() if device.ep_name == job["provider"]]
    options.add_provider_for_devices(devices[:1], job["provider_options"])
    return ort.InferenceSession(job["model"], options)


class _Loaded:
    def __init__(self, job: Job) -> None:
        self.job = job
        options = session_options(job)
        self.shared = {
            name: ort.OrtValue.ortvalue_from_numpy(to_array(value)) for name, value in job.get("shared", {}).items()
        }
        for name, value in self.shared.items():
            options.add_initializer(name, value)
        self.session = _open_session(job, options)
        self.session.disable_fallback()
        self.run_options = ort.RunOptions() if job["run_options"] else None
        for key, value in job["run_options"].items():
            self.run_options.add_run_config_entry(key, value)  # type: ignore[union-attr]
        self._prove_provider()
        self.device = job["device_memory"]["python"] if job["device_memory"] else "cpu"
        if self.device == "gpu" and not hasattr(ort, "OrtDeviceVendorId"):
            self.device = "cuda"  # an earlier release calls any GPU so, and may lack the other name

    def _bound(self, arrays: dict[str, Any]) -> Any:
        """Binding copies each to the device. Making a value there fails in a build with MIGraphX alone."""
        binding = self.session.io_binding()
        for name, array in arrays.items():
            binding.bind_cpu_input(name, array)
        return binding

    def _run_bound(self, binding: Any) -> None:
        self.session.run_with_iobinding(binding, self.run_options)
        binding.synchronize_outputs()

    def _prove_provider(self) -> None:
        for name in (each["provider"] for each in providers(self.job)):
            if name not in self.session.get_providers():
                raise RuntimeError(f"{name} did not start, and the session fell back to the CPU")

    def close(self) -> None:
        self._prove_provider()
        if self.job.get("profile"):
            self.session.end_profiling()


class PythonSession(_Loaded):
    def __init__(self, job: Job, inputs: Values) -> None:
        super().__init__(job)
        self.kinds = {output.name: _KINDS.get(output.type, STRING) for output in self.session.get_outputs()}
        self.raw = any(kind not in DTYPES and kind != STRING for kind in self.kinds.values())
        self.feed(inputs)

    def request(self, inputs: Values) -> functools.partial[Any]:
        feeds = {name: to_array(value) for name, value in inputs.items()}
        if self.raw:  # NumPy has no type for an output
            feeds = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in feeds.items()}
        run = self.session.run_with_ort_values if self.raw else self.session.run
        return functools.partial(run, list(self.kinds), feeds, self.run_options)

    def feed(self, inputs: Values) -> None:
        self.fetching_step = self.step = self.request(inputs)
        plain = STRING not in (*self.kinds.values(), *(value["type"] for value in inputs.values()))
        if self.job["device_memory"] and not self.job.get("fetch") and plain and not self.raw:
            binding = self._bound(self.step.args[1])  # inputs and outputs stay on the device, so that no copy is timed
            for name in self.kinds:
                binding.bind_output(name, self.device, 0)
            binding.synchronize_inputs()
            self.step = functools.partial(self._run_bound, binding)

    def outputs(self) -> Values:
        return self.read(self.fetching_step())

    def read(self, result: Any) -> Values:
        results = dict(zip(self.kinds, result))
        if self.raw:
            return {name: _raw_value(self.kinds[name], value) for name, value in results.items()}
        return {name: to_value(value) for name, value in results.items()}


class PythonDecoder(_Loaded):
    binding: Any = None  # of the last call, which owns its outputs

    def forward(self, inputs: Values) -> dict[str, Any]:
        layout, arrays = self.job["decoder"], {name: to_array(value) for name, value in inputs.items()}
        binding = self._bound(arrays)
        if not inputs.keys() & layout["cache"].keys():
            for name, value in zip(layout["cache"], self.binding.get_outputs()[1:]):
                binding.bind_ortvalue_input(name, value)
        self.binding = binding
        binding.bind_output(layout["logits"], "cpu")
        for name in layout["cache"].values():
            binding.bind_output(name, self.device, 0)
        binding.synchronize_inputs()
        self._run_bound(binding)
        binding.clear_binding_inputs()
        logits = binding.get_outputs()[0]
        kind, shape = _KINDS[logits.data_type()], logits.shape()
        data = (ctypes.c_char * byte_count(kind, math.prod(shape))).from_address(logits.data_ptr())
        return {"type": kind, "shape": shape, "data": data}


def _raw_value(kind: int, value: Any) -> Any:
    if kind == STRING:
        return to_value(value.numpy())
    data = ctypes.string_at(value.data_ptr(), byte_count(kind, math.prod(value.shape())))
    return {"type": kind, "shape": value.shape(), "data": data}


class PythonTrainer:
    def __init__(self, job: Job, inputs: Values) -> None:
        api, options, files = import_training("api"), session_options(job), job["artifacts"]
        self.state = api.CheckpointState.load_checkpoint(files["checkpoint"])
        self.module = api.Module(files["training"], self.state, files.get("eval"), "cpu", options)
        if job.get("profile"):
            options.profile_file_prefix += "-optimizer"  # names repeat within a second
        self.optimizer = api.Optimizer(files["optimizer"], self.module)
        self.optimizer.set_learning_rate(job["learning_rate"])
        self.feeds = self._ordered(inputs)

    def _ordered(self, inputs: Values) -> list[Any]:
        return [to_array(inputs[name]) for name in self.module.input_names()]

    def step(self) -> Any:
        loss = self.module(*self.feeds)
        self.optimizer.step()
        self.module.lazy_reset_grad()
        return loss

    def outputs(self) -> Values:
        return {"loss": _fetched(self.step())[0]}

    def weights(self) -> Any:
        return self.module.get_contiguous_parameters(trainable_only=True).numpy()

    def evaluate(self, inputs: Values) -> Values:
        self.module.eval()
        try:
            return dict(zip(self.module.output_names(), _fetched(self.module(*self._ordered(inputs)))))
        finally:
            self.module.train()

    def save_checkpoint(self, path: str) -> None:
        type(self.state).save_checkpoint(self.state, path, include_optimizer_state=True)

    def export(self, path: str, outputs: list[str]) -> None:
        self.module.export_model_for_inferencing(path, outputs)

    def close(self) -> None:
        del self.optimizer, self.module  # a session writes its profile as it goes


def _fetched(results: Any) -> list[Any]:
    results = results if isinstance(results, tuple) else (results,)
    return [to_value(result) for result in results]


class PythonDriver:
    def __init__(self) -> None:
        ort.set_default_logger_severity(ERRORS_ONLY)

    def identify(self) -> Greeting:
        return {
            "version": ort.__version__,
            "providers": ort.get_available_providers(),
            "training_api": hasattr(ort.capi._pybind_state, "Module"),
        }

    def register(self, plugin: str) -> list[str]:
        before = Counter(device.ep_name for device in ort.get_ep_devices())
        ort.register_execution_provider_library("plugin", plugin)
        return list(Counter(device.ep_name for device in ort.get_ep_devices()) - before)

    def signature(self, job: Job) -> list[dict[str, Any]]:
        inputs = ort.InferenceSession(job["model"], session_options(job), providers=[CPU]).get_inputs()
        return [{"name": each.name, "type": _KINDS.get(each.type, 0), "shape": each.shape} for each in inputs]

    def session(self, job: Job, inputs: Values) -> PythonSession:
        return PythonSession(job, inputs)

    def decoder(self, job: Job) -> PythonDecoder:
        return PythonDecoder(job)

    def trainer(self, job: Job, inputs: Values) -> PythonTrainer:
        return PythonTrainer(job, inputs)
