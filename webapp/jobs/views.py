from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from webapp.accounts.access import current_user
from webapp.jobs import actions
from webapp.jobs.models import Job


def job_list(request: HttpRequest) -> HttpResponse:
    jobs = Job.objects.select_related("user").defer("log", "settings")
    return render(request, "jobs/list.html", {"page": Paginator(jobs, 50).get_page(request.GET.get("page"))})


def detail(request: HttpRequest, job_id: int) -> HttpResponse:
    return render(request, "jobs/detail.html", {"job": get_object_or_404(Job, pk=job_id)})


def status(request: HttpRequest, job_id: int) -> HttpResponse:
    """The progress line that other pages embed. When the job ends, the page around it reloads."""
    job = get_object_or_404(Job, pk=job_id)
    response = render(request, "jobs/_status.html", {"job": job})
    if not job.is_active:
        response["HX-Refresh"] = "true"
    return response


@require_POST
def cancel(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    actions.check_permission(job, current_user(request))
    actions.cancel(job)
    return redirect(job)


@require_POST
def retry(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    actions.check_permission(job, current_user(request))
    actions.retry(job)
    return redirect(job)
