"""The output layer, which is most of Att2in2's arithmetic.

Sampling needs each word's probabilities before it can go on, but the gradient is cheapest as one product over all
words. So predictions are made without a graph, and `score` joins them to it afterwards.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from captioning.networks.layers import Product


class Prediction(NamedTuple):
    inputs: Tensor  # [rows, width], with their graph
    log_probabilities: Tensor  # [rows, words], in at least float32, with none


class Output:
    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        self.layer, self.weight = layer, layer.weight.detach().to(dtype)
        self.product = Product(self.weight, layer.bias.detach().to(dtype))

    def predict(self, inputs: Tensor) -> Prediction:
        return Prediction(inputs, self.product(inputs.detach()).log_softmax(dim=1, dtype=self.layer.weight.dtype))

    def score(self, predictions: Sequence[Prediction], words: Tensor, smoothing: float) -> Tensor:
        inputs, parts = zip(*predictions, strict=True)
        return _Score.apply(torch.cat(inputs), *self.layer.parameters(), self.weight, parts, words, smoothing)


class _Score(torch.autograd.Function):
    """The expected log-probability under a target that gives `smoothing` to the wrong words, evenly."""

    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        _weight: Tensor,
        _bias: Tensor,
        weight: Tensor,
        parts: Sequence[Tensor],
        words: Tensor,
        smoothing: float,
    ) -> Tensor:
        ctx.save_for_backward(inputs, weight, words, *parts)
        ctx.to_all = smoothing / (len(weight) - 1)
        ctx.to_right = 1 - smoothing - ctx.to_all
        chosen = words[:, None].split([len(part) for part in parts])
        scores = torch.cat([part.gather(1, own)[:, 0] for part, own in zip(parts, chosen, strict=True)])
        if not smoothing:
            return scores
        return ctx.to_right * scores + ctx.to_all * torch.cat([part.sum(dim=1) for part in parts])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, words, *parts = ctx.saved_tensors
        excess = parts[0].new_empty(len(words), len(weight))  # Of the prediction over the target.
        for part, rows in zip(parts, excess.split([len(part) for part in parts]), strict=True):
            torch.exp(part, out=rows)
        excess.scatter_add_(1, words[:, None], excess.new_full([len(words), 1], -ctx.to_right))
        if ctx.to_all:
            excess -= ctx.to_all
        # Scaling the narrow side of each product spares a pass over [tokens, words].
        excess, scale = excess.to(weight.dtype), -gradient[:, None].to(weight.dtype)
        return scale * (excess @ weight), excess.T @ (scale * inputs), excess.T @ scale[:, 0], None, None, None, None
