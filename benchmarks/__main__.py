"""Refresh the tables of docs/benchmarks.md.

What `python -m benchmarks.graphs speed` prints goes between the page's `<!-- graphs:speed -->` and `<!-- end -->`, so a
new part needs only that pair of markers.
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/benchmarks.md"
BLOCK = re.compile(r"<!-- (?!end -->)([\w:]+) -->.*?<!-- end -->", re.DOTALL)
HEADER = ["", "Measured", "Goal", "Peer", "Ratio"]
# Each unit's kind and size. A cost may be at most its goal, and a speed must be at least that.
UNITS = {"ms": ("time", 1e-3), "s": ("time", 1), "kB": ("memory", 1e3), "MB": ("memory", 1e6), "GB": ("memory", 1e9)}
UNITS |= {"×": ("speed", 1), "a second": ("speed", 1)}
QUANTITY = re.compile(rf"(\d[\d,]*(?:\.\d+)?) ?({'|'.join(UNITS)})(?!\w)")


def main() -> None:
    parts = BLOCK.findall(PAGE.read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="TOPIC[:PART]", help=f"by default all: {', '.join(parts)}")
    parser.add_argument("--lab", type=Path, help="keep the lab of `scale` in this folder, or use the one that is there")
    options = parser.parse_args()
    if unknown := [name for name in options.names if not choose(parts, [name])]:
        parser.error(f"there is no {unknown[0]}. The parts are: {', '.join(parts)}")

    left = []
    for part in choose(parts, options.names):
        topic, *arguments = part.split(":")
        if topic == "scale" and options.lab:
            arguments += ["--lab", str(options.lab.resolve())]
        started = time.monotonic()
        if rows := measure(topic, arguments):
            replace_table(PAGE, part, lay_out(rows))
        else:
            left.append(part)
        print(f"{part} took {time.monotonic() - started:.0f} s.", file=sys.stderr)
    if left:
        sys.exit(f"Left as they were, for the reasons above: {', '.join(left)}.")


def choose(parts: Sequence[str], names: Sequence[str]) -> list[str]:
    return [part for part in parts if not names or {part, part.partition(":")[0]} & set(names)]


def measure(topic: str, arguments: Sequence[str]) -> list[list[str]]:
    """The cells of each row that a topic prints, or nothing if it fails."""
    rows, command = [], [sys.executable, "-m", f"benchmarks.{topic}", *arguments]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            if line.startswith("|"):
                rows.append([cell.strip() for cell in line.strip()[1:-1].split("|")])
    return [] if process.returncode else rows


def replace_table(page: Path, part: str, table: str) -> None:
    block = f"<!-- {part} -->\n\n{table}\n\n<!-- end -->"
    text = BLOCK.sub(lambda found: block if found[1] == part else found[0], page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


def lay_out(rows: list[list[str]]) -> str:
    """Rows as `report.row` prints them get a header, and lose their empty columns. A whole table stays as it is."""
    if not any(row[0] == "---" for row in rows):
        full = [mark_miss(*row) for row in rows]
        used = [column for column in range(len(HEADER)) if any(row[column] for row in full)]
        rows = [[row[column] for column in used] for row in (HEADER, ["---"] * len(HEADER), *full)]
    return "\n".join(f"| {' | '.join(row)} |".replace("|  |", "| |") for row in rows)


def mark_miss(what: str, measured: str, goal: str = "", peer: str = "", ratio: str = "") -> list[str]:
    found, wanted = read_quantities(f"{ratio} {measured}"), read_quantities(goal)
    shared = found.keys() & wanted.keys()
    missed = any(found[kind] < wanted[kind] if kind == "speed" else found[kind] > wanted[kind] for kind in shared)
    return [what, f"**{measured}**" if missed else measured, goal, peer, ratio]


def read_quantities(text: str) -> dict[str, float]:
    """The first of each kind."""
    found = reversed(QUANTITY.findall(text))
    return {UNITS[unit][0]: float(number.replace(",", "")) * UNITS[unit][1] for number, unit in found}


if __name__ == "__main__":
    main()
