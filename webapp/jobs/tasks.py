import logging
import threading
from typing import Any

from celery.signals import worker_ready, worker_shutting_down
from django.db import DatabaseError, connection

from webapp.celery import app
from webapp.jobs.actions import claim, sweep
from webapp.jobs.supervisor import shutting_down, supervise

logger = logging.getLogger(__name__)
SWEEP_SECONDS = 5


@app.task(name="run_job")
def run_job(job_id: int) -> None:
    try:
        if not shutting_down.is_set() and (job := claim(job_id)):
            supervise(job)
    finally:
        connection.close()


@worker_ready.connect
def start_sweeping(**_: Any) -> None:
    threading.Thread(target=_keep_sweeping, daemon=True).start()


@worker_shutting_down.connect
def hand_jobs_back(**_: Any) -> None:
    shutting_down.set()


def _keep_sweeping() -> None:
    while not shutting_down.is_set():
        try:
            sweep()
        except DatabaseError as error:
            logger.warning("The database did not answer: %s", error)
            connection.close()
        shutting_down.wait(SWEEP_SECONDS)
