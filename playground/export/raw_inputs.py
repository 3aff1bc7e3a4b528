"""The part of a script that predicts new rows or pictures, and the files that it needs."""

import json
from dataclasses import asdict

from playground.data.readers import answers
from playground.data.readers.new_rows import TableReader
from playground.data.readers.pictures import ImageReader
from playground.data.source import Source
from playground.export import templates
from playground.export.bundling import bundle
from playground.export.options import ABOUT_FILE, IMAGE_READER_FILE, TABLE_READER_FILE
from playground.model.layers import BCEWithLogitsLoss, Meaning
from playground.model.plan import Plan

Reader = TableReader | ImageReader


def reader_of(plan: Plan) -> Reader | None:
    """What reads new inputs for the script, if it can predict."""
    source, data = plan.document.data, plan.data
    if plan.finished().reconstructs or not (
        data.quantities or (data.classes and not data.target_shape)
    ):
        return None
    reader = source.reader()
    # Points in a plane get features that no reader knows of.
    derived = isinstance(reader, TableReader) and type(source).stored_form is not Source.stored_form
    return None if derived else reader


def file_of(reader: Reader) -> str:
    return TABLE_READER_FILE if isinstance(reader, TableReader) else IMAGE_READER_FILE


def code_of(reader: Reader) -> bytes:
    return bundle(answers.__name__, type(reader).__module__).encode()


def functions(plan: Plan, lib: str) -> list[str]:
    if (reader := reader_of(plan)) is None:
        return []
    reads_tables = isinstance(reader, TableReader)
    reading = templates.READING.format(
        about=ABOUT_FILE,
        module=file_of(reader).removesuffix(".py"),
        reader=type(reader).__name__,
        parameters=", **options" if reads_tables else "",
        arguments=", options=reader.Options(**options)" if reads_tables else "",
    )
    return [reading, templates.PREDICT.format(lib=lib, answer=_answer(plan, lib))]


def _answer(plan: Plan, lib: str) -> str:
    if not plan.classifies:
        return templates.NUMBERS
    program = plan.finished()
    given, chances = program.loss.inputs[0], "outputs"
    if given.meaning is not Meaning.PROBABILITIES:
        chances += (
            ".sigmoid()" if isinstance(program.criterion, BCEWithLogitsLoss) else ".softmax(dim=-1)"
        )
    both = f"\n    chances = {lib}.cat([1 - chances, chances], dim=-1)" * (given.features == 1)
    return templates.CLASSES.format(chances=chances, both=both)


def about(plan: Plan, reader: Reader) -> bytes:
    """Users' names are kept out of the code, in a JSON file beside it."""
    data = plan.data
    facts = {"classes": data.classes, "targets": list(map(asdict, data.quantities))}
    return json.dumps(facts | {"inputs": asdict(reader)}, indent=1).encode()
