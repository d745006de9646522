"""Greedy generation. It needs no NumPy, which a library does not bring."""

from __future__ import annotations

import struct
from typing import Any, Sequence

from .driver import Decoder
from .messages import DecoderLayout, Feed
from .values import INT64, TYPES, Values

LOGITS, TOKENS, BEST = "logits", "tokens", "best"
KEPT_LOGITS = 512  # of each token, evenly spaced: all of them would be megabytes
_FORMATS = {"float": "f", "float16": "e", "double": "d", "int64": "q", "int32": "i", "bool": "?"}
_OF_WIDTH: dict[int, Any] = {2: "H", 4: "I", 8: "Q"}


def _format(tensor: dict[str, Any]) -> str:
    return _FORMATS[TYPES[tensor["type"]][0]]


def _like(tensor: dict[str, Any], values: Sequence[float]) -> dict[str, Any]:
    shape = [*tensor["shape"][:-1], len(values)] if tensor["shape"] else []
    return {**tensor, "shape": shape, "data": bytearray(struct.pack(f"{len(values)}{_format(tensor)}", *values))}


def _numbers(tensor: dict[str, Any], data: Any) -> tuple[Any, ...]:
    return struct.unpack(f"{memoryview(data).nbytes * 8 // TYPES[tensor['type']][1]}{_format(tensor)}", data)


def _of_last_position(logits: dict[str, Any]) -> memoryview:
    width = TYPES[logits["type"]][1] // 8
    return memoryview(logits["data"]).cast("B")[-logits["shape"][-1] * width :].cast(_OF_WIDTH[width])


class Generator:
    """A step reads a prompt, and is then fed given tokens one by one. So it is the same work for every binary."""

    def __init__(self, decoder: Decoder, layout: DecoderLayout, prompt: Values) -> None:
        self.decoder, self.layout, self.close = decoder, layout, decoder.close
        self.parts = [self.read_prompt, self.follow]
        self.feed(prompt)

    def feed(self, prompt: Values, feed: Feed | None = None) -> None:
        """Without tokens of its own it takes one, which is enough to warm both kinds of call."""
        own, feed = prompt[self.layout["tokens"]], feed or {}
        self.prompt, self.new_tokens = prompt, feed.get("new_tokens")
        tokens = feed.get("tokens", _numbers(own, own["data"])[-1:])
        self.calls = [self._call(token, count) for count, token in enumerate(tokens)]

    def _call(self, token: int, earlier: int) -> Values:
        layout = self.layout
        position = self.prompt[layout["tokens"]]["shape"][-1] + earlier
        values = {
            layout["tokens"]: [token],
            layout["mask"]: [1] * (position + 1),
            layout["positions"]: [position],
            layout["segments"]: [0],
            layout["switch"]: [1],
        }
        return {name: _like(self.prompt[name], each) for name, each in values.items() if name}

    def _forward(self, inputs: Values) -> None:
        self.logits = self.decoder.forward(inputs)
        scores = _of_last_position(self.logits)
        self.kept.append(scores[:: -(-len(scores) // KEPT_LOGITS)].tobytes())

    def read_prompt(self) -> None:
        self.kept: list[bytes] = []
        self._forward(self.prompt)

    def follow(self) -> None:
        for inputs in self.calls:
            self._forward(inputs)

    def step(self) -> None:
        self.read_prompt()
        self.follow()

    fetching_step = step  # its logits arrive on the host

    def read(self, result: None = None) -> Values:
        width = len(self.kept[0]) * 8 // TYPES[self.logits["type"]][1]
        return {LOGITS: {"type": self.logits["type"], "shape": [len(self.kept), width], "data": b"".join(self.kept)}}

    def outputs(self) -> Values:
        if not self.new_tokens:
            self.step()
            return self.read()
        self.read_prompt()
        chosen = [self._choose()]
        while len(chosen) < self.new_tokens:
            self._forward(self._call(chosen[-1][0], len(chosen) - 1))
            chosen.append(self._choose())
        tokens, best = zip(*chosen)
        return {
            TOKENS: _like({"type": INT64, "shape": [0]}, tokens),
            BEST: _like({"type": self.logits["type"], "shape": [0]}, best),
            **self.read(),
        }

    def _choose(self) -> tuple[int, float]:
        """The best token, and its logit."""
        scores = _numbers(self.logits, _of_last_position(self.logits))
        best = max(scores)
        return scores.index(best), best
