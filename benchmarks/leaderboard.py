"""Put six real systems on a leaderboard for the Karpathy test split, then time its page with fifty.

A real `captionlab serve` runs in a fresh data folder, its worker does the scoring, and one signed-in client reads whole
pages. The other 44 systems are seeded mixtures of the six, caption by caption. A sample of COCO's training captions
stands in for the training split, so that the page has the Tdiv and Novel columns too.
"""

import json
import os
import random
import time
from itertools import islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import requests

from benchmarks import caption_sets
from benchmarks.datasets import measure_command, row, serving, time_page

SYSTEMS, REQUESTS, TRAINING_IMAGES = 50, 100, 5000

# One process and one transaction for all 44, where 44 commands would take minutes to start.
ADD_MIXTURES = """
import json, pathlib
from django.db import transaction
from webapp.datasets.imports.outputs import save_outputs
dataset = Dataset.objects.get()
ids = dict(dataset.images.values_list("key", "pk"))
with transaction.atomic():
    for name, captions in json.loads(pathlib.Path({file!r}).read_text()).items():
        save_outputs(dataset, name, {{ids[key]: text for key, text in captions.items()}})
    Job.objects.filter(state="queued").exclude(pk=Job.objects.first().pk).delete()
"""


def main() -> None:
    data = Path(os.environ["CAPTIONLAB_TEST_DATA"])
    references = caption_sets.karpathy_test(data)
    training = dict(islice(caption_sets.coco("train").items(), TRAINING_IMAGES))
    real = {name: {k: outputs[k] for k in references} for name, outputs in caption_sets.six_systems(data).items()}
    with TemporaryDirectory() as folder:
        for name in ("DATABASE_URL", "BROKER_URL", "CAPTIONLAB_PUBLIC_URL"):
            os.environ.pop(name, None)
        os.environ["CAPTIONLAB_HOME"] = f"{folder}/home"

        def write(name: str, content: object) -> str:
            Path(folder, name).write_text(json.dumps(content))
            return f"{folder}/{name}"

        with serving() as (client, url):
            for split, captions in (("test", references), ("train", training)):
                measure_command("import", "coco", write("references.json", captions), "--split", split)
            start = time.perf_counter()
            for name, captions in real.items():
                measure_command("import-outputs", "coco", name, write("outputs.json", captions))
            wait_for_ranks(client, url, len(real))
            row("Import six systems of 5,000 captions, until a worker has ranked them", seconds_since(start))

            measure_command("shell", "-c", ADD_MIXTURES.format(file=write("mixtures.json", mix(real))))
            wait_for_ranks(client, url, SYSTEMS)
            page = f"{url}/datasets/1/leaderboard/"
            first = time_page(client, page)
            row(f"Leaderboard page, {SYSTEMS} systems of 5,000 images: first visit", f"{first:.0f} ms")
            sorts = ("CIDEr", "BLEU-4", "ROUGE-L", "Length", "Dist-2")
            report("The same, in any order", [f"{page}?sort={sorts[n % 5]}" for n in range(REQUESTS)], client, "100 ms")
            start = time.perf_counter()
            time_page(client, f"{page}?baseline=2")
            row("The same, the first time that another baseline is chosen", seconds_since(start))
            compare = f"{url}/datasets/1/compare/?first=1&second=2"
            report("Two systems side by side", [f"{compare}&page={n + 1}" for n in range(REQUESTS // 2)], client)


def mix(real: dict[str, dict[int, str]]) -> dict[str, dict[int, str]]:
    chance, sources, mixtures = random.Random(0), list(real.values()), {}
    for number in range(SYSTEMS - len(real)):
        weights = [chance.random() ** 3 for _ in sources]
        mixtures[f"Mixture {number + 1}"] = {key: chance.choices(sources, weights)[0][key] for key in sources[0]}
    return mixtures


def wait_for_ranks(client: requests.Session, url: str, systems: int) -> None:
    while states := {job["state"] for job in client.get(f"{url}/api/jobs/").json()["results"]} - {"done"}:
        assert states <= {"queued", "running"}, states
        time.sleep(0.2)
    rows = client.get(f"{url}/api/datasets/1/leaderboard/").json()["rows"]
    assert sum(bool(entry["rank"]) for entry in rows) == systems


def report(what: str, urls: list[str], client: requests.Session, mark: str = "") -> None:
    times = [time_page(client, url) for url in urls]
    measured = f"{quantiles(times, n=20)[-1]:.0f} ms (median {median(times):.0f})"
    row(f"{what}, 95th percentile of {len(times)}", measured, mark)


def seconds_since(start: float) -> str:
    return f"{time.perf_counter() - start:.1f} s"


if __name__ == "__main__":
    main()
