"""Reads stored scores. Only what is current comes out with numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.db.models import BinaryField, F
from django.db.models.functions import Substr

from evaluation.metrics import Metric
from evaluation.scores.boards import Entry, digest_pictures, entry_id
from evaluation.scores.catalog import list_metrics
from evaluation.scores.models import STORED_FLOAT, Board, Score
from webapp.errors import UserError


class Stored(NamedTuple):
    """A Score without its statistics."""

    pk: int
    inputs: str
    signature: str
    error: str
    notes: list[str]
    totals: dict[str, float]


@dataclass
class Store:
    """A board's scores at one moment. With `held_out`, those against the references that remain."""

    board: Board
    held_out: bool = False

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return list_metrics(self.board.dataset)

    def is_held_out(self, metric: Metric) -> bool:
        """A metric that reads no references has one score for both kinds of board."""
        return self.held_out and metric.needs_references

    def describe_inputs(self, metric: Metric, captions_digest: str) -> str:
        board = self.board
        references = board.references_digest if metric.needs_references else ""
        training = board.training_digest if metric.needs_training else ""
        pictures = self._pictures_digest if metric.needs_pictures else ""
        return f"{metric.version}|{captions_digest}|{board.images_digest}|{references}|{training}|{pictures}"

    def current(self, metric: Metric, entry: Entry) -> Stored | None:
        """The score, or the failure, for today's inputs."""
        stored = self._rows.get(metric.name, {}).get(entry.id)
        if stored is None or stored.inputs != self.describe_inputs(metric, entry.digest):
            return None
        # Scores by another release of a model or a program cannot stand beside the newest.
        return stored if stored.error or stored.signature == self.signature(metric) else None

    def scored(self, metric: Metric, entries: Iterable[Entry]) -> dict[Entry, Stored]:
        return {entry: found for entry in entries if (found := self.current(metric, entry)) and not found.error}

    def is_stale(self, metric: Metric, entry: Entry) -> bool:
        stored = self._rows.get(metric.name, {}).get(entry.id)
        return bool(stored and not stored.error and not self.current(metric, entry))

    def signature(self, metric: Metric) -> str:
        return self._signatures.get(metric.name, "")

    def load_statistics(self, scores: dict[Entry, Stored]) -> dict[Entry, np.ndarray]:
        """Each [the board's images, statistics], with NaN for an image that was not scored."""
        rows = Score.objects.filter(pk__in=[score.pk for score in scores.values()]).values_list("pk", "statistics")
        found = {pk: np.frombuffer(raw, STORED_FLOAT).reshape(len(self.board.images), -1) for pk, raw in rows}
        if len(found) < len(scores):
            raise UserError("The scores changed while they were being read. Try again.")
        return {entry: found[score.pk] for entry, score in scores.items()}

    def load_image(self, position: int, scores: Iterable[Stored]) -> dict[int, np.ndarray]:
        """By score, the statistics [1, any] of one image, without fetching those of the others."""
        size = F("width") * STORED_FLOAT.itemsize
        row = Substr("statistics", size * position + 1, size, output_field=BinaryField())
        rows = Score.objects.filter(pk__in=[score.pk for score in scores]).values_list("pk", row)
        return {pk: np.frombuffer(raw, STORED_FLOAT)[None] for pk, raw in rows}

    @cached_property
    def _rows(self) -> dict[str, dict[str, Stored]]:
        """By metric and entry, oldest first."""
        found: dict[str, dict[str, Stored]] = {}
        rows = self.board.scores.order_by("pk").values_list("metric", "held_out", "system_id", *Stored._fields)
        for name, held_out, system_id, *fields in rows:
            if name in self.metrics and held_out == self.is_held_out(self.metrics[name]):
                found.setdefault(name, {})[entry_id(system_id)] = Stored(*fields)
        return found

    @cached_property
    def _signatures(self) -> dict[str, str]:
        return {
            name: score.signature for name, rows in self._rows.items() for score in rows.values() if not score.error
        }

    @cached_property
    def _pictures_digest(self) -> str:
        return digest_pictures(self.board)
