"""Writes a model again with only what a runtime needs, and with numbers for names."""

import itertools
import re
from collections import ChainMap, defaultdict
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import helper, numpy_helper

from ortmatrix.workloads.cutting.case import Case
from ortmatrix.workloads.graphs import all_nodes, attribute, reads, strip_unused_opsets

GRAPH_NAME = "reduced"
Scope = ChainMap[str, str]
_ORTS_DOMAINS = re.compile(r"com\.microsoft(\.(experimental|nchwc))?|com\.ms\.internal\.nhwc")
_ORTS_IN_ONNX_DOMAIN = {"SimplifiedLayerNormalization"}


def anonymous(case: Case) -> tuple[Case, dict[str, str]]:
    """With the new name of each node, by its old one or else by its first output. Constants become weights."""
    model = _inlined(case.copy().model) if case.model.functions else case.model
    renaming, scope = _Renaming(), Scope()
    plain = onnx.ModelProto(ir_version=max(model.ir_version, 4))
    renaming.graph(model.graph, plain.graph, scope)
    if model.ir_version < 4:  # which had to list every weight as an input, and took it as constant all the same
        fed = [each for each in plain.graph.input if each.name in {scope[name] for name in case.arrays}]
        plain.graph.ClearField("input")
        plain.graph.input.extend(fed)
    plain.opset_import.extend(model.opset_import)
    strip_unused_opsets(plain)
    return Case(plain, {scope[name]: each for name, each in case.arrays.items()}, case.folder), renaming.nodes


def custom_operators(case: Case) -> list[str]:
    """Their library finds them by name, so they cannot be given numbers."""

    def is_public(domain: str, name: str) -> bool:
        of_orts = _ORTS_DOMAINS.fullmatch(domain) if domain else name in _ORTS_IN_ONNX_DOMAIN
        return bool(of_orts or onnx.defs.has(name, domain))

    kinds = dict.fromkeys(
        ("" if node.domain == "ai.onnx" else node.domain, node.op_type) for node in all_nodes(case.graph)
    )
    return [name for domain, name in kinds if not is_public(domain, name)]


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """ORT reads a function with its model's opsets, and the inliner passes over one that names others."""
    versions = {each.domain: each.version for each in model.opset_import}
    for each in (each for function in model.functions for each in function.opset_import):
        each.version = versions.setdefault(each.domain, each.version)
    return onnx.inliner.inline_local_functions(model)


class _Renaming:
    def __init__(self) -> None:
        self.numbers, self.nodes = itertools.count(), dict[str, str]()
        self.dimensions: dict[str, str] = defaultdict(lambda: f"d{len(self.dimensions)}")

    def graph(self, old: onnx.GraphProto, new: onnx.GraphProto, scope: Scope) -> None:
        own = [
            *(each.name for each in (*old.input, *old.initializer)),
            *(each.values.name for each in old.sparse_initializer),
        ]
        own += [name for node in old.node for name in node.output]
        scope.update({name: f"v{next(self.numbers)}" for name in dict.fromkeys(own)} | {"": ""})
        new.name = GRAPH_NAME
        for values, target in ((old.input, new.input), (old.output, new.output)):
            target.extend(
                onnx.ValueInfoProto(name=scope.get(each.name, "missing"), type=self._type(each.type)) for each in values
            )
        for tensor in old.initializer:
            _copy_tensor(tensor, new.initializer.add(), scope[tensor.name])
        for sparse in old.sparse_initializer:
            _copy_sparse(sparse, new.sparse_initializer.add(), scope[sparse.values.name])
        returned = {each.name for each in old.output}
        for node in _in_order(old):
            tensor = _constant(node) if node.op_type == "Constant" else None
            if tensor and node.output[0] not in returned:
                _copy_tensor(tensor, new.initializer.add(), scope[node.output[0]])
            else:  # a Constant's value is seeded only as a tensor
                plain = helper.make_node("Constant", [], node.output, node.name, value=tensor) if tensor else node
                self._node(plain, new.node.add(), scope)

    def _node(self, old: onnx.NodeProto, new: onnx.NodeProto, scope: Scope) -> None:
        new.name, new.op_type, new.domain = f"n{next(self.numbers)}", old.op_type, old.domain
        self.nodes[old.name or next(iter(old.output), "")] = new.name
        new.input.extend(scope.get(name, "missing") for name in old.input)
        new.output.extend(scope[name] for name in old.output)
        for each in old.attribute:
            own = new.attribute.add(name=each.name, type=each.type)
            if each.HasField("g"):
                self.graph(each.g, own.g, scope.new_child())
            elif each.HasField("t"):
                _copy_tensor(each.t, own.t, "")
            elif each.HasField("sparse_tensor"):
                _copy_sparse(each.sparse_tensor, own.sparse_tensor, "")
            else:
                own.CopyFrom(each)
                own.ClearField("doc_string")

    def _type(self, old: Any) -> Any:
        new = type(old)()
        new.CopyFrom(old)
        self._rename_dimensions(new)
        return new if new.ByteSize() else None

    def _rename_dimensions(self, message: Any) -> None:
        for field, value in message.ListFields():
            if field.name == "dim_param":
                message.dim_param = self.dimensions[value]
            elif field.name == "denotation":
                message.ClearField(field.name)
            elif field.message_type:
                for inner in value if field.name == "dim" else [value]:
                    self._rename_dimensions(inner)


def _in_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """ORT takes nodes in any order."""
    makers = {name: at for at, node in enumerate(graph.node) for name in node.output}
    needs = [{makers[name] for name in reads(node) if name in makers} for node in graph.node]
    if all(max(each, default=-1) < at for at, each in enumerate(needs)):
        return list(graph.node)
    return [graph.node[at] for at in TopologicalSorter(dict(enumerate(needs))).static_order()]


def _constant(node: onnx.NodeProto) -> onnx.TensorProto | None:
    for name, dtype in (("float", "float32"), ("floats", "float32"), ("int", "int64"), ("ints", "int64")):
        if (value := attribute(node, f"value_{name}", None)) is not None:
            return numpy_helper.from_array(np.array(value, dtype))
    return attribute(node, "value", None)  # type: ignore[no-any-return]


def _copy_tensor(old: onnx.TensorProto, new: onnx.TensorProto, name: str) -> None:
    new.CopyFrom(old)
    new.name = name
    new.ClearField("doc_string")
    new.ClearField("metadata_props")


def _copy_sparse(old: onnx.SparseTensorProto, new: onnx.SparseTensorProto, name: str) -> None:
    new.dims.extend(old.dims)
    _copy_tensor(old.values, new.values, name)
    _copy_tensor(old.indices, new.indices, "")
