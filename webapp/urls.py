from django.urls import include, path

from webapp import views

urlpatterns = [
    path("", views.home, name="home"),
    path("", include("annotation.urls")),
    path("", include("annotation.analysis.urls")),
    path("", include("webapp.accounts.urls")),
    path("", include("webapp.jobs.urls")),
    path("", include("webapp.datasets.urls")),
    path("", include("evaluation.graphs.urls")),
    path("", include("evaluation.scores.urls")),
    path("", include("captioning.runs.urls")),
    path("api/", include("webapp.api.urls")),
]
handler403 = views.forbidden
handler404 = views.not_found
