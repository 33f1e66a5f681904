"""Signs of careless rating. Each takes a study's answers as parallel arrays, in the order in which they were given."""

import numpy as np
from numpy.typing import NDArray

FEWEST_SHARED = 10  # items that others rated too, below which agreement is noise


def group_by_rater(raters: NDArray[np.integer]) -> dict[int, NDArray[np.integer]]:
    """The positions of each rater's answers, in order."""
    order = np.argsort(raters, kind="stable")
    names, starts = np.unique(raters[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts)[1:], strict=True))


def agreement_with_others(
    raters: NDArray[np.integer], items: NDArray[np.integer], values: NDArray[np.integer], *, ordinal: bool
) -> dict[int, float]:
    """For scales, each rater's correlation with the others' mean; for choices, kappa against the others' choices.

    `values` is [answers, questions]. Both figures are about 0 for someone who answers at random or always the same,
    and a rater who is only harsher than the rest loses nothing by the first.
    """
    item = np.unique(items, return_inverse=True)[1]
    given = values[..., None] * 1.0 if ordinal else np.eye(values.max(initial=0) + 1)[values]
    totals = np.zeros((item.max(initial=-1) + 1, *given.shape[1:]))
    np.add.at(totals, item, given)
    company = np.bincount(item)[item] - 1
    others = (totals[item] - given) / np.maximum(company, 1)[:, None, None]

    found = {}
    for rater, own in group_by_rater(raters).items():
        if len(rows := own[company[own] > 0]) >= FEWEST_SHARED:
            mine, theirs = given[rows], others[rows]
            shared = ((mine - mine.mean(axis=0)) * (theirs - theirs.mean(axis=0))).mean(axis=0).sum()
            if ordinal:
                most = np.sqrt(mine.var(axis=0).sum() * theirs.var(axis=0).sum())
            else:
                most = values.shape[1] - (mine.mean(axis=0) * theirs.mean(axis=0)).sum()
            found[rater] = float(shared / most) if most > 1e-12 else 0.0
    return found


def same_as_last(values: NDArray[np.integer]) -> float | None:
    """The share of one rater's answers, [answers, questions], that repeat the one before on every question."""
    return float((values[1:] == values[:-1]).all(axis=1).mean()) if len(values) > FEWEST_SHARED else None
