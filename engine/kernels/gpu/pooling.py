"""Max pooling on a GPU: each window's maximum and the cell that has it, in one launch."""

from math import inf, prod

import numpy as np

from engine import backend
from engine.backend import Array
from engine.kernels import pooling
from engine.kernels.gpu.launch import Kernel
from engine.kernels.windows import Window

# The first maximum wins, or else the last NaN. Padding never wins a tie with an image's own −inf.
_max_pool = Kernel(
    "max_pool",
    """
    FOR_EACH(position, count) {
        Index n = position;
        const Index column = peel(n, maxima.shape[3]), row = peel(n, maxima.shape[2]);
        const Index c = peel(n, maxima.shape[1]);
        T best = T(lowest);
        Index winner = -1;
        for (Index p = 0; p < kernel.y; ++p) {
            const Index y = row * stride.y + p * dilation.y - padding.y;
            for (Index q = 0; q < kernel.x; ++q) {
                const Index x = column * stride.x + q * dilation.x - padding.x;
                if (y < 0 || x < 0) continue;
                const bool inside = y < images.shape[2] && x < images.shape[3];
                const T value = inside ? images(n, c, y, x) : T(lowest);
                if (winner < 0 || value > best || value != value) {
                    best = value;
                    winner = p * kernel.x + q;
                }
            }
        }
        maxima(n, c, row, column) = best;
        argmax(n, c, row, column) = winner;
    }
    """,
)


window_sums, unpool = pooling.window_sums, pooling.unpool


def maximum(x: Array, window: Window, with_argmax: bool) -> tuple[Array, Array]:
    if not with_argmax:
        return pooling.maximum(x, window, with_argmax)
    shape = x.shape[:2] + window.positions(x.shape[2:])
    maxima = backend.cupy.empty(shape, x.dtype)
    argmax = backend.cupy.empty(shape, np.min_scalar_type(prod(window.kernel)))
    _max_pool(
        maxima.size, images=x, maxima=maxima, argmax=argmax, count=maxima.size,
        lowest=-inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min, kernel=window.kernel,
        stride=window.stride, padding=window.padding, dilation=window.dilation,
    )  # fmt: skip
    return maxima, argmax
