"""The `import` command."""

import os
import sys
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

from playground.api.project import Project
from playground.cli.outputs import check_output
from playground.cli.report import Report
from playground.cli.sources import data_path, has_column_choices, image_settings, load_data
from playground.data.readers.files import report_read_errors
from playground.errors import UserError
from playground.interop.importing.fitting import fit_to_data
from playground.interop.importing.records import ImportedModel, ImportRequest, parse_input
from playground.project import check_savable
from playground.text import format_count


def import_model(args: Namespace) -> Report:
    request = ImportRequest(args.source, tuple(map(parse_input, args.input)), args.weights)
    check_savable(args.output)
    read = Path(args.source), Path(args.source.rpartition(":")[0]), args.weights
    check_output(args.output, [*read, args.data and data_path(args.data)], replaceable=args.force)
    if args.data is None and (has_column_choices(args) or image_settings(args) or args.freeze):
        raise UserError("The choices of what to learn, and from what images, go with --data.")
    if args.data and (path := data_path(args.data)):
        with report_read_errors(path):  # It is read once the model has said what it takes.
            path.stat()
    imported = _import_in_child(request)
    if args.data is not None:
        data = load_data(args, imported.document.data, is_pretrained=True)
        imported = fit_to_data(imported, data, args.freeze)
    project = Project.from_import(imported)
    project.save(args.output)
    plan = project.plan
    layers = sum(1 for _ in plan.require_program().activations.named_layers())
    lines = [
        f"Saved {args.output}: {format_count(layers, 'layer')} and "
        f"{format_count(plan.parameter_count, 'parameter')}.",
        *imported.notes,
    ]
    content = {
        "project": str(args.output),
        "layers": layers,
        "parameter_count": plan.parameter_count,
        "data": plan.document.data.kind,
        "notes": imported.notes,
    }
    return Report(lines, content)


def _import_in_child(request: ImportRequest) -> ImportedModel:
    """Run the user's code where it cannot change this process, or write into its report."""
    from playground.interop.importing.sources import import_source  # Only this command needs it.

    with ProcessPoolExecutor(1, get_context("spawn"), _print_to_standard_error) as pool:
        try:
            return pool.submit(import_source, request).result()
        except BrokenProcessPool:
            raise UserError(
                f"The process that ran {request.source} ended without an answer. Its code has "
                "crashed or exited, or memory ran out."
            ) from None


def _print_to_standard_error() -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
