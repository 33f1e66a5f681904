"""The `captionlab` command and the public Python functions. Everything behind them is imported on first use."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evaluation.inference.graph import Graph
    from evaluation.metrics.compare import Scores
    from evaluation.metrics.inputs import Captions, File


def graph(
    captions: Sequence[str],
    *,
    model: str | Path | None = None,
    kind: str = "entailment",
    damping: float = 0.95,
    threshold: float = 0.5,
) -> Graph:
    """The inference graph of one image's captions, with no database. `model` is a hub model or a folder.

    The result has `scores` and `edges` by position, the `entailment` matrix, `to_svg()`, `to_graphml()` and
    `to_dict()`. A notebook shows it as a figure. `kind="jaccard"` ranks by word overlap and needs no model.
    """
    return graphs([captions], model=model, kind=kind, damping=damping, threshold=threshold)[0]


def graphs(
    images: Iterable[Sequence[str]],
    *,
    model: str | Path | None = None,
    kind: str = "entailment",
    damping: float = 0.95,
    threshold: float = 0.5,
) -> list[Graph]:
    """`graph` for each image's captions. It scores them in shared batches, which is faster than a loop."""
    from evaluation.inference.build import build_graphs

    return build_graphs(images, model, kind, damping, threshold)


def score(
    references: Captions,
    outputs: Captions,
    metrics: str | Iterable[str] = ("bleu", "rouge", "cider"),
    *,
    baseline: Captions | None = None,
    human: bool = False,
    split: File | None = None,
    images: File | None = None,
    training: Captions | None = None,
    seed: int = 0,
    device: str | None = None,
    spice_folder: Path | None = None,
    download_spice: bool = False,
) -> Scores:
    """Score one system's captions, with no database. Each of the two is a file, a mapping by image id, or a list.

    The result has `scores`, `intervals` and `per_image` by column name, on pycocoevalcap's scale, and a `signature`.
    Given another system as `baseline`, or `human=True` for a held-out reference, it also has paired `differences`.
    Its `notes`, and the `failures` of metrics that could not be computed, are also given as warnings.
    """
    import warnings

    from evaluation.metrics.compare import score_systems
    from evaluation.metrics.measure import Options
    from webapp.errors import UserError

    if human and baseline is not None:
        raise UserError("Compare with a baseline or with a held-out reference, not with both.")
    *_, result = score_systems(
        references,
        [outputs] if baseline is None else [baseline, outputs],
        metrics.replace(",", " ").split() if isinstance(metrics, str) else metrics,
        human=human,
        split=split,
        images=images,
        training=training,
        seed=seed,
        options=Options(device, None, spice_folder, download_spice),
    )
    for message in [*result.notes, *result.failures.values()]:
        warnings.warn(message, stacklevel=2)
    return result


def main() -> None:
    from webapp.cli import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
