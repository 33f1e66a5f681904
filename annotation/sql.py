"""Plain SQL for the path that every rating takes, where building a queryset costs more than running it."""

from typing import Any

from django.db import connection


def query(sql: str, **parameters: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []
