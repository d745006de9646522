"""The built-in workloads as PyTorch models, and one that makes ORT call back into PyTorch."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import nn

CLASSES = 10


class Classifier(nn.Module):  # type: ignore[misc]
    """Gives its own loss, so that ORTModule's graph holds the loss too."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Any, labels: Any) -> Any:
        logits = self.layers(x)
        return nn.functional.cross_entropy(logits.reshape(-1, logits.shape[-1]), labels.reshape(-1))


class Block(nn.Module):  # type: ignore[misc]
    """One layer of a transformer's encoder."""

    def __init__(self, width: int, activation: Any, heads: int = 4) -> None:
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))
        self.feed_forward = nn.Sequential(nn.Linear(width, 4 * width), activation, nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Any) -> Any:
        query, key, value = (
            layer(x).reshape(x.shape[0], x.shape[1], self.heads, self.depth).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        shares = torch.softmax(query @ key.transpose(2, 3) * self.depth**-0.5, dim=-1)
        x = self.first_norm(x + self.merge((shares @ value).transpose(1, 2).flatten(2)))
        return self.second_norm(x + self.feed_forward(x))


class MeanOfTokens(nn.Module):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return x.mean(1)


class SquaredReluFunction(torch.autograd.Function):  # type: ignore[misc]
    """ORT cannot look inside this: its graph calls it through PythonOp and PythonOpGrad nodes."""

    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        positive = x.relu()
        context.save_for_backward(positive)
        return positive * positive

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient * 2 * context.saved_tensors[0]


class SquaredRelu(nn.Module):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return SquaredReluFunction.apply(x)


def mlp(x: Any) -> Classifier:
    return Classifier(nn.Linear(x.shape[1], 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, CLASSES))


def cnn(x: Any) -> Classifier:
    layers = []
    for inputs, outputs in ((x.shape[1], 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return Classifier(*layers, nn.Flatten(), nn.Linear(64 * 4 * 4, CLASSES))


def transformer(x: Any) -> Classifier:
    width = x.shape[2]
    return Classifier(Block(width, nn.GELU()), Block(width, nn.GELU()), MeanOfTokens(), nn.Linear(width, CLASSES))


def torch_interop(x: Any) -> Classifier:
    """Predicts a token at each position. ORTModule hands an embedding to PyTorch through an ATen node."""
    vocabulary, width = int(x.max()) + 1, 256
    blocks = [Block(width, SquaredRelu()) for _ in range(4)]
    return Classifier(nn.Embedding(vocabulary, width), *blocks, nn.Linear(width, vocabulary))


MODELS: dict[str, Callable[[Any], Classifier]] = {
    "mlp": mlp,
    "cnn": cnn,
    "transformer": transformer,
    "torch-interop": torch_interop,
}
