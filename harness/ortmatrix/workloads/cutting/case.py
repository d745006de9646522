"""A model with its inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ortmatrix.workloads.examples.example import Arrays
from ortmatrix.workloads.graphs import all_graphs, all_nodes, reads, subgraphs, upstream_of
from ortmatrix.workloads.storing import read_arrays, write_arrays


@dataclass(frozen=True, eq=False)
class Case:
    model: onnx.ModelProto
    arrays: Arrays
    folder: Path = field(default_factory=Path)  # that its external data lies in

    @property
    def graph(self) -> onnx.GraphProto:
        return self.model.graph

    @cached_property
    def nodes(self) -> dict[str, onnx.NodeProto]:
        """Of the outermost graph, by name and in order."""
        return {node.name: node for node in self.graph.node}

    @cached_property
    def makers(self) -> dict[str, str]:
        return {value: node.name for node in self.graph.node for value in node.output if value}

    @property
    def size(self) -> int:
        return len(all_nodes(self.graph))

    @property
    def operators(self) -> list[str]:
        return list(dict.fromkeys(node.op_type for node in all_nodes(self.graph)))

    @property
    def weights(self) -> Iterator[onnx.TensorProto]:
        return (tensor for graph in all_graphs(self.graph) for tensor in graph.initializer)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of its inputs and weights."""
        fed = {name: each.shape for name, each in self.arrays.items()}
        return fed | {each.name: tuple(each.dims) for each in self.weights}

    def needed_for(self, values: list[str]) -> set[str]:
        """The nodes that make these values, and all that those read."""
        return {self.makers[name] for name in upstream_of(self.graph, values) & self.makers.keys()}

    def array(self, tensor: onnx.TensorProto) -> Any:
        own = onnx.TensorProto()
        own.CopyFrom(tensor)  # reading its external data would change it
        return numpy_helper.to_array(own, str(self.folder))

    def copy(self, arrays: Arrays | None = None) -> Self:
        """To be changed, before anything is asked of it."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        return type(self)(model, dict(self.arrays) if arrays is None else arrays, self.folder)

    def holder_of(self, name: str) -> str | None:
        """The outermost node that is, or holds, the node of this name."""
        within = (
            (top, [node, *(each for graph in subgraphs(node) for each in all_nodes(graph))])
            for top, node in self.nodes.items()
        )
        return next((top for top, nodes in within if any(each.name == name for each in nodes)), None)

    def around(self, centre: str, steps: int, downstream: bool) -> list[str]:
        """The nodes that it reads from within so many steps and, with `downstream`, all others that are as near."""
        links = [
            (name, self.makers[each]) for name, node in self.nodes.items() for each in reads(node) & self.makers.keys()
        ]
        links += [(maker, reader) for reader, maker in links] if downstream else []
        near = {centre}
        for _ in range(steps):
            near |= {other for one, other in links if one in near}
        return [name for name in self.nodes if name in near]

    def write(self, model: Path, inputs: Path) -> None:
        model.write_bytes(self.model.SerializeToString())
        write_arrays(inputs, self.arrays)

    @classmethod
    def read(cls, model: Path, inputs: Path, folder: Path) -> Self:
        return cls(onnx.load(model, load_external_data=False), read_arrays(inputs), folder)


def declared(name: str, array: Any) -> onnx.ValueInfoProto:
    kind = (
        onnx.TensorProto.STRING if array.dtype.kind in "OU" else helper.np_dtype_to_tensor_dtype(np.dtype(array.dtype))
    )
    return helper.make_tensor_value_info(name, kind, array.shape)
