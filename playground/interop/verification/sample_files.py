"""A small file of new samples, on which an export's `--predict` is compared with the app's."""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from playground.data.readers.cells import TIME_UNIT, as_text
from playground.data.readers.columns import DATE_FORMATS
from playground.data.readers.fields import CATEGORY, DATE, TableField
from playground.data.readers.image_files import ImageReader
from playground.data.readers.new_rows import TableReader

_ROWS = 7


def write_samples(reader: TableReader | ImageReader, folder: Path) -> Path:
    """Write random samples in the training data's formats. A table's columns are reversed."""
    random = np.random.default_rng(0)
    if isinstance(reader, TableReader):
        fields = reader.inputs[::-1]
        rows = [[_cell(field, random.normal()) for field in fields] for _ in range(_ROWS)]
        rows.insert(1, [""] * len(fields))
        with (path := folder / "new.csv").open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file, delimiter=";", quoting=csv.QUOTE_ALL)
            table.writerows([[field.name for field in fields], *rows])
        return path
    from PIL import Image

    (path := folder / "new").mkdir()
    _, height, width = reader.shape
    for name, channels in (("colour.png", 3), ("clear.png", 4), ("photo.jpg", 3)):
        pixels = random.integers(0, 256, (2 * height, 3 * width, channels), np.uint8)
        Image.fromarray(pixels).save(path / name)
    Image.fromarray(random.integers(0, 2**12, (height, width), np.uint16)).save(path / "deep.png")
    return path


def _cell(field: TableField, z_score: float) -> str:
    if field.kind == CATEGORY:
        return field.levels[int(abs(z_score) * 1000) % len(field.levels)] if field.levels else ""
    value, unit = field.mean + z_score * field.std, next(iter(field.units), "")
    if field.kind == DATE:
        day = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(min(max(value, -90_000), 90_000))
        plain = field.date_format in ("", DATE_FORMATS[0])
        return day.strftime("%Y-%m-%d" if plain else field.date_format)
    if unit == TIME_UNIT:
        return as_text(timedelta(seconds=round(min(abs(value), 1e9))))
    return f"{as_text(value, field.decimal)} {unit}".strip()
