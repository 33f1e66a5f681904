"""A dataset's graphs in figures."""

from typing import Any

import numpy as np

from evaluation.graphs import lookup
from evaluation.graphs.models import GraphSet
from evaluation.inference import ranking
from evaluation.inference.ranking import Relation

BINS = 40


def summarise(graph_set: GraphSet, split: str = "") -> dict[str, Any]:
    """Counts at the default threshold and damping, kept until the graphs or the references change."""
    if split not in graph_set.summaries:
        graph_set.summaries[split] = _count(graph_set, split)
        GraphSet.objects.filter(pk=graph_set.pk, changes=graph_set.changes).update(summaries=graph_set.summaries)
    return graph_set.summaries[split]


def _count(graph_set: GraphSet, split: str) -> dict[str, Any]:
    graphs = lookup.current_graphs(graph_set, split)
    images = lookup.select_images(graph_set.dataset, split)
    relations, histogram = np.zeros(len(Relation), dtype=int), np.zeros(BINS, dtype=int)
    for _, entailment in lookup.read_entailment(graphs):
        earlier, later = np.triu_indices(entailment.shape[-1], 1)
        found = ranking.relate(entailment[:, earlier, later], entailment[:, later, earlier])
        relations += np.bincount(found.ravel(), minlength=len(Relation))
        # An equal share of five lies on a bin's edge, where rounding error would scatter it to both sides.
        scores = ranking.pagerank(ranking.entailment_weights(entailment)) + 1e-9
        histogram += np.histogram(scores.clip(max=1), BINS, (0, 1))[0]
    return {
        "model": graph_set.model,
        "revision": graph_set.revision,
        "graphs": graphs.count(),
        "missing": lookup.without_graph(images, graph_set).count(),
        "stale": graph_set.graphs.filter(stale=True, image__in=images).count(),
        "with_chain": graphs.filter(depth__gte=2).count(),
        "without_edges": graphs.filter(edges=0).count(),
        "with_conflict": graphs.filter(conflict__gt=ranking.LIKELY_CONFLICT).count(),
        "relations": {relation.name.lower(): int(relations[relation]) for relation in Relation},
        "score_histogram": histogram.tolist(),
    }
