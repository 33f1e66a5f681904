import argparse
from typing import Any

from django.core.management.base import BaseCommand, CommandParser


class ProductCommand(BaseCommand):
    """A command whose help shows only its own options, and which skips Django's developer checks."""

    requires_system_checks: Any = []

    def add_base_argument(self, parser: CommandParser, *args: Any, **kwargs: Any) -> None:
        kwargs["help"] = argparse.SUPPRESS
        parser.add_argument(*args, **kwargs)
