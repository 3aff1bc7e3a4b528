"""Fitting an imported model to the user's data."""

from dataclasses import replace

from playground.data import Source
from playground.errors import UserError
from playground.interop.importing.records import RANDOM_DATA_NOTE, ImportedModel
from playground.model.planning.planner import make_plan
from playground.model.presets.fine_tuning import describe_misfit, fit_pretrained


def fit_to_data(imported: ImportedModel, data: Source, freeze: bool = False) -> ImportedModel:
    """Give a model this data, with a new head if it needs one. That has no entry in `weights`.

    With `freeze`, only the head and any other new layers learn.
    """
    if (fitted := fit_pretrained(imported.document, data)) is None:
        raise UserError(describe_misfit(imported.document, data))
    old, new = (
        make_plan(imported.document),
        make_plan(fitted.frozen() if freeze else fitted.document),
    )
    kept = {x.key for x in old.stored_tensors}
    names = {x.name for x in new.stored_tensors if x.key in kept}
    names |= {x.name for x in new.extra_state if x.alias_of in names}
    paths = {new.qualified_name(path): path for path in new.nodes}
    modules = {
        name: path if path in new.nodes else paths.get(old.qualified_name(path), path)
        for name, path in imported.modules.items()
    }
    notes = [note for note in imported.notes if note != RANDOM_DATA_NOTE]
    notes += [fitted.describe_changes()] if fitted.changes else []
    return replace(
        imported, document=new.document, notes=tuple(notes), modules=modules,
        weights={name: x for name, x in imported.weights.items() if name in names},
    )  # fmt: skip
