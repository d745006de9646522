"""The operators of a model that a binary must have kernels for, and those that it lacks."""

from collections.abc import Collection, Iterable, Iterator

import onnx

from ortmatrix.binaries.kernels import operator_name
from ortmatrix.records import Kernels
from ortmatrix.targets.providers import provider_named
from ortmatrix.workloads.graphs import all_nodes, float_tensor, keep, subgraphs

BECOMES_A_WEIGHT = "ai.onnx::Constant"


def missing_kernels(model: onnx.ModelProto, kernels: dict[str, Kernels]) -> dict[str, list[str] | None]:
    """By provider. None where its kernels are not known, or do not say what it runs."""
    needed = needed_operators(model, {name for each in kernels.values() for name in each.operators or []})
    return {
        provider: None
        if each.operators is None or provider_named(provider).compiles_subgraphs
        else sorted(needed - set(each.operators))
        for provider, each in kernels.items()
    }


def needed_operators(model: onnx.ModelProto, with_kernels: Collection[str]) -> set[str]:
    """ORT replaces an operator that no provider has a kernel for by its definition, where it has one."""
    functions = {operator_name(each.domain, each.name): each.node for each in model.functions}
    opsets = {each.domain: each.version for each in model.opset_import}

    def needs(nodes: Iterable[onnx.NodeProto], within: frozenset[str]) -> Iterator[str]:
        for node in nodes:
            name = operator_name(node.domain, node.op_type)
            replaced = name not in with_kernels and name not in within
            body = (functions.get(name) or _definition(node, opsets)) if replaced else None
            yield from needs(body, within | {name}) if body else [name]
            for graph in subgraphs(node):
                yield from needs(graph.node, within)

    return set(needs(model.graph.node, frozenset())) - {BECOMES_A_WEIGHT}


def _definition(node: onnx.NodeProto, opsets: dict[str, int]) -> Iterable[onnx.NodeProto] | None:
    if node.domain not in opsets or not onnx.defs.has(node.op_type, opsets[node.domain], node.domain):
        return None
    schema = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
    if schema.has_function:  # type: ignore[attr-defined]
        return schema.function_body.node  # type: ignore[no-any-return]
    if not schema.has_context_dependent_function:  # type: ignore[attr-defined]
        return None
    # Only which operators it uses matters here, and that hardly depends on the types.
    floats = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None).SerializeToString()
    body = schema.get_context_dependent_function(node.SerializeToString(), [floats] * len(node.input))  # type: ignore[attr-defined]
    return onnx.FunctionProto.FromString(body).node  # type: ignore[no-any-return]


def without_operator(model: onnx.ModelProto, op_type: str) -> tuple[set[str], onnx.ModelProto]:
    """Its full names, and a model without its nodes. Their outputs become inputs, as do external weights."""
    rest = onnx.shape_inference.infer_shapes(model)
    graph, names = rest.graph, set[str]()
    types = {each.name: each.type for each in (*graph.input, *graph.value_info, *graph.output)}

    def stays(node: onnx.NodeProto) -> bool:
        inner = [node, *(each for graph in subgraphs(node) for each in all_nodes(graph))]
        found = {operator_name(each.domain, op_type) for each in inner if each.op_type == op_type}
        names.update(found)
        for name in filter(None, node.output if found else []):
            known = name in types and types[name].WhichOneof("value")
            graph.input.append(onnx.helper.make_value_info(name, types[name]) if known else float_tensor(name, None))
        return not found

    keep(graph.node, stays)
    outside = {each.name: each for each in graph.initializer if each.data_location == onnx.TensorProto.EXTERNAL}
    keep(graph.input, lambda each: each.name not in outside)
    graph.input.extend(
        onnx.helper.make_tensor_value_info(name, each.data_type, each.dims) for name, each in outside.items()
    )
    keep(graph.initializer, lambda each: each.name not in outside)
    return names, rest
