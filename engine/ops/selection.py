"""Ops that choose, element by element, between their operands."""

from __future__ import annotations

from typing import TYPE_CHECKING

import engine
from engine import dtypes, shapes
from engine.autograd.graph import Gradients
from engine.backend import Array, ArrayModule
from engine.ops.creation import scalar_for
from engine.ops.elementwise import Elementwise, Operand, promoted

if TYPE_CHECKING:
    from engine import Tensor


class Where(Elementwise):
    keeps_inputs = True

    def forward(self, xp: ArrayModule, condition: Array, a: Array, b: Array) -> Array:
        return xp.where(condition, a, b)

    def backward(self, grad: Tensor) -> Gradients:
        condition = self.input(0)
        return (
            None,
            where(condition, grad, 0) if self.needs(1) else None,
            where(condition, 0, grad) if self.needs(2) else None,
        )


def _check_mask(op: str, mask: Tensor) -> None:
    if not isinstance(mask, engine.Tensor) or mask.dtype is not dtypes.bool:
        got = mask.dtype if isinstance(mask, engine.Tensor) else type(mask).__name__
        raise RuntimeError(f"{op} needs a boolean tensor but got {got}. Use .bool().")


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """`input` where `condition` is true, and `other` elsewhere."""
    _check_mask("where", condition)
    return Where()(condition, *promoted("where", (input, other)))


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`value` where `mask` is true, and `input` elsewhere."""
    _check_mask("masked_fill", mask)
    shapes.broadcast("masked_fill", input.shape, mask.shape)
    return Where()(mask, scalar_for("masked_fill", value, input), input).contiguous()
