from typing import Any

from rest_framework.response import Response
from rest_framework.views import exception_handler

from webapp.errors import UserError


def handle(exception: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(exception, UserError):
        return Response({"detail": str(exception)}, status=400)
    return exception_handler(exception, context)
