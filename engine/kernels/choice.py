"""Which kernel does a job. Shapes, dtypes and settings decide, never timing, so that runs repeat.

The NumPy kernels in this folder take every shape and dtype, and CuPy runs those that `gpu/` has no
leaner form of. Those in `compiled/` take float32 on the CPU, if `sets.py` allows. Small arrays stay
with NumPy, which is as quick there, so a small network never loads Numba. Each function here
returns a module, and modules that do one job have the same functions.
"""

import platform
from collections.abc import Callable
from functools import lru_cache, wraps
from math import prod
from typing import Any

import numpy as np
from numpy import ndarray

from engine.backend import Array, ArrayModule
from engine.kernels import attention as numpy_attention
from engine.kernels import convolution as numpy_convolution
from engine.kernels import likelihood as numpy_likelihood
from engine.kernels import normalization as numpy_normalization
from engine.kernels import pooling as numpy_pooling
from engine.kernels import primitives, rowwise, sets, small
from engine.kernels import recurrent as numpy_recurrent
from engine.kernels import softmax as numpy_softmax
from engine.kernels.fusion import one_kernel
from engine.kernels.gpu import convolution as gpu_convolution
from engine.kernels.gpu import normalization as gpu_normalization
from engine.kernels.gpu import pooling as gpu_pooling
from engine.kernels.gpu import recurrent as gpu_recurrent
from engine.kernels.windows import Window
from engine.shapes import Shape

_FLOAT32 = np.dtype(np.float32)

MIN_ELEMENTS = 2**14
"""The smallest array for an elementwise loop. Jobs that take NumPy many passes need a fraction."""
MIN_WORK = 2**19
"""The fewest multiply-adds for a compiled product. Here too, other jobs need a fraction."""
MIN_TILES, MIN_CHANNELS = 32, 16
"""The fewest 4×4 tiles and channels for Winograd's method."""
_MAX_ROW = 2**16  # A compiled loop sums a row in one run, which would round too much beyond this.
# Elsewhere BLAS may have units that LLVM does not use, such as Apple's matrix coprocessor.
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _compiled(name: str, array: Array) -> Any:
    """A module of `compiled/`; or None, unless it is in use and takes this kind of array."""
    if array.dtype != _FLOAT32 or type(array) is not ndarray:
        return None
    return sets.compiled_module(name) if sets.get_kernel_set() == sets.NUMBA else None


def products(a: Array, b: Array) -> Any:
    """For `product(a, b)`."""
    if a.size * b.shape[-1] < MIN_WORK or not _IS_X86 or max(a.ndim, b.ndim) > 5 or not b.size:
        return primitives
    # With a row or a column, most of a tile would be wasted, and BLAS need not copy the other.
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    is_thin = rows < 4 or columns < 4 or rows * depth * columns < MIN_WORK // 512
    return (not is_thin and _compiled("products", a)) or primitives


def linear(x: Array, weight: Array) -> Any:
    """For `affine(x, weight.T, bias)`, and for the `product`s and `column_sums` of its gradient."""
    if (
        x.size * len(weight) < MIN_WORK // 4
        and len(x) <= primitives.LONG_SUM
        and type(x) is ndarray
    ):
        return small
    return products(x, weight.T) if x.shape[1] >= 4 else primitives


def sums(matrix: Array) -> Any:
    """For `column_sums(matrix)`."""
    return (matrix.size >= MIN_ELEMENTS and _compiled("channel_norm", matrix)) or primitives


def copies(array: Array) -> Any:
    """For `contiguous(array)`."""
    return (array.size >= MIN_ELEMENTS and _compiled("copies", array)) or primitives


def convolution(like: Array, images: Shape, outputs: int, window: Window, groups: int) -> Any:
    """For a convolution of images (N, C, H, W) and for its gradients, in arrays like this one."""
    if type(like) is not ndarray:
        return gpu_convolution
    method = compiled_convolution(images, outputs, window, groups)
    if method and (module := _compiled(method, like)):
        return module
    columns = window.positions(images[2:])[1]
    return rowwise if rowwise.applies(images[0], window, groups, columns) else numpy_convolution


@lru_cache(maxsize=1024)
def compiled_convolution(images: Shape, outputs: int, window: Window, groups: int) -> str | None:
    """The module of `compiled/` that suits a convolution, if any does."""
    (batch, inputs), positions = images[:2], window.positions(images[2:])
    windows, is_wide = batch * prod(positions), min(inputs, outputs) >= MIN_CHANNELS
    if windows * outputs * inputs // groups * prod(window.kernel) < max(1, MIN_WORK // 32):
        return None
    if groups == inputs == outputs > 1:
        return "depthwise"
    if groups > 1:  # A vector holds the outputs of one group.
        return "convolution" if outputs >= 4 * groups else None
    if is_wide and windows <= outputs:
        return "patches"
    is_plain = window.kernel == (3, 3) and window.stride == window.dilation == (1, 1)
    # A filter costs as much to transform as a tile does, and what overhangs an image is wasted.
    tiles = winograd_tiles(batch, positions)
    pays = is_wide and tiles >= MIN_TILES and windows >= 8 * tiles
    return "winograd" if is_plain and pays and max(window.padding) <= 2 else "convolution"


def winograd_tiles(batch: int, size: Shape) -> int:
    return batch * prod(-(-side // 4) for side in size)


def winograd_parts(tiles: int) -> int:
    """The parts of a filter's gradient. Each has its own filters to write, so there are few."""
    return 1 if tiles < 64 else 2 if tiles < 1024 else 4 if tiles < 2048 else 8


def pooling(like: Array, size: Shape, window: Window) -> Any:
    """For pooling images of this height and width, and the batch and channels of `like`."""
    if type(like) is not ndarray:
        return gpu_pooling
    is_large = like.shape[0] * like.shape[1] * size[0] * size[1] >= MIN_ELEMENTS // 16
    # A vector holds channels, and a byte the cell with the maximum.
    fits = like.shape[1] >= 3 and prod(window.kernel) < 256
    return (is_large and fits and _compiled("pooling", like)) or numpy_pooling


def normalization(x: Array, dims: Shape, features: Shape) -> Any:
    """For standardizing x over `dims`, with a weight and a bias of shape `features`."""
    if type(x) is not ndarray:
        return gpu_normalization
    if x.size < MIN_ELEMENTS // 4:
        return numpy_normalization
    if features == (1,) * dims[0] + x.shape[dims[0] :] and len(dims) == x.ndim - dims[0]:
        module = 8 <= prod(features) <= _MAX_ROW and _compiled("layer_norm", x)
    else:
        # A vector holds channels, whose statistics cost more than a few pixels do.
        pixels = x.size // x.shape[1] if dims[0] == 0 else x.shape[-1]
        # Few channels waste lanes, but if they are innermost already, NumPy is slower still.
        channels = prod(features)
        is_wide = 3 * channels >= MIN_CHANNELS or (channels > 1 and x.itemsize in x.strides[1:-1])
        fits = x.size >= MIN_ELEMENTS and pixels >= MIN_CHANNELS and is_wide
        module = fits and _compiled("channel_norm", x)
    return module or numpy_normalization


def softmax(x: Array, axis: int | None) -> Any:
    """For the softmax along an axis."""
    fits = x.size >= MIN_ELEMENTS // 4 and axis == x.ndim - 1 and x.shape[-1] <= _MAX_ROW
    return (fits and _compiled("softmax", x)) or numpy_softmax


def likelihood(logits: Array) -> Any:
    """For the cross-entropy of logits (N, C, *)."""
    if logits.ndim != 2 or type(logits) is not ndarray:
        return numpy_likelihood
    if logits.size < MIN_ELEMENTS // 4:
        return small if logits.shape[1] <= numpy_likelihood.FEW_CLASSES else numpy_likelihood
    return (logits.shape[1] <= _MAX_ROW and _compiled("softmax", logits)) or numpy_likelihood


def attention(q: Array, v: Array, learns_mask: bool) -> Any:
    """For attention from queries (*, L, E) to values (*, S, V)."""
    fits = q.size * v.shape[-2] >= MIN_WORK // 16 and q.ndim <= 4 and v.size and not learns_mask
    return (fits and _compiled("attention", q)) or numpy_attention


def recurrent(kind: str, x: Array, w_hh: Array) -> Any:
    """For a recurrent layer of this kind over x of (T, N, C)."""
    if type(x) is not ndarray:
        return gpu_recurrent
    fits = kind == "LSTM" and len(x) > 1 and x.shape[0] * x.shape[1] * w_hh.size >= MIN_WORK // 4
    return (fits and _compiled("recurrent", x)) or numpy_recurrent


def elementwise(rule: Callable[..., Any], xp: ArrayModule, *arguments: Array) -> Any:
    """Run `rule(xp, *arguments)`: as one compiled loop, if its arrays are large and of one shape.

    The rule either returns one array, or is annotated to return None and works in place. It may
    use only what `compiled/elementwise.py` offers as `xp`.
    """
    if arguments[0].size >= MIN_ELEMENTS and (loops := _compiled("elementwise", arguments[0])):
        result = loops.apply(rule, arguments, rule.__annotations__["return"] is None)
        if result is not NotImplemented:
            return result
    return rule(xp, *arguments)


def one_pass(rule: Callable[..., Any]) -> Any:
    """Like `one_kernel`, for a rule that is also `elementwise` on the CPU."""
    on_gpu = one_kernel(rule)

    @wraps(rule)
    def run(*arguments: Array) -> Any:
        if type(first := arguments[0]) is not ndarray:
            return on_gpu(*arguments)
        if first.size < MIN_ELEMENTS:
            return rule(np, *arguments)
        return elementwise(rule, np, *arguments)

    return run
