"""The rating page's one exchange with the server: it sends an answer, if it has one, and gets its items.

All that a rater's browser learns about an item is built here.
"""

from typing import Any
from uuid import UUID

from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from annotation.answers import Submission, save_answer
from annotation.assignment import Held, hold_items, items_left, others_hold_items_for
from annotation.kinds import kind_of
from annotation.models import Rater, Study
from webapp.errors import UserError

LONGEST_FLAG = 500
LONGEST_TIME = 24 * 3600 * 1000


def sync(rater: Rater, message: dict[str, Any]) -> dict[str, Any]:
    """Call it in the rater's turn."""
    study = rater.study
    if message.get("answer") is not None:
        save_answer(rater, _submission(rater, message["answer"]))

    reply: dict[str, Any] = {"done": rater.answered, "items": [], "state": study.state}
    if rater.excluded:
        reply["state"] = "excluded"
    elif study.state == Study.State.OPEN:
        reply["items"] = [present(rater, held) for held in hold_items(rater)]
        if not reply["items"]:
            more = kind_of(study).may_add_items(study)
            reply["state"] = "more" if more else "waiting" if others_hold_items_for(rater) else "finished"
        elif message.get("count"):
            reply["left"] = len(reply["items"]) + items_left(rater)
    return reply


def present(rater: Rater, held: Held, picture_url: str | None = None) -> dict[str, Any]:
    kind = kind_of(rater.study)
    flipped = kind.is_flipped(rater, held.item, held.stage)
    item = {"id": ticket(rater, "item", held.item), "stage": held.stage, "texts": held.texts[:: -1 if flipped else 1]}
    if kind.screens(rater.study)[held.stage]["picture"]:
        item["picture"] = picture_url or reverse(
            "rating:picture", args=[rater.study_id, ticket(rater, "picture", held.image)]
        )
    return item


def ticket(rater: Rater, what: str, number: int) -> str:
    """Proof that this rater was handed this item or picture. It stays good when their lease has lapsed."""
    return f"{number}-{salted_hmac(what, f'{rater.pk} {number}', algorithm='sha256').hexdigest()[:20]}"


def redeem(rater: Rater, what: str, given: str) -> int | None:
    number = given.partition("-")[0]
    valid = number.isdecimal() and len(number) < 20 and constant_time_compare(given, ticket(rater, what, int(number)))
    return int(number) if valid else None


def _submission(rater: Rater, answer: Any) -> Submission:
    try:
        item = redeem(rater, "item", answer["item"])
        key, values = UUID(answer["key"]), answer.get("values", [])
        flag = answer.get("flag", "").replace("\0", "").strip()[:LONGEST_FLAG]
        milliseconds = min(max(int(answer.get("milliseconds", 0)), 0), LONGEST_TIME)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UserError("This answer is not in the form that the rating page sends.") from None
    if item is None:
        raise UserError("This item was not handed to you.")
    if not isinstance(values, list) or any(type(value) is not int for value in values):
        raise UserError("Answers must be whole numbers.")
    return Submission(item, key, values, flag, milliseconds)
