"""The text with which the window describes data."""

import re
from collections.abc import Sequence
from math import prod

from playground.data import DataDescription
from playground.layers import format_shape
from playground.text import format_count

_MAX_NAMES, _MAX_REMARKS = 10, 250


def format_summary(data: DataDescription) -> str:
    """Describe the inputs, the outputs and the size of each subset in one line."""
    if forecast := data.forecast:
        window, horizon = (
            format_count(n, forecast.spacing.name) for n in (forecast.window, forecast.horizon)
        )
        return f"The last {window} → the next {horizon} · {format_sizes(data)}"
    if data.has_texts:
        inputs = f"Up to {format_count(data.input_shape[0], 'word')}"
    elif data.tokens:
        noun = "character" if data.is_autoregressive else "token"
        inputs = format_count(prod(data.input_shape), noun)
    elif len(data.input_shape) == 1:
        inputs = format_count(data.input_shape[0], "input")
    else:
        noun = "images" if len(data.input_shape) == 3 else "sequences"
        inputs = f"{format_shape(data.input_shape)} {noun}"
    if data.is_autoregressive:
        outputs = f"the next of {len(data.classes):,}"
    elif data.classes:
        each = " per pixel" if data.has_masks else " per step" if data.target_shape else ""
        outputs = f"{len(data.classes):,} classes{each}"
    else:
        outputs = format_count(data.target_shape[-1], "number")
    return f"{inputs} → {outputs} · {format_sizes(data)}"


def format_sizes(data: DataDescription) -> str:
    validation = f"{data.validation_size:,} to validate, " if data.validation_size else ""
    return f"{data.train_size:,} to train, {validation}{data.test_size:,} to test"


def format_classes(data: DataDescription) -> str:
    if (data.tokens and not data.has_texts) or not data.classes:
        return ""
    more = len(data.classes) - _MAX_NAMES
    names = (name[:48] + "…" if len(name) > 48 else name for name in data.classes[:_MAX_NAMES])
    return f"Classes: {', '.join(names)}" + (f" and {more:,} more" if more > 0 else "")


def format_extra_fields(data: DataDescription) -> str:
    fields = ", ".join(field.summary for field in data.extra_fields)
    return f"Further fields: {fields}" if fields else ""


def format_remarks(notes: Sequence[str]) -> str:
    more = len(notes) - _MAX_REMARKS
    return "\n".join(notes[:_MAX_REMARKS]) + (f"\nThere are {more:,} more." if more > 0 else "")


def strip_flags(message: str) -> str:
    """Remove command-line flags from a reader's message. The window has fields for them."""
    return re.sub(r" \(--[\w -]+\)", "", message)
