"""Breaking a name that is too long for one line."""


def split_evenly(text: str, separator: str) -> tuple[str, ...]:
    """Break text in two at the separator nearest its middle. Text without one stays whole."""
    parts = text.split(separator)
    halves = [(separator.join(parts[:i]), separator.join(parts[i:])) for i in range(1, len(parts))]
    return min(halves, key=lambda pair: max(map(len, pair))) if halves else (text,)
