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
from playground.data.readers.series import SeriesReader
from playground.data.readers.texts import SPECIAL_TOKENS, TextReader
from playground.data.readers.times import time_part

_ROWS = 7


def write_samples(reader: TableReader | ImageReader, folder: Path) -> Path:
    """Write random samples in the training data's formats. A table's columns are reversed."""
    random = np.random.default_rng(0)
    if isinstance(reader, TableReader):
        fields = reader.inputs[::-1]
        rows = [[row.get(field.name, "") for field in fields] for row in _rows(reader, random)]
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


def _rows(reader: TableReader, random: np.random.Generator) -> list[dict[str, str]]:
    """Random cells by column name. The second row is empty."""
    count = _ROWS + (reader.window if isinstance(reader, SeriesReader) else 0)
    rows = [{f.name: _cell(f, random.normal()) for f in reader.inputs} for _ in range(count)]
    if isinstance(reader, TextReader):
        words = [*reader.vocabulary[len(SPECIAL_TOKENS) :], "unheard-of"]
        for row, length in zip(rows, np.linspace(1, reader.length + 2, count), strict=True):
            row |= {name: " ".join(random.choice(words, int(length))) for name in row}
    elif isinstance(reader, SeriesReader) and reader.time:
        for row, time in zip(rows, reader.spacing.following(np.zeros(1), count), strict=True):
            row |= _time_cells(reader, time)
    return [rows[0], {}, *rows[1:]]


def _time_cells(reader: SeriesReader, time: float) -> dict[str, str]:
    first, *parts = reader.time_fields
    if not parts:
        return {first.name: reader.spacing.format(np.array([time]))[0]}
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=round(86_400 * time))
    cells = {"quarter": (moment.month + 2) // 3, "time": f"{moment:%H:%M:%S}"}
    cells |= {part: getattr(moment, part) for part in ("month", "day", "hour", "minute")}
    start = f"{moment:%Y-%m-%d}" if first.kind == DATE else str(moment.year)
    return {first.name: start} | {part.name: str(cells[time_part(part.name)]) for part in parts}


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
