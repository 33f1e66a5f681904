"""The changes of state that a job can go through."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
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


@transaction.atomic
def create_job(kind: str, title: str, settings: dict[str, Any], user: User | None, needs: Iterable[Job] = ()) -> Job:
    """A job that no worker has been told about, for a command to run in the foreground."""
    queue = KINDS[kind].queue
    job = Job.objects.create(
        kind=kind, title=title, queue=queue, settings=settings, user=user, heartbeat_at=timezone.now()
    )
    job.needs.add(*needs)
    return job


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
    if Job(pk=job_id).awaited.exists():
        return None
    taken = Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(
        state=Job.State.RUNNING, attempt=F("attempt") + 1, started_at=Now(), heartbeat_at=Now(), progress=0, note=""
    )
    return Job.objects.get(pk=job_id) if taken else None


def check_permission(job: Job, user: User) -> None:
    """Whoever may not start a kind of job may not stop it or start it again."""
    if job.kind in KINDS and KINDS[job.kind].admin_only and not user.is_admin:
        raise PermissionDenied


def pass_on(job: Job) -> None:
    """After a job has ended: call workers for the jobs that needed it, or fail those too."""
    for waiting in job.needed_by.filter(state=Job.State.QUEUED).order_by("pk"):
        _ring_or_fail(waiting)


def _ring_or_fail(job: Job) -> None:
    awaited = list(job.awaited)
    if lost := next((need for need in awaited if need.can_retry), None):
        error = f"It needs “{lost.title}”, which {'failed' if lost.state == Job.State.FAILED else 'was cancelled'}."
        row = Job.objects.filter(pk=job.pk, state=Job.State.QUEUED)
        row.update(state=Job.State.FAILED, error=error, started_at=None, finished_at=Now())
        pass_on(job)
    elif not awaited:
        ring(job)


def cancel(job: Job) -> None:
    row = Job.objects.filter(pk=job.pk)
    waiting = row.filter(state=Job.State.QUEUED).update(state=Job.State.CANCELLED, finished_at=Now())
    if not waiting and not row.filter(state=Job.State.RUNNING).update(cancel_requested=True):
        raise UserError("This job has already ended.")
    job.refresh_from_db()
    pass_on(job)


def cancel_steps(steps: Sequence[Job]) -> None:
    """The last goes first, so that none fails for want of an earlier one."""
    for step in reversed(steps):
        with suppress(UserError):
            cancel(step)


@transaction.atomic
def retry(job: Job) -> None:
    """Queue it again, with the jobs that it needs and those that failed for want of it."""
    if not _requeue(job):
        raise UserError("Only a job that failed or was cancelled can be tried again.")
    job.refresh_from_db()


def _requeue(job: Job) -> bool:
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
        return False
    for need in job.needs.all():
        _requeue(need)
    for blocked in job.needed_by.filter(state=Job.State.FAILED, started_at=None):
        if not any(need.can_retry for need in blocked.awaited):
            _requeue(blocked)
    ring(job)
    return True


@transaction.atomic
def sweep() -> None:
    """Requeue jobs whose worker has gone silent, and ring again for those that nobody took."""
    silent = Job.objects.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING], heartbeat_at__lt=Now() - SILENCE)
    for job in silent.select_for_update(skip_locked=True, no_key=True).order_by("pk"):
        job.refresh_from_db()  # It may just have failed with a job that it needs.
        if not job.is_active:
            continue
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
            _ring_or_fail(job)
        else:
            pass_on(job)
