from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from webapp.datasets.formats.values import BadValue, to_text
from webapp.datasets.models import Dataset, System
from webapp.errors import UserError

# Told what is happening and the share of the work that is done. It may raise, which undoes the import.
Progress = Callable[[str, float], None]
# Opens the transaction that holds all of an import's writes. A job passes its own, which checks for cancellation.
Atomic = Callable[[], AbstractContextManager[Any]]


def ignore_progress(step: str, done: float) -> None:
    pass


@dataclass
class Report:
    dataset: Dataset
    summary: str
    notes: list[str] = field(default_factory=list)  # what was left out or is worth checking, and why
    system: System | None = None


def check_name(name: str, what: str) -> str:
    try:
        name = " ".join(to_text(name, f"{what}'s name", 100).split())
    except BadValue as error:
        raise UserError(f"{str(error).capitalize()}.") from None
    if not name:
        raise UserError(f"The {what} needs a name.")
    return name
