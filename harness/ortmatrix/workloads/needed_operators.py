"""The operators of a model that a binary must have kernels for, and those that it lacks."""

from collections.abc import Collection, Iterable, Iterator

import onnx

from ortmatrix.binaries.kernels import operator_name
from ortmatrix.records import Kernels
from ortmatrix.targets.providers import provider_named
from ortmatrix.workloads.graphs import subgraphs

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
