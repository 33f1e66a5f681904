import sys
from typing import Any

from django.core.management.base import CommandParser

from webapp.errors import UserError
from webapp.management.base import ProductCommand
from webapp.services.supervisor import JOBS_AT_ONCE, supervise, worker_commands
from webapp.serving import read_queues


class Command(ProductCommand):
    help = "Start workers without the web server."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--queues", default=",".join(JOBS_AT_ONCE), help="default: %(default)s")

    def handle(self, *args: Any, queues: str, **options: Any) -> None:
        if not (names := read_queues(queues)):
            raise UserError("A worker needs a queue.")
        supervise(
            worker_commands(names),
            lambda: print(f"Working on {', '.join(names)}. Ctrl-C stops it.", file=sys.stderr),
        )
