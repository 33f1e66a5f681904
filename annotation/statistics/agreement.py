from typing import Literal

import numpy as np
from numpy.typing import NDArray


def alpha(counts: NDArray[np.integer], level: Literal["nominal", "ordinal"]) -> float | None:
    """Krippendorff's alpha, from how many raters gave each value to each item: [items, values].

    It is undefined until some item has two answers, and when everybody always gives the same value.
    """
    counts = counts[counts.sum(axis=1) > 1]
    totals = counts.sum(axis=0).astype(float)  # [values]
    if level == "ordinal":
        ranks = totals.cumsum() - totals / 2
        distance = (ranks[:, None] - ranks) ** 2
    else:
        distance = 1 - np.eye(len(totals))
    # A value's distance to itself is zero, so the diagonal of the coincidences needs no correction.
    coincidences = (counts / (counts.sum(axis=1, keepdims=True) - 1)).T @ counts
    expected = totals @ distance @ totals
    return float(1 - (totals.sum() - 1) * (coincidences * distance).sum() / expected) if expected else None
