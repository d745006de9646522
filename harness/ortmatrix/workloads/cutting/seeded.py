"""Puts seeded values in place of a user's. Of a tensor, only the signs and the rough size of its values are kept."""

import math
import string
import uuid
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from ortmatrix.workloads.cutting.case import Case
from ortmatrix.workloads.generated_inputs import is_setting
from ortmatrix.workloads.graphs import all_graphs, all_nodes, consumers
from ortmatrix.workloads.uses import ROLES

_STEERING = set().union(*ROLES.values(), {("Loop", 1), ("Trilu", 1), ("Dropout", 2)})
# Numbers that are nobody's secret, and that fusions look for: those of Gelu, and of the usual epsilons.
_COMMON = [*range(9), 0.5, 1 / 6, 2**0.5, 0.5**0.5, (2 / math.pi) ** 0.5, 0.044715, 1.702]
_COMMON += [10.0**-each for each in range(3, 13)]
LARGEST_INLINE = 2**30  # bytes of weights; a model cannot hold more than twice that
LONGEST_LIST = 16  # of whole numbers in an attribute; a longer one is data, such as a tree's
# The attributes whose text is one of ONNX's own words.
_WORDS = {"activations", "nodes_modes", "auto_pad", "mode", "direction", "equation", "post_transform", "approximate"}
_WORDS |= {"coordinate_transformation_mode", "nearest_mode", "reduction", "keep_aspect_ratio_policy", "padding_mode"}
_WORDS |= {"aggregate_function", "kernel_type", "norm", "activation", "case_change_action", "cast_to", "map_form"}


def steering(case: Case) -> set[str]:
    """The short tensors that give a shape, axes, a count or a condition. They are part of the graph, and stay."""
    used = consumers(case.graph)
    return {
        name
        for name, shape in case.shapes.items()
        if is_setting(shape) and any((node.op_type, at) in _STEERING for node, at in used[name])
    }


def cannot_be_seeded(case: Case) -> bool:
    """Its structure is itself what was learnt."""
    attributes = (each for node in all_nodes(case.graph) for each in node.attribute)
    learnt = any(len(each.ints) > LONGEST_LIST or each.HasField("sparse_tensor") or each.tensors for each in attributes)
    trees = any(node.op_type.startswith("TreeEnsemble") for node in all_nodes(case.graph))
    return learnt or trees or any(graph.sparse_initializer for graph in all_graphs(case.graph))


def seeded(case: Case, seed: int) -> Case:
    random, steers = np.random.default_rng(seed), steering(case)
    piece = case.copy({name: each if name in steers else _like(each, random) for name, each in case.arrays.items()})

    def instead(array: Any, name: str = "") -> Any:
        if name in steers:
            return array
        common = _common_near(array)
        return _like(array, random) if common is None else np.full_like(array, common)

    _replace(piece, ((tensor, instead(case.array(tensor), tensor.name)) for tensor in piece.weights))
    for node, each in ((owner, it) for owner in all_nodes(piece.graph) for it in owner.attribute):
        if each.HasField("t"):
            each.t.CopyFrom(numpy_helper.from_array(instead(case.array(each.t))))
        elif each.f and node.domain == "ai.onnx.ml":
            each.f = float(instead(np.array(each.f)))
        elif each.i and each.name.endswith("int64"):
            each.i = int(instead(np.array(each.i)))
        elif (each.floats and node.domain == "ai.onnx.ml") or len(each.floats) > LONGEST_LIST:
            each.floats[:] = _like(np.array(each.floats), random).tolist()
        elif each.ints and node.domain == "ai.onnx.ml":
            each.ints[:] = range(len(each.ints))
        elif each.strings and each.name not in _WORDS:
            each.strings[:] = [f"text{number}".encode() for number in range(len(each.strings))]
        elif each.s and each.name not in _WORDS:
            each.s = b"text"
    return piece


def self_contained(case: Case) -> Case:
    """With its own values, and with no external data but what it needs."""
    piece = case.copy()
    _replace(piece, ((tensor, case.array(tensor)) for tensor in piece.weights))
    return piece


def _replace(piece: Case, pairs: Any) -> None:
    """One tensor at a time, as they may not fit in memory twice."""
    room, location = LARGEST_INLINE, f"{uuid.uuid4().hex}.data"
    for tensor, array in pairs:
        new, room = numpy_helper.from_array(array, tensor.name), room - array.nbytes
        if room < 0 and len(new.raw_data) > 1024:
            with (piece.folder / location).open("ab") as file:
                file.write(bytes(-file.tell() % 65536))  # ORT maps it
                onnx.external_data_helper.set_external_data(new, location, file.tell(), len(new.raw_data))
                file.write(new.raw_data)
            new.ClearField("raw_data")
        tensor.CopyFrom(new)


def _common_near(array: Any) -> float | None:
    if array.size != 1 or array.dtype.kind in "OU":
        return None
    value = float(array.astype("float64").flat[0])
    near = (math.copysign(each, value) for each in _COMMON if math.isclose(abs(value), each, rel_tol=1e-3))
    return next(near, None) if math.isfinite(value) else value


def _like(array: Any, random: np.random.Generator) -> Any:
    if array.dtype.kind in "OU":
        words = ["".join(random.choice([*string.ascii_lowercase], 6)) for _ in range(array.size)]
        return np.array(words, object).reshape(array.shape)
    if array.dtype.kind == "b":
        return np.asarray(random.random(array.shape) < round(float(array.mean()) if array.size else 0, 1))
    if "int" in array.dtype.name:  # within what it had, so that an index stays one
        least, most = (int(bound(initial=0)) for bound in (array.min, array.max))
        down, up = ((1 << (each + 1).bit_length() >> 1) - 1 for each in (-least, most))
        is_zero_point = array.size == 1 and array.itemsize == 1  # and so no index
        bounds = (up - 2 * down, 2 * up - down) if is_zero_point else (-down, up)
        return np.asarray(random.integers(*bounds, array.shape, endpoint=True)).astype(array.dtype)
    values = array.astype("float32", copy=False)
    finite = np.isfinite(values)
    low, high = (float(bound(where=finite, initial=0)) for bound in (values.min, values.max))
    low, high = (math.copysign(2.0 ** math.floor(math.log2(abs(each))), each) if each else 0.0 for each in (low, high))
    if array.size == 1:  # such as a scale, which must not come near 0
        low, high = low + high, 2 * (low + high)
    new = np.asarray(random.random(array.shape, "float32"))
    new *= high - low
    new += low
    # A fault may need one of these, wherever it stands.
    for special, count in (
        (np.nan, np.isnan(values).sum()),
        *((each, (values == each).sum()) for each in (np.inf, -np.inf)),
    ):
        if count:
            new.flat[random.choice(new.size, 1 << int(count).bit_length() >> 1, replace=False)] = special
    return new.astype(array.dtype, copy=False)
