"""Adding a border to a tensor, or cutting one off."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import engine
from engine import dtypes, shapes
from engine.autograd.op import Op, with_settings
from engine.autograd.tracing import traceable
from engine.backend import Array, ArrayModule
from engine.ops.indexing import Index

if TYPE_CHECKING:
    from engine import Tensor

BORDER_MODES = ("reflect", "replicate", "circular")
"""The modes that fill the border from the tensor itself."""


def _cropped(size: int, before: int, after: int) -> slice:
    """The slice of `size` elements that is left when the positive amounts are cut off its ends."""
    return slice(max(before, 0), size - max(after, 0))


@with_settings
class ConstantPad(Op):
    """Pads with one value. A negative amount crops."""

    amounts: Sequence[tuple[int, int]]
    """The amounts to add before and after, for each dimension."""
    value: float = 0

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        shape, source, target = [], [], []
        for size, (before, after) in zip(x.shape, self.amounts, strict=True):
            shape.append(before + size + after)
            source.append(_cropped(size, -before, -after))
            target.append(_cropped(before + size + after, before, after))
        y = xp.full(tuple(shape), self.value, x.dtype)
        y[tuple(target)] = x[tuple(source)]
        return y

    def backward(self, grad: Tensor) -> Tensor:
        """Cut off what was added, and put zeros for what was cut off."""
        return ConstantPad([(-before, -after) for before, after in self.amounts])(grad)


def _pad_by_indexing(input: Tensor, dim: int, before: int, after: int, mode: str) -> Tensor:
    """Pad one dimension by working out which element each position of the result copies."""
    size = input.shape[dim]
    retained = _cropped(size, -before, -after)
    period = retained.stop - retained.start
    limit = {"reflect": size - 1, "circular": period}.get(mode)
    if limit is not None and max(before, after) > limit:
        raise RuntimeError(
            f"pad with mode {mode!r} can add at most {limit} to each end of dim {dim}, of size "
            f"{size}, not {max(before, after)}."
        )
    indices = engine.arange(-before, size + after, device=input.device)
    if mode == "reflect":
        indices = size - 1 - (size - 1 - indices.abs()).abs()
    elif mode == "replicate":
        indices = indices.clamp(0, size - 1)
    else:
        indices = (indices - retained.start) % period + retained.start
    return Index((dim,))(input, indices)


def _parse_amounts(input: Tensor, pad: Sequence[int], mode: str) -> dict[int, tuple[int, int]]:
    """Check `pad`, and return the amounts to add before and after, by dimension."""
    given = shapes.as_ints("pad", (pad,))
    if len(given) % 2 or len(given) > 2 * input.ndim:
        raise RuntimeError(
            f"pad needs two amounts for each of the last dimensions of {tuple(input.shape)} that "
            f"it is to pad, but got {given}."
        )
    dims = range(input.ndim - 1, -1, -1)
    amounts = dict(zip(dims, zip(given[::2], given[1::2], strict=True), strict=False))
    for dim, (before, after) in amounts.items():
        size = input.shape[dim]
        if mode == "constant":
            enough = size + min(before, 0) + min(after, 0) >= 0
        else:
            enough = size > 0 and before + size + after > 0
        if not enough:
            raise RuntimeError(
                f"pad by {given} leaves nothing of dim {dim} of {tuple(input.shape)}."
            )
    return amounts


@traceable
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add a border to the last dimensions of a tensor.

    Padding [1 2 3] by (2, 1) gives, in each mode:

        constant   0 0 1 2 3 0        replicate  1 1 1 2 3 3
        reflect    3 2 1 2 3 2        circular   2 3 1 2 3 1

    Args:
        pad: (left, right, top, bottom, …), last dimension first. Negative amounts crop.
        mode: One of the four above. All but "constant" need amounts for every dimension after (N,
            C) or (C,).
        value: The fill for "constant". By default, 0.
    """
    if mode != "constant" and mode not in BORDER_MODES:
        raise NotImplementedError(
            f"pad needs a mode in {('constant', *BORDER_MODES)}, not {mode!r}."
        )
    amounts = _parse_amounts(input, pad, mode)
    if mode == "constant":
        all_amounts = [amounts.get(dim, (0, 0)) for dim in range(input.ndim)]
        fill = float(value or 0)
        dtypes.check_fits("pad", input.dtype, fill)
        return ConstantPad(all_amounts, fill)(input)
    if value:
        raise RuntimeError(f"pad takes a value only with mode 'constant', not with {mode!r}.")
    if not amounts or input.ndim - len(amounts) not in (1, 2):
        raise NotImplementedError(
            f"pad with mode {mode!r} needs two amounts for each dimension after (N, C) or (C,), "
            f"but got {tuple(pad)} for {tuple(input.shape)}."
        )
    for dim, (before, after) in amounts.items():
        input = _pad_by_indexing(input, dim, before, after, mode)
    return input
