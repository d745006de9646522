"""What the inputs of a language model are for, and how each is made from tokens."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ortmatrix.errors import InputError
from ortmatrix.worker.messages import DecoderLayout
from ortmatrix.workloads.signature import Input

TOKENS, MASK, SEGMENTS, POSITIONS, SWITCH, CACHE = "tokens", "mask", "segments", "positions", "switch", "cache"
_ROLES = {
    CACHE: r"past(?!.*len).*",
    SWITCH: "use_cache.*",
    MASK: "(attention_|input_)?mask",
    SEGMENTS: "(token_type|segment)_ids",
    POSITIONS: "position_ids",
    TOKENS: "input_ids|input_tokens|token_ids|tokens|ids",
}
EXPORT = "Export a decoder with `optimum-cli export onnx --task text-generation-with-past`."


def role_of(each: Input) -> str | None:
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, each.words)), None)


def with_role(inputs: list[Input], role: str) -> Input | None:
    return next((each for each in inputs if role_of(each) == role), None)


def token_input(inputs: list[Input], cure: str) -> Input:
    """Refuses a model that needs more than tokens."""
    if not (tokens := with_role(inputs, TOKENS)):
        raise InputError(f"the model lacks the input 'input_ids'; it has {_names(inputs)}", cure)
    if others := [each for each in inputs if not role_of(each)]:
        raise InputError(f"the model also needs {_names(others)}, which tokens do not give", cure)
    return tokens


def _names(inputs: list[Input]) -> str:
    return ", ".join(f"'{each.name}'" for each in inputs[:4]) + (" and more" if inputs[4:] else "") or "none"


def decoder_layout(inputs: list[Input], outputs: list[str]) -> DecoderLayout:
    """Of a model as optimum and onnxruntime-genai export it."""
    pasts = [each for each in inputs if role_of(each) == CACHE]
    if not pasts and with_role(inputs, TOKENS):
        cause = "the model lacks the input 'past_key_values.0.key', so it has no cache to generate with"
        raise InputError(cause, EXPORT)
    tokens, cache = token_input(inputs, EXPORT), {}
    for each in pasts:
        names = re.sub("past(_key_values)?", "present", each.name), each.name.replace("past", "present")
        cache[each.name] = next((name for name in names if name in outputs), "")
        if not cache[each.name]:
            raise InputError(f"the model lacks the output '{names[0]}', which hands its cache on", EXPORT)
    if not (logits := next((name for name in outputs if "logits" in name.lower()), None)):
        raise InputError("the model lacks the output 'logits'", EXPORT)
    named = {role_of(each): each.name for each in inputs}
    return DecoderLayout(
        tokens=tokens.name,
        mask=named.get(MASK),
        positions=named.get(POSITIONS),
        segments=named.get(SEGMENTS),
        switch=named.get(SWITCH),
        cache=cache,
        logits=logits,
    )


def from_tokens(given: dict[str, Any], inputs: list[Input], head_size: Callable[[], int | None]) -> dict[str, Any]:
    """`given` has one row of tokens, and perhaps more, by role. A decoder gets an empty cache."""
    tokens = given[TOKENS]
    made = {MASK: np.ones_like(tokens), SEGMENTS: np.zeros_like(tokens), **given}
    made[POSITIONS] = np.maximum(made[MASK].cumsum(-1) - 1, 0)

    def array(each: Input) -> Any:
        role = str(role_of(each))
        if role == CACHE:
            return np.zeros(_empty_cache(each, head_size))
        if role == SWITCH:
            return np.zeros([1] * len(each.shape or []))
        return made[role][0] if each.shape and len(each.shape) == 1 else made[role]

    return {each.name: array(each).astype(each.dtype) for each in inputs}


def _empty_cache(each: Input, head_size: Callable[[], int | None]) -> list[int]:
    sizes = list(each.shape or [])
    open_axes = [at for at, size in enumerate(sizes) if not isinstance(size, int)]
    batch = [at for at in open_axes if at == 0 or "batch" in str(sizes[at]).lower()]
    others = [at for at in open_axes if at not in batch]
    if not others:
        raise InputError(f"the cache {each} has a fixed length, and cannot start empty", EXPORT)
    length, *rest = others
    if rest[1:] or (rest and not head_size()):
        cause = f"the model does not say how wide its cache {each} is"
        raise InputError(cause, "Keep its genai_config.json beside it.")
    known = dict.fromkeys(batch, 1) | {length: 0} | dict.fromkeys(rest, head_size() if rest else 0)
    return [int(known.get(at, size) or 0) for at, size in enumerate(sizes)]
