"""Standardises region features, for captioners and retrievers alike."""

from collections.abc import Callable
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn

SAMPLED_IMAGES = 500


def sample_regions(read: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], images: int) -> Tensor:
    """The real regions of images that are spread evenly over the split."""
    features, counts = read(np.arange(0, images, ceil(images / SAMPLED_IMAGES)))
    return torch.from_numpy(features[np.arange(features.shape[1]) < counts[:, None]]).float()


class Standardise(nn.Module):
    """Gives each feature a mean of 0 and a spread of 1."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, regions: Tensor) -> None:
        """A feature that hardly varies in this sample must not be blown up wherever else it does."""
        spread, self.mean = torch.std_mean(regions, dim=0, correction=0)
        self.spread = spread.clamp(min=float(spread.mean()) / 10 or 1)

    def forward(self, features: Tensor) -> Tensor:
        return ((features - self.mean) / self.spread).to(features.dtype)

    @torch.no_grad()
    def fold_into(self, layer: nn.Linear) -> None:
        """Make the layer give for raw features what it gave for standardised ones."""
        layer.weight /= self.spread
        layer.bias -= layer.weight @ self.mean
