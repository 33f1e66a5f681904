from typing import TypeVar

from django.db.models import Model

from webapp.errors import UserError
from webapp.jobs.kinds import Run

Row = TypeVar("Row", bound=Model)


def find_row(job: Run, model: type[Row], setting: str) -> Row:
    """The row that a job's settings name, which may have gone since the job was queued."""
    if row := model._default_manager.filter(pk=job.settings[setting]).first():
        return row
    raise UserError(f"The {'run' if setting == 'phase' else model._meta.verbose_name} has been deleted.")
