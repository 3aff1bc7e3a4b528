"""The part of a script that predicts new rows or pictures, and the files that it needs."""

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
    """What reads new inputs for the script, if it can predict."""
    source, data = plan.document.data, plan.data
    if plan.require_program().reconstructs or not (
        data.target_scales or (data.classes and not data.target_shape)
    ):
        return None
    reader = source.reader()
    # Points in a plane get features that no reader knows of.
    derived = (
        isinstance(reader, TableReader) and type(source).to_stored_form is not Source.to_stored_form
    )
    return None if derived else reader


def reader_file(reader: SampleReader) -> str:
    return TABLE_READER_FILE if isinstance(reader, TableReader) else IMAGE_READER_FILE


def reader_source(reader: SampleReader) -> bytes:
    return bundle_modules(predictions.__name__, type(reader).__module__).encode()


def predict_functions(plan: Plan, lib: str) -> list[str]:
    if (reader := sample_reader(plan)) is None:
        return []
    reads_tables = isinstance(reader, TableReader)
    reading = templates.READING.format(
        about=DATA_INFO_FILE,
        module=reader_file(reader).removesuffix(".py"),
        reader=type(reader).__name__,
        parameters=", **options" if reads_tables else "",
        arguments=", options=reader.ReadOptions(**options)" if reads_tables else "",
    )
    return [reading, templates.PREDICT.format(lib=lib, answer=_prediction_code(plan, lib))]


def _prediction_code(plan: Plan, lib: str) -> str:
    if not plan.is_classification:
        return templates.NUMBERS
    program = plan.require_program()
    given, chances = program.loss.inputs[0], "outputs"
    if given.value_type is not ValueType.PROBABILITIES:
        chances += (
            ".sigmoid()" if isinstance(program.criterion, BCEWithLogitsLoss) else ".softmax(dim=-1)"
        )
    both = f"\n    chances = {lib}.cat([1 - chances, chances], dim=-1)" * (given.features == 1)
    return templates.CLASSES.format(chances=chances, both=both)


def data_info(plan: Plan, reader: SampleReader) -> bytes:
    """Users' names are kept out of the code, in a JSON file beside it."""
    data = plan.data
    facts = {"classes": data.classes, "targets": list(map(asdict, data.target_scales))}
    return json.dumps(facts | {"inputs": asdict(reader)}, indent=1).encode()
