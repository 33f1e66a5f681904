"""Inviting, enrolling and excluding raters."""

import secrets

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils.crypto import salted_hmac

from annotation.kinds import kind_of
from annotation.locks import changing
from annotation.models import Invitation, Item, Rater, Study
from annotation.slots import settle
from webapp.accounts.actions import create_user
from webapp.accounts.models import User
from webapp.links import public_link


def invite(study: Study) -> Invitation:
    return study.invitations.create(secret=secrets.token_hex(12))


def invitation_links(study: Study) -> dict[int, str]:
    valid = study.invitations.filter(revoked=False).order_by("pk")
    return {invitation.pk: public_link("rating:join", invitation.secret) for invitation in valid}


@transaction.atomic
def enrol(study: Study, user: User | None, name: str = "") -> Rater:
    """Make the user a rater of the study, or a newcomer an annotator first."""
    user = user or create_user(f"annotator-{secrets.token_hex(5)}", User.Role.ANNOTATOR, name)
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)  # one number a rater
    last = study.raters.aggregate(last=Max("number", default=0))["last"]
    return Rater.objects.get_or_create(study=study, user=user, defaults={"number": last + 1})[0]


def personal_secret(rater: Rater) -> str | None:
    """What lets an annotator without a password back in. It ends when they get one, or when an admin resets it."""
    user = rater.user
    if user.is_researcher or user.has_usable_password() or not user.is_active:
        return None
    return salted_hmac("personal link", f"{rater.pk} {user.password}", algorithm="sha256").hexdigest()[:32]


def personal_link(rater: Rater) -> str | None:
    secret = personal_secret(rater)
    return secret and public_link("rating:return", rater.pk, secret)


def set_excluded(rater: Rater, excluded: bool) -> None:
    """Take a rater's answers out of the results and reopen their items, or undo that. No answer is deleted."""
    study = rater.study
    with changing(study):
        rater.excluded = excluded
        rater.save(update_fields=["excluded"])
        study.slots.filter(rater=rater, answer=None).update(rater=None, lease_until=None)
        resettle(study, study.items.filter(answers__rater=rater))


def resettle(study: Study, items: QuerySet[Item]) -> None:
    for pk in list(items.order_by("pk").values_list("pk", flat=True).distinct()):
        settle(study, Item.objects.get(pk=pk))  # read afresh: its parent's gate may just have moved
        kind_of(study).follow_up(study, pk)
