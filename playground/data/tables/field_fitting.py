"""Check a table's columns, and fit their notation, and their scales or their categories."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from playground.data import fitting
from playground.data.readers.columns import Column
from playground.data.readers.fields import CATEGORY, INPUT, NUMBER, TARGET, TEXT, UNUSED, TableField
from playground.data.split_source import FORECAST, REGRESSION
from playground.data.splitting import Indices
from playground.errors import UserError

MAX_CATEGORIES = 1000


def check_inputs(inputs: Sequence[TableField], task: str, title: str) -> None:
    """Raise an error unless one network can read these columns."""
    if not inputs and task != FORECAST:
        advice = " It can be forecast (--task forecast)." if task == REGRESSION else ""
        raise UserError(f"{title} has no column to learn from, besides its target.{advice}")
    text = next((field.name for field in inputs if field.kind == TEXT), None)
    if text and (task == FORECAST or any(field.kind != TEXT for field in inputs)):
        raise UserError(
            f"{text} is text, which a network reads only by itself. Leave it out, make it a "
            "category, or leave out the other inputs."
        )


def categories(field: TableField, column: Column, limit: int) -> tuple[np.ndarray, list[str]]:
    codes, labels = column.with_missing(field.missing).categories()
    if len(labels) > limit:
        raise UserError(
            f"{field.name} has {len(labels):,} different values; the limit for "
            f"{'classes' if field.role == TARGET else 'a category'} is {limit:,}."
        )
    return codes, labels


def with_notation(field: TableField, column: Column) -> TableField:
    """Record a column's decimal mark and unit once, since a project may keep only some rows."""
    if field.units or field.kind != NUMBER or field.role == UNUSED:
        return field
    return replace(field, decimal=column.decimal, units=(column.unit,))


def fit_field(field: TableField, column: Column, train: Indices) -> TableField:
    if field.kind != CATEGORY:
        mean, std = fitting.mean_and_std(field.numbers(column).values[train])
        return replace(field.unfitted(), mean=mean, std=std)
    codes, labels = categories(field, column.take(train), MAX_CATEGORIES)
    levels = (*labels, "") if (codes < 0).any() else tuple(labels)
    return replace(field.unfitted(), decimal=column.decimal, levels=levels)


def fit_pixels(
    fields: Sequence[TableField], columns: Mapping[str, Column], train: Indices
) -> tuple[tuple[TableField, ...], tuple[float, ...]]:
    """Give all pixel columns one scale, because separate scales would distort the image.

    Return the fields, and the scaled values of black and white.
    """
    inputs, rows = (field for field in fields if field.role == INPUT), train[:5000]
    pixels = np.array([field.numbers(columns[field.name].take(rows)).values for field in inputs])
    mean, std = fitting.mean_and_std(pixels)
    scaled = (replace(f, mean=mean, std=std) if f.role == INPUT else f for f in fields)
    span = tuple((level - mean) / std for level in fitting.pixel_span(np.nan_to_num(pixels)))
    return tuple(scaled), span
