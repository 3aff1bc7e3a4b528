"""The commands that read a user's data."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from engine.utils.files import same_file
from playground.api.project import Project
from playground.cli.outputs import check_output
from playground.cli.report import Report, finite_or_none, format_table, print_notice, progress_bar
from playground.data import BUILT_IN, ArraySource, ImageSource, Source, TableSource, opening
from playground.data.builtin import standard_sets
from playground.data.readers.fields import GROUP, TARGET, UNUSED
from playground.data.readers.files import Progress
from playground.data.readers.grid import ReadOptions
from playground.data.source import DataDescription
from playground.data.tables.inference import match_name
from playground.errors import UserError
from playground.interop.predictions import is_predictions_file
from playground.layers import format_shape
from playground.project import ProjectFile
from playground.training.work import run_to_end


def _options(args: Namespace) -> ReadOptions:
    given = {each.name: getattr(args, each.name) for each in ReadOptions.settings()}
    return ReadOptions.from_values(
        given | {"separator": "tab"} if given["separator"] == r"\t" else given
    )


def path_of(name: str) -> Path | None:
    """None for data that comes with the app, or that it downloads."""
    return None if name in BUILT_IN or name in standard_sets.STANDARD_SETS else Path(name)


def offer_to_remove(project: ProjectFile) -> list[str]:
    if not (unused := project.unused_data):
        return []
    return [
        f"This project holds data that no run uses: {unused}. Before you share it, remove that "
        "with: playground train PROJECT --steps 0 --remove-unused-data --save PROJECT"
    ]


def has_choices(args: Namespace) -> bool:
    return any((args.target, args.ignore, args.group, args.task, args.split, args.missing))


def _preview(
    name: str, args: Namespace, progress: Progress, like: Source | None = None
) -> opening.DataPreview:
    """A name of data that comes with the app always means that; a file is reached as "./name"."""
    if name in BUILT_IN:
        if has_choices(args):
            raise UserError(f"{name} comes with the app. Choose its columns in the window.")
        source = BUILT_IN[name].fit(progress)
        return (
            opening.preview_table(source)
            if isinstance(source, TableSource)
            else opening.DataPreview(source)
        )
    path = path_of(name) or standard_sets.download(name, progress)
    missing = args.missing and tuple(each for each in args.missing if each != "none")
    if isinstance(like, TableSource | ArraySource) and args.task not in (None, like.task):
        like = None
    request = opening.OpenDataRequest(
        path, _options(args), tuple(args.target), args.form, missing, like
    )
    found = opening.open_data(request, progress)
    return replace(found, source=_as_asked(found.source, args))


def _as_asked(source: Source, args: Namespace) -> Source:
    if args.ignore or args.group or args.split:
        if not isinstance(source, TableSource):
            raise UserError("--ignore, --group and --split are for tables.")
        names, targets = [field.name for field in source.fields], source.fields_with_role(TARGET)
        asked = ((UNUSED, args.ignore), (GROUP, args.group))
        roles = {match_name(each, names): role for role, given in asked for each in given}
        if args.split and not args.group:  # It takes the place of the project's groups.
            roles |= {each.name: UNUSED for each in source.fields_with_role(GROUP)}
        if grouped := [x.name for x in targets if roles.get(x.name) == GROUP]:
            raise UserError(f"{grouped[0]} is the target. To group by it, give another (--target).")
        fields = tuple(replace(x, role=roles.get(x.name, x.role)) for x in source.fields)
        source = replace(source, fields=fields, split=args.split or source.split)
    if args.task is None:
        return source
    if not isinstance(source, TableSource | ArraySource):
        raise UserError("Only for a table or arrays can the task be chosen.")
    return replace(source, task=args.task)


def load(args: Namespace, like: Source | None) -> Source:
    """What `--data` names, ready to train on, and read as the project's own data was."""
    with progress_bar() as progress:
        source = _preview(args.data, args, progress, like).source
        if not (isinstance(source, ImageSource) and source.cache_key):
            source = source.fit(progress)
    print_notice(*(each for each in source.remarks() if each not in source.caveats()))
    return source


def refreshed(source: Source) -> Source:
    """A project's data, with any change to its folder of images."""
    if not isinstance(source, ImageSource):
        return source
    with progress_bar() as progress:
        found = source.refresh(progress)
    if found.identity() != source.identity():
        print_notice(
            f"The images in {source.path} have changed, and were read again.", *found.notes
        )
    return found


def _split_of(data: DataDescription) -> tuple[str, dict[str, object]]:
    """In words, and for JSON."""
    sizes = {"train": data.train_size, "validation": data.validation_size, "test": data.test_size}
    words = ", ".join(f"{count:,} {name}" for name, count in sizes.items() if count)
    return f"Split ({data.split}): {words}.", {"split": data.split, "sizes": sizes}


def show(args: Namespace) -> Report:
    with progress_bar() as progress:
        found = _preview(args.path, args, progress)
        if isinstance(found.source, TableSource):
            return _of_table(found, found.source)
        source = found.source.fit(progress)
    data, notes = source.describe(), source.remarks()
    rows, (words, split) = data.train_size + data.validation_size + data.test_size, _split_of(data)
    task = f"Task: {data.task}" + f", of {len(data.classes):,} classes" * bool(data.classes) + "."
    lines = [f"{rows:,} samples of {format_shape(data.input_shape)}. {task}", words, *notes]
    about = {"classes": data.classes, "input_shape": data.input_shape, "notes": notes}
    return Report(lines, {"rows": rows, "task": data.task, "columns": [], **about, **split})


def _divided(source: TableSource) -> tuple[TableSource, str, dict[str, object]]:
    """A table that cannot be trained on as it stands is still shown, with the reason."""
    columns = source.columns()
    try:
        source = source.fit_split(columns)[0]
    except UserError as error:
        with suppress(UserError):
            found = source.find_classes({each.name: each for each in columns})
            source = replace(source, classes=tuple(found))
        return replace(source, split_notes=(str(error),)), "", {"split": None, "sizes": None}
    return source, *_split_of(source.describe())


def _of_table(found: opening.DataPreview, source: TableSource) -> Report:
    source, words, split = _divided(source)
    rows, columns = [("Column", "Kind", "Missing", "Mean", "Role", "")], []
    for each, field in zip(found.profiles, source.fields, strict=True):
        mean, reason = (
            finite_or_none(each.mean),
            each.unused_reason if field.role == UNUSED else None,
        )
        shown = "" if mean is None else f"{mean:.6g}"
        rows.append((each.name, each.kind, f"{each.missing:,}", shown, field.role, reason or ""))
        about = {"name": each.name, "kind": each.kind, "missing": each.missing, "mean": mean}
        columns.append(about | {"role": field.role, "reason": reason})
    targets = [each.name for each in source.fields_with_role(TARGET)]
    task = (
        f"Task: {source.task} of {', '.join(targets)}." if targets else "No column can be a target."
    )
    read = [f"{x} {value!r}" for x, value in asdict(source.options).items() if value is not None]
    size = f"{found.rows:,} row{'s' * (found.rows != 1)}"
    said = [f"{size}. {task}", words, f"Read with {', '.join(read)}.", *source.remarks()]
    content = {"rows": found.rows, "task": source.task, "targets": targets, "columns": columns}
    content |= {"classes": source.classes, "notes": source.remarks()} | split
    if source.image_shape:
        content["input_shape"] = source.image_shape
    return Report([*format_table(rows, "<<>><<"), "", *filter(None, said)], content)


def predict(args: Namespace) -> Report:
    project = Project.open_model(args.project)
    source = project.plan.document.data
    learned_from = Path(source.path) if isinstance(source, TableSource) else None
    earlier = args.output.is_file() and is_predictions_file(args.output, source.input_names())
    replaceable = args.force or (earlier and not same_file(args.output, learned_from))
    check_output(args.output, [project.path, args.path], replaceable=replaceable)
    with progress_bar() as progress:
        work = project.predict(args.path, args.output, _options(args), progress)
        done = run_to_end(work, partial(progress, "Predicting"))
    print_notice(*done.notes)
    content = {"rows": done.rows, "output": str(done.path), "notes": done.notes}
    return Report(
        [f"Wrote {done.rows:,} prediction{'s' * (done.rows != 1)} to {done.path}."], content
    )
