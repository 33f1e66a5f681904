"""The one shape in which ratings are analysed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

Document = dict[str, Any]
NO_SYSTEM = -1


class Credits(NamedTuple):
    """Who wrote each item's captions. Systems that wrote the same caption share an item."""

    item: np.ndarray
    system: np.ndarray  # an index into Ratings.systems, or NO_SYSTEM
    side: np.ndarray  # 1 for the second caption of a pair


class Captions(NamedTuple):
    """The words behind a table's numbers."""

    images: list[str]  # by the image's number
    texts: list[str]  # by credit


@dataclass(frozen=True)
class Ratings:
    """Answers to items. Images, items and raters are numbered from 0, and some may have no answer."""

    criteria: list[str]
    systems: list[str]
    image: np.ndarray  # [items]
    credits: Credits
    item: np.ndarray  # [answers]
    rater: np.ndarray  # [answers]; all unnamed raters share one number
    scores: np.ndarray  # [answers, criteria], NaN where missing; for a pair 1 (first), -1 (second) or 0 (tie)
    named_raters: bool = True
    points: int | None = None  # the scale runs from 1 to this, where that is known
    flipped: np.ndarray | None = None  # [answers], for pairs: the second caption was shown first
    unasked_ties: np.ndarray | None = None  # [items], for pairs: the ties that stand for identical captions

    @property
    def paired(self) -> bool:
        return self.flipped is not None

    def keep(self, answers: np.ndarray) -> Self:
        flipped = None if self.flipped is None else self.flipped[answers]
        return replace(
            self, item=self.item[answers], rater=self.rater[answers], scores=self.scores[answers], flipped=flipped
        )

    def credited(self) -> tuple[np.ndarray, np.ndarray]:
        """An answer and a credit for each system that the answer counts for."""
        credits = indicator(self.credits.item, len(self.image))
        joined = (indicator(self.item, len(self.image)).T @ credits).tocoo()
        return joined.row.astype(np.int64), joined.col.astype(np.int64)

    def count(self) -> Document:
        """An answer that is credited to several systems counts once."""
        return {
            "ratings": int(np.isfinite(self.scores).sum()),
            "answers": len(self.item),
            "items": distinct(self.item),
            "images": distinct(self.image[self.item]),
            "raters": distinct(self.rater) if self.named_raters else None,
        }


def indicator(groups: np.ndarray, size: int | None = None) -> Any:
    """A sparse [groups, rows] array: multiplying by it sums the rows of each group."""
    from scipy.sparse import csc_array

    shape = (groups.max(initial=-1) + 1 if size is None else size, len(groups))
    return csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)), shape=shape).tocsr()


def renumber(values: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, in ascending order."""
    return np.unique(values, return_inverse=True)[1]


def in_order(keys: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each key's number, in order of appearance, and the distinct keys."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64), list(numbers)


def distinct(numbers: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(numbers)))
