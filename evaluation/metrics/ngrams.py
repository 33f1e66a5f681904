"""Counts and matches the n-grams of many sentences at once, in arrays. Tokens are integers from 0 to 2**31."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple, Self

import numpy as np

ORDERS = 4
_LOW = (1 << 32) - 1  # Two 32-bit numbers packed into one sort as a pair, several times faster than a pair does.


class Sentences(NamedTuple):
    tokens: np.ndarray  # All sentences' tokens, end to end.
    lengths: np.ndarray

    @classmethod
    def of(cls, sentences: Iterable[Sequence[int]]) -> Self:
        rows = list(sentences)
        return cls(np.fromiter(chain.from_iterable(rows), np.int64), np.fromiter(map(len, rows), np.int64))


class Vocabulary:
    """Numbers words as it meets them."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = defaultdict(count(1).__next__, {"\0": 0})

    def encode(self, texts: Sequence[str]) -> Sentences:
        """Split tokenised texts, which hold no NUL, at any white space."""
        words = " \0 ".join([*texts, ""]).split()
        tokens = np.fromiter(map(self._ids.__getitem__, words), np.int64, len(words))
        return Sentences(tokens[tokens > 0], np.diff(np.flatnonzero(tokens == 0), prepend=-1) - 1)


class Counts(NamedTuple):
    """How often each n-gram of one order occurs in each sentence, sorted by n-gram and then by sentence."""

    gram: np.ndarray
    sentence: np.ndarray
    times: np.ndarray


@dataclass(frozen=True)
class Numbering:
    """Gives each n-gram a number within its order.

    An n-gram's key packs its prefix's number with its last token. Each call to `count` adds a layer of sorted keys for
    the n-grams that were new, so that counting a small batch against a large corpus neither copies nor changes it.
    """

    layers: tuple[tuple[np.ndarray, ...], ...] = ()  # [layer][order]

    def count(self, sentences: Sentences, orders: int = ORDERS) -> tuple[list[Counts], "Numbering"]:
        """Return the counts for each order, and a numbering that also knows these sentences' n-grams."""
        tokens, lengths = sentences
        sentence = np.repeat(np.arange(len(lengths)), lengths)
        end = np.arange(len(tokens))  # Where each n-gram's last token is.
        stop = np.cumsum(lengths)[sentence]
        gram = np.zeros(len(tokens), np.int64)
        counts, layer = [], []
        for order in range(orders):
            keys, inverse = np.unique(gram << 32 | tokens[end], return_inverse=True)
            numbers, new_keys = self._number(order, keys)
            gram = numbers[inverse]
            pairs = np.sort(gram << 32 | sentence)
            starts = run_starts(pairs)
            pairs, times = pairs[starts], np.diff(starts, append=len(pairs))
            counts.append(Counts(pairs >> 32, pairs & _LOW, times))
            layer.append(new_keys)
            longer = np.flatnonzero(end + 1 < stop)
            gram, sentence, end, stop = gram[longer], sentence[longer], end[longer] + 1, stop[longer]
        return counts, Numbering((*self.layers, tuple(layer)))

    def _number(self, order: int, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.full(len(keys), -1)
        first = 0
        for layer in self.layers:
            position, found = _find(layer[order], keys)
            numbers[found] = first + position[found]
            first += len(layer[order])
        new = numbers < 0
        numbers[new] = first + np.arange(new.sum())
        return numbers, keys[new]


class Matches(NamedTuple):
    """Pairs a row of the candidates' `Counts` with each row of their references' that has the same n-gram."""

    candidate: np.ndarray  # Ascending.
    reference: np.ndarray


class Candidates(NamedTuple):
    images: np.ndarray  # The image that each describes. An image may have several.
    lengths: np.ndarray
    counts: list[Counts]
    matches: list[Matches]


class References:
    """The references of images 0, 1, 2..., indexed by n-gram."""

    def __init__(self, sentences: Sentences, per_image: np.ndarray) -> None:
        self.lengths = sentences.lengths
        self.per_image = per_image
        self.first = np.cumsum(per_image) - per_image
        self.counts, self.numbering = Numbering().count(sentences)
        image = np.repeat(np.arange(len(per_image)), per_image)
        # For each order: the distinct (n-gram, image) pairs, and the rows of `counts` where each begins.
        self._pairs, self._bounds = [], []
        for counts in self.counts:
            pairs = counts.gram << 32 | image[counts.sentence]
            starts = run_starts(pairs)
            self._pairs.append(pairs[starts])
            self._bounds.append(np.append(starts, len(pairs)))

    def document_frequencies(self) -> list[np.ndarray]:
        """For each order, how many images have each n-gram in any reference."""
        return [np.bincount(pairs >> 32) for pairs in self._pairs]

    def match(self, sentences: Sentences, images: np.ndarray) -> Candidates:
        all_counts, _ = self.numbering.count(sentences)
        matches = []
        for counts, pairs, bounds in zip(all_counts, self._pairs, self._bounds, strict=True):
            position, found = _find(pairs, counts.gram << 32 | images[counts.sentence])
            position = position[found]
            sizes = bounds[position + 1] - bounds[position]
            matches.append(Matches(np.repeat(np.flatnonzero(found), sizes), ranges(bounds[position], sizes)))
        return Candidates(images, sentences.lengths, all_counts, matches)


def pair_up(per_image: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair candidates for `images` with each of their references.

    Return each pair's candidate, each pair's reference, and each candidate's first pair.
    """
    sizes = per_image[images]
    first_reference = (np.cumsum(per_image) - per_image)[images]
    return np.repeat(np.arange(len(images)), sizes), ranges(first_reference, sizes), np.cumsum(sizes) - sizes


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate range(start, start + size) for each start and size."""
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return np.flatnonzero(changes)


def _find(haystack: np.ndarray, needles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    position = np.searchsorted(haystack, needles)
    found = position < len(haystack)
    found[found] = haystack[position[found]] == needles[found]
    return position, found
