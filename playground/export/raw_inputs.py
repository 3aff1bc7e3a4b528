"""The part of a script that predicts new rows or pictures, and the facts that it needs."""

import json
from dataclasses import asdict

from playground.data import RandomImage, Table
from playground.data.tables import cells
from playground.data.tables.fields import INPUT, Field
from playground.data.tables.layout import SPACES
from playground.data.tables.profile import CATEGORY
from playground.data.tables.reading import SEPARATORS
from playground.export import templates
from playground.export.options import ABOUT_FILE
from playground.model.layers import BCEWithLogitsLoss, Meaning
from playground.model.plan import Plan

TABLE, IMAGE = "read_table", "read_image"


def reader_of(plan: Plan) -> str | None:
    """The name of the function that reads new inputs, if the script has one."""
    source, data = plan.document.data, plan.data
    if plan.finished().reconstructs or not (
        data.quantities or (data.classes and not data.target_shape)
    ):
        return None
    if isinstance(source, Table):
        return TABLE
    pictured = len(data.input_shape) == 3 and data.input_shape[0] in (1, 3)
    return IMAGE if pictured and not isinstance(source, RandomImage) else None


def functions(plan: Plan, lib: str) -> list[str]:
    if (reader := reader_of(plan)) is None:
        return []
    reading = templates.READ_TABLE
    if reader == IMAGE:
        channels, height, width = plan.data.input_shape
        mode, draft = "RGB" if channels == 3 else "L", 2 * max(height, width)
        reading = templates.READ_IMAGE.format(mode=mode, width=width, height=height, draft=draft)
    return [templates.ABOUT.format(about=ABOUT_FILE), reading, _predict(plan, lib)]


def _predict(plan: Plan, lib: str) -> str:
    if not plan.classifies:
        return templates.PREDICT_NUMBERS.format(lib=lib)
    program = plan.finished()
    given, chances = program.loss.inputs[0], "outputs"
    if given.meaning is not Meaning.PROBABILITIES:
        chances += (
            ".sigmoid()" if isinstance(program.criterion, BCEWithLogitsLoss) else ".softmax(dim=-1)"
        )
    both = f"\n    chances = {lib}.cat([1 - chances, chances], dim=-1)" * (given.features == 1)
    return templates.PREDICT_CLASSES.format(lib=lib, chances=chances, both=both)


def about(plan: Plan) -> bytes:
    """Users' names are kept out of the code, in a JSON file beside it."""
    source, data = plan.document.data, plan.data
    facts: dict[str, object] = {
        "classes": data.classes,
        "targets": list(map(asdict, data.quantities)),
    }
    if isinstance(source, Table):
        separator = SEPARATORS.get(source.options.separator or "", source.options.separator)
        facts["separator"] = "," if separator in (None, SPACES) else separator
        facts["inputs"] = [
            _column(each, source.options.decimal or ".") for each in source.playing(INPUT)
        ]
    return json.dumps(facts, indent=1).encode()


def _column(field: Field, decimal: str) -> dict[str, object]:
    missing = cells.MISSING | {each.lower() for each in field.missing}
    common = {"name": field.name, "kind": field.kind, "decimal": decimal}
    if field.kind == CATEGORY:
        return common | {"levels": field.levels, "missing": sorted(missing)}
    scale = {"mean": field.mean, "std": field.std, "format": field.date_format}
    return common | scale | {"missing": sorted(missing | cells.NO_NUMBER)}
