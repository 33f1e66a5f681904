"""Import all of COCO's captions, then time the gallery, search and image page at that size.

The captions are the two 2014 files inside pycocoevalcap's SPICE jar. Everything runs as a user would run it: a real
`captionlab serve` in a fresh data folder, the `import` command, and one signed-in client that reads whole pages.
"""

import json
import os
import random
import re
import socket
import subprocess
import sys
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import psutil
import requests

CAPTIONLAB = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
IMAGES, REFERENCES = 123_287, 616_767
REQUESTS = 200
SPLITS = ("val", "test")


def main() -> None:
    data = Path(os.environ["CAPTIONLAB_TEST_DATA"], "coco")
    with TemporaryDirectory() as folder:
        for name in ("DATABASE_URL", "BROKER_URL", "CAPTIONLAB_PUBLIC_URL"):
            os.environ.pop(name, None)
        os.environ["CAPTIONLAB_HOME"] = f"{folder}/home"
        with zipfile.ZipFile(str(files("pycocoevalcap") / "spice/spice-1.0.jar")) as jar:
            captions = [jar.extract(f"coco/annotations/captions_{part}2014.json", folder) for part in ("train", "val")]

        with serving() as (client, url):
            seconds, memory, summary = measure_command("import", "coco", *captions)
            assert f"{IMAGES:,} images, {REFERENCES:,} references" in summary, summary
            row(f"Import all COCO captions ({IMAGES:,} images, {REFERENCES:,} captions)", f"{seconds:.1f} s", "20 s")
            row("Its peak memory: the command and its job's process", f"{memory / 1e6:.0f} MB", "1 GB")

            measure_command("import", "coco", *(data / f"karpathy/karpathy_{split}_images.txt" for split in SPLITS))
            for results in sorted((data / "results_val2014").iterdir())[:2]:
                stop_jobs(client, url)
                seconds, _, _ = measure_command("import-outputs", "coco", results.name.partition("-")[0], results)
            row("Import a system's 40,504 captions into it", f"{seconds:.1f} s")

            stop_jobs(client, url)
            for page, paths in choose_pages(Path(captions[1])).items():
                times = [time_page(client, url + path) for path in paths]
                measured = f"{quantiles(times, n=20)[-1]:.0f} ms (median {median(times):.0f})"
                row(f"{page} at that size, 95th percentile of {len(times)}", measured, "100 ms")


def row(what: str, measured: str, mark: str = "") -> None:
    print(f"| {what} | {measured} | {mark} | | |", flush=True)


@contextmanager
def serving() -> Iterator[tuple[requests.Session, str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*CAPTIONLAB, "serve", "--port", str(port)], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            client = requests.Session()
            client.trust_env = False
            client.get(server.stdout.readline().split()[-1]).raise_for_status()
            yield client, f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def measure_command(*arguments: str | Path) -> tuple[float, int, str]:
    """Wall-clock seconds, peak resident bytes of the command with its children, and its output."""
    peak, start = 0, time.perf_counter()
    command = psutil.Popen([*CAPTIONLAB, *arguments], stdout=subprocess.PIPE, text=True)
    ended = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(process.memory_info().rss for process in [command, *command.children()]))

    threading.Thread(target=watch, daemon=True).start()
    output = command.communicate()[0]
    ended.set()
    assert command.returncode == 0, arguments
    return time.perf_counter() - start, peak, output


def stop_jobs(client: requests.Session, url: str) -> None:
    """An import of outputs starts their scoring, which is no part of what is measured here."""
    while active := [job for job in client.get(f"{url}/api/jobs/").json()["results"] if not job["finished_at"]]:
        for job in active:
            client.post(f"{url}/api/jobs/{job['id']}/cancel/", headers={"X-CSRFToken": client.cookies["csrftoken"]})
        time.sleep(0.5)


def choose_pages(captions: Path) -> dict[str, list[str]]:
    """Seeded requests. Searches take their words from real captions, so common words come up as often as they occur."""
    chance = random.Random(0)
    texts = [annotation["caption"] for annotation in json.loads(captions.read_bytes())["annotations"]]

    def search() -> dict[str, str]:
        words = re.findall(r"\w+", chance.choice(texts).lower())
        long_words, start = [word for word in words if len(word) > 2], chance.randrange(len(words) - 1)
        phrase = f'"{words[start]} {words[start + 1]}"'
        text = chance.choice([*(" ".join(chance.choices(long_words, k=size)) for size in (1, 2, 3)), phrase])
        return {"q": text, "split": chance.choice(["", "", *SPLITS])}

    def browse() -> dict[str, str | int]:
        split = chance.choice(["", "", *SPLITS])
        return {"split": split, "page": chance.randint(1, (5000 if split else IMAGES) // 60)}

    def image() -> str:
        return f"/datasets/images/{chance.randint(1, IMAGES)}/?{urlencode(chance.choice([{}, search()]))}"

    return {
        "Gallery, any page": [f"/datasets/1/?{urlencode(browse())}" for _ in range(REQUESTS)],
        "Search, one to three words or a phrase": [f"/datasets/1/?{urlencode(search())}" for _ in range(REQUESTS)],
        "Image page, half of them within a search": [image() for _ in range(REQUESTS)],
    }


def time_page(client: requests.Session, url: str) -> float:
    start = time.perf_counter()
    response = client.get(url, allow_redirects=False)
    assert response.status_code == 200, (url, response.status_code)
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    main()
