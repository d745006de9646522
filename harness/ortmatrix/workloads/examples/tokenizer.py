"""Turns a text into tokens with the model's own tokenizer."""

from pathlib import Path

import numpy as np
import tokenizers

from ortmatrix.errors import InputError
from ortmatrix.system.progress import warn
from ortmatrix.workloads.examples.example import Arrays
from ortmatrix.workloads.language import MASK, SEGMENTS, TOKENS


class Tokenizer:
    def __init__(self, path: Path, longest: int | None, fixed_length: int | None) -> None:
        """It pads only for a model that takes one length, since padding is work."""
        tokenizers.set_max_threads(1)  # a pool would compete with the workers
        try:
            loaded = tokenizers.Tokenizer.from_file(path)
            self.compiled, self.truncation = loaded.compile(), loaded.truncation
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read the tokenizer {path}: {error}", "Name a tokenizer.json.") from error
        own = loaded.padding or tokenizers.Padding()
        self.padding = tokenizers.Padding(own.direction, own.pad_id, length=fixed_length) if fixed_length else None
        if (self.truncation or longest) and fixed_length:
            self.truncation = tokenizers.Truncation(fixed_length)
        self.truncation = self.truncation or (tokenizers.Truncation(longest) if longest else None)
        self.has_cut = False

    def __call__(self, texts: list[str], place: str) -> Arrays:
        given = texts if texts[1:] else texts[0]
        found = self.compiled.encode(given, padding=self.padding, truncation=None)
        if self.truncation and len(found) > self.truncation.max_length:
            if not self.has_cut:
                warn(f"The tokenizer cuts texts to {self.truncation.max_length} tokens, such as {place}.")
            found, self.has_cut = self.compiled.encode(given, padding=self.padding, truncation=self.truncation), True
        if not any(found.attention_mask):
            raise InputError(f"the tokenizer makes no token of {place}", "Remove it.")
        lists = {TOKENS: found.ids, MASK: found.attention_mask, SEGMENTS: found.type_ids}
        return {role: np.array([each], "int64") for role, each in lists.items()}
