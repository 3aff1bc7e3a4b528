"""Generated samples as a file: a picture, a table or arrays, in the data's own units."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, sqrt
from pathlib import Path
from typing import Any

import numpy as np

from engine.utils import files
from playground.data import ArraySource
from playground.data.features import input_features
from playground.data.readers.predictions import write_table
from playground.data.source import INPUT_FIELD, DataField
from playground.errors import UserError
from playground.interop.predictions import write_errors
from playground.training import prediction, sampling
from playground.training.trainer import Trainer
from playground.training.work import Work

_PLOT_SIDE, _GAP = 600, 2
_MAX_PIXELS = 10**8
_DATA_COLOUR, _SAMPLE_COLOUR = "#b8bec6", "#e8710a"

_Arrays = dict[str, tuple[DataField, np.ndarray]]
"""By the name that each has in a file: the samples as "x", and then what they were given."""


@dataclass(frozen=True)
class SamplingReport:
    """The file that samples were written to, their number, and any warnings."""

    path: Path
    count: int
    notes: tuple[str, ...]


def sample_in_steps(trainer: Trainer, count: int, seed: int, output: Path) -> Work[SamplingReport]:
    """Generate samples, and write them in the format that the file's suffix names."""
    if (encode := _ENCODERS.get(output.suffix.lower())) is None:
        raise UserError(f"{output.name} must end in {', '.join(_ENCODERS)}.")
    samples, fields = (yield from sampling.generate(trainer, count, seed)), trainer.plan.data.fields
    given = [(f"given_{name}", name, values) for name, values in samples.given.items()]
    arrays = {
        key: (fields[name], _in_own_units(trainer, name, values))
        for key, name, values in [("x", samples.name, samples.values), *given]
    }
    notes = [prediction.UNTRAINED_MESSAGE] if trainer.context.is_untrained else []
    if failed := np.count_nonzero(~np.isfinite(samples.values).reshape(count, -1).all(1)):
        notes.append(f"{failed:,} of the samples are not finite.")
    content = encode(trainer, arrays)
    with write_errors(output):
        files.write_file(output, lambda file: file.write(content))
    return SamplingReport(output, count, tuple(notes))


def _in_own_units(trainer: Trainer, field: str, stored: np.ndarray) -> np.ndarray:
    """Undo the scaling of each column, and keep pixels between black and white."""
    source = trainer.plan.document.data
    if field != INPUT_FIELD or stored.dtype.kind != "f":
        return stored
    if stored.ndim == 4:
        return stored.clip(*prediction.pixel_range(trainer.data.dataset.x_train))
    scales = source.features if isinstance(source, ArraySource) else input_features(source)
    return stored * [x.std for x in scales] + [x.mean for x in scales] if scales else stored


def _encode_arrays(trainer: Trainer, arrays: _Arrays) -> bytes:
    named: dict[str, Any] = {key: values for key, (_, values) in arrays.items()}
    np.savez(file := io.BytesIO(), **named)
    return file.getvalue()


def _encode_table(trainer: Trainer, arrays: _Arrays) -> bytes:
    columns: dict[str, list[object]] = {}
    for key, (field, values) in arrays.items():
        rows = values.reshape(len(values), -1)
        if field.labels:
            separator = "" if trainer.plan.data.is_autoregressive else " "
            columns[key] = [separator.join(field.labels[id] for id in row) for row in rows.tolist()]
            continue
        features = input_features(trainer.plan.document.data) if key == "x" else []
        names = [x.name for x in features] or [f"{key}{i + 1}" for i in range(rows.shape[1])]
        for name, column in zip(names, rows.T.tolist(), strict=True):
            columns[name] = [float(f"{value:.7g}") for value in column]
    write_table(text := io.StringIO(newline=""), columns)
    return text.getvalue().encode()


def _encode_picture(trainer: Trainer, arrays: _Arrays) -> bytes:
    """Images in a grid, or points over the training data's."""
    from PIL import Image, ImageDraw

    (field, values), stored = arrays["x"], trainer.data.dataset.x_train
    if len(field.shape) == 3 and field.shape[0] in (1, 3):
        picture = Image.fromarray(_grid(values, *prediction.pixel_range(stored)))
    elif len(field.shape) == 1 and field.shape[0] > 1 and not field.labels:
        data = _in_own_units(trainer, INPUT_FIELD, stored[: max(1000, len(values))])[:, :2]
        middle, span = (data.min(0) + data.max(0)) / 2, 1.5 * np.ptp(data, axis=0) + 1e-9
        draw = ImageDraw.Draw(picture := Image.new("RGB", (_PLOT_SIDE, _PLOT_SIDE), "white"))
        for points, colour in ((data, _DATA_COLOUR), (values[:, :2], _SAMPLE_COLOUR)):
            places = ((points - middle) / span * (1, -1) + 0.5) * _PLOT_SIDE
            for x, y in places[(abs(places) < 2 * _PLOT_SIDE).all(1)].tolist():
                draw.ellipse((x - 2, y - 2, x + 2, y + 2), colour)
    else:
        raise UserError("Only images and points make a picture. Write a .csv or an .npz file.")
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _grid(images: np.ndarray, black: float, white: float) -> np.ndarray:
    """Lay N×C×H×W images out in a square, as bytes. Grey images give one channel."""
    count, channels, height, width = images.shape
    if count * (height + _GAP) * (width + _GAP) > _MAX_PIXELS:
        raise UserError("So many images make too large a picture. Write an .npz file.")
    columns = ceil(sqrt(count))
    pixels = np.rint(255 * np.nan_to_num((images - black) / (white - black or 1))).astype(np.uint8)
    padding = (0, -count % columns), (0, 0), (0, _GAP), (0, _GAP)
    tiles = np.pad(pixels, padding).reshape(-1, columns, channels, height + _GAP, width + _GAP)
    grid = tiles.transpose(0, 3, 1, 4, 2).reshape(-1, columns * (width + _GAP), channels)
    return grid[:-_GAP, :-_GAP, 0] if channels == 1 else grid[:-_GAP, :-_GAP]


_ENCODERS: dict[str, Callable[[Trainer, _Arrays], bytes]] = {
    ".png": _encode_picture,
    ".csv": _encode_table,
    ".npz": _encode_arrays,
}
