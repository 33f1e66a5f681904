"""Captions images from their features, with a trained network."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from captioning.decoding.beam import beam_search
from captioning.decoding.candidates import Candidate, rerank_candidates
from captioning.networks.base import Regions
from captioning.networks.checkpoints import Checkpoint, read_checkpoint
from captioning.networks.hardware import choose_dtype, explain_lack_of_memory
from captioning.networks.vocabulary import END
from evaluation.devices import best_device
from evaluation.inference.build import build_graphs
from webapp.errors import UserError

ROWS_AT_ONCE = 256


class Captioner:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        self.settings, self.vocabulary, self.notes = checkpoint.settings, checkpoint.vocabulary, checkpoint.notes
        self.feature_width = checkpoint.feature_width
        self.epoch, self.cider = checkpoint.progress.get("epoch"), checkpoint.progress.get("cider")
        self.network, self.device, self.dtype = checkpoint.network.to(device), device, dtype

    def caption(
        self,
        features: np.ndarray,  # [images, regions, width]
        counts: np.ndarray | None = None,  # [images]; by default every region is real
        beam: int | None = None,
        rerank: bool | None = None,
        graph_model: str | Path | None = None,
    ) -> list[list[Candidate]]:
        """Each image's candidates, with its caption first."""
        settings = replace(
            self.settings,
            beam=self.settings.beam if beam is None else beam,
            rerank=(self.settings.rerank and beam != 1) if rerank is None else rerank,
        )
        if features.ndim != 3 or features.shape[2] != self.feature_width:
            raise UserError(
                f"This captioner reads features of shape [images, regions, {self.feature_width}], not "
                f"{list(features.shape)}. Use the kind that it was trained on."
            )
        counts = np.full(len(features), features.shape[1]) if counts is None else np.asarray(counts)
        size, beams = ROWS_AT_ONCE // settings.beam, []
        with explain_lack_of_memory("Caption on a device that has more of it free."):
            for start in range(0, len(features), size):
                beams += self._search(features[start : start + size], counts[start : start + size], settings.beam)
        if not settings.rerank:
            return beams
        graphs = build_graphs([[each.text for each in found] for found in beams], graph_model, settings.graph)
        return [rerank_candidates(found, graph) for found, graph in zip(beams, graphs, strict=True)]

    @torch.inference_mode()
    def _search(self, features: np.ndarray, counts: np.ndarray, beam: int) -> list[list[Candidate]]:
        writer = self.network.eval().look(Regions.of(features, counts, self.device, self.dtype))
        beams = beam_search(writer, beam, self.settings.max_words)
        if not all(beams):
            raise UserError("The network's output is not a number. An image's features may hold NaN or infinity.")
        return [
            [Candidate(self.vocabulary.decode(each.words), each.score, each.words[-1] != END) for each in found]
            for found in beams
        ]


def load(path: Path | str, device: torch.device | str | None = None, precision: str = "float32") -> Captioner:
    """Load a checkpoint. The default precision is float32, since bfloat16 can tip a near tie either way."""
    device = torch.device(device or best_device())
    with explain_lack_of_memory("Load the captioner on a device that has more of it free."):
        return Captioner(read_checkpoint(Path(path)), device, choose_dtype(precision, device))
