"""Att2in2: an LSTM whose cell alone receives the attended image (after Rennie et al., 2017)."""

import torch
from torch import Tensor, nn

from captioning.networks.base import Network, Regions, Rows, State, Writer
from captioning.networks.layers import Reused, linear
from captioning.recipes.settings import Settings


class Att2in2(Network):
    def __init__(self, settings: Settings, words: int, feature_width: int) -> None:
        super().__init__(settings, words, feature_width, gates=5)
        width = settings.width
        self.keys = nn.Linear(width, width)
        self.score = nn.Linear(width, 1)
        self.recurrent = nn.Linear(width, 6 * width)  # The five gates, then attention's query.
        self.context_gates = nn.Linear(width, 2 * width)

    def look(self, regions: Regions) -> Writer:
        return Att2in2Writer(self, regions)


class Att2in2Writer(Writer):
    state_parts = 2

    def __init__(self, network: Att2in2, regions: Regions) -> None:
        super().__init__(network, regions)
        # tanh(x) = 2·sigmoid(2x) - 1, and softmax ignores the constant. A CPU's sigmoid can be several times faster.
        self._keys = 2 * linear(network.keys, self.regions)
        self._score = 2 * network.score.weight[0].to(self.dtype)
        self._offset = torch.where(regions.is_real, network.score.bias, -torch.inf)[:, None]
        self._recurrent = Reused(network.recurrent, self.dtype)
        self._context_gates = Reused(network.context_gates, self.dtype)

    def step(self, read: Tensor, state: State, rows: Rows) -> tuple[Tensor, State]:
        hidden, cell = state
        width = hidden.shape[1]
        recurrent, query = self._recurrent(hidden).split([5 * width, width], dim=1)
        gates, candidates = (read + recurrent).split([3 * width, 2 * width], dim=1)
        enter, forget, emit = gates.sigmoid().chunk(3, dim=1)
        candidates = candidates + self._context_gates(self._attend(query, rows))
        cell = forget * cell + enter * _larger(*candidates.chunk(2, dim=1))
        hidden = emit * cell.tanh()
        return hidden, (hidden, cell)

    def _attend(self, query: Tensor, rows: Rows) -> Tensor:
        energies = self._keys.index_select(0, rows.image).add_(query[:, None], alpha=2).sigmoid_()
        weights = (rows.spread(energies @ self._score) + self._offset).softmax(dim=2)  # [images, per_image, regions]
        return rows.collect(weights.to(self.dtype) @ self.regions)


def _larger(first: Tensor, second: Tensor) -> Tensor:
    """torch.maximum, with a much cheaper gradient."""
    return second + (first - second).relu()
