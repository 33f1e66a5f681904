"""Additive attention, over an image's regions or a caption's states."""

import torch
from torch import Tensor, nn

from captioning.networks.base import Rows
from captioning.networks.layers import linear


class Attention:
    def __init__(
        self,
        keys: nn.Linear,
        score: nn.Linear,
        values: Tensor,  # [sources, positions, width]
        is_real: Tensor,  # [sources, positions]
    ) -> None:
        # tanh(x) = 2·sigmoid(2x) - 1, and softmax ignores the constant. A CPU's sigmoid can be several times faster.
        self._keys, self._values = 2 * linear(keys, values), values
        self._score = 2 * score.weight[0].to(values.dtype)
        self._offset = torch.where(is_real, score.bias, -torch.inf)[:, None]

    def to_images(self, query: Tensor, rows: Rows) -> Tensor:
        """Each row attends to its image, whose values are not copied for it."""
        weights = (rows.spread(self._weigh(query, rows.image)) + self._offset).softmax(dim=2)
        return rows.collect(weights.to(query.dtype) @ self._values)

    def to_sources(self, query: Tensor, sources: Tensor) -> Tensor:
        """Each row attends to the source that it names."""
        weights = (self._weigh(query, sources)[:, None] + self._offset.index_select(0, sources)).softmax(dim=2)
        return (weights.to(query.dtype) @ self._values.index_select(0, sources))[:, 0]

    def _weigh(self, query: Tensor, sources: Tensor) -> Tensor:
        return self._keys.index_select(0, sources).add_(query[:, None], alpha=2).sigmoid_() @ self._score
