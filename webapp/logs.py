"""Marks each log line with the request and the job that it belongs to, hides secrets, and keeps outages short."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

from django.db import OperationalError

_ids: ContextVar[Mapping[str, object]] = ContextVar("ids", default=MappingProxyType({}))


@contextmanager
def labelled(**ids: object) -> Iterator[None]:
    token = _ids.set({name: value for name, value in ids.items() if value})
    try:
        yield
    finally:
        _ids.reset(token)


def request_id() -> str:
    """In a job, that of the request which started it."""
    return str(_ids.get().get("request", ""))


def add_ids(record: logging.LogRecord) -> bool:
    record.ids = "".join(f" {name}={value}" for name, value in _ids.get().items())
    return True


def hide_secrets(record: logging.LogRecord) -> bool:
    """Django names the path of a request that failed, and that of a link would let the log's reader in."""
    if match := getattr(getattr(record, "request", None), "resolver_match", None):
        for name in match.kwargs.keys() & {"secret", "ticket"}:
            record.msg, record.args = record.getMessage().replace(f"/{match.kwargs[name]}/", f"/<{name}>/"), None
    return True


def shorten_outages(record: logging.LogRecord) -> bool:
    """While the database is away every rater's page keeps trying, and a traceback for each try would fill the disk."""
    error = record.exc_info and record.exc_info[1]
    if isinstance(error, OperationalError):
        record.msg, record.args = f"{record.getMessage()}: {' '.join(str(error).split())}", None
        record.exc_info = record.exc_text = None
    return True
