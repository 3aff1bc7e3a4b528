"""Predictions for a file of new samples, as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from engine.utils import files
from playground.data.new_samples import read_fields, read_inputs
from playground.data.readers.files import Progress, ignore_progress, open_text, report_read_errors
from playground.data.readers.grid import ReadOptions
from playground.data.readers.predictions import Columns, side_by_side, write_table
from playground.data.source import INPUT_FIELD
from playground.errors import UserError
from playground.training import prediction
from playground.training.records import TextPrompt
from playground.training.trainer import Trainer
from playground.training.work import Work

_PREDICTION_COLUMNS = re.compile(
    r"\n(prediction(\nprobability|(?P<classes>\nprobability .*){2,})?|reconstruction error"
    r"|prediction .+(\nprediction .+)+|fraction of .+(\nfraction of .+)+)\Z"
)
"""Matches the end of a predictions file's header, given with one column name on each line."""
_MAX_HEADER_BYTES = 2**22


@dataclass(frozen=True)
class PredictionReport:
    """The file that predictions were written to, its number of rows, and any warnings."""

    path: Path
    rows: int
    notes: tuple[str, ...]


def predict_in_steps(
    trainer: Trainer,
    source: Path,
    output: Path,
    options: ReadOptions | None = None,
    progress: Progress = ignore_progress,
) -> Work[PredictionReport]:
    """Write a CSV file with each sample's own columns, followed by the network's prediction.

    `progress` is told how far the reading of `source` has come.
    """
    head = trainer.runtime.head
    if files.same_file(output, source):
        raise UserError(f"The predictions would replace {source.name} itself. Choose another file.")
    if output.is_file() or not output.exists():
        with write_errors(output):
            files.check_writable(output)
    sample_columns: Columns
    predicted: dict[str, list[Any]]
    if prediction.writes_text(trainer.plan):
        encoding = (options or ReadOptions()).encoding
        with report_read_errors(source), open_text(source, encoding) as file:
            lines = [line.rstrip("\n") for line in file]
        while lines and not lines[-1].strip():
            lines.pop()
        sample_columns, notes = {"prompt": lines}, tuple[str, ...]()
        predicted = {"prediction": []}
        for index, line in enumerate(lines):
            yield index / len(lines)
            text = prediction.generate_text(trainer, TextPrompt(line, temperature=0))
            predicted["prediction"].append(text)
    else:
        inputs = read_inputs(trainer.plan.document.data, source, progress, options)
        fields = {INPUT_FIELD: inputs.x}
        if others := [name for name in head.given_fields if name != INPUT_FIELD]:
            fields |= read_fields(trainer.plan.document.data, source, others)
        outputs = yield from prediction.compute_outputs(trainer, fields)
        sample_columns, notes = inputs.columns, inputs.notes
        predicted = prediction.output_columns(trainer.plan, inputs.x, outputs)
        if failed := np.count_nonzero(~np.isfinite(outputs).reshape(len(outputs), -1).all(1)):
            notes += (f"The network's output is not finite for {failed:,} of the samples.",)
    notes = (prediction.UNTRAINED_MESSAGE, *notes) if trainer.context.is_untrained else notes
    write_csv(output, side_by_side(sample_columns, predicted))
    return PredictionReport(output, len(next(iter(predicted.values()))), notes)


def is_predictions_file(path: Path, inputs: Sequence[str]) -> bool:
    """Whether a file's header shows that `predict_in_steps` wrote it.

    Users also name columns "prediction". So unless there is a probability for each class, the other
    columns must be ones that the app writes, or include `inputs`, which the network reads.
    """
    with suppress(OSError, UnicodeError, csv.Error), path.open("rb") as file:
        start, crlf, _ = file.read(_MAX_HEADER_BYTES).partition(b"\r\n")
        header = next(csv.reader(start.decode().splitlines(keepends=True)), [])
        names = "\n".join(" ".join(name.splitlines()) for name in header)
        if crlf and (match := _PREDICTION_COLUMNS.search(names)):
            others = names[: match.start()].casefold().split("\n")
            has_inputs = bool(inputs) and {name.casefold() for name in inputs} <= set(others)
            is_app_column = others in (["sample"], ["file"], ["prompt"])
            return bool(match["classes"]) or has_inputs or is_app_column
    return False


def write_csv(path: Path, columns: Columns) -> None:
    def write(file: BinaryIO) -> None:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        write_table(text, columns)
        text.detach()

    with write_errors(path):
        files.write_file(path, write)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}. {error.strerror}.") from None
