"""What the loop asks of a training method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from captioning.networks.base import Network, Regions
from captioning.networks.vocabulary import Vocabulary
from captioning.recipes.settings import Settings
from captioning.training.data import Split


@dataclass(frozen=True)
class Batch:
    images: np.ndarray  # Positions in the training split.
    features: np.ndarray  # As they were read, on the host.
    counts: np.ndarray
    regions: Regions
    prepared: Any  # From Objective.prepare.


class Objective(ABC):
    def __init__(self, settings: Settings, vocabulary: Vocabulary, split: Split, device: torch.device) -> None:
        self.settings, self.vocabulary, self.device = settings, vocabulary, device
        encoded = iter(vocabulary.encode(chain.from_iterable(split.references)))
        self.references = [list(islice(encoded, len(texts))) for texts in split.references]
        self.weights: list[np.ndarray] | None = None
        if settings.needs_weights:
            if split.weights is None:
                raise ValueError("Rs and Wr need the training split's weights.")
            self.weights = [np.divide(row, np.sum(row, dtype=np.float64)) for row in split.weights]

    def prepare(self, images: np.ndarray, epoch: int, random: np.random.Generator) -> Any:
        """The host's share of a step. It runs ahead, in another thread, so its only randomness is `random`."""
        return None

    @abstractmethod
    def loss(self, network: Network, batch: Batch) -> tuple[Tensor, float | None]:
        """The loss, and the mean reward if the method has one. The network comes in training mode."""
