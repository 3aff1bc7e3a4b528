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
from playground.data.readers.answers import Columns, side_by_side, write_table
from playground.data.readers.files import Progress, open_text, quietly, reading
from playground.data.readers.grid import Options
from playground.errors import UserError
from playground.training import prediction
from playground.training.trainer import Trainer
from playground.training.views import Prompt
from playground.training.work import Work, completed

_OUR_COLUMNS = re.compile(
    r"\n(prediction(\nprobability|(?P<classes>\nprobability .*){2,})?|reconstruction error"
    r"|prediction .+(\nprediction .+)+)\Z"
)
"""How a header of predictions ends, with a line for each column."""
_LONGEST_HEADER = 2**22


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
    work = predicting(trainer, source, output, options, progress)
    return completed(work, partial(progress, "Predicting"))


def predicting(
    trainer: Trainer,
    source: Path,
    output: Path,
    options: Options | None = None,
    progress: Progress = quietly,
) -> Work[Predicted]:
    """`predict_file`, a batch at a time. `progress` hears of the reading."""
    trainer.plan.finished()
    if files.same_file(output, source):
        raise UserError(f"The predictions would replace {source.name} itself. Choose another file.")
    if output.is_file() or not output.exists():
        with _failing_to_write(output):
            files.probe(output)
    own: Columns
    added: dict[str, list[Any]]
    if trainer.plan.data.continues:
        with (
            reading(source),
            open_text(source, (options or Options()).encoding) as file,
        ):
            lines = [line.rstrip("\n") for line in file]
        while lines and not lines[-1].strip():
            lines.pop()
        own, notes = {"prompt": lines}, tuple[str, ...]()
        added = {"prediction": []}
        for at, line in enumerate(lines):
            yield at / len(lines)
            added["prediction"].append(prediction.write_on(trainer, Prompt(line, temperature=0)))
    else:
        inputs = read_inputs(trainer.plan.document.data, source, progress, options)
        outputs = yield from prediction.outputs(trainer, inputs.x)
        own, notes = inputs.columns, inputs.notes
        added = prediction.columns(trainer.plan, inputs.x, outputs)
        if failed := np.count_nonzero(~np.isfinite(outputs).reshape(len(outputs), -1).all(1)):
            notes += (f"The network's output is not finite for {failed:,} of the samples.",)
    notes = (prediction.UNTRAINED, *notes) if trainer.untrained else notes
    write_csv(output, side_by_side(own, added))
    return Predicted(output, len(next(iter(added.values()))), notes)


def holds_predictions(path: Path, inputs: Sequence[str]) -> bool:
    """Whether a file begins just as one that `predict_file` wrote.

    People also call a column of their own "prediction". So without a probability for each class,
    the other columns must be ours too, or include `inputs`, which are those that the network reads.
    """
    with suppress(OSError, UnicodeError, csv.Error), path.open("rb") as file:
        start, crlf, _ = file.read(_LONGEST_HEADER).partition(b"\r\n")
        header = next(csv.reader(start.decode().splitlines(keepends=True)), [])
        names = "\n".join(" ".join(name.splitlines()) for name in header)
        if crlf and (ours := _OUR_COLUMNS.search(names)):
            others = names[: ours.start()].casefold().split("\n")
            reads = bool(inputs) and {each.casefold() for each in inputs} <= set(others)
            return bool(ours["classes"]) or reads or others in (["sample"], ["file"], ["prompt"])
    return False


def write_csv(path: Path, columns: Columns) -> None:
    def write(file: BinaryIO) -> None:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        write_table(text, columns)
        text.detach()

    with _failing_to_write(path):
        files.write_file(path, write)


@contextmanager
def _failing_to_write(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}. {error.strerror}.") from None
