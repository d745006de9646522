"""Examples of a decoder's inputs, reduced to the tokens that it starts from."""

from dataclasses import dataclass

from ortmatrix.errors import InputError
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.worker.messages import DecoderLayout
from ortmatrix.workloads.examples.example import Example, Source
from ortmatrix.workloads.language import TOKENS


@dataclass(frozen=True)
class Prompts:
    source: Source
    layout: DecoderLayout

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, number: int) -> Example:
        example = self.source[number]
        tokens, mask = example.arrays[self.layout["tokens"]], example.arrays.get(self.layout["mask"] or "")
        if any(example.arrays[name].size for name in self.layout["cache"] if name in example.arrays):
            raise InputError(f"{example.place}: the cache is not empty", "Generation starts from tokens alone.")
        if mask is not None and mask.shape != tokens.shape:
            raise InputError(f"{example.place}: the mask has another shape than the tokens", "Leave it out.")
        kept = tokens.reshape(-1) if mask is None else tokens[mask != 0]
        if tokens.size != tokens.shape[-1] or not kept.size:
            cause = f"{example.place}: the tokens have the shape {show_shape(tokens.shape)}"
            raise InputError(cause, "A prompt is one row of at least one token.")
        return Example(example.name, example.place, {TOKENS: kept[None].astype("int64")})
