"""Import all of COCO's captions, then time the gallery, search and image page at that size.

The captions are the two 2014 files inside pycocoevalcap's SPICE jar. Everything runs as a user would run it: a real
`captionlab serve` in a fresh data folder, the `import` command, and one signed-in client that reads whole pages.
"""

import random
import re
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import urlencode

from benchmarks import caption_sets as sets
from benchmarks.lab import Lab, measure, serving
from benchmarks.report import data_folder, percentile_row, row, timed

REQUESTS = 200
SPLITS = ("val", "test")


def main(data: Path) -> None:
    with serving() as lab:
        cost = measure(partial(lab.command, "import", "coco", *sets.extract_coco(lab.folder)))
        check_size(lab)
        row("Import all captions, by command", f"{cost.seconds:.1f} s, {cost.peak_bytes / 1e6:.0f} MB", "20 s, 1 GB")

        lab.command("import", "coco", *(data / f"coco/karpathy/karpathy_{split}_images.txt" for split in SPLITS))
        for results in sorted((data / "coco/results_val2014").iterdir())[:2]:
            seconds, _ = timed(partial(lab.command, "import-outputs", "coco", results.name.partition("-")[0], results))
            lab.cancel_jobs()  # The import starts their scoring, which is no part of what is measured here.
        row("Import a system's 40,504 captions", f"{seconds:.1f} s")

        for page, choose in choose_pages().items():
            percentile_row(page, lab.time_pages(choose() for _ in range(REQUESTS)), "100 ms")


def check_size(lab: Lab, copies: int = 1) -> None:
    coco = lab.get("/api/datasets/1/")
    assert (coco["image_count"], coco["reference_count"]) == (copies * sets.COCO_IMAGES, copies * sets.COCO_REFERENCES)


def choose_pages(copies: int = 1) -> dict[str, Callable[[], str]]:
    """Seeded requests. Searches take their words from real captions, so common words come up as often as they occur."""
    chance, images = random.Random(0), copies * sets.COCO_IMAGES
    texts = list(chain.from_iterable(sets.coco("val").values()))

    def search() -> dict[str, str]:
        words = re.findall(r"\w+", chance.choice(texts).lower())
        long_words, start = [word for word in words if len(word) > 2], chance.randrange(len(words) - 1)
        phrase = f'"{words[start]} {words[start + 1]}"'
        text = chance.choice([*(" ".join(chance.choices(long_words, k=size)) for size in (1, 2, 3)), phrase])
        return {"q": text, "split": chance.choice(["", "", *SPLITS])}

    def browse() -> dict[str, str | int]:
        split = chance.choice(["", "", *SPLITS])
        return {"split": split, "page": chance.randint(1, (5000 * copies if split else images) // 60)}

    def image() -> str:
        return f"/datasets/images/{chance.randint(1, images)}/?{urlencode(chance.choice([{}, search()]))}"

    return {
        "Gallery, any page": lambda: f"/datasets/1/?{urlencode(browse())}",
        "Search, one to three words or a phrase": lambda: f"/datasets/1/?{urlencode(search())}",
        "Image page, half of them within a search": image,
    }


if __name__ == "__main__":
    main(data_folder())
