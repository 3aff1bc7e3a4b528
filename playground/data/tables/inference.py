"""A table's first reading: its target, its inputs, its task, and whether its rows are images."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from math import isqrt
from pathlib import Path
from typing import TypeVar

import numpy as np

from playground.data import fitting
from playground.data.readers.cells import name_key
from playground.data.readers.columns import Column
from playground.data.readers.fields import (
    CATEGORY,
    DATE,
    INPUT,
    NUMBER,
    TARGET,
    TEXT,
    UNUSED,
    TableField,
)
from playground.data.readers.files import Progress, decompress, ignore_progress, report_read_errors
from playground.data.readers.formats import read_grid
from playground.data.readers.grid import ReadContext, ReadOptions
from playground.data.readers.new_rows import find_names
from playground.data.readers.sheets import UNNAMED, DataSheet, make_sheet
from playground.data.split_source import CLASSIFICATION, REGRESSION
from playground.data.tables.missing import find_missing_codes
from playground.data.tables.profile import ColumnProfile, profile_column
from playground.data.tables.source import TableSource
from playground.errors import UserError

T = TypeVar("T", bound=TableSource)

_TARGET = re.compile(r"(target|label|class|species|outcome|survived|diagnosis)s?|y\d*", re.I)
_PIXEL = re.compile(r"(column |pixel|pix|px|[pvx])?[-_ .]?\d+([-_x.]\d+)?", re.I)
_MIN_SIDE, _MAX_LABELS = 8, 100


def read_sheet(
    path: Path,
    options: ReadOptions,
    progress: Progress = ignore_progress,
    like: TableSource | None = None,
) -> DataSheet:
    """Where the file leaves it open, marks mean what they did in the table that it is `like`."""
    memory = partial(fitting.require_memory, what="It", advice="Use fewer rows or columns.")
    order = ReadContext(options, progress, None, memory)
    if like:
        known = {x.name: like.classes if x.role == TARGET else x.levels for x in like.fields}
        levels = {name_key(name): values for name, values in known.items() if values}
        order = replace(order, default_decimal=like.options.decimal, levels=levels)
    with report_read_errors(path), decompress(path) as plain:
        return make_sheet(read_grid(plain, order), order)


def infer_table(
    blank: T,
    sheet: DataSheet,
    targets: Sequence[str] = (),
    missing: Sequence[str] | None = None,
    images: bool | None = None,
) -> tuple[T, tuple[ColumnProfile, ...]]:
    """With the usual choices for whatever is not given. It is neither held nor fitted yet."""
    columns, names = sheet.columns, [each.name for each in sheet.columns]
    codes = find_missing_codes(columns) if missing is None else [tuple(missing)] * len(columns)
    profiles = []
    for at, column in enumerate(columns):
        marked = column.with_missing(codes[at])
        codes[at] = () if marked.filled.sum() == column.filled.sum() else codes[at]
        profiles.append(
            profile_column(marked, CATEGORY if column.name in sheet.categorical else None)
        )
    wanted = [match_name(part, names) for given in targets for part in _split_names(given, names)]
    label = None if images is False else _find_pixel_label(columns, wanted, forced=bool(images))
    chosen = [
        x for x in profiles if x.name in ([label] if label else wanted or _infer_targets(profiles))
    ]
    others = [each for each in profiles if each not in chosen]
    # A column that counts 1, 2, 3 is an id, unless there is nothing else to learn from.
    usable = [each for each in others if label or not each.unused_reason]
    usable = usable or [x for x in others if x.kind == NUMBER and x.distinct > 1]
    roles = {each.name: INPUT for each in usable} | {each.name: TARGET for each in chosen}
    fields = tuple(
        TableField(x.name, x.kind, roles.get(x.name, UNUSED), marks, x.date_format)
        for x, marks in zip(profiles, codes, strict=True)
    )
    notes = (*sheet.remarks, *(f"{x.name}: {x.remark}" for x in profiles if x.remark))
    table = replace(
        blank, task=infer_task(chosen), fields=fields, notes=notes, options=sheet.options
    )
    if label:
        side = isqrt(len(others))
        note = f"Its rows are read as {side}×{side} images. It can be read as a table (--as table)."
        task = (
            table.task if wanted and not _is_label(columns[names.index(label)]) else CLASSIFICATION
        )
        table = replace(table, task=task, image_shape=(1, side, side), notes=(note, *notes))
        profiles = [x if x.name == label else replace(x, unused_reason=None) for x in profiles]
    return table, tuple(profiles)


def _split_names(given: str, names: Sequence[str]) -> list[str]:
    return [given] if given in names else [part.strip() for part in given.split(",")]


def _infer_targets(profiles: Sequence[ColumnProfile]) -> list[str]:
    """A column that is named like a target, or else the last that could be one.

    Cells that have spilt out of a row make columns with no name and few values.
    """
    usable = [x for x in profiles if not x.unused_reason and x.kind != DATE and x.distinct > 1]
    if not all(UNNAMED.fullmatch(each.name) for each in profiles):
        usable = [each for each in usable if not UNNAMED.fullmatch(each.name)] or usable
    named = [each for each in usable if _TARGET.fullmatch(each.name)]
    if len(named) > 1 and all(
        re.fullmatch(r"[yY]\d+", x.name) and not x.is_discrete for x in named
    ):
        return [each.name for each in named]
    telling = [each for each in named if each.name.lower() != "y" or each is usable[-1]]
    return [each.name for each in (telling or usable)[-1:]]


def _is_label(column: Column) -> bool:
    """Words, or whole numbers that count up from 0 or 1 with few gaps."""
    values = np.unique(column.values[column.filled])
    counting = (values % 1 == 0).all() and values.max(initial=0) <= 2 * len(values)
    return 2 <= len(values) <= _MAX_LABELS and bool(counting or not column.is_numeric)


def _find_pixel_label(columns: Sequence[Column], wanted: Sequence[str], forced: bool) -> str | None:
    """The label's column, if all the others are the pixels of a square, grey image."""
    side = isqrt(len(columns) - 1)
    if side * side == len(columns) - 1 and side >= (2 if forced else _MIN_SIDE) and len(wanted) < 2:
        ends = sorted((columns[0], columns[-1]), key=lambda x: bool(_PIXEL.fullmatch(x.name)))
        labels = [x for x in columns if x.name in wanted] or [x for x in ends if _is_label(x)]
        for label in labels[:1] or ends[:forced]:
            pixels = [each for each in columns if each is not label]
            if all(each.is_numeric for each in pixels) and (forced or _are_pixels(pixels)):
                return label.name
    if forced:
        raise UserError(
            "To be read as images, it needs one label and a square number of columns of numbers. "
            f"It has {len(columns):,} columns."
        )
    return None


def _are_pixels(columns: Sequence[Column]) -> bool:
    """Numbered columns of levels up to 255, or of such levels divided by 255."""
    if not all(_PIXEL.fullmatch(each.name) for each in columns):
        return False
    values = np.array([each.values[:500] for each in columns])
    named = columns[0].name.lower().startswith(("pix", "px"))
    if not (values >= 0).all() or (values.max() <= 1 and named):
        return named and bool((values >= 0).all())
    levels = values * 255 if values.max() <= 1 else values
    shaded = len(np.unique(values)) > 2 or values.max() == 255
    return bool(
        shaded and 15 <= levels.max() <= 255 and np.abs(levels - levels.round()).max() < 0.2
    )


def infer_task(targets: Sequence[ColumnProfile]) -> str:
    words = any(each.kind in (CATEGORY, TEXT) for each in targets)
    return CLASSIFICATION if words or (len(targets) == 1 and targets[0].is_discrete) else REGRESSION


def match_name(name: str, names: Sequence[str]) -> str:
    """A column by its name, in any letter case, or by its number from 1."""
    if (at := find_names([name], names)[0]) >= 0:
        return names[at]
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    close = [f"Did you mean {each!r}? " for each in get_close_matches(name, names, 1)]
    listed = ", ".join(names[:30]) + ", …" * (len(names) > 30)
    raise UserError(
        f"There is no column called {name!r}. {''.join(close)}The columns are {listed}."
    )
