"""What every topic shares: its data, its parts, its clock and the rows that it prints."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median, quantiles
from typing import Any


def data_folder() -> Path:
    if not os.environ.get("CAPTIONLAB_TEST_DATA"):
        sys.exit("Set CAPTIONLAB_TEST_DATA to the folder of real data.")
    return Path(os.environ["CAPTIONLAB_TEST_DATA"]).resolve()


def run_parts(*parts: Callable[[Path], None]) -> None:
    """Run those that the command line names, or all."""
    named = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(named):
        sys.exit(f"There is no part {unknown.pop()!r}. The parts are: {', '.join(named)}.")
    for name in sys.argv[1:] or named:
        named[name](data_folder())


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def typical(work: Callable[[], Any]) -> float:
    """The median seconds of three runs, so that a slow first one does not count."""
    return median(timed(work)[0] for _ in range(3))


def row(what: str, measured: str, goal: str = "", peer: str = "", ratio: str = "") -> None:
    print(f"| {what} | {measured} | {goal} | {peer} | {ratio} |", flush=True)


def percentile_row(what: str, seconds: Sequence[float], goal: str = "") -> None:
    high = quantiles(seconds, n=20, method="inclusive")[-1]
    row(
        f"{what}, 95th percentile of {len(seconds)}",
        f"{1000 * high:.0f} ms (median {1000 * median(seconds):.0f})",
        goal,
    )
