"""ONNX Runtime's C API through ctypes: its tables of functions, and its values."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any, Callable, Iterable, Sequence

from .driver import ERRORS_ONLY
from .values import STRING, byte_count

# Each function's place in OrtApi. Upstream only ever appends to the table.
API = {
    "GetErrorCode": 1, "GetErrorMessage": 2, "CreateEnv": 3, "CreateSession": 7, "Run": 9,
    "CreateSessionOptions": 10, "SetSessionExecutionMode": 13, "EnableProfiling": 14, "DisableMemPattern": 17,
    "DisableCpuMemArena": 19, "SetSessionLogSeverityLevel": 22, "RegisterCustomOpsLibrary": 29,
    "SetSessionGraphOptimizationLevel": 23, "SetIntraOpNumThreads": 24, "SetInterOpNumThreads": 25,
    "SessionGetInputCount": 30, "SessionGetOutputCount": 31, "SessionGetInputTypeInfo": 33,
    "SessionGetInputName": 36, "SessionGetOutputName": 37, "CreateRunOptions": 39, "CreateTensorAsOrtValue": 48,
    "CreateTensorWithDataAsOrtValue": 49, "GetTensorMutableData": 51, "FillStringTensor": 52,
    "CastTypeInfoToTensorInfo": 55, "GetTensorElementType": 60, "GetDimensionsCount": 61, "GetDimensions": 62,
    "GetSymbolicDimensions": 63, "GetTensorTypeAndShape": 65, "GetValueType": 67, "CreateMemoryInfo": 68,
    "AllocatorFree": 76, "GetAllocatorWithDefaultOptions": 78, "GetValue": 80, "GetValueCount": 81, "ReleaseStatus": 93,
    "ReleaseSession": 95, "ReleaseValue": 96, "ReleaseTensorTypeAndShapeInfo": 99,
    "GetAvailableProviders": 125, "GetStringTensorElementLength": 127,
    "GetStringTensorElement": 128, "AddSessionConfigEntry": 130, "RunWithBinding": 133, "CreateIoBinding": 134,
    "BindInput": 136, "BindOutputToDevice": 138, "GetBoundOutputValues": 140, "ClearBoundInputs": 141,
    "ClearBoundOutputs": 142, "AddInitializer": 150, "AddRunConfigEntry": 165,
    "SessionOptionsAppendExecutionProvider_TensorRT_V2": 170, "CreateTensorRTProviderOptions": 171,
    "UpdateTensorRTProviderOptions": 172, "HasValue": 192,
    "SynchronizeBoundInputs": 202, "SynchronizeBoundOutputs": 203,
    "SessionOptionsAppendExecutionProvider_CUDA_V2": 204, "CreateCUDAProviderOptions": 205,
    "UpdateCUDAProviderOptions": 206, "SessionOptionsAppendExecutionProvider": 216, "GetTrainingApi": 219,
    "RegisterExecutionProviderLibrary": 301, "GetEpDevices": 303, "SessionOptionsAppendExecutionProvider_V2": 304,
    "EpDevice_EpName": 312,
}  # fmt: skip
# The same for OrtTrainingApi, as it has been since 1.16.
TRAINING_API = {
    "LoadCheckpoint": 0, "SaveCheckpoint": 1, "CreateTrainingSession": 2,
    "TrainingSessionGetTrainingModelOutputCount": 4, "TrainingSessionGetEvalModelOutputCount": 5,
    "TrainingSessionGetTrainingModelOutputName": 6, "TrainingSessionGetEvalModelOutputName": 7,
    "LazyResetGrad": 8, "TrainStep": 9, "EvalStep": 10, "SetLearningRate": 11, "OptimizerStep": 13,
    "GetParametersSize": 16, "CopyParametersToBuffer": 17, "ReleaseTrainingSession": 19,
    "ExportModelForInferencing": 21, "SetSeed": 22,
    "TrainingSessionGetTrainingModelInputCount": 23, "TrainingSessionGetEvalModelInputCount": 24,
    "TrainingSessionGetTrainingModelInputName": 25, "TrainingSessionGetEvalModelInputName": 26,
}  # fmt: skip
NOT_IMPLEMENTED = 9
TENSOR = 1
DEVICE_ALLOCATOR = 0


class Api:
    """Calls by name. An int is passed as a C int; wider numbers need their ctypes type."""

    def __init__(self, base: int, library: Any = None) -> None:
        self.library = library
        entry = ctypes.cast(base, POINTER(c_void_p))
        self.version = ctypes.CFUNCTYPE(c_char_p)(entry[1])().decode()
        level = int(self.version.split(".")[1])
        self.addresses = _addresses(ctypes.CFUNCTYPE(c_void_p, c_uint32)(entry[0])(level), API)
        training = self.function("GetTrainingApi")(level) if level >= 14 else None
        self.has_training = bool(training)
        if training:
            self.addresses.update(_addresses(training, TRAINING_API))
        self.environment = self.make("CreateEnv", ERRORS_ONLY, b"ortmatrix")
        self.allocator = self.make("GetAllocatorWithDefaultOptions")
        self.host_memory = self.make("CreateMemoryInfo", b"Cpu", DEVICE_ALLOCATOR, 0, 0)

    def function(self, name: str) -> Callable[..., Any]:
        return ctypes.CFUNCTYPE(c_void_p)(self.addresses[name]())

    def check(self, status: int | None) -> None:
        if status:
            code = self.function("GetErrorCode")(c_void_p(status)) & 0xFF
            message = ctypes.string_at(self.function("GetErrorMessage")(c_void_p(status))).decode(errors="replace")
            self.function("ReleaseStatus")(c_void_p(status))
            raise RuntimeError(f"NOT_IMPLEMENTED : {message}" if code == NOT_IMPLEMENTED else message)

    def call(self, name: str, *arguments: Any) -> None:
        self.check(self.function(name)(*(os.fsencode(each) if isinstance(each, str) else each for each in arguments)))

    def make(self, name: str, *arguments: Any) -> c_void_p:
        """Calls a function whose last argument receives a pointer."""
        made = c_void_p()
        self.call(name, *arguments, byref(made))
        return made

    def number(self, name: str, *arguments: Any, kind: Any = c_size_t) -> int:
        result = kind()
        self.call(name, *arguments, byref(result))
        return int(result.value)

    def names(self, prefix: str, owner: c_void_p) -> list[str]:
        count = self.number(f"{prefix}Count", owner)
        pointers = [self.make(f"{prefix}Name", owner, c_size_t(index), self.allocator) for index in range(count)]
        return [ctypes.string_at(pointer).decode() for pointer in pointers]

    def type_and_shape(self, info: c_void_p) -> tuple[int, list[int]]:
        shape = (c_int64 * self.number("GetDimensionsCount", info))()
        self.call("GetDimensions", info, shape, c_size_t(len(shape)))
        return self.number("GetTensorElementType", info, kind=c_int), list(shape)

    def to_ort(self, tensor: dict[str, Any]) -> c_void_p:
        """The result points into the tensor's own bytes, which must outlive it."""
        shape = (c_int64 * len(tensor["shape"]))(*tensor["shape"]), c_size_t(len(tensor["shape"]))
        if tensor["type"] == STRING:
            value = self.make("CreateTensorAsOrtValue", self.allocator, *shape, STRING)
            self.call("FillStringTensor", value, texts(tensor["strings"]), c_size_t(len(tensor["strings"])))
            return value
        size = len(tensor["data"])
        data = (ctypes.c_char * size).from_buffer(tensor["data"]), c_size_t(size)
        return self.make("CreateTensorWithDataAsOrtValue", self.host_memory, *data, *shape, tensor["type"])

    def from_ort(self, value: c_void_p, copy: bool = True) -> Any:
        """Without `copy`, a tensor's bytes last only as long as the value."""
        if not value or not self.number("HasValue", value, kind=c_int):
            return None
        if self.number("GetValueType", value, kind=c_int) != TENSOR:
            count = self.number("GetValueCount", value)
            return [self._item(value, index) for index in range(count)]
        info = self.make("GetTensorTypeAndShape", value)
        kind, shape = self.type_and_shape(info)
        self.function("ReleaseTensorTypeAndShapeInfo")(info)
        if kind == STRING:
            return {"type": kind, "shape": shape, "strings": [self._text(value, i) for i in range(math.prod(shape))]}
        size = byte_count(kind, math.prod(shape))
        data = (ctypes.c_char * size).from_address(self.make("GetTensorMutableData", value).value or 0)
        return {"type": kind, "shape": shape, "data": bytes(data) if copy or not size else data}

    def release(self, values: Iterable[c_void_p]) -> None:
        for value in values:
            self.function("ReleaseValue")(value)

    def _item(self, sequence: c_void_p, index: int) -> Any:
        item = self.make("GetValue", sequence, index, self.allocator)
        try:
            return self.from_ort(item)
        finally:
            self.function("ReleaseValue")(item)

    def _text(self, value: c_void_p, index: int) -> str:
        size = self.number("GetStringTensorElementLength", value, c_size_t(index))
        buffer = ctypes.create_string_buffer(size + 1)
        self.call("GetStringTensorElement", value, c_size_t(size), c_size_t(index), buffer)
        return buffer.raw[:size].decode(errors="replace")


def texts(items: Sequence[str]) -> Any:
    return (c_char_p * len(items))(*(item.encode() for item in items))


def pointers(items: Sequence[c_void_p]) -> Any:
    return (c_void_p * len(items))(*items)


def _addresses(table: int, places: dict[str, int]) -> dict[str, Callable[[], int]]:
    """Read only when needed: an old binary's table ends early."""
    return {name: lambda place=place: ctypes.cast(table, POINTER(c_void_p))[place] for name, place in places.items()}  # type: ignore[misc]


def open_library(path: str) -> Api:
    library = ctypes.CDLL(path)
    library.OrtGetApiBase.restype = c_void_p
    return Api(library.OrtGetApiBase(), library)


def borrow_from_module(module: str, hook: str) -> Api:
    """A wheel without a library hides its C API, but hands it to every custom-operator library.

    Importing the module creates the one environment that a process may have. So a child imports it and
    says where the API lies, and this process only maps the file.
    """
    library = ctypes.CDLL(module)
    reading, writing = os.pipe()
    if os.fork() == 0:
        try:
            from .python_driver import ort

            loaded = ctypes.CDLL(hook)
            ort.SessionOptions().register_custom_ops_library(hook)
            os.write(writing, bytes(c_void_p.in_dll(loaded, "api_base")))
        finally:
            os._exit(0)
    os.close(writing)
    address = os.read(reading, ctypes.sizeof(c_void_p))
    os.wait()
    if not address:
        raise RuntimeError("the Python module did not hand over its C API")
    return Api(int.from_bytes(address, sys.byteorder), library)
