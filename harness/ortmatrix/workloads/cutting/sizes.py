"""Shrinks a case's tensors. Axes of one size shrink together, so that they go on fitting each other."""

import math
from typing import Any

from onnx import numpy_helper

from ortmatrix.workloads.cutting.case import Case
from ortmatrix.workloads.cutting.seeded import steering
from ortmatrix.workloads.graphs import all_graphs


def sizes_of(case: Case) -> list[int]:
    """That of the largest tensor first."""
    steers = steering(case)
    largest_first = sorted(
        (shape for name, shape in case.shapes.items() if name not in steers), key=lambda each: -math.prod(each)
    )
    return list(dict.fromkeys(size for shape in largest_first for size in sorted(shape, reverse=True) if size > 1))


def resized(case: Case, old: int, new: int) -> Case:
    """Each tensor keeps its first values. A shape that names the old size gets the new one."""
    steers = steering(case)

    def shrunk(name: str, array: Any) -> Any:
        if name in steers:
            return array - (array == old) * array.dtype.type(old - new) if array.dtype.kind == "i" else array
        return array[(..., *(slice(new if size == old else None) for size in array.shape))].copy()

    piece = case.copy({name: shrunk(name, array) for name, array in case.arrays.items()})
    for tensor in (each for each in piece.weights if old in each.dims or each.name in steers):
        tensor.CopyFrom(numpy_helper.from_array(shrunk(tensor.name, case.array(tensor)), tensor.name))
    for value in (each for graph in all_graphs(piece.graph) for each in (*graph.input, *graph.output)):
        for dim in (
            each for each in value.type.tensor_type.shape.dim if each.dim_value == old and value.name not in steers
        ):
            dim.dim_value = new
    return piece
