"""The PostgreSQL features that bulk changes need and the ORM lacks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection, models

# Statistics matter only once a table is large.
ANALYZE_FROM_ROWS = 1000


@contextmanager
def lock_dataset(name: str) -> Iterator[None]:
    """Let one change to a dataset run at a time, even before the dataset exists.

    The lock is advisory, so readers and raters never wait for it. It belongs to the session, so that pictures can be
    converted for an hour without a transaction staying open.
    """
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [f"dataset {name}"])
    try:
        yield
    finally:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [f"dataset {name}"])


def try_to_lock_dataset(name: str) -> bool:
    """Take the same lock until the transaction ends, unless that would mean waiting."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [f"dataset {name}"])
        return cursor.fetchone()[0]


def copy_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    names = ", ".join(map(connection.ops.quote_name, columns))
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {model._meta.db_table} ({names}) FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def analyze(rows: int, *changed: type[models.Model]) -> None:
    """Tell the planner about new rows now: until autovacuum comes by, it would plan for empty tables."""
    if rows >= ANALYZE_FROM_ROWS:
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(model._meta.db_table for model in changed)}")
