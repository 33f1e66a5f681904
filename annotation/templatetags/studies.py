from typing import Any

from django import template

register = template.Library()


@register.filter
def pairs(mapping: dict[str, Any]) -> Any:
    """`.items` for a mapping whose keys users choose, one of which could be "items"."""
    return mapping.items()
