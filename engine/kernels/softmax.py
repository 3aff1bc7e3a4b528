"""The softmax along an axis, and its gradient."""

from engine import backend
from engine.backend import Array


def softmax(x: Array, axis: int | None) -> Array:
    """Shifting by the maximum changes nothing, and keeps exp from overflowing."""
    exps = backend.module_of(x).exp(x - x.max(axis, keepdims=True))
    return exps / exps.sum(axis, keepdims=True)


def softmax_gradient(dy: Array, y: Array, axis: int) -> Array:
    return y * (dy - (dy * y).sum(axis, keepdims=True))
