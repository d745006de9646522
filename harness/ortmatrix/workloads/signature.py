"""A model's inputs, and sizes for their dynamic dimensions."""

import math
import re
from dataclasses import dataclass
from typing import Any

import onnx
from pydantic.alias_generators import to_snake

from ortmatrix.errors import InputError
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.system.machine import available_memory
from ortmatrix.worker.arrays import DTYPES
from ortmatrix.worker.values import STRING, TYPES
from ortmatrix.workloads.graphs import attribute, consumers, known_shapes

BATCH, TOKENS, CHANNELS, PIXELS, VOXELS = 1, 128, 3, 224, 32
BYTES_WHILE_GENERATING = 16  # for each value: drawn as float64, converted and stored
_NEW_TOKENS = re.compile(r"(decoder_|input_)?seq(uence)?(_?len(gth)?)?")
_SIZES_BY_NAME = {"batch|^n$|^b$": BATCH, "channel|^c$": CHANNELS, "height|width|^h$|^w$": PIXELS}


@dataclass(frozen=True)
class Input:
    name: str
    type: int  # ONNX's number; 0 for what is not a tensor
    shape: list[int | str | None] | None  # None where even the rank is unknown

    def __str__(self) -> str:
        sizes = [size if size is not None else "?" for size in self.shape or []]
        return f"{self.name} [{', '.join(map(str, sizes)) if self.shape is not None else 'any shape'}]"

    def check_type(self) -> None:
        if self.type not in TYPES:
            cause = f"the input '{self.name}' is a sequence or a map, and ortmatrix feeds only tensors"
            raise InputError(cause, "Export the model with tensors as inputs; SequenceConstruct joins them inside it.")
        if self.type != STRING and self.type not in DTYPES:
            cause = f"the input '{self.name}' is of type {TYPES[self.type][0]}, which ortmatrix cannot feed"
            raise InputError(cause, "Put a Cast before it.")

    @property
    def dtype(self) -> Any:
        self.check_type()
        return object if self.type == STRING else DTYPES[self.type]

    @property
    def words(self) -> str:
        return to_snake(self.name)

    @property
    def is_a_length(self) -> bool:
        return bool(re.search(r"(^|_)((seq)?len(s|gths?)?|n(um)?_(tokens|frames))($|_)", self.words))

    @property
    def has_open_sizes(self) -> bool:
        return self.shape is None or not all(isinstance(size, int) for size in self.shape)

    @property
    def has_open_batch(self) -> bool:
        return self.shape is not None and len(self.shape) > 1 and not isinstance(self.shape[0], int)

    def takes(self, shape: tuple[int, ...]) -> bool:
        return self.shape is None or (
            len(shape) == len(self.shape)
            and all(
                not isinstance(wanted, int) or wanted == size for wanted, size in zip(self.shape, shape, strict=True)
            )
        )

    def check_shape(self, shape: tuple[int, ...], source: str) -> None:
        if not self.takes(shape):
            example = f" For example: {_example([self])}." if source == "--shape" else ""
            cause = f"{source} gives '{self.name}' the shape {show_shape(shape)}"
            raise InputError(cause, f"The model wants {self}.{example}")
        if shape and shape[0] == 0 and not (self.shape and self.shape[0] == 0):
            raise InputError(f"{source} gives '{self.name}' an empty batch", "Give it at least one sample.")


def _example(inputs: list[Input]) -> str:
    """A --shape that this model takes."""
    each = next((each for each in inputs if each.has_open_sizes), inputs[0])
    if each.shape is None:
        return f"--shape {each.name}=1x3x224x224"
    sizes = [size if isinstance(size, int) else _guess(each, at, {}, None) for at, size in enumerate(each.shape or [])]
    return f"--shape {each.name}={show_shape(sizes)}"


def signature_of(model: onnx.ModelProto) -> list[Input]:
    """Initializers that are listed as inputs are not fed, nor are optional inputs."""
    weights = {tensor.name for tensor in model.graph.initializer}
    needed = (value for value in model.graph.input if value.name not in weights)
    return [_input(value.name, value.type) for value in needed if not value.type.HasField("optional_type")]


def optional_inputs(model: onnx.ModelProto) -> list[Input]:
    """Those that are fed only where the user gives them."""
    needed = {each.name for each in signature_of(model)}
    others = (value for value in model.graph.input if value.name not in needed)
    return [
        _input(value.name, value.type.optional_type.elem_type if value.type.HasField("optional_type") else value.type)
        for value in others
    ]


def _input(name: str, kind: onnx.TypeProto) -> Input:
    tensor = kind.tensor_type
    return Input(name, tensor.elem_type, [_size(dim) for dim in tensor.shape.dim] if tensor.HasField("shape") else None)


def _size(dim: Any) -> int | str | None:
    return int(dim.dim_value) if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None


def named_sizes(inputs: list[Input], shapes: dict[str, tuple[int, ...]]) -> dict[str, int]:
    """The sizes that these shapes give to named dimensions."""
    pairs = (pair for each in inputs for pair in zip(each.shape or [], shapes.get(each.name, ()), strict=False))
    return {name: size for name, size in pairs if isinstance(name, str)}


def past_length(sizes: dict[str, int]) -> int:
    """How many tokens a decoder has cached."""
    return next((size for name, size in sizes.items() if "past" in name.lower() and "+" not in name), 0)


def choose_shapes(
    inputs: list[Input], model: onnx.ModelProto | None, asked: dict[str, tuple[int, ...]]
) -> dict[str, tuple[int, ...]]:
    """`asked` names inputs or dimensions. A named dimension has one size in all inputs."""
    by_name = {each.name: each for each in inputs}
    symbols = {size for each in inputs for size in each.shape or [] if isinstance(size, str)}
    sizes: dict[str, int] = {}
    for name, shape in asked.items():
        if name in by_name:
            by_name[name].check_shape(shape, "--shape")
            _add_sizes(sizes, named_sizes(inputs, {name: shape}))
        elif name in symbols and len(shape) == 1:
            _add_sizes(sizes, {name: shape[0]})
        else:
            cause = (
                f"the dimension '{name}' takes one number" if name in symbols else f"the model has no input '{name}'"
            )
            cure = f"Its inputs are {', '.join(map(str, inputs))}. For example: {_example(inputs)}." if inputs else ""
            raise InputError(cause, cure or "It has no inputs at all, so leave --shape out.")
    sizes = _for_a_decoder(symbols, sizes)
    forced = _sizes_that_weights_force(inputs, model) if model is not None else {}
    for (name, axis), size in forced.items():
        if isinstance(symbol := (by_name[name].shape or [])[axis], str):
            sizes.setdefault(symbol, size)
    shapes: dict[str, tuple[int, ...]] = {}
    # Vectors last: one value for each sample takes the batch size of the others.
    for each in sorted(inputs, key=lambda each: len(each.shape or []) == 1):
        if each.name in asked:
            shapes[each.name] = asked[each.name]
            continue
        if each.shape is None:
            raise InputError(
                f"the model gives its input '{each.name}' no shape", f"Add --shape {each.name}=1x3x224x224."
            )
        batch = next((shape[0] for name, shape in shapes.items() if by_name[name].has_open_batch), None)
        guesses = [forced.get((each.name, axis)) or _guess(each, axis, sizes, batch) for axis in range(len(each.shape))]
        shapes[each.name] = tuple(
            size if isinstance(size, int) else sizes.setdefault(size, guess) if size else guess
            for size, guess in zip(each.shape, guesses, strict=True)
        )
        each.check_shape(shapes[each.name], "the model or --shape")
    _check_room(shapes)
    return shapes


def _add_sizes(sizes: dict[str, int], more: dict[str, int]) -> None:
    for name, size in more.items():
        if sizes.setdefault(name, size) != size:
            raise InputError(f"--shape gives the dimension '{name}' the sizes {sizes[name]} and {size}", "Keep one.")


def _for_a_decoder(symbols: set[str], sizes: dict[str, int]) -> dict[str, int]:
    """With a past, it takes one token a step unless the user says otherwise. A mask's length implies the past."""
    pasts = [name for name in symbols if "past" in name.lower() and "+" not in name]
    total = next((size for name, size in sizes.items() if re.search(r"past.*\+|total.*(seq|len)", name.lower())), None)
    if not pasts or not (total or past_length(sizes)):
        return sizes
    past = next((sizes[name] for name in pasts if name in sizes), None)
    new = max(total - past, 1) if total and past is not None else 1
    sizes = {name: new for name in symbols if _NEW_TOKENS.fullmatch(name.lower())} | sizes
    return dict.fromkeys(pasts, max(total - _new_tokens(sizes), 0) if total else 0) | sizes


def _new_tokens(sizes: dict[str, int]) -> int:
    return next((size for name, size in sizes.items() if _NEW_TOKENS.fullmatch(name.lower())), TOKENS)


def _sum(symbol: str, sizes: dict[str, int]) -> int:
    """Of a dimension such as "past_sequence_length + sequence_length"."""
    terms = [term.strip() for term in symbol.split("+")]
    if terms[1:] == ["1"] and "past" in terms[0].lower():  # exporters write this whatever the number of new tokens
        return sizes.get(terms[0], 0) + _new_tokens(sizes)
    return sum(
        int(term) if term.isdecimal() else sizes.setdefault(term, 0 if "past" in term.lower() else TOKENS)
        for term in terms
    )


def _check_room(shapes: dict[str, tuple[int, ...]]) -> None:
    if sum(map(math.prod, shapes.values())) * BYTES_WHILE_GENERATING > available_memory():
        name = max(shapes, key=lambda each: math.prod(shapes[each]))
        cause = f"an input '{name}' of {show_shape(shapes[name])} does not fit in this machine's memory"
        raise InputError(cause, "Give smaller sizes with --shape.")


def _guess(each: Input, axis: int, sizes: dict[str, int], batch: int | None) -> int:
    shape = each.shape or []
    symbol = str(shape[axis] or "").lower()
    if "+" in symbol:
        return _sum(str(shape[axis]), sizes)
    if "past" in symbol:
        return 0  # a decoder's first step
    if re.search("total.*(seq|len)", symbol):
        return past_length(sizes) + _new_tokens(sizes)
    named = next((size for pattern, size in _SIZES_BY_NAME.items() if re.search(pattern, symbol)), None)
    if named or (axis == 0 and len(shape) > 1):
        return named or BATCH
    if len(shape) == 1 and batch and (each.is_a_length or not re.search("seq|len|token", symbol)):
        return batch
    if len(shape) < 4:
        return TOKENS
    return CHANNELS if axis == 1 and shape[-1] not in (1, 3) else PIXELS if len(shape) == 4 else VOXELS


def _sizes_that_weights_force(inputs: list[Input], model: onnx.ModelProto) -> dict[tuple[str, int], int]:
    uses, shapes, forced = consumers(model.graph), known_shapes(model.graph), {}
    for each in inputs:
        rank = len(each.shape or [])
        for node, position in uses.get(each.name, []):
            weight = shapes.get(node.input[1], []) if position == 0 and len(node.input) > 1 else []
            if rank < 2 or len(weight) < 2 or None in weight:
                continue
            if node.op_type == "Conv":
                forced[each.name, 1] = weight[1] * attribute(node, "group", 1)
            elif node.op_type in ("MatMul", "Gemm"):
                forced[each.name, rank - 1] = weight[-1 if attribute(node, "transB", 0) else -2]
    return forced
