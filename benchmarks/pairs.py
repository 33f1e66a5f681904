"""Time the selection of pairs for all of COCO's training images, as a user asks for it.

The references are COCO 2014's own, none repeated, in Karpathy's split. The time runs from the request to the answer
with the counts, so it includes the job's process, reading PostgreSQL, scoring, and storing the candidates.
"""

import time
from functools import partial
from pathlib import Path

from benchmarks.caption_sets import coco, extract_coco, karpathy_ids
from benchmarks.lab import Lab, measure, serving
from benchmarks.report import percentile_row, row, run_parts

ADDRESS = "/api/datasets/1/pairs/"
REQUESTS = 20


def selection(data: Path) -> None:
    with serving() as lab:
        lab.command("import", "coco", *extract_coco(lab.folder), _write_splits(data, lab.folder))
        for selector in ("length", "tdiv"):
            cost = measure(partial(_select, lab, selector))
            kept = lab.get(f"{ADDRESS}?selector={selector}")
            row(
                f"Select {kept['pairs']:,} pairs by {selector} among {kept['training_images']:,} images",
                f"{cost.seconds:.1f} s ({cost.cpu_seconds:.1f} of CPU)",
                "15 s",
            )
        pages = (f"/datasets/1/training/pairs/?threshold={number / 10}" for number in range(REQUESTS))
        percentile_row("The page of another threshold", lab.time_pages(pages))


def _write_splits(data: Path, folder: Path) -> Path:
    held = {image: split for split in ("val", "test") for image in karpathy_ids(data, split)}
    lines = (f"{image},{held.get(image, 'train')}\n" for image in coco("train") | coco("val"))
    (path := folder / "splits.csv").write_text("".join(["image_id,split\n", *lines]))
    return path


def _select(lab: Lab, selector: str) -> None:
    job = lab.post(ADDRESS, {"selector": selector})["id"]
    while not lab.get(f"/api/jobs/{job}/")["finished_at"]:
        time.sleep(0.5)
    lab.get(f"{ADDRESS}?selector={selector}")


if __name__ == "__main__":
    run_parts(selection)
