"""What a project of format 1 lacks, or meant differently."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from playground.data import ArrayFile, Penguins, Source, Table
from playground.data.fitting import pixel_span
from playground.data.readers.cells import CURRENCIES
from playground.data.readers.columns import Column
from playground.data.readers.fields import NUMBER, Field
from playground.data.samples import SplitSource
from playground.data.source import CarriedSource
from playground.errors import UserError
from playground.model.document import Document


def upgraded(document: Document) -> Document:
    """As far as can be done without its data."""
    # A starter's description named its data, and went on doing so when that had been replaced.
    description = re.sub(r"\A(A starter network) for .*\.\Z", r"\1.", document.description)
    data = document.data
    if isinstance(data, SplitSource) and not isinstance(data, Penguins):
        data = replace(data, shuffled=data.split_terms(data.train_size + data.test_size))
    if isinstance(data, CarriedSource) and data.carried():
        # Its holding has all that was read, and nobody has agreed yet to lose any of it.
        data = replace(data, keep_all=True)
        data = replace(data, digest=data.holding) if isinstance(data, Table) else data
    return replace(document, data=data, description=description)


def with_notation(source: Source) -> Source:
    """How a table's numbers and an array's pixels are written, which format 1 did not keep."""
    with suppress(UserError):  # Whoever needs its data will find that it is not there.
        if isinstance(source, ArrayFile) and len(source.shape) == 3:
            return replace(source, span=pixel_span(source.load().x_train))
        if isinstance(source, Table) and source.carried():
            pairs = zip(source.fields, source.columns(), strict=True)
            return replace(source, fields=tuple(_noted(field, column) for field, column in pairs))
    return source


def _noted(field: Field, column: Column) -> Field:
    """Format 1 took any currency, and counted an amount as having no unit."""
    units = [each[1] for each in column.measurements if each]
    signs = [sign for sign in CURRENCIES if sign in units]
    others = ["" if unit in signs else unit for unit in units]
    usual = Counter(others).most_common(1)[0][0] if others else ""
    known = tuple(dict.fromkeys(filter(None, (usual, *signs)))) or ("",)
    return replace(field, decimal=column.decimal, units=known if field.kind == NUMBER else ())
