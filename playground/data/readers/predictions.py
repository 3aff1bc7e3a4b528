"""A network's outputs as a table of predictions, in the data's own words and units."""

import csv
import io
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import floor, isfinite, isnan, log10
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

Columns = Mapping[str, Sequence[object]]

_MAX_PROBABILITIES = 100
_DIGITS = 6
"""Significant ones: all that float32 can vouch for."""
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_HARMLESS = re.compile(r"[-+][-\d\s().,/'’$€£¥₹%:]*(e[-+]?\d+|[ °][^\W\d]{1,8})?|-inf", re.I)
"""A signed amount or a telephone number, which can call no function and name no other cell."""


@dataclass(frozen=True)
class NewSamples:
    """New samples to predict, in the form in which the data's own are stored."""

    x: NDArray[Any]
    columns: Columns = field(default_factory=dict)
    """What identifies each sample to a person: its file's name, or its row's cells."""
    notes: tuple[str, ...] = ()


def class_columns(names: Sequence[str], chances: NDArray[Any]) -> dict[str, list[Any]]:
    """From each sample's probabilities. For a sequence, the likeliest class at each step."""
    chosen = np.array(names, object)[chances.argmax(-1)]
    chosen[np.isnan(chances).any(-1)] = ""  # The argmax of NaN is the first class.
    if chances.ndim > 2:
        return {"prediction": [" ".join(row) for row in chosen.reshape(len(chances), -1)]}
    rounded = chances.astype(np.float64).round(_DIGITS)
    if len(names) > _MAX_PROBABILITIES:
        return {"prediction": chosen.tolist(), "probability": rounded.max(-1).tolist()}
    each = {f"probability {x}": row.tolist() for x, row in zip(names, rounded.T, strict=True)}
    return {"prediction": chosen.tolist()} | each


def number_columns(
    targets: Sequence[Mapping[str, Any]], outputs: NDArray[Any]
) -> dict[str, list[Any]]:
    """From scaled outputs. Each target has a name, a mean and a std, which sets the digits."""
    columns, flat = {}, outputs.reshape(len(outputs), -1).T.astype(np.float64)
    for target, row in zip(targets, flat, strict=True):
        decimals = _DIGITS - 1 - floor(log10(target["std"]))
        values = (row * target["std"] + target["mean"]).tolist()
        name = f"prediction {target['name']}" if len(targets) > 1 else "prediction"
        columns[name] = [round(each, decimals) + 0.0 for each in values]
    return columns


def side_by_side(own: Columns, predicted: Columns) -> Columns:
    """The samples' own columns, and then the predictions."""
    return {f"{x} (given)" if x in predicted else x: own[x] for x in own} | dict(predicted)


def write_table(file: TextIO, columns: Columns, newline: str = "\r\n") -> None:
    table = csv.writer(file, lineterminator=newline)
    table.writerow(map(_format_cell, columns))
    table.writerows(zip(*(map(_format_cell, cells) for cells in columns.values()), strict=True))


def print_table(tables: Sequence[Columns]) -> None:
    """One table under another, in UTF-8. A column that one lacks is empty there."""
    sizes = [len(next(iter(each.values()))) for each in tables]
    columns = {
        name: [cell for x, n in zip(tables, sizes, strict=True) for cell in x.get(name, [""] * n)]
        for name in dict.fromkeys(name for each in tables for name in each)
    }
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    write_table(sys.stdout, columns, "\n")


def _format_cell(value: object) -> object:
    """A spreadsheet takes what follows an apostrophe as text, and never as a formula."""
    if isinstance(value, float):
        if isfinite(value) and 1e-7 < abs(value) < 1e-4:  # People misread 3e-05.
            return np.format_float_positional(value, 15, fractional=False, trim="-")
        return "" if isnan(value) else f"{value:.15g}"
    if isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
        return f"'{value}"
    return value
