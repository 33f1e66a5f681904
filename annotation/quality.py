"""How each rater worked, and what in it deserves a second look. Nobody is excluded automatically."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from annotation.kinds import kind_of
from annotation.models import Answer, Probe, Rater, Study
from annotation.statistics.raters import FEWEST_SHARED, agreement_with_others, same_as_last

Purpose = Probe.Purpose
FAILED_CHECKS = 2
FEWEST_OF_MANY_FLAGS = 3
STRAIGHT_LINING = 0.8
SLOWEST_SPEEDER = 1 / 3  # of the other raters' median time
LEAST_AGREEMENT = 1 / 3  # of the other raters' median agreement, where that is itself clear
CLEAR_AGREEMENT = 0.3


@dataclass
class Marks:
    passed: int
    failed: int

    @property
    def total(self) -> int:
        return self.passed + self.failed


@dataclass
class Record:
    rater: Rater
    checks: Marks
    instructed: Marks  # the checks that are fair grounds for refusing payment
    repeats: Marks
    flags: int = 0
    seconds: float | None = None  # the median for an item
    minutes: float = 0  # on all items
    agreement: float | None = None
    same_as_last: float | None = None
    concerns: list[str] = field(default_factory=list)

    @property
    def flags_many(self) -> bool:
        return self.flags >= max(FEWEST_OF_MANY_FLAGS, self.rater.answered / 4)

    @property
    def deserves_payment(self) -> bool:
        return bool(self.rater.finished_at) and self.instructed.failed < FAILED_CHECKS and not self.flags_many


def records(study: Study) -> list[Record]:
    outcomes = Counter(Probe.objects.filter(rater__study=study).values_list("rater", "purpose", "passed"))

    def marks(rater: Rater, *purposes: str) -> Marks:
        return Marks(*(sum(outcomes[rater.pk, purpose, passed] for purpose in purposes) for passed in (True, False)))

    found = {
        rater.pk: Record(
            rater,
            checks=marks(rater, Purpose.INSTRUCTED, Purpose.WRONG_IMAGE),
            instructed=marks(rater, Purpose.INSTRUCTED),
            repeats=marks(rater, Purpose.REPEAT),
        )
        for rater in study.raters.select_related("user").order_by("number")
    }
    _read_answers(study, found)
    for record in found.values():
        record.concerns = _concerns(record, [r for r in found.values() if r is not record and not r.rater.excluded])
    return list(found.values())


def _read_answers(study: Study, found: dict[int, Record]) -> None:
    kind = kind_of(study)
    standing = study.answers.filter(rater__in=list(found)).exclude(status__in=Answer.PAST).order_by("pk")
    rows = list(standing.values_list("rater", "item", "values", "flipped", "milliseconds", "flag", "item__parent"))
    times: dict[int, list[float]] = {}
    for rater, _, _, _, milliseconds, flag, _ in rows:
        times.setdefault(rater, []).append(milliseconds / 1000)
        found[rater].flags += bool(flag)
    for rater, seconds in times.items():
        found[rater].seconds, found[rater].minutes = median(seconds), sum(seconds) / 60

    # The second stage asks another question, to which nearly every answer is the same.
    if not (rows := [row for row in rows if row[2] and not row[6]]):
        return
    raters, items, values = (np.array([row[column] for row in rows]) for column in range(3))
    pressed = np.array([kind.unflip(row[2]) if row[3] else row[2] for row in rows])
    for rater, agreement in agreement_with_others(raters, items, values, ordinal=kind.ordinal).items():
        found[rater].agreement = agreement
    for rater, record in found.items():
        record.same_as_last = same_as_last(pressed[raters == rater])


def _concerns(record: Record, others: list[Record]) -> list[str]:
    usual_time = median([r.seconds for r in others if r.seconds is not None] or [0])
    usual_agreement = median([r.agreement for r in others if r.agreement is not None] or [0])
    signs = {
        "Failed checks": record.checks.failed >= FAILED_CHECKS and record.checks.failed >= record.checks.total / 4,
        "Flags many items": record.flags_many,
        "Very fast": record.rater.answered >= FEWEST_SHARED and (record.seconds or 0) < SLOWEST_SPEEDER * usual_time,
        "Straight-lining": (record.same_as_last or 0) >= STRAIGHT_LINING,
        "Low agreement": record.agreement is not None
        and usual_agreement >= CLEAR_AGREEMENT
        and record.agreement < LEAST_AGREEMENT * usual_agreement,
    }
    return [sign for sign, shown in signs.items() if shown]
