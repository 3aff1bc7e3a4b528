"""The summed cross-entropy of logits (N, C, *) and labels (N, *), and its gradient."""

from typing import NamedTuple

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel

# NumPy is slow to reduce along short rows, so up to this many classes are moved outermost in
# memory. More stay innermost, where it adds pairwise and so loses less to rounding.
FEW_CLASSES = 32


class SoftmaxParts(NamedTuple):
    """The parts of the softmax that the gradient needs. Classes are the first dimension."""

    exps: Array
    sums: Array
    is_target: Array


def cross_entropy(logits: Array, labels: Array) -> tuple[Array, SoftmaxParts]:
    by_class = logits.swapaxes(0, 1)
    if len(by_class) <= FEW_CLASSES and type(logits) is np.ndarray:
        by_class = by_class.copy()
    shifted, exps = _shifted_exps(by_class, by_class.max(0))
    sums = exps.sum(0)
    classes = backend.module_of(logits).arange(len(exps)).reshape((-1,) + (1,) * labels.ndim)
    terms, is_target = _loss_terms(shifted, sums, labels, classes)
    return terms.sum(), SoftmaxParts(exps, sums, is_target)


@one_kernel
def _shifted_exps(xp: ArrayModule, logits: Array, largest: Array) -> tuple[Array, Array]:
    shifted = logits - largest
    return shifted, xp.exp(shifted)


@one_kernel
def _loss_terms(
    xp: ArrayModule, shifted: Array, sums: Array, labels: Array, classes: Array
) -> tuple[Array, Array]:
    is_target = labels == classes
    return xp.where(is_target, xp.log(sums) - shifted, 0), is_target


@one_kernel
def gradient(
    xp: ArrayModule, exps: Array, sums: Array, is_target: Array, dy: Array, divisor: int
) -> Array:
    """The gradient of the logits, classes first: the probabilities, minus 1 for the target."""
    dlogits = exps / sums
    dlogits -= is_target
    dlogits *= dy / divisor
    return dlogits
