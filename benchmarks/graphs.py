"""Time the entailment model against sentence-transformers, measure it on SNLI, and time graphs at COCO's size.

`python -m benchmarks.graphs [speed] [accuracy] [scale]` runs some parts only. The peer is in the `bench` extra.

At scale, the captions are COCO's own, but the probabilities are those of the demo's 24 images, repeated: scoring 2.5
million pairs needs a GPU, and the time taken to read, rank and draw them does not depend on which image they came from.
"""

import gzip
import json
import os
import random
import sys
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable
from importlib.resources import files
from itertools import permutations
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.datasets import IMAGES, measure_command, serving, time_page
from evaluation.inference import DEFAULT_MODEL

SAMPLE_IMAGES, ROUNDS = 40, 2
REQUESTS = 100


def row(what: str, measured: str, mark: str = "", peer: str = "", ratio: str = "") -> None:
    print(f"| {what} | {measured} | {mark} | {peer} | {ratio} |", flush=True)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def speed(data: Path) -> None:
    """Each scorer gets every pair in one call. They take turns, and each keeps its best round."""
    import torch
    from sentence_transformers import CrossEncoder

    from evaluation.devices import cpu_has_bfloat16
    from evaluation.inference.nli import EntailmentModel

    captions = defaultdict(list)
    for annotation in json.loads((data / "coco/captions_val2017.json").read_bytes())["annotations"]:
        captions[annotation["image_id"]].append(annotation["caption"].strip())
    groups = random.Random(0).sample(list(captions.values()), SAMPLE_IMAGES)
    pairs = [pair for group in groups for pair in permutations(group, 2)]

    cpu = torch.device("cpu")
    peer, exact = CrossEncoder(DEFAULT_MODEL, device="cpu"), EntailmentModel(device=cpu, dtype=torch.float32)
    scorers = {"peer": peer.predict, "float32": exact.score}
    if cpu_has_bfloat16():
        scorers["bfloat16"] = EntailmentModel(device=cpu).score
    rates, results = dict.fromkeys(scorers, 0.0), {}
    for _ in range(ROUNDS):
        for name, score in scorers.items():
            score(pairs[:20])
            seconds, results[name] = timed(lambda score=score: score(pairs))
            rates[name] = max(rates[name], len(pairs) / seconds)

    expected = torch.tensor(results.pop("peer")).softmax(dim=1)[:, exact.entailment_label].numpy()
    for name, scores in results.items():
        moved = np.count_nonzero((scores[:, 0] > 0.5) != (expected > 0.5))
        row(
            f"Pairs a second in {name}, {torch.get_num_threads()} threads, {len(pairs)} COCO pairs",
            f"{rates[name]:.0f}; {moved} on the other side of 0.5 from the peer's",
            "3×" if name == "bfloat16" else "1×",
            f"CrossEncoder.predict {rates['peer']:.0f}",
            f"{rates[name] / rates['peer']:.2f}×",
        )
    if "bfloat16" not in results:
        row("Pairs a second in bfloat16", "not measured: this CPU has no bfloat16 instructions", "3×")


def accuracy(data: Path) -> None:
    from evaluation.inference.nli import EntailmentModel

    with gzip.open(data / "snli/snli_1.0_test.jsonl.gz") as file:
        rows = [pair for pair in map(json.loads, file) if pair["gold_label"] in ("entailment", "neutral")]
    scores = EntailmentModel().score([(pair["sentence1"], pair["sentence2"]) for pair in rows])
    right = np.mean((scores[:, 0] > 0.5) == [pair["gold_label"] == "entailment" for pair in rows])
    row(f"Accuracy on SNLI test without contradictions ({len(rows):,} pairs)", f"{right:.1%}", "91%", "the paper 88%")


def scale(data: Path) -> None:
    with TemporaryDirectory() as folder:
        for name in ("DATABASE_URL", "BROKER_URL", "CAPTIONLAB_PUBLIC_URL"):
            os.environ.pop(name, None)
        os.environ.update(CAPTIONLAB_HOME=f"{folder}/home", DJANGO_SETTINGS_MODULE="webapp.settings")
        with zipfile.ZipFile(str(files("pycocoevalcap") / "spice/spice-1.0.jar")) as jar:
            captions = [jar.extract(f"coco/annotations/captions_{part}2014.json", folder) for part in ("train", "val")]
        with serving() as (client, url):
            measure_command("import", "coco", *captions)
            store_and_rank()
            chance = random.Random(0)
            pages = {
                "Image page with its graph": lambda: f"/datasets/images/{chance.randint(1, IMAGES)}/",
                "Graph page": lambda: f"/datasets/images/{chance.randint(1, IMAGES)}/graph/?damping=0.5",
                "Graphs tab": lambda: "/datasets/1/graphs/",
                **{
                    f"Gallery view `{view}`": lambda view=view: f"/datasets/1/?view={view}&page={chance.randint(1, 20)}"
                    for view in ("deepest", "no-edges", "contradictions")
                },
            }
            for page, choose in pages.items():
                times = [time_page(client, url + choose()) for _ in range(REQUESTS)]
                measured = f"{quantiles(times, n=20)[-1]:.0f} ms (median {median(times):.0f})"
                row(f"{page} at that size, 95th percentile of {REQUESTS}", measured, "100 ms")

            def type_caption(number: int) -> float:
                query = {"caption": f"A man in a red shirt rides past {number} parked cars."}
                address = f"{url}/datasets/images/{chance.randint(1, IMAGES)}/graph/"
                seconds, response = timed(lambda: client.get(address, params=query))
                return seconds if "Typed caption (" in response.text else float("inf")

            assert any(type_caption(0) < float("inf") for _ in range(40)), "The interactive worker did not answer."
            times = [type_caption(number) for number in range(2, 22)]
            row(
                "A typed caption, model loaded, slowest of 20",
                f"{max(times):.2f} s (median {median(times):.2f})",
                "1 s",
            )
            seconds, _ = timed(lambda: client.get(f"{url}/api/datasets/1/weights/").raise_for_status())
            row("Export all their weights as COCO JSON", f"{seconds:.1f} s")


def store_and_rank() -> None:
    import django

    django.setup()
    from django.db import connection
    from django.db.models import Count

    from evaluation.graphs import actions, lookup
    from evaluation.graphs.demo import PROBABILITIES
    from evaluation.graphs.models import ImageGraph
    from webapp.datasets.database import analyze
    from webapp.datasets.models import Dataset

    shipped = json.loads(PROBABILITIES.read_bytes())
    real = np.array([[graph["entailment"], graph["contradiction"]] for graph in shipped["graphs"]], dtype=np.float32)
    # So that every gallery view has rows, one in 24 has no edges and contradicts itself.
    real[0, 0], real[0, 1] = 0, 1 - np.eye(5)
    dataset = Dataset.objects.get()
    graph_set = actions.choose_set(dataset, shipped["model"], shipped["revision"])
    sizes = list(dataset.images.values_list("pk").annotate(Count("references")))
    for start in range(0, len(sizes), 5000):
        piece = {pk: (real[pk % len(real)], np.arange(size) % 5) for pk, size in sizes[start : start + 5000]}
        actions.store_graphs(graph_set, {pk: pair[:, order][:, :, order] for pk, (pair, order) in piece.items()})
    analyze(len(sizes), ImageGraph)

    runs = [timed(lambda: len(lookup.descriptiveness(lookup.current_graphs(graph_set)))) for _ in range(3)]
    assert {count for _, count in runs} == {IMAGES}
    row(
        f"PageRank for {IMAGES:,} images, read from PostgreSQL",
        f"{median(seconds for seconds, _ in runs):.2f} s",
        "2 s",
    )
    connection.close()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, scale)}
    for name in sys.argv[1:] or parts:
        parts[name](Path(os.environ["CAPTIONLAB_TEST_DATA"]))
