from typing import Any

from django.db import transaction
from tqdm import tqdm

from webapp.errors import UserError
from webapp.jobs.actions import claim, create_job
from webapp.jobs.models import Job
from webapp.jobs.supervisor import supervise


def run_in_foreground(kind: str, title: str, settings: dict[str, Any]) -> Job:
    """Run a job from a command, with a progress bar and without a worker. Raise unless it succeeds."""
    with transaction.atomic():
        job = claim(create_job(kind, title, settings, user=None).pk)
    assert job
    layout = "{percentage:3.0f}% {bar:24} {elapsed} {desc}"
    with tqdm(total=1, bar_format=layout, leave=False, disable=None) as bar:

        def show(job: Job) -> None:
            bar.n = job.progress
            bar.set_description_str(job.note)

        supervise(job, show)
    if job.state != Job.State.DONE:
        raise UserError(job.error or "Stopped before the end.")
    return job
