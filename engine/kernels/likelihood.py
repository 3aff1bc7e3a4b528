"""Cross-entropy of scores (N, C, *) and labels (N, *), summed, and its gradient."""

from typing import NamedTuple

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel

# NumPy is slow to reduce along short rows, so this few are moved outermost in memory. More stay
# innermost, where it adds pairwise and so loses less to rounding.
_FEW_CLASSES = 32


class Softmax(NamedTuple):
    """What the gradient needs. Classes are the first dimension."""

    powers: Array
    sums: Array
    right: Array


def cross_entropy(scores: Array, labels: Array) -> tuple[Array, Softmax]:
    by_class = scores.swapaxes(0, 1)
    if len(by_class) <= _FEW_CLASSES:
        by_class = by_class.copy()
    shifted, powers = _powers(by_class, by_class.max(0))
    sums = powers.sum(0)
    classes = backend.module_of(scores).arange(len(powers)).reshape((-1,) + (1,) * labels.ndim)
    terms, right = _terms(shifted, sums, labels, classes)
    return terms.sum(), Softmax(powers, sums, right)


@one_kernel
def _powers(xp: ArrayModule, scores: Array, peak: Array) -> tuple[Array, Array]:
    shifted = scores - peak
    return shifted, xp.exp(shifted)


@one_kernel
def _terms(
    xp: ArrayModule, shifted: Array, sums: Array, labels: Array, classes: Array
) -> tuple[Array, Array]:
    right = labels == classes
    return xp.where(right, xp.log(sums) - shifted, 0), right


@one_kernel
def gradient(
    xp: ArrayModule, powers: Array, sums: Array, right: Array, dy: Array, divisor: int
) -> Array:
    """The predicted probabilities, less 1 for the right class; classes first."""
    dscores = powers / sums
    dscores -= right
    dscores *= dy / divisor
    return dscores
