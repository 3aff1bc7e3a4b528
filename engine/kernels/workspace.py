"""The memory that a convolution takes on the CPU, beside its operands and its result."""

from math import prod

from engine import threads
from engine.kernels import choice, convolution, rowwise, sets
from engine.kernels.rowwise import Workspace
from engine.kernels.windows import Window
from engine.shapes import Shape

_FLOAT_BYTES = 4


def convolution_workspace(images: Shape, outputs: int, window: Window, groups: int) -> Workspace:
    """For float32 images (N, C, H, W), with the present kernel set. It does not load Numba."""
    batch, positions = images[0], window.positions(images[2:])
    method = choice.compiled_convolution(images, outputs, window, groups)
    if not method or sets.get_kernel_set() != sets.NUMBA:
        if rowwise.applies(batch, window, groups, positions[1]):
            return rowwise.workspace(images, outputs, window, _FLOAT_BYTES)
        return convolution.workspace(images, outputs, window, groups, _FLOAT_BYTES)
    forward, *gradients = _compiled_workspace(method, images, outputs, window, groups)
    # A gradient that comes from Flatten has to be copied into channels-last order.
    dy = batch * outputs * prod(positions) * _FLOAT_BYTES
    return Workspace(forward, gradients[0] + dy, gradients[1] + dy)


def _compiled_workspace(
    method: str, images: Shape, outputs: int, window: Window, groups: int
) -> Workspace:
    (batch, inputs), positions = images[:2], window.positions(images[2:])
    weight = outputs * inputs // groups * prod(window.kernel) * _FLOAT_BYTES
    padded = batch * inputs * prod(window.padded_size(images[2:])) * _FLOAT_BYTES
    padded = padded if any(window.padding) else 0
    if method == "depthwise":
        return Workspace(weight, weight, weight)
    if method == "patches":
        patches = batch * prod(positions) * weight // outputs
        return Workspace(*[padded + 2 * patches] * 3)
    if method == "winograd":  # A transformed filter is four times the size.
        blocks = threads.get_num_threads() * 36 * 32 * (inputs + outputs) * _FLOAT_BYTES
        parts = choice.winograd_parts(choice.winograd_tiles(batch, positions))
        forward = 5 * weight + blocks
        return Workspace(forward, forward, 4 * weight * parts + max(weight, blocks))
    return Workspace(padded, padded + weight, padded + weight)
