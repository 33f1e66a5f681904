from django.urls import include, path

from webapp import health, views

urlpatterns = [
    path("", views.home, name="home"),
    path("health/", health.alive, name="health"),
    path("health/ready/", health.ready, name="health-ready"),
    path("", include("annotation.urls")),
    path("", include("annotation.analysis.urls")),
    path("", include("webapp.accounts.urls")),
    path("", include("webapp.audit.urls")),
    path("", include("webapp.jobs.urls")),
    path("", include("webapp.datasets.urls")),
    path("", include("evaluation.graphs.urls")),
    path("", include("evaluation.scores.urls")),
    path("", include("captioning.runs.urls")),
    path("", include("captioning.pairs.urls")),
    path("", include("captioning.experiments.urls")),
    path("api/", include("webapp.api.urls")),
]
handler403 = views.forbidden
handler404 = views.not_found
handler500 = views.broken
