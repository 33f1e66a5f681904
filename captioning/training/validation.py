"""Validation CIDEr, as the leaderboard computes it: on PTB tokens of text, with the idf of these references."""

from itertools import chain, islice

import numpy as np

from captioning.decoding.captioner import ROWS_AT_ONCE, Captioner
from captioning.training.data import Split
from evaluation.metrics.cider import CiderD
from evaluation.metrics.corpus import ImageId
from evaluation.metrics.ngrams import References, Vocabulary
from evaluation.metrics.tokenizer import tokenize

SAMPLES = 6


class Validation:
    def __init__(self, split: Split, most: int) -> None:
        self.split, self.images = split, np.arange(min(most, len(split.ids)))
        references = list(islice(split.references, most))
        self.words = Vocabulary()
        sentences = self.words.encode(tokenize(chain.from_iterable(references)))
        self.cider = CiderD(References(sentences, np.array([len(texts) for texts in references])))

    def run(self, captioner: Captioner) -> tuple[float, list[tuple[ImageId, str]]]:
        """CIDEr of the greedy captions, and the first few of them."""
        captions: list[str] = []
        for start in range(0, len(self.images), ROWS_AT_ONCE):
            features, counts = self.split.features.read(self.images[start : start + ROWS_AT_ONCE])
            captions += [found[0].text for found in captioner.caption(features, counts, beam=1)]
        matched = self.cider.references.match(self.words.encode(tokenize(captions)), self.images)
        samples = list(zip(self.split.ids, captions[:SAMPLES], strict=False))
        return float(self.cider.score_matched(matched).mean()), samples
