"""Resizing signals and images, one dimension at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import engine
from engine import dtypes, shapes
from engine.autograd.tracing import traceable
from engine.ops.images import Sizes
from engine.ops.indexing import Index
from engine.ops.reduction import require_floating

if TYPE_CHECKING:
    from engine import Tensor

Factors: TypeAlias = float | Sequence[float]

_MODES = {"nearest": (3, 4, 5), "linear": (3,), "bilinear": (4,), "trilinear": (5,)}
"""How many dimensions each mode's input may have, N and C included."""


def _nearest(input: Tensor, dim: int, count: int, step: float) -> Tensor:
    """Nearest-neighbour resizing along `dim`: output i copies input ⌊i · step⌋."""
    size = input.shape[dim]
    # As in PyTorch, a size that doubles overrules the factor, and the product is in float32.
    step = 0.5 if count == 2 * size else step
    positions = engine.arange(count, dtype=dtypes.float32, device=input.device) * step
    return Index((dim,))(input, positions.long().clamp(max=size - 1))


def _linear(input: Tensor, dim: int, count: int, step: float, align_corners: bool) -> Tensor:
    """Linear resizing along `dim`: each output is a weighted mean of the two nearest inputs."""
    size = input.shape[dim]
    outputs = engine.arange(count, dtype=input.dtype, device=input.device)
    if align_corners:  # The centres of the first and last pixels stay where they are.
        positions = outputs * ((size - 1) / max(count - 1, 1))
    else:  # Their outer edges do.
        positions = ((outputs + 0.5) * step - 0.5).clamp(min=0)
    below = positions.long().clamp(max=size - 1)
    above = (below + 1).clamp(max=size - 1)
    fraction = (positions - below).reshape(count, *[1] * (input.ndim - dim - 1))
    return Index((dim,))(input, below) * (1 - fraction) + Index((dim,))(input, above) * fraction


def _for_each_dim(name: str, value: Any, input: Tensor) -> Sequence[Any]:
    values = value if isinstance(value, Sequence) else [value] * (input.ndim - 2)
    if len(values) != input.ndim - 2:
        raise ValueError(
            f"interpolate needs a {name} for each dimension of {tuple(input.shape)} after N and "
            f"C, but got {value}."
        )
    return values


def _output_sizes_and_steps(
    input: Tensor, size: Sizes | None, scale_factor: Factors | None, recompute: bool | None
) -> list[tuple[int, float]]:
    """For each dimension: its new size, and how many input pixels one output pixel spans."""
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate needs either size or scale_factor, and not both.")
    if size is not None and recompute:
        raise ValueError("interpolate takes recompute_scale_factor only with a scale_factor.")
    old = input.shape[2:]
    if size is None:
        factors = [float(factor) for factor in _for_each_dim("scale_factor", scale_factor, input)]
        new = tuple(int(n * factor) for n, factor in zip(old, factors, strict=True))
    else:
        new = shapes.as_ints("interpolate", _for_each_dim("size", size, input))
    if min(*old, *new) < 1:
        raise RuntimeError(f"interpolate needs sizes of 1 or more, not {tuple(old)} and {new}.")
    if size is None and not recompute:
        return [(count, 1 / factor) for count, factor in zip(new, factors, strict=True)]
    return [(count, n / count) for count, n in zip(new, old, strict=True)]


@traceable
def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize signals, images or volumes by interpolation.

    Args:
        size: The new size: one number, or one for each dimension after N and C.
        scale_factor: Instead of `size`, a factor. The new size is rounded down.
        mode: "nearest"; or "linear", "bilinear" or "trilinear" for 1, 2 or 3 spatial dimensions.
        align_corners: For the linear modes, whether the centres of the first and last pixels stay
            in place, rather than their outer edges.
        recompute_scale_factor: Whether pixels are spaced by the rounded size instead of the factor.
        antialias: Must be False.

    Shape:
        Input: (N, C, *old_size). Output: (N, C, *new_size).
    """
    if mode not in _MODES or antialias:
        got = "antialias" if antialias else repr(mode)
        raise NotImplementedError(f"interpolate has the modes {tuple(_MODES)}, but not {got}.")
    if input.ndim not in _MODES[mode]:
        raise NotImplementedError(
            f"interpolate with mode {mode!r} needs {' or '.join(map(str, _MODES[mode]))} "
            f"dimensions, starting with N and C, but got {tuple(input.shape)}."
        )
    if mode != "nearest":
        require_floating("interpolate", input)
    elif align_corners is not None:
        raise ValueError("interpolate takes align_corners only with the linear modes.")
    output = input
    targets = _output_sizes_and_steps(input, size, scale_factor, recompute_scale_factor)
    for dim, (count, step) in enumerate(targets, start=2):
        if count == input.shape[dim]:
            continue
        if mode == "nearest":
            output = _nearest(output, dim, count, step)
        else:
            output = _linear(output, dim, count, step, bool(align_corners))
    return input.clone(memory_format=engine.contiguous_format) if output is input else output
