"""Read a table, and infer its target, its inputs, its task and whether its rows are images."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from math import isqrt
from pathlib import Path
from typing import TypeVar

import numpy as np

from playground.data import fitting
from playground.data.readers.cells import name_key
from playground.data.readers.columns import Column, by_name
from playground.data.readers.fields import (
    CATEGORY,
    DATE,
    INPUT,
    NUMBER,
    TARGET,
    TEXT,
    UNUSED,
    TableField,
)
from playground.data.readers.files import Progress, decompress, ignore_progress, report_read_errors
from playground.data.readers.formats import read_grid
from playground.data.readers.grid import ReadContext, ReadOptions
from playground.data.readers.new_rows import find_names
from playground.data.readers.sheets import UNNAMED, DataSheet, make_sheet
from playground.data.split_source import CLASSIFICATION, FORECAST, REGRESSION, format_names
from playground.data.tables.missing import find_missing_codes
from playground.data.tables.profile import ColumnProfile, profile_column
from playground.data.tables.series import is_plain_series
from playground.data.tables.source import TableSource
from playground.errors import UserError

T = TypeVar("T", bound=TableSource)

_TARGET = re.compile(r"(target|label|class|species|outcome|survived|diagnosis)s?|y\d*", re.I)
_PIXEL = re.compile(r"(column |pixel|pix|px|[pvx])?[-_ .]?\d+([-_x.]\d+)?", re.I)
_MIN_IMAGE_SIZE, _MAX_LABELS = 8, 100
_SUBJECT_NAME = re.compile(r"text|message|sms|review|sentence|tweet|content|body", re.I)
_SENTENCE_WORDS, _MAX_RIVALS, _MAX_ANSWERS = 6, 3, 12


def read_sheet(
    path: Path,
    options: ReadOptions,
    progress: Progress = ignore_progress,
    like: TableSource | None = None,
) -> DataSheet:
    """Read a file. Ambiguous decimal marks and NA cells mean what they did in the table `like`."""
    memory = partial(fitting.require_memory, what="It", advice="Use fewer rows or columns.")
    context = ReadContext(options, progress, None, memory)
    if like:
        known = {f.name: like.classes if f.role == TARGET else f.levels for f in like.fields}
        levels = {name_key(name): values for name, values in known.items() if values}
        context = replace(context, default_decimal=like.options.decimal, levels=levels)
    with report_read_errors(path), decompress(path) as plain:
        return make_sheet(read_grid(plain, context), context)


def infer_table(
    blank: T,
    sheet: DataSheet,
    targets: Sequence[str] = (),
    missing: Sequence[str] | None = None,
    images: bool | None = None,
) -> tuple[T, tuple[ColumnProfile, ...]]:
    """Fill in `blank` from a sheet, inferring what is not given. Nothing is cached or fitted."""
    columns, names = sheet.columns, [column.name for column in sheet.columns]
    codes = find_missing_codes(columns) if missing is None else [tuple(missing)] * len(columns)
    profiles = []
    for i, column in enumerate(columns):
        masked = column.with_missing(codes[i])
        codes[i] = () if masked.filled.sum() == column.filled.sum() else codes[i]
        declared_kind = CATEGORY if column.name in sheet.categorical else None
        profiles.append(profile_column(masked, declared_kind))
    wanted = [match_name(part, names) for given in targets for part in _split_names(given, names)]
    label = None if images is False else _find_pixel_label(columns, wanted, forced=bool(images))
    target_names = [label] if label else wanted or _infer_targets(profiles, len(columns[0]))
    chosen = [profile for profile in profiles if profile.name in target_names]
    others = [profile for profile in profiles if profile not in chosen]
    # A column that counts 1, 2, 3 is an id, unless there is nothing else to learn from.
    usable = [profile for profile in others if label or not profile.unused_reason]
    usable = usable or [p for p in others if p.kind == NUMBER and p.distinct > 1]
    task, rows = infer_task(chosen), len(columns[0])
    texts, text_notes = ([], []) if label else _choose_texts(others, usable, task, rows)
    for text in texts:
        if text.kind != TEXT:
            i = names.index(text.name)
            profiles[i] = profile_column(columns[i].with_missing(codes[i]), TEXT)
    roles = {p.name: INPUT for p in texts or usable} | {p.name: TARGET for p in chosen}
    fields = tuple(
        TableField(p.name, p.kind, roles.get(p.name, UNUSED), own_codes, p.date_format)
        for p, own_codes in zip(profiles, codes, strict=True)
    )
    notes = (*sheet.remarks, *(f"{p.name}: {p.remark}" for p in profiles if p.remark))
    if any(p.distinct > 2 for p in chosen):  # Two values are classes, whatever their dates.
        is_series, series_notes = is_plain_series(fields, by_name(columns))
        task, notes = FORECAST if is_series else task, (*notes, *series_notes)
    notes += tuple(text_notes)
    table = replace(blank, task=task, fields=fields, notes=notes, options=sheet.options)
    if label:
        size = isqrt(len(others))
        note = f"Its rows are read as {size}×{size} images. It can be read as a table (--as table)."
        if not wanted or _is_label(columns[names.index(label)]):
            task = CLASSIFICATION
        table = replace(table, task=task, image_shape=(1, size, size), notes=(note, *notes))
        profiles = [p if p.name == label else replace(p, unused_reason=None) for p in profiles]
    return table, tuple(profiles)


def _choose_texts(
    others: Sequence[ColumnProfile], usable: Sequence[ColumnProfile], task: str, rows: int
) -> tuple[list[ColumnProfile], list[str]]:
    """Decide whether to learn from texts or from the `usable` columns. Return texts, and remarks.

    Texts win if there is nothing else, or if they are sentences to classify beside few columns,
    under a name such as "message".
    """
    texts = [p for p in others if p.is_free_text and 2 * p.missing < rows]
    # Stray cells make columns that are nearly empty, and a row's number says nothing of its text.
    rivals = [p for p in usable if p.missing < 0.9 * rows and not p.unused_reason]
    if not texts and len(rivals) == 1 and _is_repeated_text(rivals[0]):
        return rivals, []
    sentences = [p for p in texts if p.words >= _SENTENCE_WORDS]
    if not rivals:
        return [p for p in texts if p.words >= 3] or texts, []
    if not sentences:
        return [], []
    ours, theirs = (format_names([p.name for p in group]) for group in (sentences, rivals))
    note = f"A network reads either the text in {ours} or {theirs}, and by default"
    # An address or a comment beside a few numbers is not what a table is about.
    is_subject = all(_SUBJECT_NAME.search(p.name) for p in sentences)
    if task == CLASSIFICATION and is_subject and len(rivals) <= _MAX_RIVALS:
        return sentences, [f"{note} the text. To change that, leave the text out (--ignore)."]
    return [], [f"{note} not the text. To change that, make the text an input (--text)."]


def _is_repeated_text(profile: ColumnProfile) -> bool:
    """Return whether a category's values are sentences, too many to be the answers of a form."""
    return profile.kind == CATEGORY and profile.words >= 4 and profile.distinct > _MAX_ANSWERS


def _split_names(given: str, names: Sequence[str]) -> list[str]:
    return [given] if given in names else [part.strip() for part in given.split(",")]


def _infer_targets(profiles: Sequence[ColumnProfile], rows: int) -> list[str]:
    """Pick the column that is named like a target, or else the last that could be one.

    Unnamed columns are avoided: cells that overflow a row create such columns, with few values.
    """
    usable = [p for p in profiles if not p.unused_reason and p.kind != DATE and p.distinct > 1]
    if not all(UNNAMED.fullmatch(profile.name) for profile in profiles):
        usable = [profile for profile in usable if not UNNAMED.fullmatch(profile.name)] or usable
    named = [profile for profile in usable if _TARGET.fullmatch(profile.name)]
    labels = [p for p in usable if p.missing < 0.9 * rows and not _is_repeated_text(p)]
    if len(named) > 1 and all(
        re.fullmatch(r"[yY]\d+", profile.name) and not profile.is_discrete for profile in named
    ):
        return [profile.name for profile in named]
    likely = [profile for profile in named if profile.name.lower() != "y" or profile is usable[-1]]
    return [profile.name for profile in (likely or labels or usable)[-1:]]


def _is_label(column: Column) -> bool:
    """Return whether a column holds words, or integers that count up from 0 or 1 with few gaps."""
    values = np.unique(column.values[column.filled])
    is_sequence = (values % 1 == 0).all() and values.max(initial=0) <= 2 * len(values)
    return 2 <= len(values) <= _MAX_LABELS and bool(is_sequence or not column.is_numeric)


def _find_pixel_label(columns: Sequence[Column], wanted: Sequence[str], forced: bool) -> str | None:
    """Return the label column's name, if all other columns are pixels of a square grey image."""
    size = isqrt(len(columns) - 1)
    is_square = size * size == len(columns) - 1
    if is_square and size >= (2 if forced else _MIN_IMAGE_SIZE) and len(wanted) < 2:
        ends = sorted((columns[0], columns[-1]), key=lambda c: bool(_PIXEL.fullmatch(c.name)))
        labels = [c for c in columns if c.name in wanted] or list(filter(_is_label, ends))
        for label in (labels or (ends if forced else []))[:1]:
            pixels = [column for column in columns if column is not label]
            if all(column.is_numeric for column in pixels) and (forced or _are_pixels(pixels)):
                return label.name
    if forced:
        raise UserError(
            "To be read as images, it needs one label and a square number of columns of numbers. "
            f"It has {len(columns):,} columns."
        )
    return None


def _are_pixels(columns: Sequence[Column]) -> bool:
    """Return whether these are numbered columns of levels up to 255, perhaps divided by 255."""
    if not all(_PIXEL.fullmatch(column.name) for column in columns):
        return False
    values = np.array([column.values[:500] for column in columns])
    named = columns[0].name.lower().startswith(("pix", "px"))
    if not (values >= 0).all() or (values.max() <= 1 and named):
        return named and bool((values >= 0).all())
    levels = values * 255 if values.max() <= 1 else values
    has_shades = len(np.unique(values)) > 2 or values.max() == 255
    are_integers = np.abs(levels - levels.round()).max() < 0.2
    return bool(has_shades and are_integers and 15 <= levels.max() <= 255)


def infer_task(targets: Sequence[ColumnProfile]) -> str:
    """Choose classification for categories or a few integers, and otherwise regression."""
    has_words = any(target.kind in (CATEGORY, TEXT) for target in targets)
    is_discrete = len(targets) == 1 and targets[0].is_discrete
    return CLASSIFICATION if has_words or is_discrete else REGRESSION


def match_name(name: str, names: Sequence[str]) -> str:
    """Find a column by its name, in any letter case, or by its number from 1."""
    if (index := find_names([name], names)[0]) >= 0:
        return names[index]
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    hint = "".join(f"Did you mean {match!r}? " for match in get_close_matches(name, names, 1))
    listed = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
    raise UserError(f"There is no column called {name!r}. {hint}The columns are {listed}.")
