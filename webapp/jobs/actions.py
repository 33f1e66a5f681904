"""The changes of state that a job can go through."""

import logging
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from webapp.accounts.models import User
from webapp.errors import UserError
from webapp.jobs.kinds import KINDS
from webapp.jobs.models import Job

logger = logging.getLogger(__name__)
SILENCE = timedelta(seconds=30)  # after which a worker counts as lost, and a waiting job is announced again
MOST_LOSSES = 3


def create_job(kind: str, title: str, settings: dict[str, Any], user: User | None) -> Job:
    """A job that no worker has been told about, for a command to run in the foreground."""
    queue = KINDS[kind].queue
    return Job.objects.create(
        kind=kind, title=title, queue=queue, settings=settings, user=user, heartbeat_at=timezone.now()
    )


def start_job(kind: str, title: str, settings: dict[str, Any], user: User | None) -> Job:
    job = create_job(kind, title, settings, user)
    ring(job)
    return job


def ring(job: Job) -> None:
    def send() -> None:
        from kombu.exceptions import OperationalError

        from webapp.celery import app

        try:
            app.send_task(
                "run_job", [job.pk], queue=job.queue, expires=SILENCE.total_seconds(), retry=False, ignore_result=True
            )
        except OperationalError as error:
            logger.warning("The broker did not answer (%s). Job %s will start when it does.", error, job.pk)

    transaction.on_commit(send)


@transaction.atomic
def claim(job_id: int) -> Job | None:
    """Take a waiting job. Of several workers that hear of it, one gets it."""
    taken = Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(
        state=Job.State.RUNNING, attempt=F("attempt") + 1, started_at=Now(), heartbeat_at=Now(), progress=0, note=""
    )
    return Job.objects.get(pk=job_id) if taken else None


def cancel(job: Job) -> None:
    row = Job.objects.filter(pk=job.pk)
    waiting = row.filter(state=Job.State.QUEUED).update(state=Job.State.CANCELLED, finished_at=Now())
    if not waiting and not row.filter(state=Job.State.RUNNING).update(cancel_requested=True):
        raise UserError("This job has already ended.")
    job.refresh_from_db()


def retry(job: Job) -> None:
    fresh = {
        "cancel_requested": False,
        "losses": 0,
        "error": "",
        "progress": 0,
        "started_at": None,
        "finished_at": None,
    }
    row = Job.objects.filter(pk=job.pk, state__in=[Job.State.FAILED, Job.State.CANCELLED])
    if not row.update(state=Job.State.QUEUED, heartbeat_at=Now(), **fresh):
        raise UserError("Only a job that failed or was cancelled can be tried again.")
    job.refresh_from_db()
    ring(job)


@transaction.atomic
def sweep() -> None:
    """Requeue jobs whose worker has gone silent, and ring again for those that nobody took."""
    silent = Job.objects.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING], heartbeat_at__lt=Now() - SILENCE)
    for job in silent.select_for_update(skip_locked=True, no_key=True).order_by("pk"):
        if job.state == Job.State.RUNNING:
            job.losses += 1
            job.log += "Its worker went silent.\n"
            if job.cancel_requested:
                job.state, job.finished_at = Job.State.CANCELLED, timezone.now()
            elif job.losses >= MOST_LOSSES:
                job.state, job.finished_at = Job.State.FAILED, timezone.now()
                job.error = f"Its worker vanished {job.losses} times. The machine may be running out of memory."
            else:
                job.state = Job.State.QUEUED
        job.heartbeat_at = Now()
        job.save()
        if job.state == Job.State.QUEUED:
            ring(job)
