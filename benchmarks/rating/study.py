"""The study that every tool runs: three 1-5 scales, on Flickr8k photographs at 640x480."""

import re
import tarfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

CRITERIA = ("fluency", "descriptiveness", "fidelity")
SCORES = dict(zip(CRITERIA, (4, 3, 5), strict=True))  # what every simulated rater answers
# The peers need a key of its own for each point of each scale.
KEY_ROWS = dict(zip(CRITERIA, ("12345", "qwert", "asdfg"), strict=True))
ROW_ANSWER_KEYS = tuple(KEY_ROWS[criterion][score - 1] for criterion, score in SCORES.items())


@dataclass(frozen=True)
class Item:
    image: Path
    system: str
    caption: str


@dataclass(frozen=True)
class Study:
    items: list[Item]
    raters_per_item: int


def make_study(data: Path, folder: Path, *, images: int, systems: int, raters_per_item: int) -> Study:
    """Write the photographs into `folder`. An image's first references stand in for the systems' outputs."""
    references = read_distinct_references(data / "flickr8k/Flickr8k.token.txt")
    folder.mkdir(parents=True)
    with tarfile.open(data / "flickr8k/images_224/train_1.tar") as archive:
        members = [member for member in archive if len(references[member.name]) >= systems][:images]
        for member in members:
            Image.open(archive.extractfile(member)).resize((640, 480)).save(folder / member.name, quality=85)
    # System by system, so that a tool which keeps this order must load another photograph for each item.
    items = [
        Item(folder / member.name, f"system-{number + 1}", references[member.name][number])
        for number in range(systems)
        for member in members
    ]
    return Study(items, raters_per_item)


def read_distinct_references(token_file: Path) -> dict[str, list[str]]:
    """Leave out repeats: a tool may merge them, and a new caption is how the next item is recognised."""
    references, seen = defaultdict(list), set()
    for line in token_file.read_text(encoding="utf-8").splitlines():
        key, caption = line.split("\t")
        letters = re.sub(r"\W", "", caption.lower())
        if letters not in seen:
            seen.add(letters)
            references[key.partition("#")[0]].append(caption)
    return references
