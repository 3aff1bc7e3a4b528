"""The part of a script that predicts for new rows or images, and the files that it needs."""

import json
from dataclasses import asdict

from playground.data.readers import predictions
from playground.data.readers.image_files import ImageReader
from playground.data.readers.new_rows import TableReader
from playground.data.source import INPUT_FIELD, Source
from playground.interop.export import symbols, templates
from playground.interop.export.bundling import bundle_modules
from playground.interop.export.options import DATA_INFO_FILE, READER_FILES
from playground.model.planning.plan import Plan

SampleReader = TableReader | ImageReader


def sample_reader(plan: Plan) -> SampleReader | None:
    """The reader of new samples for a script's `--predict`, or None if it cannot predict."""
    source, program, head = plan.document.data, plan.require_program(), plan.head
    if head is None or head.target.shape != (() if head.classes else (len(head.scales),)):
        return None
    if program.heads[1:] or head.graph.fields != (INPUT_FIELD,) or head.graph.is_random:
        return None
    reader = source.reader()
    # Points in a plane get derived features, which a table reader does not compute.
    derives_features = type(source).to_stored_form is not Source.to_stored_form
    return None if derives_features and isinstance(reader, TableReader) else reader


def reader_file(reader: SampleReader) -> str:
    return READER_FILES[type(reader).__name__]


def reader_source(reader: SampleReader) -> bytes:
    """The contents of the module with which a script reads samples and writes predictions."""
    return bundle_modules(predictions.__name__, type(reader).__module__).encode()


def predict_functions(plan: Plan, lib: str) -> list[str]:
    """The source of a script's functions for `--predict`, if it has any."""
    if (reader := sample_reader(plan)) is None:
        return []
    reads_tables = isinstance(reader, TableReader)
    reading = templates.READING.format(
        info=DATA_INFO_FILE,
        module=reader_file(reader).removesuffix(".py"),
        reader=type(reader).__name__,
        parameters=", **options" if reads_tables else "",
        arguments=", options=reader.ReadOptions(**options)" if reads_tables else "",
    )
    return [reading, templates.PREDICT.format(lib=lib, columns=_prediction_code(plan, lib))]


def _prediction_code(plan: Plan, lib: str) -> str:
    (head,) = plan.require_program().heads
    ctx, outputs = head.loss.context(None, None), symbols.named("outputs")
    if not head.is_classification:
        return templates.NUMBERS.format(
            kind="forecast" if plan.data.forecast else "number",
            values=symbols.code_of(head.criterion.predict_values(ctx, outputs)),
        )
    probabilities = str(symbols.code_of(head.criterion.probabilities(ctx, outputs)))
    if head.loss.inputs[0].features == 1:  # The one output is the probability of the second class.
        probabilities += f"\n    probs = {lib}.cat([1 - probs, probs], dim=-1)"
    return templates.CLASSES.format(probabilities=probabilities)


def data_info(plan: Plan, reader: SampleReader) -> bytes:
    """The contents of data.json. It keeps the names from users' data out of the script's code."""
    (head,) = plan.require_program().heads
    info = {"classes": head.classes, "targets": list(map(asdict, head.scales))}
    return json.dumps(info | {"inputs": asdict(reader)}, indent=1).encode()
