"""Pictures for the logs, as arrays of bytes in the layout (H, W, C)."""

import io
from importlib import import_module
from typing import Any

import numpy as np

from engine.backend import Array


def to_batch(values: Array, dataformats: str) -> Array:
    """Images as uint8 (N, H, W, C). Other dtypes run from 0 to 1. Grey gets three channels."""
    axes = dataformats.upper()
    if "".join(sorted(axes)) not in ("HW", "CHW", "CHNW", "HNW"):
        raise ValueError(f'dataformats must be like "CHW", "HW" or "NHWC", not {dataformats!r}.')
    shape = values.shape
    if len(shape) != len(axes) or not values.size:
        raise ValueError(f"Expected images in the layout {axes} but got the shape {shape}.")
    missing = "".join(axis for axis in "NC" if axis not in axes)
    order = [(axes + missing).index(axis) for axis in "NHWC"]
    batch = values.reshape(shape + (1,) * len(missing)).transpose(order)
    if batch.shape[3] > 4:
        raise ValueError(
            f"An image has 1 to 4 channels, but the shape {shape} in the layout {axes} has "
            f"{batch.shape[3]}. Give the order of its dimensions as dataformats."
        )
    if batch.dtype != np.uint8:
        batch = (np.nan_to_num(batch.clip(0, 1).astype(np.float32)) * 255).astype(np.uint8)
    return batch.repeat(3, axis=3) if batch.shape[3] == 1 else batch


def tile(batch: Array, rows: int, columns: int) -> Array:
    """Lay out a batch (N, H, W, C) as one picture, row by row. Spare cells are black."""
    count, height, width, channels = batch.shape
    cells = np.pad(batch, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    grid = cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, channels)


def to_png(picture: Array) -> bytes:
    from PIL import Image

    Image.fromarray(picture).save(file := io.BytesIO(), "png")
    return file.getvalue()


def render(figure: Any, close: bool) -> Array:
    """Draw a Matplotlib figure, without its alpha channel."""
    canvas = import_module("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    canvas.draw()
    picture = np.array(canvas.buffer_rgba())[:, :, :3]
    if close:
        import_module("matplotlib.pyplot").close(figure)
    return picture
