"""softmax(q kᵀ · scale + mask) v, and its gradients.

Scores are kept with the keys outermost, as (S, *batch, L). The softmax runs over keys, and NumPy
reduces over an outer dimension many times faster than along short rows.
"""

import numpy as np

from engine import backend
from engine.backend import Array
from engine.kernels.primitives import product, sum_over


def _batch_first(scores: Array) -> Array:
    """View (S, *batch, L) as (*batch, S, L)."""
    return scores.transpose(*range(1, scores.ndim - 1), 0, -1)


def _scores(keys: Array, queries: Array, scale: float | None = None) -> Array:
    """The dot product of every key with every query, as (S, *batch, L)."""
    xp = backend.module_of(keys)
    scores = xp.empty((keys.shape[-2], *queries.shape[:-1]), keys.dtype)
    # BLAS's small products are quicker when neither operand is transposed.
    columns = queries.swapaxes(-1, -2).copy()
    if scale is not None:
        columns *= scale
    product(keys, columns, _batch_first(scores))
    return scores


def attend(
    q: Array, k: Array, v: Array, mask: Array, scale: float, out: Array = None
) -> tuple[Array, Array]:
    """Return the output, and the weights for `gradients`. A query that sees no key gets zeros."""
    xp, weights = backend.module_of(q), _scores(k, q, scale)
    if mask is not None:
        by_query = _batch_first(weights).swapaxes(-1, -2)
        by_query += mask
    weights -= xp.maximum(weights.max(0), np.finfo(weights.dtype).min)
    xp.exp(weights, out=weights)
    # The largest term is 1, so the lower limit affects only fully masked queries.
    weights /= xp.maximum(sum_over((0,), weights), 1)
    return product(_batch_first(weights).swapaxes(-1, -2), v, out), weights


def gradients(
    dy: Array, q: Array, k: Array, v: Array, weights: Array, scale: float, out: Array = (None,) * 3
) -> list[Array]:
    """Return the gradients of q, k and v, which may be written to `out`, and of the mask."""
    dscores = _scores(v, dy)
    dscores -= sum_over((0,), dscores, weights)
    dscores *= weights
    by_key = _batch_first(dscores * scale)
    return [
        product(by_key.swapaxes(-1, -2), k, out[0]),
        product(by_key, q, out[1]),
        product(_batch_first(weights), dy, out[2]),
        _batch_first(dscores).swapaxes(-1, -2),
    ]
