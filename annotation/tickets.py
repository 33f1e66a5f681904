"""The names by which a rater's browser knows items and pictures.

A ticket proves that this rater was handed the thing, even after their lease has lapsed. It also hides the number
inside, which would tell an attention check or a repeat from any other item.
"""

import re

from django.utils.crypto import constant_time_compare, salted_hmac

from annotation.models import Rater


def issue(rater: Rater, what: str, number: int) -> str:
    seal = salted_hmac(what, f"{rater.pk} {number}", algorithm="sha256").hexdigest()[:20]
    return f"{seal}{(number % 2**64) ^ _pad(seal):016x}"


def redeem(rater: Rater, what: str, ticket: str) -> int | None:
    if not re.fullmatch(r"[0-9a-f]{36}", ticket):
        return None
    number = int.from_bytes((int(ticket[20:], 16) ^ _pad(ticket[:20])).to_bytes(8), signed=True)
    return number if constant_time_compare(ticket, issue(rater, what, number)) else None


def _pad(seal: str) -> int:
    return int.from_bytes(salted_hmac("ticket pad", seal, algorithm="sha256").digest()[:8])
