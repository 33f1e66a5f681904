"""Train VSE++ or SCAN on images' features and references."""

import copy
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from evaluation.metrics.tokenizer import tokenize
from evaluation.retrieval import CUTOFFS, Progress, rank_own_pictures
from evaluation.retrieval.networks import ranking_loss
from evaluation.retrieval.trained import Features, Shape, TrainedRetriever
from webapp.errors import UserError

LEARNING_RATES = {"vse++": 2e-4, "scan": 5e-4}
BATCH, CLIP_NORM, RAREST_WORD = 128, 2, 4


class Examples(NamedTuple):
    references: Sequence[Sequence[str]]  # [image][reference]
    features: Features

    def flatten(self) -> tuple[np.ndarray, list[str]]:
        """Each reference's image, and its text."""
        images = np.repeat(np.arange(len(self.references)), [len(texts) for texts in self.references])
        return images, [text for texts in self.references for text in texts]


def train_retriever(
    network: str,
    training: Examples,
    validation: Examples,
    *,
    epochs: int,
    width: int,
    word_width: int,
    seed: int,
    progress: Progress,
) -> tuple[TrainedRetriever, np.ndarray]:
    """The retriever of the epoch with the best validation recall, and that R@1, R@5 and R@10."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    images, texts = training.flatten()
    seen = Counter(word for text in tokenize(texts) for word in text.split())
    words = sorted(word for word, times in seen.items() if times >= RAREST_WORD)
    retriever = TrainedRetriever(Shape(network, training.features.read([0])[0].shape[-1], word_width, width, words))
    model, captions = retriever.network, retriever.number_words(texts)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATES[network], fused=True)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [(epochs + 1) // 2], 0.1)

    best, weights = np.full(len(CUTOFFS), -1.0), {}
    for epoch in range(epochs):
        order = random.permutation(len(texts))
        for start in range(0, len(order), BATCH):
            progress(f"Epoch {epoch + 1} of {epochs}", epoch * len(order) + start, epochs * len(order))
            batch = order[start : start + BATCH]
            scores = model.score(
                retriever.encode_images(*training.features.read(images[batch])),
                retriever.encode_captions([captions[row] for row in batch]),
            )
            # From random weights, the hardest negatives alone can drive every embedding to one point.
            ranking_loss(scores, torch.from_numpy(images[batch]).to(scores.device), hardest=epoch > 0).sum().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM)
            optimiser.step()
            optimiser.zero_grad()
        schedule.step()
        if not all(parameter.isfinite().all() for parameter in model.parameters()):
            raise UserError("The retriever's weights stopped being numbers. Check the scale of the features.")
        recall = measure_recall(retriever, validation)
        if recall.sum() >= best.sum():
            best, weights = recall, copy.deepcopy(model.state_dict())
    model.load_state_dict(weights)
    return retriever, best


def measure_recall(retriever: TrainedRetriever, examples: Examples) -> np.ndarray:
    images, texts = examples.flatten()
    pictures = retriever.embed_features(examples.features, lambda *_: None)
    ranks = rank_own_pictures(retriever, retriever.number_words(texts), pictures, images)
    return (ranks[:, None] <= CUTOFFS).mean(axis=0)
