from django.conf import settings as django_settings
from django.db import models
from django.urls import reverse


class Job(models.Model):
    """Long work. This row is the truth about it; the broker only tells workers to come and look."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    kind = models.CharField(max_length=50)
    title = models.TextField()
    queue = models.CharField(max_length=20)
    settings = models.JSONField(default=dict)
    user = models.ForeignKey(django_settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    # A job is claimed only when these are done. It fails with them, and is tried again with them.
    needs = models.ManyToManyField("self", symmetrical=False, related_name="needed_by")

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    attempt = models.PositiveIntegerField(default=0, help_text="Rises with each claim; every write checks it.")
    losses = models.PositiveIntegerField(default=0, help_text="How often its worker vanished.")
    cancel_requested = models.BooleanField(default=False)

    progress = models.FloatField(default=0, help_text="From 0 to 1.")
    note = models.TextField(blank=True, help_text="What it is doing now.")
    log = models.TextField(blank=True)
    error = models.TextField(blank=True)
    result = models.JSONField(default=dict)

    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(help_text="The worker's last sign of life, or the last call for a worker.")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("jobs:detail", args=[self.pk])

    @property
    def is_active(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)

    @property
    def can_retry(self) -> bool:
        return self.state in (self.State.FAILED, self.State.CANCELLED)

    @property
    def awaited(self) -> models.QuerySet["Job"]:
        return self.needs.exclude(state=self.State.DONE)

    @property
    def seconds(self) -> float | None:
        return ((self.finished_at or self.heartbeat_at) - self.started_at).total_seconds() if self.started_at else None

    def while_claimed(self) -> models.QuerySet["Job"]:
        """This job's row, for as long as the attempt in hand is the one that runs."""
        return Job.objects.filter(pk=self.pk, attempt=self.attempt, state=self.State.RUNNING)
