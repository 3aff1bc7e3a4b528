"""Tensors as text, in PyTorch's format."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from engine import backend, dtypes
from engine.backend import Array

if TYPE_CHECKING:
    from engine import Tensor

_PREFIX = "tensor("


@dataclass
class _PrintOptions:
    """The settings of `set_printoptions`."""

    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_options = _PrintOptions()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    *,
    sci_mode: bool | None = None,
) -> None:
    """Change how tensors are printed. Except for `sci_mode`, None leaves a setting as it is.

    Args:
        precision: The number of decimals.
        threshold: A tensor with more elements than this is shortened with "...".
        edgeitems: How many items a shortened dimension shows at each end.
        linewidth: The number of characters in a line.
        sci_mode: Whether to use scientific notation. None decides by the values.
    """
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems}
    for name, value in (given | {"linewidth": linewidth}).items():
        if value is not None:
            setattr(_options, name, value)
    _options.sci_mode = sci_mode


def format_tensor(tensor: Tensor) -> str:
    array = backend.to_host(tensor._array)
    text = _PREFIX + ("[]" if array.size == 0 else _format_values(array))
    width = len(text) - text.rfind("\n") + 1
    for suffix in _suffixes(tensor):
        wraps = width + len(suffix) + 2 > _options.linewidth
        text += (",\n" + " " * len(_PREFIX) if wraps else ", ") + suffix
        width = len(suffix) + (len(_PREFIX) if wraps else width + 2)
    return text + ")"


def _suffixes(tensor: Tensor) -> list[str]:
    suffixes = [] if tensor.device == backend.CPU else [f"device='{tensor.device}'"]
    implied_dtypes = [dtypes.get_default_dtype()]
    if tensor.numel():
        implied_dtypes += [dtypes.int64, dtypes.bool]
    elif tensor.ndim != 1:
        suffixes.append(f"size={tuple(tensor.shape)}")
    if tensor.dtype not in implied_dtypes:
        suffixes.append(f"dtype={tensor.dtype}")
    if tensor.grad_fn is not None:
        suffixes.append(f"grad_fn=<{tensor.grad_fn.name()}>")
    elif tensor.requires_grad:
        suffixes.append("requires_grad=True")
    return suffixes


def _format_values(array: Array) -> str:
    edge = _options.edgeitems
    is_shortened = [array.size > _options.threshold and size > 2 * edge for size in array.shape]
    for dim in np.flatnonzero(is_shortened):
        array = array.take([*range(edge), *range(-edge, 0)], axis=dim)
    format_number, width = _number_style(array.ravel())

    def format_nested(part: Array, indent: int) -> str:
        if part.ndim == 0:
            return format_number(part.item()).rjust(width)
        items = [format_nested(row, indent + 1) for row in part]
        if is_shortened[-part.ndim]:
            items.insert(edge, " ..." if part.ndim == 1 else "...")
        if part.ndim == 1:
            count = max(1, (_options.linewidth - indent) // (width + 2))
            items = [
                ", ".join(items[start : start + count]) for start in range(0, len(items), count)
            ]
        return "[" + ("," + "\n" * max(1, part.ndim - 1) + " " * (indent + 1)).join(items) + "]"

    return format_nested(array, len(_PREFIX))


def _number_style(values: Array) -> tuple[Callable[[Any], str], int]:
    """One notation and one width for all the numbers, so that they line up."""
    if values.dtype.kind != "f":
        return str, max(len(str(value)) for value in values.tolist())
    significant = values[np.isfinite(values) & (values != 0)].astype(np.float64)
    all_integers = bool((significant == np.ceil(significant)).all())
    scientific = _options.sci_mode
    if scientific is None and significant.size:
        smallest, largest = float(abs(significant).min()), float(abs(significant).max())
        scientific = largest > 1000 * smallest or largest > 1e8 or smallest < 1e-4

    def format_number(value: float) -> str:
        if scientific:
            return f"{value:.{_options.precision}e}"
        return f"{value:#.0f}" if all_integers else f"{value:.{_options.precision}f}"

    return format_number, max(
        (len(format_number(value)) for value in significant.tolist()), default=1
    )
