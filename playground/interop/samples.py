"""Generated samples as a file: a picture, a table or arrays, in the data's own units."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt
from pathlib import Path
from typing import Any

import numpy as np

from engine.utils import files
from playground.data.features import field_features, input_features, to_cells, to_own_units
from playground.data.readers.predictions import write_table
from playground.data.source import DataField
from playground.errors import UserError
from playground.interop.predictions import write_errors
from playground.training import prediction, sampling
from playground.training.sampling import GeneratedSamples
from playground.training.trainer import Trainer
from playground.training.work import Work

_PLOT_SIDE, _GAP = 600, 2
_MAX_PIXELS = 10**8
_DATA_COLOUR, _SAMPLE_COLOUR = "#b8bec6", "#e8710a"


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
    samples = yield from sampling.generate(trainer, count, seed)
    notes = [prediction.UNTRAINED_MESSAGE] if trainer.context.is_untrained else []
    if failed := np.count_nonzero(~np.isfinite(samples.values).reshape(count, -1).all(1)):
        notes.append(f"{failed:,} of the samples are not finite.")
    if samples.values.ndim == 4:
        black, white = prediction.pixel_range(trainer.data.dataset.x_train)
        samples = replace(samples, values=samples.values.clip(black, white))
    content = encode(trainer, samples)
    with write_errors(output):
        files.write_file(output, lambda file: file.write(content))
    return SamplingReport(output, count, tuple(notes))


def _in_own_units(
    trainer: Trainer, samples: GeneratedSamples
) -> Iterator[tuple[str, DataField, np.ndarray]]:
    """Yield the samples, and then what they were given, each with its name in a file."""
    given = [(f"given_{name}", name, values) for name, values in samples.given.items()]
    for key, name, values in [("x", samples.name, samples.values), *given]:
        field = trainer.plan.data.fields[name]
        # A field with a mean and std is scaled as it is prepared, and stored in its own units.
        if (field.mean, field.std) == (0, 1):
            values = to_own_units(field_features(trainer.plan.document.data, field), values)
        yield key, field, values


def _encode_arrays(trainer: Trainer, samples: GeneratedSamples) -> bytes:
    named: dict[str, Any] = {}
    for key, field, values in _in_own_units(trainer, samples):
        if field.labels and not field.shape:
            are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", x) for x in field.labels)
            values = np.array(field.labels).astype(np.int64 if are_numbers else str)[values]
        named[key] = values
    np.savez(file := io.BytesIO(), **named)
    return file.getvalue()


def _encode_table(trainer: Trainer, samples: GeneratedSamples) -> bytes:
    columns: dict[str, Sequence[object]] = {}
    for key, field, values in _in_own_units(trainer, samples):
        rows = values.reshape(len(values), -1)
        if field.labels:
            separator = "" if trainer.plan.data.is_autoregressive else " "
            columns[key] = [separator.join(field.labels[id] for id in row) for row in rows.tolist()]
        elif features := input_features(trainer.plan.document.data, field.name):
            prefix = "" if key == "x" else "given_"
            columns |= {prefix + name: cells for name, cells in to_cells(features, rows).items()}
        else:
            for number, column in enumerate(rows.T.tolist(), 1):
                columns[f"{key}{number}"] = [float(f"{value:.7g}") for value in column]
    write_table(text := io.StringIO(newline=""), columns)
    return text.getvalue().encode()


def _encode_picture(trainer: Trainer, samples: GeneratedSamples) -> bytes:
    """Images in a grid, or points of the first two numbers over the training data's."""
    from PIL import Image, ImageDraw

    values, stored = samples.values, trainer.data.dataset.x_train
    features = input_features(trainer.plan.document.data, samples.name)
    axes = [index for index, feature in enumerate(features) if feature.is_numeric][:2]
    if values.ndim == 4 and values.shape[1] in (1, 3):
        picture = Image.fromarray(_grid(values, *prediction.pixel_range(stored)))
    elif len(axes) == 2:
        real = stored[: max(1000, len(values)), axes]
        middle, span = (real.min(0) + real.max(0)) / 2, 1.5 * np.ptp(real, axis=0) + 1e-9
        draw = ImageDraw.Draw(picture := Image.new("RGB", (_PLOT_SIDE, _PLOT_SIDE), "white"))
        for points, colour in ((real, _DATA_COLOUR), (values[:, axes], _SAMPLE_COLOUR)):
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


_ENCODERS: dict[str, Callable[[Trainer, GeneratedSamples], bytes]] = {
    ".png": _encode_picture,
    ".csv": _encode_table,
    ".npz": _encode_arrays,
}
