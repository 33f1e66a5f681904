"""Adam, its schedule and its state."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from captioning.recipes.settings import Settings


@dataclass
class Progress:
    """With the weights and Adam's state, all that a phase remembers."""

    data: str  # A fingerprint of what it learns from and is validated on.
    step: int = 0
    epoch: int = 0  # Finished ones.
    cider: float | None = None  # At the end of that epoch.
    best_cider: float | None = None
    stale: int = 0  # Validations since the last best or halving.
    halvings: int = 0

    def end_epoch(self, cider: float, patience: int, counts: bool = True) -> bool:
        """Record a validation, and say whether it is the best so far. One that does not count never is."""
        is_best = counts and (self.best_cider is None or cider > self.best_cider)
        self.epoch, self.cider, self.stale = self.epoch + 1, cider, self.stale + counts
        if is_best:
            self.best_cider, self.stale = cider, 0
        if patience and self.stale > patience:
            self.halvings, self.stale = self.halvings + 1, 0
        return is_best

    def learning_rate(self, settings: Settings) -> float:
        return settings.learning_rate * settings.decay ** (self.epoch // settings.decay_every) / 2**self.halvings


class Optimizer:
    def __init__(self, network: nn.Module, clip: float, others: Mapping[str, nn.Parameter] | None = None) -> None:
        self.parameters, self.clip = dict(network.named_parameters(), **others or {}), clip
        self.adam = torch.optim.Adam(self.parameters.values(), fused=True)

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        loss.backward()
        torch.nn.utils.clip_grad_value_(self.parameters.values(), self.clip)
        self.adam.param_groups[0]["lr"] = learning_rate
        self.adam.step()
        self.adam.zero_grad()

    def export(self) -> dict[str, Tensor]:
        return {
            f"{name}.{kind}": value
            for name, parameter in self.parameters.items()
            for kind, value in self.adam.state[parameter].items()
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        for key, value in tensors.items():
            name, _, kind = key.rpartition(".")
            parameter = self.parameters[name]
            self.adam.state[parameter][kind] = value.to(parameter.device)
