"""Self-critical training (Rennie et al., 2017) on CIDEr-D, with the weighted reward (Wr) and DISC's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from captioning.decoding.sampling import NO_WORD, Drawn, draw, pick_at_random, pick_likeliest
from captioning.networks.base import Network
from captioning.networks.hardware import send
from captioning.networks.vocabulary import END, Vocabulary
from captioning.recipes.settings import Settings
from captioning.training.data import Retriever, Split
from captioning.training.objective import Batch, Objective
from evaluation.metrics.cider import CiderD


class SelfCritical(Objective):
    def __init__(
        self,
        settings: Settings,
        vocabulary: Vocabulary,
        split: Split,
        device: torch.device,
        retriever: Retriever | None = None,
    ) -> None:
        super().__init__(settings, vocabulary, split, device)
        if settings.needs_retriever and retriever is None:
            raise ValueError("DISC needs a retriever.")
        self.retriever = retriever if settings.needs_retriever else None
        # END counts as a word. Without it, a network learns to stop on "with a".
        self.cider = CiderD.of([[[*words, END] for words in own] for own in self.references])
        self.cider_weights = None if self.weights is None else np.concatenate(self.weights)

    def loss(self, network: Network, batch: Batch) -> tuple[Tensor, float]:
        samples, length = self.settings.captions, self.settings.training_words
        sampled = draw(network.look(batch.regions), samples, length, pick_at_random)
        groups = [sampled]
        if self.settings.baseline == "greedy":
            with torch.no_grad():
                groups.append(draw(network.eval().look(batch.regions), 1, length, pick_likeliest))
            network.train()
        rewards = self.reward(_fetch(groups, len(batch.images), length), batch)
        advantages = find_advantages(rewards[:, :samples], rewards[:, samples:])
        loss = policy_loss(sampled, send(advantages.ravel().astype(np.float32), self.device))
        return loss, float(rewards[:, :samples].mean())

    def reward(self, captions: Sequence[Sequence[Sequence[int]]], batch: Batch) -> np.ndarray:
        """[images, captions], from each image's captions. One that ended by itself includes its END."""
        flat = [caption for own in captions for caption in own]
        rewards = self.cider.score(flat, batch.images.repeat(len(captions[0])), self.cider_weights)
        rewards = rewards.reshape(len(captions), -1)
        if self.retriever is not None:
            for column, one_of_each in enumerate(zip(*captions, strict=True)):
                texts = [self.vocabulary.decode(caption) for caption in one_of_each]
                rewards[:, column] -= self.settings.disc * self.retriever.losses(batch.features, batch.counts, texts)
        return rewards


def find_advantages(sampled: np.ndarray, greedy: np.ndarray) -> np.ndarray:
    """Rewards [images, samples] less the greedy caption's [images, 1]; given none, less the other samples' mean."""
    if greedy.size:
        return sampled - greedy
    return sampled - (sampled.sum(axis=1, keepdims=True) - sampled) / (sampled.shape[1] - 1)


def policy_loss(sampled: Drawn, advantages: Tensor) -> Tensor:
    return -(advantages * sampled.log_probabilities.sum(dim=1)).sum() / (sampled.words != NO_WORD).sum()


def _fetch(groups: Sequence[Drawn], images: int, length: int) -> list[list[list[int]]]:
    """Bring the words to the host, which computes rewards: the one moment at which it waits for the device."""
    words = torch.cat([each.words.view(images, -1, length) for each in groups], dim=1).cpu().tolist()
    return [[[word for word in caption if word != NO_WORD] for caption in own] for own in words]
