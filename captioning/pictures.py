"""Caption new pictures with a checkpoint, which names the encoder that it needs. `main` is `captionlab caption`."""

from __future__ import annotations

import argparse
import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from webapp.datasets.formats.files import read_bytes
from webapp.datasets.formats.pictures import normalise_picture
from webapp.datasets.formats.values import BadValue
from webapp.errors import UserError
from webapp.features.readers import ARRAYS, read_features

if TYPE_CHECKING:
    from captioning.decoding.candidates import Candidate


def caption_files(
    checkpoint: Path,
    files: Sequence[Path],
    beam: int | None = None,
    rerank: bool | None = None,
    graph_model: str | Path | None = None,
) -> list[list[Candidate]]:
    """Each file's candidates, with its caption first. A file is a picture, or one image's features."""
    from captioning.decoding.captioner import load
    from captioning.encoder import GridEncoder

    captioner, encoder, beams = load(checkpoint), None, []
    for file in files:
        if file.suffix.lower() in ARRAYS:
            [found] = read_features(file)
            if found.regions is None:
                raise UserError(f"{file.name}: {found.fault}.")
            features = found.regions[None]
        elif settings := captioner.notes.get("encoder"):
            picture = _open_picture(file)
            encoder = encoder or GridEncoder(**settings)
            features = encoder.encode([picture])
        else:
            raise UserError("This captioner was trained on imported features. Give it an image's .npy or .npz file.")
        beams += captioner.caption(features, beam=beam, rerank=rerank, graph_model=graph_model)
    return beams


def _open_picture(file: Path) -> Image.Image:
    """As an import would store it, so that it gets the caption that it would get in a dataset."""
    try:
        return Image.open(io.BytesIO(normalise_picture(read_bytes(file)).jpeg))
    except BadValue as error:
        raise UserError(f"{file.name}: {error}.") from None


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("captionlab caption", description="Caption pictures with a checkpoint.")
    parser.add_argument("checkpoint", type=Path, help="a .safetensors file from a run's page")
    parser.add_argument("files", type=Path, nargs="+", metavar="PICTURE", help="or an image's features: .npy or .npz")
    parser.add_argument("--beam", type=int, help="default: the checkpoint's")
    parser.add_argument("--rerank", action=argparse.BooleanOptionalAction, help="choose the most descriptive candidate")
    parser.add_argument("--json", action="store_true", help="print every candidate")
    given = parser.parse_args(argv)
    beams = caption_files(given.checkpoint, given.files, given.beam, given.rerank)
    if given.json:
        rows = zip(given.files, beams, strict=True)
        print(json.dumps([{"file": str(file), "candidates": list(map(asdict, found))} for file, found in rows]))
    else:
        print("\n".join(found[0].text for found in beams))
