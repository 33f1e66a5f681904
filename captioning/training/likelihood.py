"""Maximum likelihood, with label smoothing, scheduled sampling and reference sampling (Rs)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from captioning.decoding.sampling import pick_at_random
from captioning.networks.base import Network, Rows, Writer
from captioning.networks.hardware import send
from captioning.networks.vocabulary import END
from captioning.recipes.settings import Settings
from captioning.training.objective import Batch, Objective


@dataclass(frozen=True)
class Packed:
    """Captions without padding: every first token, then every second token, and so on, longest caption first."""

    inputs: Tensor  # [tokens]
    targets: Tensor  # [tokens]
    shares: Tensor  # [tokens]: each token's share of the loss
    slots: Tensor  # [captions], as in Rows
    per_image: int
    sizes: list[int]  # [time]: how many captions reach each position
    replaced: Sequence[Tensor]  # [time]: the rows whose input is the network's own sample


class Likelihood(Objective):
    def prepare(self, images: np.ndarray, epoch: int, random: np.random.Generator) -> Packed:
        captions, weights = [], []
        for image in images:
            chosen, shares = self._choose(image, random)
            captions.append([self.references[image][each][: self.settings.training_words] for each in chosen])
            weights.append(shares)
        chance = replacement_chance(self.settings, epoch)
        return pack(captions, np.concatenate(weights), chance, random, self.device)

    def loss(self, network: Network, batch: Batch) -> tuple[Tensor, None]:
        packed, writer = batch.prepared, network.look(batch.regions)
        prediction = writer.predict(teacher_force(writer, packed))
        return -(writer.score([prediction], packed.targets, self.settings.label_smoothing) * packed.shares).sum(), None

    def _choose(self, image: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Which of the image's references to learn from at this visit, and their weights."""
        have, want = len(self.references[image]), self.settings.captions
        if self.weights is not None and self.settings.exact_rs:
            return np.arange(have), self.weights[image]
        if self.weights is not None:
            return random.choice(have, want, p=self.weights[image]), np.ones(want)
        if have < want:
            return random.integers(have, size=want), np.ones(want)
        return random.integers(have - want + 1) + np.arange(want), np.ones(want)


def replacement_chance(settings: Settings, epoch: int) -> float:
    rises = epoch // settings.scheduled_sampling_every
    return min(settings.scheduled_sampling * rises, settings.scheduled_sampling_limit)


def pack(
    captions: Sequence[Sequence[Sequence[int]]],  # [image][caption][word], without END
    weights: np.ndarray,  # [captions], image after image
    chance: float,  # Of replacing each input word but the first.
    random: np.random.Generator,
    device: torch.device,
) -> Packed:
    per_image = max(map(len, captions))
    slots = np.array([image * per_image + each for image, own in enumerate(captions) for each in range(len(own))])
    flat = [caption for own in captions for caption in own]
    lengths = np.array([len(caption) + 1 for caption in flat])
    order = np.argsort(-lengths, kind="stable")
    words = np.full((lengths.max() + 1, len(flat)), END)  # [time, captions]
    for column, each in enumerate(order):
        words[1 : lengths[each], column] = flat[each]
    is_real = np.arange(lengths.max())[:, None] < lengths[order]
    shares = np.broadcast_to(weights[order], is_real.shape)[is_real]
    is_replaced = is_real & (random.random(is_real.shape) < chance)
    is_replaced[0] = False
    return Packed(
        inputs=send(words[:-1][is_real], device),
        targets=send(words[1:][is_real], device),
        shares=send((shares / shares.sum()).astype(np.float32), device),
        slots=send(slots[order], device),
        per_image=per_image,
        sizes=is_real.sum(axis=1).tolist(),
        replaced=send(is_replaced.nonzero()[1], device).split(is_replaced.sum(axis=1).tolist()),
    )


def teacher_force(writer: Writer, packed: Packed) -> Tensor:
    """The writer's outputs, [tokens, width], in the order of `packed.targets`."""
    state = writer.start(packed.sizes[0])
    outputs: list[Tensor] = []
    for read, replaced in zip(writer.read(packed.inputs).split(packed.sizes), packed.replaced, strict=True):
        if len(replaced):
            own = pick_at_random(writer.predict(outputs[-1].index_select(0, replaced)).log_probabilities)
            read = read.index_copy(0, replaced, writer.read(own))
        rows = Rows(packed.slots[: len(read)], writer.images, packed.per_image)
        output, state = writer.step(read, tuple(part[: len(read)] for part in state), rows)
        outputs.append(output)
    return torch.cat(outputs)
