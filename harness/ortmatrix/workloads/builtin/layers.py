"""The parts of a transformer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ortmatrix.workloads.graphs import GraphWriter


@dataclass(frozen=True)
class Layers:
    graph: GraphWriter
    width: int
    heads: int
    sizes: tuple[int, int] = (0, 0)  # of the batch and the text; Reshape takes 0 for "as it is"

    def _heads(self, x: str, order: list[int]) -> str:
        graph = self.graph
        shape = graph.constant([*self.sizes, self.heads, self.width // self.heads], "int64")
        return graph.op("Transpose", graph.op("Reshape", graph.dense(x, self.width, self.width), shape), perm=order)

    def _scores(self, queries: str, keys: str) -> str:
        product = self.graph.op("MatMul", queries, keys)
        return self.graph.op("Mul", product, self.graph.constant((self.width // self.heads) ** -0.5))

    def _joined(self, heads: str) -> str:
        graph, mixed = self.graph, self.graph.op("Transpose", heads, perm=[0, 2, 1, 3])
        whole = graph.op("Reshape", mixed, graph.constant([*self.sizes, self.width], "int64"))
        return graph.dense(whole, self.width, self.width)

    def attention(self, x: str) -> str:
        scores = self._scores(self._heads(x, [0, 2, 1, 3]), self._heads(x, [0, 2, 3, 1]))
        shares = self.graph.op("Softmax", scores, axis=-1)
        return self._joined(self.graph.op("MatMul", shares, self._heads(x, [0, 2, 1, 3])))

    def cached_attention(self, x: str, layer: int, bias: str) -> str:
        graph = self.graph
        keys, values = (
            graph.op(
                "Concat", f"past_key_values.{name}", self._heads(x, [0, 2, 1, 3]), output=f"present.{name}", axis=2
            )
            for name in (f"{layer}.key", f"{layer}.value")
        )
        scores = self._scores(self._heads(x, [0, 2, 1, 3]), graph.op("Transpose", keys, perm=[0, 1, 3, 2]))
        return self._joined(graph.op("MatMul", graph.op("Softmax", graph.op("Add", scores, bias), axis=-1), values))

    def _gelu(self, x: str) -> str:
        graph = self.graph
        gate = graph.op("Add", graph.op("Erf", graph.op("Div", x, graph.constant(2**0.5))), graph.constant(1))
        return graph.op("Mul", graph.op("Mul", x, gate), graph.constant(0.5))

    def add_and_normalize(self, x: str, change: str) -> str:
        scale, bias = self.graph.constant(np.ones(self.width)), self.graph.constant(np.zeros(self.width))
        return self.graph.op("LayerNormalization", self.graph.op("Add", x, change), scale, bias, axis=-1)

    def block(self, x: str, attention: Callable[[str], str]) -> str:
        x, width = self.add_and_normalize(x, attention(x)), self.width
        return self.add_and_normalize(
            x, self.graph.dense(self._gelu(self.graph.dense(x, width, 4 * width)), 4 * width, width)
        )
