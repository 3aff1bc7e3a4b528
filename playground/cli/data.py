"""The commands that read a user's data."""

from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path

from engine.utils.files import same_file
from playground.cli.outputs import check_output
from playground.cli.report import Report, finite, progress_bar, say, table
from playground.data import BUILT_IN, ArrayFile, Images, Source, Table, opening, standard
from playground.data.source import Progress
from playground.data.tables.fields import TARGET, UNUSED
from playground.data.tables.reading import Options
from playground.data.tables.source import match_name
from playground.errors import UserError
from playground.export.predictions import holds_predictions, predict_file
from playground.model.layers import format_shape
from playground.project import Project, open_project
from playground.training.trainer import Trainer


def _options(args: Namespace) -> Options:
    given = {each.name: getattr(args, each.name) for each in Options.settings()}
    return Options.from_values(
        given | {"separator": "tab"} if given["separator"] == r"\t" else given
    )


def path_of(name: str) -> Path | None:
    """None for data that comes with the app, or that it downloads."""
    return None if name in BUILT_IN or name in standard.SETS else Path(name)


def offer_to_remove(project: Project) -> list[str]:
    if not (unused := project.unused_data):
        return []
    return [
        f"This project holds data that no run uses: {unused}. Before you share it, remove that "
        "with: playground train PROJECT --steps 0 --remove-unused-data --save PROJECT"
    ]


def _preview(name: str, args: Namespace, progress: Progress, *, hold: bool) -> opening.Preview:
    """A name of data that comes with the app always means that; a file is reached as "./name"."""
    if name in BUILT_IN:
        if args.target or args.ignore or args.task:
            raise UserError(f"{name} comes with the app. Choose its columns in the window.")
        source = BUILT_IN[name].fitted(progress)
        return opening.review(source) if isinstance(source, Table) else opening.Preview(source)
    path = path_of(name) or standard.download(name, progress)
    request = opening.Request(path, _options(args), tuple(args.target), args.form)
    found = opening.preview(request, progress, hold=hold)
    return replace(found, source=_as_asked(found.source, args))


def _as_asked(source: Source, args: Namespace) -> Source:
    if args.ignore:
        if not isinstance(source, Table):
            raise UserError("Only a table has columns to ignore.")
        names = [match_name(each, [field.name for field in source.fields]) for each in args.ignore]
        fields = (replace(x, role=UNUSED) if x.name in names else x for x in source.fields)
        source = replace(source, fields=tuple(fields))
    if args.task is None:
        return source
    if not isinstance(source, Table | ArrayFile):
        raise UserError("Only for a table or arrays can the task be chosen.")
    return replace(source, task=args.task)


def load(args: Namespace, instead_of: Source | None) -> Source:
    """What `--data` names, ready to train on. A project's images keep their settings."""
    with progress_bar() as progress:
        source = _preview(args.data, args, progress, hold=True).source
        if isinstance(source, Images) and isinstance(instead_of, Images):
            source = replace(instead_of, path=source.path)
        source = source.fitted(progress)
    say(*source.remarks())
    return source


def show(args: Namespace) -> Report:
    with progress_bar() as progress:
        found = _preview(args.path, args, progress, hold=False)
        if isinstance(found.source, Table):
            return _of_table(found, found.source)
        source = found.source.fitted(progress)
    data, notes = source.describe(), source.remarks()
    rows, shape = data.train_size + data.test_size, format_shape(data.input_shape)
    lines = [
        f"{rows:,} samples of {shape}: {data.train_size:,} to train, {data.test_size:,} to test."
    ]
    lines.append(
        f"Task: {data.task}" + f", of {len(data.classes):,} classes" * bool(data.classes) + "."
    )
    about = {"classes": data.classes, "input_shape": data.input_shape, "notes": notes}
    return Report([*lines, *notes], {"rows": rows, "task": data.task, "columns": [], **about})


def _of_table(found: opening.Preview, source: Table) -> Report:
    rows, columns = [("Column", "Kind", "Missing", "Mean", "Role", "")], []
    for each, field in zip(found.profiles, source.fields, strict=True):
        mean, reason = finite(each.mean), each.unfit if field.role == UNUSED else None
        shown = "" if mean is None else f"{mean:.6g}"
        rows.append((each.name, each.kind, f"{each.missing:,}", shown, field.role, reason or ""))
        about = {"name": each.name, "kind": each.kind, "missing": each.missing, "mean": mean}
        columns.append(about | {"role": field.role, "reason": reason})
    targets = [each.name for each in source.playing(TARGET)]
    task = (
        f"Task: {source.task} of {', '.join(targets)}." if targets else "No column can be a target."
    )
    read = {name: value for name, value in asdict(source.options).items() if value is not None}
    how = "Read with " + ", ".join(f"{name} {value!r}" for name, value in read.items()) + "."
    size = f"{found.rows:,} row{'s' * (found.rows != 1)}"
    lines = [*table(rows, "<<>><<"), "", f"{size}. {task}", how, *source.notes]
    content = {"rows": found.rows, "task": source.task, "targets": targets, "columns": columns}
    return Report(lines, content | {"notes": source.notes})


def predict(args: Namespace) -> Report:
    project = open_project(args.project)
    source = project.document.data
    learned_from = Path(source.path) if isinstance(source, Table) else None
    earlier = args.output.is_file() and holds_predictions(args.output, source.input_names())
    replaceable = args.force or (earlier and not same_file(args.output, learned_from))
    check_output(args.output, [project.path, args.path], replaceable=replaceable)
    trainer = Trainer(project.document, project.state)
    with progress_bar() as progress:
        done = predict_file(trainer, args.path, args.output, _options(args), progress)
    say(*done.notes)
    content = {"rows": done.rows, "output": str(done.path), "notes": done.notes}
    return Report(
        [f"Wrote {done.rows:,} prediction{'s' * (done.rows != 1)} to {done.path}."], content
    )
