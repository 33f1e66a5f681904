"""Finds a lab's pages by following links, so that a new page is timed without being listed."""

import html
import re
from statistics import median

from benchmarks.lab import Lab
from benchmarks.report import row, timed

LINK = re.compile(r'(?:<a [^>]*?href|hx-get)="(/[^"#]*)"')
# Downloads take as long as they are large, and the others would make the researcher someone else.
NOT_PAGES = re.compile(r"/(api|static|sign-in|join|return)/|[^?]*\.\w+($|\?)")
VISITS = 3


def kind_of(path: str) -> str:
    """Pages are of one kind if they differ only in ids and in their parameters' values."""
    return re.sub(r"=[^&]*", "", re.sub(r"\d+", "N", path))


def time_every_page(lab: Lab) -> dict[str, float]:
    """For one page of each kind, the median seconds of a few visits after the first."""
    waiting, kinds, times = ["/datasets/", "/studies/", "/jobs/"], set(), {}
    for path in waiting:
        if kind_of(path) not in kinds and not NOT_PAGES.match(path):
            kinds.add(kind_of(path))
            page = lab.web.get(path).decode()
            if lab.web.status == 200:
                waiting += map(html.unescape, LINK.findall(page))
                times[path] = median(timed(lambda path=path: lab.web.get_page(path))[0] for _ in range(VISITS))
    return times


def report_slowest(what: str, times: dict[str, float], goal: str = "") -> None:
    row(f"{what}: the median of {len(times)} kinds", f"{1000 * median(times.values()):.0f} ms", goal)
    for path in sorted(times, key=times.__getitem__, reverse=True)[:3]:
        row(f"Among the slowest: `{path}`", f"{1000 * times[path]:.0f} ms", goal)
