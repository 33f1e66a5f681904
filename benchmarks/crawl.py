"""Finds a lab's pages by following links, so that a new page is timed without being listed."""

import html
import re
from functools import partial
from statistics import median

from benchmarks.lab import Lab
from benchmarks.report import row, typical

LINK = re.compile(r'(?:<a [^>]*?href|hx-get)="(/[^"#]*)"')
# Downloads take as long as they are large, and the others would make the researcher someone else.
NOT_PAGES = re.compile(r"/(api|static|sign-in|join|return)/|[^?]*\.\w+($|\?)")


def kind_of(path: str) -> str:
    """Pages are of one kind if they differ only in ids and in their parameters' values."""
    return re.sub(r"=[^&]*", "", re.sub(r"\d+", "N", path))


def time_every_page(lab: Lab) -> dict[str, float]:
    """The seconds of one page of each kind."""
    waiting, kinds, times = ["/datasets/", "/studies/", "/jobs/"], set(), {}
    for path in waiting:
        if kind_of(path) not in kinds and not NOT_PAGES.match(path) and (page := lab.web.find(path)):
            kinds.add(kind_of(path))
            waiting += map(html.unescape, LINK.findall(page.decode()))
            times[path] = typical(partial(lab.web.get_page, path))
    return times


def report_slowest(what: str, times: dict[str, float], goal: str = "") -> None:
    row(f"{what}: the median of {len(times)} kinds", f"{1000 * median(times.values()):.0f} ms", goal)
    for path in sorted(times, key=times.__getitem__, reverse=True)[:3]:
        row(f"Among the slowest: `{path}`", f"{1000 * times[path]:.0f} ms", goal)
