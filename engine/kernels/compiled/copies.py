"""Moving an array's elements into another order in memory."""

from functools import lru_cache
from math import prod

from engine.backend import Array
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES, Floats, helper, inline
from engine.kernels.compiled.vectors import full, load, shuffle, store, where
from engine.shapes import Shape

CHANNELS_LAST = (0, 2, 3, 1)


@inline
def _transpose_square(
    target: Floats, target_stride: int, source: Floats, source_stride: int, rows: int, columns: int
) -> None:
    """Transpose up to `LANES` rows of up to `LANES` columns, in registers."""
    vectors = [load(source + i * source_stride, where(rows > i, columns, 0)) for i in range(LANES)]
    # Each round swaps one bit of the row's number with the same bit of the column's.
    for bit in (1 << n for n in range(LANES.bit_length() - 1)):
        low = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
        high = [LANES + lane if lane & bit else lane + bit for lane in range(LANES)]
        vectors = [
            shuffle(vectors[i & ~bit], vectors[i | bit], high if i & bit else low)
            for i in range(LANES)
        ]
    for i, vector in enumerate(vectors):
        store(target + i * target_stride, vector, where(columns > i, rows, 0))


@helper
def transpose(
    target: Floats, target_stride: int, source: Floats, source_stride: int, rows: int, columns: int
) -> None:
    """Write the transpose of a matrix of `rows` × `columns`. The strides are between rows."""
    for i in range(0, rows, LANES):
        for j in range(0, columns, LANES):
            to, at = target + j * target_stride + i, source + i * source_stride + j
            _transpose_square(to, target_stride, at, source_stride, rows - i, columns - j)


@helper
def copy_rows(
    target: Floats, target_stride: int, source: Floats, source_stride: int, rows: int, columns: int
) -> None:
    for i in range(rows):
        for j in range(0, columns, LANES):
            vector = load(source + i * source_stride + j, columns - j)
            store(target + i * target_stride + j, vector, columns - j)


@helper
def clear(target: Floats, count: int) -> None:
    for i in range(0, count, LANES):
        store(target + i, full(0), count - i)


_BLOCK = 64


@Kernel
def _transpose_stack(
    start: int, stop: int, scratch: Floats, target: Floats, source: Floats, rows: int, columns: int
) -> None:
    down, across = -(-rows // _BLOCK), -(-columns // _BLOCK)
    for block in range(start, stop):
        first, j = block // (down * across) * rows * columns, block // down % across * _BLOCK
        i = block % down * _BLOCK
        to, at = target + first + j * rows + i, source + first + i * columns + j
        transpose(to, rows, at, columns, min(_BLOCK, rows - i), min(_BLOCK, columns - j))


@lru_cache(maxsize=256)
def _as_stack(shape: Shape, strides: Shape) -> tuple[int, int, int] | None:
    """If an array is a transposed stack of matrices, the stack's size and theirs, as they lie."""
    for first in range(len(shape)):
        for second in range(first + 1, len(shape)):
            order = *range(first), *range(second, len(shape)), *range(first, second)
            sizes = [shape[dim] for dim in order]
            if all(
                shape[dim] == 1 or strides[dim] == 4 * prod(sizes[i + 1 :])
                for i, dim in enumerate(order)
            ):
                return prod(shape[:first]), prod(shape[second:]), prod(shape[first:second])
    return None


def contiguous(array: Array) -> Array:
    """The array in C order: itself, or else a copy. None stays None."""
    if array is None or array.flags.c_contiguous:
        return array
    if array.size < 2048 or (stack := _as_stack(array.shape, array.strides)) is None:
        return array.copy(order="C")
    (count, rows, columns), result = stack, empty(array.shape)
    blocks = count * -(-rows // _BLOCK) * -(-columns // _BLOCK)
    _transpose_stack(blocks, part_size(blocks, array.size), result, array, rows, columns)
    return result


def with_whole_strides(array: Array) -> Array:
    """The array; or a copy if its strides are not whole floats, as in a field of packed records."""
    return array if array.flags.aligned else array.copy()


def channels_last(images: Array) -> Array:
    """(N, C, H, W) as a contiguous (N, H, W, C)."""
    return contiguous(images.transpose(CHANNELS_LAST))


def channels_first(images: Array) -> Array:
    """View (N, H, W, C) as (N, C, H, W)."""
    return images.transpose(0, 3, 1, 2)


@Kernel
def _reframe(
    start: int, stop: int, scratch: Floats, target: Floats, source: Floats,
    height: int, width: int, source_height: int, source_width: int, top: int, left: int,
) -> None:  # fmt: skip
    before, skipped = max(left, 0), max(-left, 0)
    count = min(width - before, source_width - skipped)
    for line in range(start, stop):
        to, row = target + line * width, line % height - top
        if 0 <= row < source_height:
            at = source + (line // height * source_height + row) * source_width + skipped
            clear(to, before)
            copy_rows(to + before, 0, at, 0, 1, count)
            clear(to + before + count, width - before - count)
        else:
            clear(to, width)


def reframe(images: Array, size: Shape, corner: Shape) -> Array:
    """Put contiguous (N, H, W, C) at `corner` of zeros of another size. This pads, or crops."""
    batch, height, width, channels = images.shape
    if size == (height, width):
        return images
    result, lines = empty((batch, *size, channels)), batch * size[0]
    _reframe(
        lines, part_size(lines, result.size), result, images,
        size[0], size[1] * channels, height, width * channels, corner[0], corner[1] * channels,
    )  # fmt: skip
    return result


@Kernel
def _clear(start: int, stop: int, scratch: Floats, target: Floats) -> None:
    clear(target + start, stop - start)


def zeros(shape: Shape) -> Array:
    """`np.zeros`, with each part left in the cache of the core that is likely to use it."""
    result = empty(shape)
    _clear(result.size, part_size(result.size, result.size), result)
    return result
