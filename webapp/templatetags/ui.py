from django import template
from django.urls import reverse
from django.utils.html import format_html

register = template.Library()


@register.simple_tag(takes_context=True)
def nav_link(context: template.RequestContext, label: str, url_name: str, *args: object, exact: bool = False) -> str:
    """A link that is marked as current on its own page and, unless `exact`, on the pages below it."""
    url, path = reverse(url_name, args=args), context.request.path
    current = path == url if exact else path.startswith(url)
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, "page" if current else "false", label)


@register.filter
def percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
