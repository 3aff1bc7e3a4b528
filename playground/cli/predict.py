"""The `predict` command."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from engine.utils.files import same_file
from playground.api.project import Project
from playground.cli.outputs import check_output
from playground.cli.report import Report, print_notice, progress_bar
from playground.cli.sources import read_options
from playground.data import Source, TableSource
from playground.data.readers.series import SeriesReader
from playground.interop.predictions import is_predictions_file
from playground.text import format_count
from playground.training.work import run_to_end


def _own_columns(source: Source) -> tuple[str, ...]:
    """The columns that a file of predictions for this data has besides the predictions."""
    reader = source.reader()
    return (reader.time_name,) if isinstance(reader, SeriesReader) else source.input_names()


def predict(args: Namespace) -> Report:
    project, output = Project.open_model(args.project), args.output
    source = project.plan.document.data
    training_file = Path(source.path) if isinstance(source, TableSource) else None
    has_predictions = output.is_file() and is_predictions_file(output, _own_columns(source))
    replaceable = args.force or (has_predictions and not same_file(output, training_file))
    check_output(output, [project.path, args.path], replaceable=replaceable)
    with progress_bar() as progress:
        work = project.predict(args.path, output, read_options(args), progress)
        result = run_to_end(work, partial(progress, "Predicting"))
    print_notice(*result.notes)
    content = {"rows": result.rows, "output": str(result.path), "notes": result.notes}
    return Report([f"Wrote {format_count(result.rows, 'prediction')} to {result.path}."], content)
