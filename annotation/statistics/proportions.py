from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from annotation.statistics.uncertainty import RESAMPLES


class Proportion(TypedDict):
    count: float
    total: int
    share: float
    low: float | None
    high: float | None


def proportion(observations: Sequence[tuple[int, float]], seed: int) -> Proportion | None:
    """The mean of (image, outcome) observations, with a 95% bootstrap interval that resamples whole images.

    There is no interval when every image gives the same share, since resampling would then claim certainty.
    """
    if not observations:
        return None
    images, outcomes = np.array(observations, dtype=float).T
    cluster = np.unique(images, return_inverse=True)[1]
    # Images with the same hits and total are interchangeable, so the cost does not grow with their number.
    tallies = np.column_stack([np.bincount(cluster, outcomes), np.bincount(cluster)])
    kinds, sizes = np.unique(tallies, axis=0, return_counts=True)
    low = high = None
    if np.ptp(kinds[:, 0] / kinds[:, 1]) > 0:
        hits, totals = (np.random.default_rng(seed).multinomial(sizes.sum(), sizes / sizes.sum(), RESAMPLES) @ kinds).T
        low, high = np.quantile(hits / totals, [0.025, 0.975]).tolist()
    count = float(outcomes.sum())
    return {"count": count, "total": len(outcomes), "share": count / len(outcomes), "low": low, "high": high}
