"""Finds each feature by using it. A probe gives whether it is present (None: cannot tell) and the evidence."""

from __future__ import annotations

import functools
import importlib
import math
import re
import struct
from typing import Any, Callable, Optional, Tuple

from .driver import CPU, Driver
from .messages import Job
from .values import FLOAT, Values

Finding = Tuple[Optional[bool], str]
Probe = Callable[[Driver, Job], Finding]

_NO_KERNEL = "Could not find an implementation|Failed to find kernel"
_NO_SUCH_OPERATOR = re.compile(f"not a registered function/op|No Op registered|{_NO_KERNEL}")


def _tensor(*numbers: float) -> dict[str, Any]:
    return {"type": FLOAT, "shape": [len(numbers)], "data": bytearray(struct.pack(f"{len(numbers)}f", *numbers))}


def _numbers(tensor: dict[str, Any]) -> list[float]:
    return [round(number, 4) for (number,) in struct.iter_unpack("f", tensor["data"])]


def _session(driver: Driver, job: Job, model: str, inputs: Values) -> Any:
    return driver.session({**job, "model": job["converted"].get(model) or f"{job['models']}/{model}.onnx"}, inputs)


def _needs(operator: str) -> Callable[[Probe], Probe]:
    """Only a missing operator means that the feature is absent. Any other error means that nobody knows."""

    def decorate(probe: Probe) -> Probe:
        @functools.wraps(probe)
        def guarded(driver: Driver, job: Job) -> Finding:
            try:
                return probe(driver, job)
            except Exception as error:
                found = _NO_SUCH_OPERATOR.search(str(error))
                if not found:
                    raise
                if job["reduced"] and re.match(_NO_KERNEL, found[0]):
                    return None, f"this build keeps only some kernels, and {operator} is not among them"
                return False, f'{operator} does not load: "{found[0]}"'

        return guarded

    return decorate


@_needs("one of four rare operators")
def all_kernels(driver: Driver, job: Job) -> Finding:
    _session(driver, job, "rare", {})
    return True, "four rare operators load"


@_needs("Relu")
def inference(driver: Driver, job: Job) -> Finding:
    if job["reduced"]:
        result = _numbers(_session(driver, job, "no_node", {"x": _tensor(-1, 2)}).outputs()["x"])
        return result == [-1, 2], f"a model that needs no kernel passed [-1, 2] on as {result}"
    result = _numbers(_session(driver, job, "relu", {"x": _tensor(-1, 2)}).outputs()["y"])
    return result == [0, 2], f"Relu of [-1, 2] gave {result}"


@_needs("ReluGrad")
def training_ops(driver: Driver, job: Job) -> Finding:
    result = _numbers(_session(driver, job, "relu_grad", {"x": _tensor(-1, 2)}).outputs()["y"])
    return result == [0, 2], f"a ReluGrad node ran and gave {result}"


@_needs("AdamWOptimizer")
def optimizers(driver: Driver, job: Job) -> Finding:
    result = _numbers(_session(driver, job, "adamw", {"x": _tensor(1, 1)}).outputs()["y"])[0]
    return math.isclose(result, 0.899, abs_tol=2e-3), f"one AdamWOptimizer step at rate 0.1 took 1 to {result}"


@_needs("ATen")
def aten_fallback(driver: Driver, job: Job) -> Finding:
    session = _session(driver, job, "aten", {"x": _tensor(-1, 2)})
    try:
        session.outputs()
    except Exception as error:
        if "not initialized" not in str(error):
            raise
    return True, "an ATen node loads, and running it asks for PyTorch's executor"


@_needs("PythonOp")
def torch_interop(driver: Driver, job: Job) -> Finding:
    try:
        _session(driver, job, "python_op", {"x": _tensor(-1, 2)})
    except Exception as error:
        if "attribute" not in str(error):
            raise
        _session(driver, job, "python_op_before_1.16", {"x": _tensor(-1, 2)})
    return True, "a PythonOp node loads"


@_needs("MatMul")
def prepacking(driver: Driver, job: Job) -> Finding:
    def follows_its_weights(disabled: str) -> bool:
        weights = {**_tensor(1, 2, 3, 4), "shape": [2, 2]}
        inputs = {"x": {**_tensor(1, 1), "shape": [1, 2]}}
        config = {"session.disable_prepacking": disabled}
        session = _session(driver, {**job, "shared": {"w": weights}, "config": config}, "matmul", inputs)
        before = _numbers(session.outputs()["y"])
        weights["data"][:4] = struct.pack("f", 9)
        return _numbers(session.outputs()["y"]) != before

    if follows_its_weights("0"):
        return False, "changing a MatMul's shared weights after loading changed its output"
    if not follows_its_weights("1"):
        return None, "the weights were copied even with prepacking off"
    return (
        True,
        "changing a MatMul's shared weights after loading left its output alone; with prepacking off it did not",
    )


def _python_module() -> Any:
    return importlib.import_module("onnxruntime.capi._pybind_state")


def gradient_builder(driver: Driver, job: Job) -> Finding:
    if not hasattr(_python_module(), "GradientGraphBuilder"):
        return False, "the Python module has no GradientGraphBuilder"
    with open(f"{job['models']}/loss.onnx", "rb") as file:
        builder = _python_module().GradientGraphBuilder(file.read(), {"y"}, {"w"}, "y")
    builder.build()
    made = b"w_grad" in builder.get_model()
    return made, f"GradientGraphBuilder made a graph {'with' if made else 'without'} the gradient w_grad"


def legacy_trainer(driver: Driver, job: Job) -> Finding:
    module = _python_module()
    if not hasattr(module, "TrainingSession"):
        return False, "the Python module has no TrainingSession"
    import numpy as np

    parameters = module.TrainingParameters()
    parameters.loss_output_name, parameters.weights_to_train = "y", {"w"}
    parameters.training_optimizer_name, parameters.lr_params_feed_name = "SGDOptimizer", "rate"
    parameters.optimizer_attributes_map, parameters.optimizer_int_attributes_map = {"w": {}}, {"w": {}}
    legacy = importlib.import_module("onnxruntime.capi.training.training_session")
    session = legacy.TrainingSession(f"{job['models']}/loss.onnx", parameters, providers=[CPU])
    feeds = {"x": np.ones((1, 2), np.float32), "rate": np.array([0.1], np.float32)}
    first, second = (float(session.run(["y"], feeds)[0]) for _ in range(2))
    return second < first, f"a TrainingSession step took the loss from {first:.4g} to {second:.4g}"
