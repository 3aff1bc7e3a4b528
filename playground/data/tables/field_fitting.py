"""Fit one column of a table: its notation, and its scale or its categories."""

from dataclasses import replace

import numpy as np

from playground.data import fitting
from playground.data.readers.columns import Column
from playground.data.readers.fields import CATEGORY, NUMBER, TARGET, UNUSED, TableField
from playground.data.splitting import Indices
from playground.errors import UserError

MAX_CATEGORIES = 1000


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
