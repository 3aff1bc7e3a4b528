"""Turn a network's outputs into a table of predictions, with the data's own names and units."""

import csv
import io
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import floor, isfinite, isnan, log10
from typing import Any, TextIO

import numpy as np

Columns = Mapping[str, Sequence[object]]

_MAX_PROBABILITIES = 100
_DIGITS = 6
"""The number of significant digits that are reliable in float32."""
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_HARMLESS = re.compile(r"[-+][-\d\s().,/'’$€£¥₹%:]*(e[-+]?\d+|[ °][^\W\d]{1,8})?|-inf", re.I)
"""A signed amount or a telephone number, which can call no function and name no other cell."""


@dataclass(frozen=True)
class NewSamples:
    """Samples to predict, in the same form as the stored training inputs."""

    x: np.ndarray
    columns: Columns = field(default_factory=dict)
    """What identifies each sample to a person: its file name, or its row's cells."""
    notes: tuple[str, ...] = ()


def class_columns(names: Sequence[str], probs: np.ndarray) -> dict[str, list[Any]]:
    """Build prediction columns from class probabilities. A sequence gets a class for each step."""
    chosen = np.array(names, object)[probs.argmax(-1)]
    chosen[np.isnan(probs).any(-1)] = ""  # The argmax of NaN is the first class.
    if probs.ndim > 2:
        return {"prediction": [" ".join(row) for row in chosen.reshape(len(probs), -1)]}
    rounded = probs.astype(np.float64).round(_DIGITS)
    if len(names) > _MAX_PROBABILITIES:
        return {"prediction": chosen.tolist(), "probability": rounded.max(-1).tolist()}
    headings = (f"probability {name}" for name in names)
    return {"prediction": chosen.tolist(), **dict(zip(headings, rounded.T.tolist(), strict=True))}


def number_columns(
    targets: Sequence[Mapping[str, Any]], outputs: np.ndarray
) -> dict[str, list[Any]]:
    """Build prediction columns from scaled outputs.

    Each target has a name, a mean and a std. The std decides how many decimals are kept.
    """
    columns, flat = {}, outputs.reshape(len(outputs), -1).T.astype(np.float64)
    for target, row in zip(targets, flat, strict=True):
        decimals = _DIGITS - 1 - floor(log10(target["std"]))
        values = (row * target["std"] + target["mean"]).tolist()
        name = f"prediction {target['name']}" if len(targets) > 1 else "prediction"
        columns[name] = [round(value, decimals) + 0.0 for value in values]
    return columns


def forecast_columns(
    targets: Sequence[Mapping[str, Any]], outputs: np.ndarray
) -> dict[str, list[Any]]:
    """Build the prediction column of a series, with a row for each step ahead."""
    return number_columns(targets[:1], outputs.reshape(-1, 1))


def side_by_side(given: Columns, predicted: Columns) -> Columns:
    """Join the samples' own columns and the prediction columns."""
    renamed = {f"{name} (given)" if name in predicted else name: given[name] for name in given}
    return {**renamed, **predicted}


def write_table(file: TextIO, columns: Columns, newline: str = "\r\n") -> None:
    """Write columns as CSV."""
    table = csv.writer(file, lineterminator=newline)
    table.writerow(map(_format_cell, columns))
    table.writerows(zip(*(map(_format_cell, cells) for cells in columns.values()), strict=True))


def print_table(tables: Sequence[Columns]) -> None:
    """Print tables as one UTF-8 CSV. A column that a table lacks is empty in its rows."""
    columns: dict[str, list[object]] = {name: [] for table in tables for name in table}
    for table in tables:
        empty = [""] * len(next(iter(table.values())))
        for name, cells in columns.items():
            cells.extend(table.get(name, empty))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    write_table(sys.stdout, columns, "\n")


def _format_cell(value: object) -> object:
    """Format a value for CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    if isinstance(value, float):
        if isfinite(value) and 1e-7 < abs(value) < 1e-4:  # People misread 3e-05.
            return np.format_float_positional(value, 15, fractional=False, trim="-")
        return "" if isnan(value) else f"{value:.15g}"
    if isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
        return f"'{value}"
    return value
