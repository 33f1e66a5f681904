"""The researcher's pages for consent, checks, practice and crowds."""

from typing import Any

from django.contrib import messages
from django.forms import ModelForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotation.examples import add_example
from annotation.forms.settings import CrowdForm, ExampleForm, QualityForm
from annotation.models import Example, Study
from annotation.quality import records
from annotation.raters import invitation_links
from annotation.studies import configure
from annotation.views.studies import study_context
from webapp.errors import UserError


def quality(request: HttpRequest, study_id: int) -> HttpResponse:
    context = study_context(study_id)
    context["examples"] = context["study"].examples.select_related("image").order_by("purpose", "pk")
    return _settings_page(request, QualityForm, "annotation/quality.html", context)


def crowd(request: HttpRequest, study_id: int) -> HttpResponse:
    context = study_context(study_id)
    study = context["study"]
    workers = [record for record in records(study) if record.rater.worker_id] if study.id_parameter else []
    if study.id_parameter and (link := next(iter(invitation_links(study).values()), None)):
        placeholder = "{{%PROLIFIC_PID%}}" if study.id_parameter == "PROLIFIC_PID" else "WORKER-ID"
        context["link"] = f"{link}?{study.id_parameter}={placeholder}"
    context |= {
        "workers": workers,
        "approved": [record.rater.worker_id for record in workers if record.deserves_payment],
    }
    return _settings_page(request, CrowdForm, "annotation/crowd.html", context)


def _settings_page(
    request: HttpRequest, form_class: type[ModelForm[Study]], template: str, context: dict[str, Any]
) -> HttpResponse:
    form = form_class(request.POST or None, instance=Study.objects.get(pk=context["study"].pk))
    if form.is_valid():
        try:
            configure(context["study"], **form.cleaned_data)
        except UserError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, "Settings saved.")
            return redirect(request.path)
    return render(request, template, context | {"form": form})


def new_example(request: HttpRequest, study_id: int) -> HttpResponse:
    context = study_context(study_id)
    study = context["study"]
    pictured = study.dataset.images.exclude(picture="")
    # One that the study does not use, if there is any, so that practice teaches no real item's answer.
    image = (
        pictured.filter(key=request.POST.get("image") or request.GET.get("image")).first()
        or pictured.exclude(items__study=study).order_by("?").first()
        or pictured.order_by("?").first()
    )
    if not image or not context["kind"].probed:
        raise Http404
    form = ExampleForm(request.POST or None, study, image.key, list(image.references.values_list("text", flat=True)))
    if form.is_valid():
        add_example(study, **form.example())
        return redirect("studies:quality", study_id)
    return render(request, "annotation/example.html", context | {"form": form, "image": image})


@require_POST
def remove_example(request: HttpRequest, study_id: int, example_id: int) -> HttpResponse:
    Example.objects.filter(study=study_id, pk=example_id).delete()
    return redirect("studies:quality", study_id)
