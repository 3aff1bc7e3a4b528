"""Activations that are made of simple pieces. At a kink, the derivative is PyTorch's choice."""

from __future__ import annotations

from typing import TYPE_CHECKING

import engine
from engine import dtypes
from engine.ops.reduction import require_floating
from engine.ops.selection import where
from engine.ops.writes import in_place

if TYPE_CHECKING:
    from engine import Tensor


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Clamp x to [min_val, max_val]. Unlike `clamp`, it has a derivative of 0 on the bounds."""
    if min_val > max_val:
        raise ValueError(f"hardtanh needs min_val ≤ max_val but got {min_val} and {max_val}.")
    if inplace:
        return hardtanh_(input, min_val, max_val)
    if not input.is_floating_point():
        min_val, max_val = int(min_val), int(max_val)
    return where(input <= min_val, min_val, where(input >= max_val, max_val, input))


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A piecewise linear sigmoid, min(max(x + 3, 0), 6) / 6."""
    if inplace:
        return hardsigmoid_(input)
    return (hardtanh(require_floating("hardsigmoid", input), -3, 3) + 3) / 6


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """The hard swish activation, x · min(max(x + 3, 0), 6) / 6."""
    if inplace:
        return hardswish_(input)
    return input * (hardtanh(require_floating("hardswish", input), -3, 3) + 3) / 6


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """The ReLU capped at 6, min(max(x, 0), 6)."""
    if input.dtype is dtypes.bool:
        raise RuntimeError("relu6 needs numbers but got a boolean tensor. Use .float().")
    return relu6_(input) if inplace else hardtanh(input, 0, 6)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Zero the small values: 0 if |x| ≤ lambd, else x."""
    return where(require_floating("hardshrink", input).abs() <= lambd, 0, input)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each value toward zero by `lambd`, stopping at zero."""
    if lambd < 0:
        raise RuntimeError(f"softshrink needs a lambd of 0 or more but got {lambd}.")
    x = require_floating("softshrink", input)
    return where(x.abs() <= lambd, 0, x - x.detach().sign() * lambd)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace the low values: `value` if x ≤ threshold, else x."""
    if inplace:
        return threshold_(input, threshold, value)
    if not input.is_floating_point():
        threshold, value = int(threshold), int(value)
    return where(input <= threshold, value, input)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """A leaky ReLU whose slopes are drawn from [lower, upper] in training, and else their mean."""
    if lower > upper:
        raise RuntimeError(f"rrelu needs lower ≤ upper but got {lower} and {upper}.")
    if inplace:
        return rrelu_(input, lower, upper, training)
    is_low = require_floating("rrelu", input) <= 0
    if not training:
        return where(is_low, input * ((lower + upper) / 2), input).contiguous()
    # As in PyTorch, only the elements that need a slope draw one, and in float64.
    draws = engine.empty(int(is_low.sum()), dtype=dtypes.float64).uniform_(lower, upper)
    slopes = input.new_ones(input.shape)
    slopes[is_low] = draws.to(input)
    return (input * slopes).contiguous()


hardtanh_ = in_place(hardtanh)
hardsigmoid_ = in_place(hardsigmoid)
hardswish_ = in_place(hardswish)
relu6_ = in_place(relu6)
threshold_ = in_place(threshold)
rrelu_ = in_place(rrelu)
