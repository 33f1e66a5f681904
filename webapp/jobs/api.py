from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from webapp.jobs import actions
from webapp.jobs.models import Job


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = [
            *("id", "kind", "title", "state", "progress", "note", "log", "error", "result"),
            *("created_at", "started_at", "finished_at"),
        ]


class JobViewSet(viewsets.ReadOnlyModelViewSet[Job]):
    """Long work, such as an import. Poll a job until its state is `done`, `failed` or `cancelled`."""

    queryset = Job.objects.all()
    serializer_class = JobSerializer
    filterset_fields = ["kind", "state"]

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Stop a job that is waiting or running."""
        actions.cancel(self.get_object())
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        """Queue a failed or cancelled job again."""
        actions.retry(self.get_object())
        return self.retrieve(request)


router = SimpleRouter()
router.register("jobs", JobViewSet)
urlpatterns = router.urls
