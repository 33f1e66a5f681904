"""Hands slots to raters. Nothing here waits for a lock, and its cost does not grow with the study."""

from datetime import timedelta
from typing import NamedTuple

from annotation.design import Candidate, rank
from annotation.models import Rater
from annotation.sql import query

LEASE = timedelta(minutes=10)
HELD_AT_ONCE = 2  # the item on screen and the one behind it
MOST_COUNTED = 2000

# OFFSET 0 keeps each test an index probe: as a join, it could read the rater's whole history.
_NEW_TO_RATER = """
    NOT EXISTS (SELECT FROM annotation_slot mine WHERE mine.item_id = s.item_id AND mine.rater_id = %(rater)s OFFSET 0)
    AND NOT EXISTS (
        SELECT FROM annotation_answer a
        WHERE a.item_id = s.item_id AND a.rater_id = %(rater)s AND a.status <> 'closed' OFFSET 0
    )"""
_FREE = "s.rater_id IS NULL"
_HELD = "s.rater_id IS NOT NULL AND s.answer_id IS NULL"
_LAPSED = f"{_HELD} AND s.lease_until < now()"


class Held(NamedTuple):
    item: int
    image: int
    stage: int
    texts: list[str]


def hold_items(rater: Rater) -> list[Held]:
    """Renew the rater's leases and claim slots until they hold enough. Call it in the rater's turn."""
    kept = query(
        f"""UPDATE annotation_slot SET lease_until = now() + %(lease)s WHERE id IN (
            SELECT id FROM annotation_slot s WHERE study_id = %(study)s AND rater_id = %(rater)s AND {_HELD}
            FOR UPDATE SKIP LOCKED
        ) RETURNING item_id""",
        study=rater.study_id,
        rater=rater.pk,
        lease=LEASE,
    )
    items = sorted(item for (item,) in kept)
    while len(items) < HELD_AT_ONCE and (item := _claim(rater)):
        items.append(item)
    return describe(items)


def describe(items: list[int]) -> list[Held]:
    rows = query(
        """SELECT id, image_id, CASE WHEN parent_id IS NULL THEN 1 ELSE 2 END, texts
        FROM annotation_item WHERE id = ANY(%(items)s::bigint[])""",
        items=items,
    )
    return sorted(map(Held._make, rows), key=lambda held: items.index(held.item))


def _claim(rater: Rater) -> int | None:
    # Onward from the rater's block; then whatever reopened behind them; and only then work that somebody has left,
    # since they may be back from lunch before it comes to that.
    for available, block in ((_FREE, rater.block), (_FREE, 0), (_LAPSED, 0)):
        while found := _first_block(rater, available, block):
            block = found[0][0]
            candidates = [Candidate(*row[1:]) for row in found]
            for choice in rank(candidates, rater.tally, rater.last_image, (rater.study.seed, rater.number)):
                if _take(rater, available, choice.item):
                    rater.block, rater.last_image = block, choice.image
                    rater.tally |= {str(system): rater.tally.get(str(system), 0) + 1 for system in choice.mix}
                    return choice.item
            block += 1
    return None


def _first_block(rater: Rater, available: str, block: int) -> list[tuple[int, int, int, list[int]]]:
    return query(
        f"""SELECT i.block, i.id, i.image_id, i.mix
        FROM (
            SELECT DISTINCT item_id FROM annotation_slot s WHERE study_id = %(study)s AND {available} AND block = (
                SELECT block FROM annotation_slot s
                WHERE study_id = %(study)s AND {available} AND block >= %(block)s AND {_NEW_TO_RATER}
                ORDER BY block LIMIT 1
            ) OFFSET 0
        ) s, LATERAL (SELECT * FROM annotation_item WHERE id = s.item_id OFFSET 0) i
        WHERE {_NEW_TO_RATER}""",
        study=rater.study_id,
        rater=rater.pk,
        block=block,
    )


def _take(rater: Rater, available: str, item: int) -> bool:
    return bool(
        query(
            # Asking by item alone keeps the planner off the indexes of all free or held slots.
            f"""UPDATE annotation_slot SET rater_id = %(rater)s, lease_until = now() + %(lease)s WHERE id = (
                SELECT id FROM annotation_slot s WHERE item_id = %(item)s AND ({available}) IS TRUE
                LIMIT 1 FOR UPDATE SKIP LOCKED
            ) RETURNING id""",
            rater=rater.pk,
            item=item,
            lease=LEASE,
        )
    )


def others_hold_items_for(rater: Rater) -> bool:
    """Whether an item that this rater could judge may yet come free."""
    return any(
        query(
            f"SELECT 1 FROM annotation_slot s WHERE study_id = %(study)s AND {unanswered} AND {_NEW_TO_RATER} LIMIT 1",
            study=rater.study_id,
            rater=rater.pk,
        )
        for unanswered in (_HELD, _FREE)  # a free slot was skipped if somebody had it locked
    )


def items_left(rater: Rater) -> int:
    """The most that the rater could still be given, beyond what they hold. Other raters may take some first."""
    ((slots, items),) = query(
        f"""SELECT count(*), count(DISTINCT item_id) FROM (
            SELECT item_id FROM annotation_slot s
            WHERE study_id = %(study)s AND {_FREE} AND block >= %(block)s AND {_NEW_TO_RATER}
            ORDER BY block LIMIT %(most)s
        ) s""",
        study=rater.study_id,
        rater=rater.pk,
        block=rater.block,
        most=MOST_COUNTED,
    )
    return items if slots < MOST_COUNTED else max(items, rater.study.item_count - rater.answered - HELD_AT_ONCE)
