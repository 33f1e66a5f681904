"""The rater's pages."""

from typing import Any

import orjson
from django.contrib.auth import login
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_GET, require_POST

from annotation import sync
from annotation.assignment import describe
from annotation.forms import JoinForm
from annotation.kinds import kind_of
from annotation.locks import turn
from annotation.models import Invitation, Rater, Study
from annotation.raters import enrol, personal_link, personal_secret
from webapp.accounts.access import current_user, public, signed_in
from webapp.accounts.models import User
from webapp.datasets.models import Image
from webapp.datasets.storage import picture_response
from webapp.errors import UserError

PREVIEW_ITEMS = 10


@public
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Shows the instructions. Only pressing Start enrols anyone, since chat programs fetch links too."""
    invitation = Invitation.objects.select_related("study").filter(secret=secret).first()
    user = request.user if isinstance(request.user, User) else None
    if invitation and user and invitation.study.raters.filter(user=user).exists():
        return redirect("rating:page", invitation.study_id)
    if not invitation or invitation.revoked:
        return _dead_link(request, "This invitation is not valid")

    study, form = invitation.study, JoinForm(request.POST if request.method == "POST" else None)
    if study.state == Study.State.OPEN and form.is_valid():
        rater = enrol(study, user, form.cleaned_data["name"])
        if not user:
            login(request, rater.user)
        return redirect("rating:page", study.pk)
    return render(request, "annotation/join.html", _briefing(study) | {"form": form})


@public
@require_GET
def come_back(request: HttpRequest, rater_id: int, secret: str) -> HttpResponse:
    rater = Rater.objects.select_related("user").filter(pk=rater_id).first()
    expected = rater and personal_secret(rater)
    if not rater or not expected or not constant_time_compare(secret, expected):
        return _dead_link(request, "This personal link is not valid")
    login(request, rater.user)
    return redirect("rating:page", rater.study_id)


def _dead_link(request: HttpRequest, title: str) -> HttpResponse:
    message = "Check that you copied all of it, or ask the person who runs the study for a new one."
    return render(request, "error.html", {"title": title, "message": message}, status=404)


@signed_in
def my_studies(request: HttpRequest) -> HttpResponse:
    raters = current_user(request).raters.select_related("study").order_by("-pk")
    return render(request, "annotation/my_studies.html", {"rows": [(r, kind_of(r.study)) for r in raters]})


@signed_in
def page(request: HttpRequest, study_id: int) -> HttpResponse:
    with turn(study_id, current_user(request).pk) as rater:
        reply = sync.sync(rater, {"count": True})
    link = personal_link(rater)
    config = {
        "reply": reply,
        "rater": sync.ticket(rater, "rater", rater.pk),
        "syncUrl": reverse("rating:sync", args=[study_id]),
    }
    return _rating_page(request, rater.study, config, personal_link=link)


def preview(request: HttpRequest, study_id: int) -> HttpResponse:
    """The rating page on a few items, for a researcher. It claims and stores nothing."""
    study = get_object_or_404(Study, pk=study_id)
    nobody = Rater(pk=0, study=study, number=0)
    sample = study.items.filter(active=True, parent=None).order_by("pk").values_list("pk", flat=True)[:PREVIEW_ITEMS]
    held = describe(list(sample))
    if len(kind_of(study).screens(study)) > 1:
        held = [item._replace(stage=stage) for item in held[: PREVIEW_ITEMS // 2] for stage in (1, 2)]
    items = [
        sync.present(nobody, item, reverse("datasets:picture", args=[item.image])) | {"id": str(number)}
        for number, item in enumerate(held)
    ]
    reply = {"items": items, "done": 0, "left": len(items), "state": "preview"}
    return _rating_page(request, study, {"reply": reply}, preview=True)


def _briefing(study: Study) -> dict[str, Any]:
    return {"study": study, "kind": kind_of(study), "screens": kind_of(study).screens(study)}


def _rating_page(request: HttpRequest, study: Study, config: dict[str, Any], **context: Any) -> HttpResponse:
    response = render(request, "annotation/rate.html", _briefing(study) | context | {"config": config})
    response["Cache-Control"] = "no-store"  # going back must not bring back items that are already answered
    return response


@signed_in
@require_POST
def exchange(request: HttpRequest, study_id: int) -> HttpResponse:
    try:
        message = dict(orjson.loads(request.body))
    except (TypeError, ValueError):
        raise UserError("The request must be a JSON object.") from None
    with turn(study_id, current_user(request).pk) as rater:
        if message.get("rater") != sync.ticket(rater, "rater", rater.pk):
            return HttpResponse(status=401)  # somebody else has signed in since the page was opened
        reply = sync.sync(rater, message)
    # Only now, after the commit, does the page hear that its answer is safe.
    return HttpResponse(orjson.dumps(reply), content_type="application/json")


@signed_in
@require_GET
def picture(request: HttpRequest, study_id: int, ticket: str) -> HttpResponseBase:
    rater = get_object_or_404(Rater, study=study_id, user=current_user(request), excluded=False)
    if (image := sync.redeem(rater, "picture", ticket)) is None:
        raise Http404
    return picture_response(get_object_or_404(Image, pk=image).picture)
