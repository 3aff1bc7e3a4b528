"""Resizing signals and images, one dimension at a time.

Each output is a weighted sum of a few inputs, its taps. The modes differ only in their taps.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import engine
from engine import dtypes, shapes
from engine.autograd.tracing import traceable
from engine.ops.indexing import Index
from engine.ops.layers.images import Sizes
from engine.ops.reduction import require_floating

if TYPE_CHECKING:
    from engine import Tensor

Factors: TypeAlias = float | Sequence[float]

Taps: TypeAlias = "list[tuple[Tensor, Tensor]]"
"""Pairs of (indices, weights), each with an element for every output."""

_MODES = {
    "nearest": (3, 4, 5),
    "nearest-exact": (3, 4, 5),
    "area": (3, 4, 5),
    "linear": (3,),
    "bilinear": (4,),
    "bicubic": (4,),
    "trilinear": (5,),
}
"""How many dimensions each mode's input may have, N and C included."""


class _Axis(NamedTuple):
    """One dimension, which goes from `size` to `new_size` pixels, each `step` old pixels wide."""

    size: int
    new_size: int
    step: float


def _nearest(axis: _Axis, device: engine.device, exact: bool) -> Tensor:
    """The input that output i copies: ⌊i · step⌋, or if `exact`, the one under its centre."""
    size, count, step = axis
    # As in PyTorch, the product is in float32, and a size that doubles overrules the factor.
    outputs = engine.arange(count, dtype=dtypes.float32, device=device)
    positions = (outputs + 0.5) * step if exact else outputs * (0.5 if count == 2 * size else step)
    return positions.long().clamp(max=size - 1)


def cubic_weight(distance: Tensor, a: float) -> Tensor:
    """Keys's cubic: 1 at distance 0, and 0 at 1 and from 2 on. Its slope at 1 is `a`."""
    x = distance.abs().clamp(max=2)
    return engine.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a)


def _interpolating_taps(axis: _Axis, outputs: Tensor, cubic: bool, align_corners: bool) -> Taps:
    """The two nearest inputs, or four if `cubic`. Beyond the edges, the edge pixels repeat."""
    # Either the centres of the first and last pixels stay where they are, or their outer edges do.
    positions = outputs * axis.step if align_corners else (outputs + 0.5) * axis.step - 0.5
    if cubic:
        below = positions.floor().long()
        taps = [(below + k, cubic_weight(positions - below - k, a=-0.75)) for k in (-1, 0, 1, 2)]
    else:
        positions = positions.clamp(min=0)
        below = positions.long().clamp(max=axis.size - 1)
        fraction = positions - below
        taps = [(below, 1 - fraction), (below + 1, fraction)]
    return [(indices.clamp(0, axis.size - 1), weights) for indices, weights in taps]


def _window_taps(start: Tensor, stop: Tensor, width: int, weigh: Callable[[Tensor], Any]) -> Taps:
    """Inputs `start` to `stop` − 1, at most `width` of them, in proportion to `weigh(index)`."""
    indices = start + engine.arange(width, device=start.device)[:, None]
    weights = weigh(indices) * (indices < stop)
    return list(zip(indices.minimum(stop - 1), weights / weights.sum(0), strict=True))


def _area_taps(axis: _Axis, outputs: Tensor) -> Taps:
    """Equal weights for all the inputs that an output overlaps."""
    size, count, _ = axis
    edges = outputs.long() * size
    start, stop = edges // count, (edges + size + count - 1) // count
    return _window_taps(start, stop, math.ceil(size / count) + 1, lambda _: outputs.new_ones(()))


def _antialiasing_taps(axis: _Axis, outputs: Tensor, cubic: bool) -> Taps:
    """A triangle or a cubic that widens as the image shrinks, so that no input is skipped."""
    centres, stretch = (outputs + 0.5) * axis.step, max(axis.step, 1)
    radius = stretch * (2 if cubic else 1)

    def weigh(indices: Tensor) -> Tensor:
        distance = (indices - centres + 0.5) * (1 / stretch)
        return cubic_weight(distance, a=-0.5) if cubic else (1 - distance.abs()).clamp(min=0)

    start, stop = ((centres + end + 0.5).long().clamp(0, axis.size) for end in (-radius, radius))
    return _window_taps(start, stop, 2 * math.ceil(radius) + 1, weigh)


def _weighted_sum(input: Tensor, dim: int, taps: Taps) -> Tensor:
    """Along `dim`, output[i] = Σ weights[i] · input[indices[i]], over the taps."""
    trailing = [1] * (input.ndim - dim - 1)
    terms = (Index((dim,))(input, at) * weights.reshape(-1, *trailing) for at, weights in taps)
    return reduce(operator.add, terms)


def _weighted_sum_of_bytes(input: Tensor, dim: int, taps: Taps) -> Tensor:
    """`_weighted_sum` in PyTorch's fixed-point arithmetic, whose weights fit in 16 bits."""
    # Where several taps repeat an edge pixel, their weights are added before they are rounded.
    count, size = len(taps[0][0]), input.shape[dim]
    indices, weights = (engine.stack(each, 1) for each in zip(*taps, strict=True))
    merged = weights.new_zeros(count, size).scatter_add(1, indices, weights)
    is_first = engine.cat([indices[:, :1] >= 0, indices[:, 1:] != indices[:, :-1]], 1)
    weights = merged.gather(1, indices) * is_first
    largest = weights.max().item()
    one = next((2**bits for bits in range(22) if largest * 2 ** (bits + 1) + 0.5 >= 2**15), 2**22)
    whole = (weights * one + weights.sign() / 2).int()
    total = _weighted_sum(input, dim, list(zip(indices.T, whole.T, strict=True)))
    return ((total + one // 2) // one).clamp(0, 255).to(dtypes.uint8)


def _resize(
    input: Tensor, dim: int, axis: _Axis, mode: str, align_corners: bool, antialias: bool
) -> Tensor:
    """Resize one dimension."""
    if mode.startswith("nearest"):
        return Index((dim,))(input, _nearest(axis, input.device, exact=mode != "nearest"))
    if align_corners:
        axis = axis._replace(step=(axis.size - 1) / (axis.new_size - 1) if axis.new_size > 1 else 0)
    is_bytes = input.dtype is dtypes.uint8
    dtype = dtypes.float64 if is_bytes else input.dtype
    outputs = engine.arange(axis.new_size, dtype=dtype, device=input.device)
    if mode == "area":
        taps = _area_taps(axis, outputs)
    elif antialias:
        taps = _antialiasing_taps(axis, outputs, mode == "bicubic")
    else:
        taps = _interpolating_taps(axis, outputs, mode == "bicubic", align_corners)
    return (_weighted_sum_of_bytes if is_bytes else _weighted_sum)(input, dim, taps)


def _for_each_dim(name: str, value: Any, input: Tensor) -> Sequence[Any]:
    values = value if isinstance(value, Sequence) else [value] * (input.ndim - 2)
    if len(values) != input.ndim - 2:
        raise ValueError(
            f"interpolate needs a {name} for each dimension of {tuple(input.shape)} after N and "
            f"C, but got {value}."
        )
    return values


def _axes(
    input: Tensor, size: Sizes | None, scale_factor: Factors | None, recompute: bool | None
) -> list[_Axis]:
    """How each dimension after N and C is to be resized."""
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
        return list(map(_Axis, old, new, [1 / factor for factor in factors]))
    return [_Axis(n, count, n / count) for n, count in zip(old, new, strict=True)]


def _check_mode(input: Tensor, mode: str, align_corners: bool | None, antialias: bool) -> None:
    if mode not in _MODES:
        raise NotImplementedError(f"interpolate has the modes {tuple(_MODES)}, but not {mode!r}.")
    if input.ndim not in _MODES[mode]:
        raise NotImplementedError(
            f"interpolate with mode {mode!r} needs {' or '.join(map(str, _MODES[mode]))} "
            f"dimensions, starting with N and C, but got {tuple(input.shape)}."
        )
    if align_corners is not None and mode.startswith(("nearest", "area")):
        raise ValueError("interpolate takes align_corners only with the linear modes and bicubic.")
    is_for_photographs = mode in ("bilinear", "bicubic")
    if antialias and not is_for_photographs:
        raise ValueError(f"interpolate takes antialias with bilinear and bicubic, not {mode!r}.")
    if not (mode.startswith("nearest") or (is_for_photographs and input.dtype is dtypes.uint8)):
        require_floating("interpolate", input)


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
        mode: "nearest" copies the input at each output's corner, and "nearest-exact" that at its
            centre. "area" averages the inputs that it overlaps. "linear", "bilinear" and
            "trilinear" are for 1, 2 and 3 spatial dimensions, and "bicubic" is for 2.
        align_corners: For the linear modes and bicubic, whether the centres of the first and last
            pixels stay in place, rather than their outer edges.
        recompute_scale_factor: Whether pixels are spaced by the rounded size instead of the factor.
        antialias: For bilinear and bicubic, whether to blur as much as the image shrinks, as PIL
            does. Otherwise fine patterns turn into false coarse ones.

    Shape:
        Input: (N, C, *old_size). Output: (N, C, *new_size).
    """
    _check_mode(input, mode, align_corners, antialias)
    output, is_bytes = input, input.dtype is dtypes.uint8
    axes = list(enumerate(_axes(input, size, scale_factor, recompute_scale_factor), start=2))
    # Bytes are rounded after each dimension, so they must take PyTorch's order.
    for dim, axis in reversed(axes) if is_bytes else axes:
        # A factor such as 1.01 may keep the size. PyTorch then moves pixels only in these modes.
        moves = mode == "nearest-exact" or (mode == "bicubic" and not (antialias or is_bytes))
        if axis.new_size != axis.size or (moves and axis.step != 1):
            output = _resize(output, dim, axis, mode, bool(align_corners), antialias)
    return input.clone(memory_format=engine.contiguous_format) if output is input else output
