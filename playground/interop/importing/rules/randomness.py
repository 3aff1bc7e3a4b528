"""Dropout, masks that are drawn by hand, and noise."""

from functools import partial
from math import isclose, prod
from typing import Any, NamedTuple

import numpy as np

from playground import layers as L
from playground.interop.importing.builder import Builder, Operand, make_layer, sizes_text
from playground.interop.importing.cards import UnsupportedError
from playground.interop.importing.rules.elementwise import RandomMask, Scaled, as_number, mul
from playground.interop.importing.rules.registry import RULES, rule
from playground.interop.importing.views import MAX_RANK, BatchAxis, View


class Draw(NamedTuple):
    """Notes which of the pass's draws a Noise card stands for."""

    number: int
    is_uniform: bool


@rule("dropout")
def dropout(
    b: Builder, input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False,
    *, train: bool = True,
) -> View:  # fmt: skip
    x = b.view(input).repeat(*b.extents[0])
    return b.apply(make_layer(L.Dropout, p=p), x) if training and train else x


def _channel_dropout(
    b: Builder, input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False,
    *, rank: int,
) -> View:  # fmt: skip
    x = b.view(input).repeat(*b.extents[0])
    if not training:
        return x
    if x.batch != BatchAxis(0) or x.sizes[0] > 1 or (x.rank < 3 and rank == 3):
        raise UnsupportedError("needs the batch and then the channels as its first axes")
    if x.rank == 2:
        return dropout(b, x, p)
    return b.apply(make_layer(L.Dropout2d, p=p), x, [[1], [2], list(range(3, x.rank))])


RULES |= {f"dropout{dims}d": partial(_channel_dropout, rank=dims + 2) for dims in (1, 2)}


@rule("bernoulli")
def bernoulli(b: Builder, probabilities: np.ndarray) -> RandomMask:
    if np.ptp(probabilities):
        raise UnsupportedError("has several probabilities")
    return RandomMask(*b.extents[0], float(probabilities.flat[0]), object())


@rule("masked")
def masked(b: Builder, input: Any, mask: RandomMask) -> Any:
    """Multiply by a mask. A division by its probability of keeping, before or after, cancels."""
    if (number := as_number(input)) is not None:
        return mask._replace(scale=mask.scale * number)
    if mask.draw in b.origins:
        raise UnsupportedError("uses a random mask a second time. Make it by dropout on ones")
    x, factor = b.view(input), mask.keep * mask.scale
    b.origins[mask.draw] = x
    if isinstance(scaled := b.origins.get(x), Scaled) and isclose(scaled.factor * factor, 1):
        x, factor = scaled.source, 1
    if len(mask.sizes) != x.rank or not x.batch or x.batch.axis != mask.batch_axis:
        raise UnsupportedError("uses one random mask for all the samples of a batch")
    if mask.sizes != x.sizes and (prod(mask.sizes) > 1 or x.sizes[x.batch.axis] > 1):
        raise UnsupportedError("uses a random mask for neither each value nor each sample")
    layer = make_layer(
        L.Dropout if mask.sizes == x.sizes else L.DropPath, p=round(1 - mask.keep, 12)
    )
    return mul(b, b.apply(layer, x), 1 if isclose(factor, 1) else factor)


@rule("noise")
def noise(b: Builder, number: int, is_uniform: bool) -> View:
    sizes, batch_axis = b.extents[0]
    if batch_axis != 0 or sizes[0] > 1 or len(sizes) > 1 + MAX_RANK:
        raise UnsupportedError("is drawn without the batch as its first axis, or with too many")
    value = b.add(L.Noise(sizes_text(sizes[1:]) or "1", "uniform" if is_uniform else "normal"))
    b.origins[value.card] = Draw(number, is_uniform)
    return View.of(value, [range(len(sizes))], sizes, BatchAxis(0))
