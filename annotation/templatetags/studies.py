from collections.abc import Sequence
from typing import Any

from django import template

register = template.Library()
HEIGHT = 38


@register.inclusion_tag("annotation/_histogram.html")
def histogram(distribution: Sequence[int]) -> dict[str, Any]:
    """A small bar chart, 100 wide, of how often each scale point was given."""
    tallest, step = max(distribution) or 1, 100 / len(distribution)
    bars = []
    for index, count in enumerate(distribution):
        height = 1 + (HEIGHT - 1) * count / tallest
        bars.append(
            {
                "count": count,
                "x": index * step + 1,
                "middle": (index + 0.5) * step,
                "y": HEIGHT - height,
                "height": height,
            }
        )
    return {"bars": bars, "width": step - 2}


@register.filter
def pairs(mapping: dict[str, Any]) -> Any:
    """`.items` for a mapping whose keys users choose, one of which could be "items"."""
    return mapping.items()
