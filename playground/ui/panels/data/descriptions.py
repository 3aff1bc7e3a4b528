"""What the window says about data."""

import re
from collections.abc import Sequence

from playground.data import DataDescription
from playground.ui.widgets.formatting import format_count

_MAX_NAMES, _MAX_REMARKS = 10, 250


def format_summary(data: DataDescription) -> str:
    """What goes in and what comes out, and how much of it there is."""
    shape = "×".join(map(str, data.input_shape))
    if data.tokens:
        given = format_count(
            data.input_shape[0], "character" if data.is_autoregressive else "token"
        )
    elif len(data.input_shape) == 1:
        given = format_count(data.input_shape[0], "input")
    else:
        given = f"{shape} {'images' if len(data.input_shape) == 3 else 'sequences'}"
    if data.is_autoregressive:
        wanted = f"the next of {len(data.classes):,}"
    elif data.classes:
        wanted = f"{len(data.classes):,} classes"
    else:
        wanted = format_count(data.target_shape[-1], "number")
    return f"{given} → {wanted} · {format_sizes(data)}"


def format_sizes(data: DataDescription) -> str:
    held = f"{data.validation_size:,} to validate, " if data.validation_size else ""
    return f"{data.train_size:,} to train, {held}{data.test_size:,} to test"


def format_classes(data: DataDescription) -> str:
    if data.tokens or not data.classes:
        return ""
    more = len(data.classes) - _MAX_NAMES
    names = ", ".join(name[:48] + "…" * (len(name) > 48) for name in data.classes[:_MAX_NAMES])
    return f"Classes: {names}" + f" and {more:,} more" * (more > 0)


def format_remarks(notes: Sequence[str]) -> str:
    more = len(notes) - _MAX_REMARKS
    return "\n".join([*notes[:_MAX_REMARKS], *[f"There are {more:,} more."] * (more > 0)])


def strip_flags(message: str) -> str:
    """Readers name the command line's flags in their errors. The window has fields for them."""
    return re.sub(r" \(--[\w -]+\)", "", message)
