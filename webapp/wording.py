"""Lists and counts in messages."""

from collections.abc import Iterable, Sequence
from itertools import islice


def some(names: Iterable[str], most: int = 3) -> str:
    """The first few names, for a message."""
    first = list(islice(names, most + 1))
    return ", ".join(first[:most]) + (", …" if len(first) > most else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)
