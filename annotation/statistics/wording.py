"""Numbers and lists as a sentence or a table prints them."""


def number(value: float | None, digits: int = 2, *, sign: bool = False) -> str:
    if value is None:
        return "–"
    value = round(value, digits) + 0.0
    return f"{value:{'+' if sign and value else ''}.{digits}f}".replace("-", "−")


def span(low: float | None, high: float | None, digits: int = 2) -> str:
    return "" if low is None else f"{number(low, digits)} to {number(high, digits)}"


def with_interval(value: float | None, low: float | None, high: float | None, digits: int = 2) -> str:
    interval = span(low, high, digits)
    return number(value, digits) + (interval and f" ({interval})")


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"
