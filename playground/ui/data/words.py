"""What the window says about data."""

import re
from collections.abc import Sequence

from playground.data import Description
from playground.ui.text import counted

_MOST_NAMES, _MOST_REMARKS = 10, 250


def summary(data: Description) -> str:
    """What goes in and what comes out, and how much of it there is."""
    shape = "×".join(map(str, data.input_shape))
    if data.tokens:
        given = counted(data.input_shape[0], "character" if data.continues else "token")
    elif len(data.input_shape) == 1:
        given = counted(data.input_shape[0], "input")
    else:
        given = f"{shape} {'images' if len(data.input_shape) == 3 else 'sequences'}"
    if data.continues:
        wanted = f"the next of {len(data.classes):,}"
    elif data.classes:
        wanted = f"{len(data.classes):,} classes"
    else:
        wanted = counted(data.target_shape[-1], "number")
    return f"{given} → {wanted} · {sizes(data)}"


def sizes(data: Description) -> str:
    held = f"{data.validation_size:,} to validate, " if data.validation_size else ""
    return f"{data.train_size:,} to train, {held}{data.test_size:,} to test"


def classes(data: Description) -> str:
    if data.tokens or not data.classes:
        return ""
    more = len(data.classes) - _MOST_NAMES
    names = ", ".join(name[:48] + "…" * (len(name) > 48) for name in data.classes[:_MOST_NAMES])
    return f"Classes: {names}" + f" and {more:,} more" * (more > 0)


def remarks(notes: Sequence[str]) -> str:
    more = len(notes) - _MOST_REMARKS
    return "\n".join([*notes[:_MOST_REMARKS], *[f"There are {more:,} more."] * (more > 0)])


def without_flags(message: str) -> str:
    """Readers name the command line's flags in their errors. The window has fields for them."""
    return re.sub(r" \(--[\w -]+\)", "", message)
