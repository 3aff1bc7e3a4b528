"""The part of a script that predicts for new rows or images, and the files that it needs."""

import json
from dataclasses import asdict

from playground.data.readers import predictions
from playground.data.readers.image_files import ImageReader
from playground.data.readers.new_rows import TableReader
from playground.data.source import Source
from playground.interop.export import templates
from playground.interop.export.bundling import bundle_modules
from playground.interop.export.options import DATA_INFO_FILE, IMAGE_READER_FILE, TABLE_READER_FILE
from playground.layers import BCEWithLogitsLoss, ValueType
from playground.model.planning.plan import Plan

SampleReader = TableReader | ImageReader


def sample_reader(plan: Plan) -> SampleReader | None:
    """The reader of new samples for a script's `--predict`, or None if it cannot predict."""
    source, data = plan.document.data, plan.data
    has_predictable_target = data.target_scales or (data.classes and not data.target_shape)
    if plan.require_program().reconstructs or not has_predictable_target:
        return None
    reader = source.reader()
    # Points in a plane get derived features, which a table reader does not compute.
    derives_features = type(source).to_stored_form is not Source.to_stored_form
    return None if derives_features and isinstance(reader, TableReader) else reader


def reader_file(reader: SampleReader) -> str:
    return TABLE_READER_FILE if isinstance(reader, TableReader) else IMAGE_READER_FILE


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
    if not plan.is_classification:
        return templates.NUMBERS
    program = plan.require_program()
    output, probabilities = program.loss.inputs[0], "outputs"
    if output.value_type is not ValueType.PROBABILITIES:
        is_binary = isinstance(program.criterion, BCEWithLogitsLoss)
        probabilities += ".sigmoid()" if is_binary else ".softmax(dim=-1)"
    if output.features == 1:  # The one output is the probability of the second class.
        probabilities += f"\n    probs = {lib}.cat([1 - probs, probs], dim=-1)"
    return templates.CLASSES.format(probabilities=probabilities)


def data_info(plan: Plan, reader: SampleReader) -> bytes:
    """The contents of data.json. It keeps the names from users' data out of the script's code."""
    data = plan.data
    info = {"classes": data.classes, "targets": list(map(asdict, data.target_scales))}
    return json.dumps(info | {"inputs": asdict(reader)}, indent=1).encode()
