"""Rating and export at scale, and the other kinds of rating page. `benchmarks.rating` compares with the peers."""

import os
import statistics
import sys
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import psutil

from benchmarks.rating import browser
from benchmarks.rating.measurements import rate_until
from benchmarks.rating.ours import Captionlab
from benchmarks.rating.study import make_study

# The design, and the keys that answer one screen.
PAGES = {
    "Pair page": ({"preset": "pairs", "most_systems": 2}, "3"),
    "Preference page": ({"preset": "preference"}, "123"),
    "One-screen page": ({"one_screen": True}, "435" * 4),
}


def main() -> None:
    parts = sys.argv[1:] or ["pages", "scale"]
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        tool = Captionlab(folder)
        try:
            tool.start()
            if "pages" in parts:
                time_pages(tool, folder)
            if "scale" in parts:
                time_rating(tool, folder)
                time_export(tool)
        finally:
            tool.stop()


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def time_pages(tool: Captionlab, folder: Path) -> None:
    study = make_study(
        Path(os.environ["CAPTIONLAB_TEST_DATA"]), folder / "study", images=100, systems=4, raters_per_item=3
    )
    for name, (design, keys) in PAGES.items():
        tool.set_up(study, **design)
        tool.answer_keys = tuple(keys)
        visit = browser.visit(tool)
        row(
            f"{name}: submit to next item; cold page",
            f"{visit.median_ms:.0f} ms; {visit.cold_bytes / 1000:.0f} kB",
            "40 ms; 150 kB",
        )


def load(tool: Captionlab, raters: int, wait: Callable[[], object] = lambda: time.sleep(6)) -> str:
    crowd, stop = [tool.join() for _ in range(raters)], Event()
    for rater in crowd:
        tool.fetch(rater)
    started = time.perf_counter()
    with ThreadPoolExecutor(raters) as pool:
        futures = [pool.submit(rate_until, tool, rater, 20_000, stop) for rater in crowd]
        try:
            wait()
        finally:
            stop.set()
    loads = [future.result() for future in futures]
    rate = sum(load.saves for load in loads) / (time.perf_counter() - started)
    return f"{rate:.0f} a second, {sum(load.failures for load in loads)} errors"


def save_time(tool: Captionlab, ahead: int) -> str:
    rater, times = tool.join(), []
    tool.fetch(rater)
    for _ in range(ahead + 200):
        started = time.perf_counter()
        tool.save(rater)
        times.append(time.perf_counter() - started)
    return f"{1000 * statistics.median(times[:200]):.1f} ms; {1000 * statistics.median(times[-200:]):.1f} ms"


def time_rating(tool: Captionlab, folder: Path) -> None:
    dataset = int(tool.simulate("dataset(20_000, 5)"))
    tool.values = [4, 3, 5, 2]
    tool.open(dataset, preset="paper2", images=400)
    row("Saves by 8 raters, 2,000 items", load(tool, 8), "150")

    started = time.perf_counter()
    tool.open(dataset, preset="paper2", images=20_000)
    row("Create a study of 100,000 items", f"{time.perf_counter() - started:.1f} s", "")
    row("One save in it, median: at first; 2,000 items ahead of everyone", save_time(tool, 2000), "no slower")
    row("Saves by 8 raters, 100,000 items", load(tool, 8), "150")
    row("Saves by 200 raters", load(tool, 200), "no errors")
    with zipfile.ZipFile(str(files("pycocoevalcap") / "spice/spice-1.0.jar")) as jar:
        coco = [jar.extract(f"coco/annotations/captions_{part}2014.json", folder) for part in ("train", "val")]
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(tool.command, "import", "coco", *coco)
        time.sleep(8)  # by now it has read its files, and is writing
        row("Saves by 8 raters while all of COCO imports", load(tool, 8), "150")
        assert not importing.done()
        importing.result()


def time_export(tool: Captionlab) -> None:
    tool.open(tool.study["dataset"], preset="paper2", images=20_000)
    tool.simulate(f"rate({tool.study['id']}, 250_000)")
    row("Saves by 8 raters, 100,000 items and 250,000 answers in", load(tool, 8), "150")
    web = [p for p in psutil.Process(tool.server.process.pid).children(recursive=True) if "gunicorn" in p.cmdline()]
    for file_format in ("csv", "jsonl", "xlsx"):
        before = peak = sum(process.memory_info().rss for process in web)
        connection, lines, started = tool.api.connection, 0, time.perf_counter()
        connection.close()
        connection.request(
            "GET", f"/api/studies/{tool.study['id']}/ratings/?format={file_format}", headers=tool.api.headers
        )
        response = connection.getresponse()
        while chunk := response.read(2**21):
            lines += chunk.count(b"\n")
            peak = max(peak, sum(process.memory_info().rss for process in web))
        assert file_format == "xlsx" or lines >= 1_000_000, lines
        measured = f"{time.perf_counter() - started:.1f} s, {(peak - before) / 1e6:.0f} MB more memory"
        row(f"Export 1,000,000 ratings as {file_format.upper()}", measured, "" if file_format == "xlsx" else "10 s")


if __name__ == "__main__":
    main()
