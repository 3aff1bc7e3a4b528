"""Predictions for a file of new samples, as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from engine.utils import files
from playground.data.new_samples import read_inputs
from playground.data.readers.files import Progress, ignore_progress, open_text, report_read_errors
from playground.data.readers.grid import ReadOptions
from playground.data.readers.predictions import Columns, side_by_side, write_table
from playground.errors import UserError
from playground.training import prediction
from playground.training.records import TextPrompt
from playground.training.trainer import Trainer
from playground.training.work import Work, run_to_end

_PREDICTION_COLUMNS = re.compile(
    r"\n(prediction(\nprobability|(?P<classes>\nprobability .*){2,})?|reconstruction error"
    r"|prediction .+(\nprediction .+)+)\Z"
)
"""How a header of predictions ends, with a line for each column."""
_MAX_HEADER_BYTES = 2**22


@dataclass(frozen=True)
class PredictionReport:
    path: Path
    rows: int
    notes: tuple[str, ...]


def predict_file(
    trainer: Trainer,
    source: Path,
    output: Path,
    options: ReadOptions | None = None,
    progress: Progress = ignore_progress,
) -> PredictionReport:
    """Write each sample's own columns, and then what the network makes of it."""
    work = predict_in_steps(trainer, source, output, options, progress)
    return run_to_end(work, partial(progress, "Predicting"))


def predict_in_steps(
    trainer: Trainer,
    source: Path,
    output: Path,
    options: ReadOptions | None = None,
    progress: Progress = ignore_progress,
) -> Work[PredictionReport]:
    """`predict_file`, a batch at a time. `progress` hears of the reading."""
    trainer.plan.require_program()
    if files.same_file(output, source):
        raise UserError(f"The predictions would replace {source.name} itself. Choose another file.")
    if output.is_file() or not output.exists():
        with _write_errors(output):
            files.probe(output)
    own: Columns
    added: dict[str, list[Any]]
    if trainer.plan.data.is_autoregressive:
        with (
            report_read_errors(source),
            open_text(source, (options or ReadOptions()).encoding) as file,
        ):
            lines = [line.rstrip("\n") for line in file]
        while lines and not lines[-1].strip():
            lines.pop()
        own, notes = {"prompt": lines}, tuple[str, ...]()
        added = {"prediction": []}
        for at, line in enumerate(lines):
            yield at / len(lines)
            added["prediction"].append(
                prediction.generate_text(trainer, TextPrompt(line, temperature=0))
            )
    else:
        inputs = read_inputs(trainer.plan.document.data, source, progress, options)
        outputs = yield from prediction.compute_outputs(trainer, inputs.x)
        own, notes = inputs.columns, inputs.notes
        added = prediction.output_columns(trainer.plan, inputs.x, outputs)
        if failed := np.count_nonzero(~np.isfinite(outputs).reshape(len(outputs), -1).all(1)):
            notes += (f"The network's output is not finite for {failed:,} of the samples.",)
    notes = (prediction.UNTRAINED_MESSAGE, *notes) if trainer.context.is_untrained else notes
    write_csv(output, side_by_side(own, added))
    return PredictionReport(output, len(next(iter(added.values()))), notes)


def is_predictions_file(path: Path, inputs: Sequence[str]) -> bool:
    """Whether a file begins just as one that `predict_file` wrote.

    People also call a column of their own "prediction". So without a probability for each class,
    the other columns must be ours too, or include `inputs`, which are those that the network reads.
    """
    with suppress(OSError, UnicodeError, csv.Error), path.open("rb") as file:
        start, crlf, _ = file.read(_MAX_HEADER_BYTES).partition(b"\r\n")
        header = next(csv.reader(start.decode().splitlines(keepends=True)), [])
        names = "\n".join(" ".join(name.splitlines()) for name in header)
        if crlf and (ours := _PREDICTION_COLUMNS.search(names)):
            others = names[: ours.start()].casefold().split("\n")
            reads = bool(inputs) and {each.casefold() for each in inputs} <= set(others)
            return bool(ours["classes"]) or reads or others in (["sample"], ["file"], ["prompt"])
    return False


def write_csv(path: Path, columns: Columns) -> None:
    def write(file: BinaryIO) -> None:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        write_table(text, columns)
        text.detach()

    with _write_errors(path):
        files.write_file(path, write)


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}. {error.strerror}.") from None
