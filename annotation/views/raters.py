"""The researcher's page of a study's invitations and raters."""

from django.core.paginator import Paginator
from django.db.models import Aggregate, Count, FloatField, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation import raters
from annotation.models import Answer, Invitation, Rater, Study
from annotation.views.studies import study_context


class Median(Aggregate):
    template = "percentile_cont(0.5) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = FloatField()


def rater_list(request: HttpRequest, study_id: int) -> HttpResponse:
    context = study_context(study_id)
    study = context["study"]
    page = Paginator(study.raters.select_related("user").order_by("number"), 50).get_page(request.GET.get("page"))
    work = (
        study.answers.filter(rater__in=[rater.pk for rater in page])
        .exclude(status__in=Answer.PAST)
        .values("rater")
        .annotate(flags=Count("pk", filter=~Q(flag="")), seconds=Median("milliseconds") / 1000.0)
    )
    by_rater = {row["rater"]: row for row in work}
    rows = [(rater, by_rater.get(rater.pk), raters.personal_link(rater)) for rater in page]
    context |= {"page": page, "rows": rows, "links": raters.invitation_links(study)}
    return render(request, "annotation/raters.html", context)


@require_POST
def invite(request: HttpRequest, study_id: int) -> HttpResponse:
    raters.invite(get_object_or_404(Study, pk=study_id))
    return redirect("studies:raters", study_id)


@require_POST
def revoke(request: HttpRequest, study_id: int, invitation_id: int) -> HttpResponse:
    Invitation.objects.filter(study=study_id, pk=invitation_id).update(revoked=True)
    return redirect("studies:raters", study_id)


@require_POST
def exclude(request: HttpRequest, study_id: int, rater_id: int) -> HttpResponse:
    raters.set_excluded(get_object_or_404(Rater, study=study_id, pk=rater_id), request.POST.get("excluded") == "yes")
    return redirect("studies:raters", study_id)
