from django.conf import settings
from django.urls import reverse


def public_link(url_name: str, *args: object) -> str:
    """A whole address that works from other computers."""
    return settings.PUBLIC_URL + reverse(url_name, args=args)
