import sys
from typing import Any

from django.core.management.base import CommandParser

from webapp.errors import UserError
from webapp.management.base import ProductCommand
from webapp.services.supervisor import JOBS_AT_ONCE, supervise, worker_commands


class Command(ProductCommand):
    help = "Start workers without the web server."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--queues", default=",".join(JOBS_AT_ONCE), help="default: %(default)s")

    def handle(self, *args: Any, queues: str, **options: Any) -> None:
        names = list(dict.fromkeys(name.strip() for name in queues.split(",")))
        if unknown := [name for name in names if name not in JOBS_AT_ONCE]:
            raise UserError(f"There is no queue {unknown[0]!r}. The queues are {', '.join(JOBS_AT_ONCE)}.")
        supervise(
            worker_commands(names),
            lambda: print(f"Working on {', '.join(names)}. Ctrl-C stops it.", file=sys.stderr),
        )
