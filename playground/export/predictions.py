"""Predictions for a file of new samples, as CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import BinaryIO

from engine.utils import files
from playground.data import files as user_files
from playground.data.source import Progress, quietly
from playground.data.tables.reading import Options
from playground.errors import UserError
from playground.training import prediction
from playground.training.trainer import Trainer
from playground.training.views import Prompt

Columns = Mapping[str, Sequence[object]]

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?", re.ASCII)


@dataclass(frozen=True)
class Predicted:
    path: Path
    rows: int
    notes: tuple[str, ...]


def predict_file(
    trainer: Trainer,
    source: Path,
    output: Path,
    options: Options | None = None,
    progress: Progress = quietly,
) -> Predicted:
    """Write each sample's own columns, and then what the network makes of it."""
    trainer.plan.finished()
    if output.exists() and source.exists() and output.samefile(source):
        raise UserError(f"The predictions would replace {source.name} itself. Choose another file.")
    own: Columns
    if trainer.plan.data.continues:
        with (
            user_files.reading(source),
            user_files.open_text(source, (options or Options()).encoding) as file,
        ):
            lines = [line.rstrip("\n") for line in file if line.strip()]
        own, notes = {"prompt": lines}, tuple[str, ...]()
        added = {
            "prediction": [prediction.write_on(trainer, Prompt(x, temperature=0)) for x in lines]
        }
    else:
        inputs = trainer.plan.document.data.read_inputs(source, progress, options)
        own, added, notes = (
            inputs.columns,
            prediction.columns(trainer, inputs.x, progress),
            inputs.notes,
        )
    renamed = {f"{name} (given)" if name in added else name: cells for name, cells in own.items()}
    write_csv(output, renamed | added)
    return Predicted(output, len(next(iter(added.values()))), notes)


def write_csv(path: Path, columns: Columns) -> None:
    def write(file: BinaryIO) -> None:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        table = csv.writer(text)
        table.writerow(map(_cell, columns))
        table.writerows(zip(*(map(_cell, cells) for cells in columns.values()), strict=True))
        text.detach()

    try:
        files.write_file(path, write)
    except OSError as error:
        raise UserError(f"Cannot write {path}. {error.strerror}.") from None


def _cell(value: object) -> object:
    """A spreadsheet takes what follows an apostrophe as text, and never as a formula."""
    if isinstance(value, float):
        return "" if isnan(value) else f"{value:.15g}"
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
