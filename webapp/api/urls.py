from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

app_name = "api"
urlpatterns = [
    path("", RedirectView.as_view(pattern_name="api:docs"), name="root"),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path(
        "docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema", template_name="api/docs.html"), name="docs"
    ),
    path("", include("webapp.jobs.api")),
    path("", include("annotation.analysis.api")),
    path("", include("annotation.api")),
    path("", include("webapp.datasets.api")),
    path("", include("evaluation.graphs.api")),
    path("", include("evaluation.scores.api")),
    path("", include("captioning.runs.api")),
    path("", include("captioning.pairs.api")),
    path("", include("captioning.experiments.api")),
]
