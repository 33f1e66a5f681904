"""Keeps slow results in the database, where every web process and worker finds them."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import orjson

from evaluation.scores.models import Board, Memo

Name = TypeVar("Name")
MOST_KEPT = 1000


def digest(*parts: Any) -> str:
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()[:32]


def recall(board: Board, keys: Mapping[Name, str], work_out: Callable[[Name], Any]) -> dict[Name, Any]:
    """`work_out(name)` for each name, as JSON gives it back. A name's key is a digest of all that its result needs."""
    known = dict(board.memos.filter(key__in=keys.values()).values_list("key", "value"))
    if new := {key: orjson.dumps(work_out(name)) for name, key in keys.items() if key not in known}:
        rows = [Memo(board=board, key=key, value=value) for key, value in sorted(new.items())]
        Memo.objects.bulk_create(rows, ignore_conflicts=True)
        board.memos.filter(pk__in=board.memos.order_by("-pk").values("pk")[MOST_KEPT:]).delete()
        known |= new
    return {name: orjson.loads(known[key]) for name, key in keys.items()}
