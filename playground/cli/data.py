"""The `data` command, which shows how a file is read."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np

from playground.cli.report import Report, format_table, progress_bar
from playground.cli.sources import preview_data
from playground.data import Source, TableSource
from playground.data.opening import DataPreview
from playground.data.readers.fields import TARGET, UNUSED
from playground.data.source import DataDescription
from playground.errors import UserError
from playground.layers import format_shape
from playground.text import format_count
from playground.training.records import finite_or_none


def show(args: Namespace) -> Report:
    with progress_bar() as progress:
        preview = preview_data(args.path, args, progress)
        if isinstance(preview.source, TableSource):
            return _table_report(preview, preview.source)
        source = preview.source.fit(progress)
    data, notes = source.describe(), source.remarks()
    rows, (split_line, split) = (
        data.train_size + data.validation_size + data.test_size,
        _split(data),
    )
    task = f"{data.task}, of {len(data.classes):,} classes" if data.classes else data.task
    headline = f"{rows:,} samples of {format_shape(data.input_shape)}. Task: {task}."
    content = {"rows": rows, "task": data.task, "columns": [], "classes": data.classes}
    fields = [{"name": x.name, "shape": x.shape, "labels": x.labels} for x in data.extra_fields]
    content |= {"input_shape": data.input_shape, "extra_fields": fields, "notes": notes}
    lines = [headline, split_line]
    if data.has_masks:
        content["class_fractions"] = fractions = _pixel_fractions(source)
        parts = (f"{name} ({100 * fraction:.3g}%)" for name, fraction in fractions.items())
        lines.append(f"Pixels by class: {', '.join(parts)}.")
    if fields:
        lines.append(f"Further fields: {', '.join(x.summary for x in data.extra_fields)}.")
    return Report([*lines, *notes], content | split)


def _pixel_fractions(source: Source) -> dict[str, float]:
    """Return the fraction of the pixels of all masks that each class has."""
    data, classes = source.load(), source.describe().classes
    subsets = (y for y in (data.y_train, data.y_validation, data.y_test) if len(y))
    counts = np.sum([np.bincount(y.ravel(), minlength=len(classes)) for y in subsets], axis=0)
    return dict(zip(classes, (counts / counts.sum()).tolist(), strict=True))


def _split(data: DataDescription) -> tuple[str, dict[str, object]]:
    """Describe the data's split, as a line of text and as JSON."""
    sizes = {"train": data.train_size, "validation": data.validation_size, "test": data.test_size}
    text = ", ".join(f"{count:,} {name}" for name, count in sizes.items() if count)
    return f"Split ({data.split}): {text}.", {"split": data.split, "sizes": sizes}


def _try_split(source: TableSource) -> tuple[TableSource, str, dict[str, object]]:
    """Split a table. One that cannot be split is still shown, with the reason in its notes."""
    columns = source.columns()
    try:
        source = source.fit_split(columns)[0]
    except UserError as error:
        with suppress(UserError):
            classes = source.find_classes({column.name: column for column in columns})
            source = replace(source, classes=tuple(classes))
        return replace(source, split_notes=(str(error),)), "", {"split": None, "sizes": None}
    return source, *_split(source.describe())


def _table_report(preview: DataPreview, source: TableSource) -> Report:
    source, split_line, split = _try_split(source)
    rows, columns = [("Column", "Kind", "Missing", "Mean", "Role", "")], []
    for profile, field in zip(preview.profiles, source.fields, strict=True):
        name, kind, missing = profile.name, profile.kind, profile.missing
        mean = finite_or_none(profile.mean)
        reason = profile.unused_reason if field.role == UNUSED else None
        mean_text = "" if mean is None else f"{mean:.6g}"
        rows.append((name, kind, f"{missing:,}", mean_text, field.role, reason or ""))
        column = {"name": name, "kind": kind, "missing": missing, "mean": mean}
        columns.append(column | {"role": field.role, "reason": reason})
    targets = [field.name for field in source.fields_with_role(TARGET)]
    task = (
        f"Task: {source.task} of {', '.join(targets)}" if targets else "No column can be a target"
    )
    options = [f"{key} {x!r}" for key, x in asdict(source.options).items() if x is not None]
    lines = [f"{format_count(preview.rows, 'row')}. {task}.", split_line]
    lines += [f"Read with {', '.join(options)}." if options else "", *source.remarks()]
    content = {"rows": preview.rows, "task": source.task, "targets": targets, "columns": columns}
    content |= {"classes": source.classes, "extra_fields": [], "notes": source.remarks()} | split
    if split["split"] and (forecast := source.forecast):
        sizes = {"window": forecast.window, "horizon": forecast.horizon, "season": forecast.season}
        content |= sizes
        lines[0] += f" Window: {forecast.window:,}. Horizon: {forecast.horizon:,}."
    if split["split"] and source.vocabulary:
        content |= {"vocabulary_size": len(source.vocabulary), "max_length": source.length}
    if source.image_shape:
        content["input_shape"] = source.image_shape
    return Report([*format_table(rows, "<<>><<"), "", *filter(None, lines)], content)
