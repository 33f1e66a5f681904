from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.expressions import RawSQL
from django.urls import reverse

from annotation.design import house_style
from webapp.datasets.models import Dataset, Image, Output, Reference, System


class Study(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="studies")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=20)
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    split = models.CharField(max_length=50, blank=True, help_text="Empty for every split.")
    image_count = models.PositiveIntegerField(default=0)
    item_count = models.PositiveIntegerField(default=0, help_text="Items that are asked in the first stage.")
    raters_per_item = models.PositiveSmallIntegerField()
    seed = models.PositiveIntegerField()
    criteria = models.JSONField(default=list, help_text="Each has a name, a definition and its points' descriptions.")
    instructions = models.TextField(blank=True)
    uniform_style = models.BooleanField(default=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("studies:results", args=[self.pk])

    def shown(self, caption: str) -> str:
        return house_style(caption) if self.uniform_style else caption


class Contender(models.Model):
    """A system in a study or, without one, a reference that stands as a system."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="contenders")
    name = models.CharField(max_length=100)
    system = models.ForeignKey(System, models.PROTECT, null=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_contender_a_name")]


class Item(models.Model):
    """One screen for a rater: an image and the texts exactly as they are shown."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="items")
    image = models.ForeignKey(Image, models.PROTECT, related_name="items")
    block = models.PositiveIntegerField(help_text="Lower blocks are handed out first.")
    texts = ArrayField(models.TextField())
    mix = ArrayField(models.BigIntegerField(), help_text="Its contenders, by which a rater's share is balanced.")
    active = models.BooleanField(default=True, help_text="Whether answers are wanted.")
    # A second-stage item follows up its parent, one of whose texts a majority chose.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children", db_index=False)
    chosen = models.PositiveSmallIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["parent", "chosen"], name="one_child_a_choice"),
        ]

    @property
    def stage(self) -> int:
        return 2 if self.parent_id else 1


class Credit(models.Model):
    """Where one of an item's texts came from. Systems that wrote the same caption each get one."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="credits")
    side = models.PositiveSmallIntegerField(default=0)
    contender = models.ForeignKey(Contender, models.CASCADE, null=True)
    output = models.ForeignKey(Output, models.PROTECT, null=True)
    reference = models.ForeignKey(Reference, models.PROTECT, null=True)
    text = models.TextField(help_text="As it was imported.")


class Invitation(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="invitations")
    secret = models.CharField(max_length=40, unique=True)
    revoked = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)


class Rater(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="raters")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="raters")
    number = models.PositiveIntegerField()
    excluded = models.BooleanField(default=False)
    joined_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField(null=True)
    answered = models.PositiveIntegerField(default=0)
    # What assignment remembers, so that it never reads a rater's history.
    block = models.PositiveIntegerField(default=0)
    last_image = models.BigIntegerField(null=True)
    tally = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "study"], name="one_rater_a_user"),
            models.UniqueConstraint(fields=["study", "number"], name="one_rater_a_number"),
        ]

    @property
    def pseudonym(self) -> str:
        return pseudonym(self.number)


def pseudonym(number: int) -> str:
    return f"rater-{number}"


class Answer(models.Model):
    """What a rater sent. Rows are only ever added, and nothing changes but their status."""

    class Status(models.TextChoices):
        COUNTED = "counted"
        FLAGGED = "flagged"  # the rater could not judge the item
        CORRECTED = "corrected"  # the rater sent another
        LATE = "late"  # others had filled the item's slots
        EXCLUDED = "excluded"  # its rater is
        WITHDRAWN = "withdrawn"  # its second-stage item lost the majority that opened it
        CLOSED = "closed"  # it arrived after the study closed

    PAST = [Status.CORRECTED, Status.CLOSED]  # statuses that never change again

    study = models.ForeignKey(Study, models.CASCADE, related_name="answers")
    item = models.ForeignKey(Item, models.CASCADE, related_name="answers", db_index=False)
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="answers")
    key = models.UUIDField(help_text="Chosen by the browser, so that sending twice stores once.")
    values = ArrayField(models.SmallIntegerField(), help_text="One a question, from 1, for the texts in item order.")
    points = models.PositiveSmallIntegerField()
    flag = models.TextField(blank=True)
    flipped = models.BooleanField(default=False)
    status = models.CharField(max_length=10, choices=Status)
    milliseconds = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "rater", "key"], name="one_answer_a_submission"),
            models.UniqueConstraint(
                fields=["item", "rater"], condition=~Q(status__in=["corrected", "closed"]), name="one_standing_answer"
            ),
            models.CheckConstraint(
                condition=RawSQL('1 <= ALL("values") AND points >= ALL("values")', [], models.BooleanField()),
                name="values_on_the_scale",
            ),
        ]


class Slot(models.Model):
    """One wanted judgement: free, held by a rater under a lease, or filled by the answer that counts."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="slots")
    item = models.ForeignKey(Item, models.CASCADE, related_name="slots", db_index=False)
    block = models.PositiveIntegerField()
    rater = models.ForeignKey(Rater, models.DO_NOTHING, null=True, related_name="slots", db_index=False)
    lease_until = models.DateTimeField(null=True)
    answer = models.OneToOneField(Answer, models.DO_NOTHING, null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "rater"], name="one_slot_a_rater"),
            models.CheckConstraint(condition=Q(answer=None) | Q(rater__isnull=False), name="answers_have_raters"),
        ]
        indexes = [
            models.Index(fields=["study", "block"], condition=Q(rater=None), name="free_slots"),
            models.Index(fields=["study", "rater"], condition=Q(rater__isnull=False, answer=None), name="held_slots"),
        ]
