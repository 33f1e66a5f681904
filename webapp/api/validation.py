from typing import Any

from rest_framework.serializers import Serializer


def validated(serializer: Serializer[Any]) -> dict[str, Any]:
    """The serializer's clean data. Bad data ends the request with status 400."""
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data
