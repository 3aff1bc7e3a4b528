"""From the arguments that `train` and `sweep` share to a project that is ready to train."""

from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.utils.files import same_file
from playground.api.project import Project
from playground.cli import fine_tuning
from playground.cli.outputs import check_output
from playground.cli.projects import warn_of_unused_data
from playground.cli.report import print_notice, progress_bar
from playground.cli.sources import (
    data_path,
    has_column_choices,
    image_settings,
    load_data,
    prepare_again,
    refresh_data,
)
from playground.data import ImageSource, Source, TableSource
from playground.data.source import user_data_parts
from playground.errors import UserError
from playground.model.named_settings import with_fitted_settings, with_settings
from playground.model.planning.memory import RECENT_CHECKPOINTS
from playground.model.planning.planner import make_plan
from playground.model.presets.starter import make_starter
from playground.project import ProjectFile, check_savable, embedded_data
from playground.training.devices import CPU
from playground.training.replay.log import SavedRun


def by_name(assignments: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Gather the NAME=VALUE pairs of a repeated flag."""
    for name, count in Counter(name for name, _ in assignments).most_common(1):
        if count > 1:
            raise UserError(f"{name} is given twice.")
    return dict(assignments)


def check_destination(args: Namespace, file: ProjectFile | None, *, replaceable: bool) -> None:
    """Refuse a `--save` that could not succeed, before any training."""
    check_savable(args.save)
    is_continued = file is not None and same_file(args.save, file.path)
    check_output(args.save, files_read(args, file), replaceable=replaceable or is_continued)


def files_read(args: Namespace, file: ProjectFile | None) -> list[Path | None]:
    """The data and the weights that a command reads, which it must not write over."""
    inputs = [args.weights, None if args.data is None else data_path(args.data)]
    if file and isinstance(file.document.data, ImageSource):
        inputs.append(Path(file.document.data.path))
    return inputs


def _file_and_data(args: Namespace, file: ProjectFile | None) -> tuple[ProjectFile, Source]:
    """The project to train, which may be a new starter, and the data to train it on."""
    if file and args.remove_unused_data:
        file = replace(file, runs=embedded_data.without_keep_all(file.runs))
    elif file:
        warn_of_unused_data(file.unused_data)
    if args.data is not None and file:
        return file, load_data(args, file.document.data, file.runs[0].is_pretrained)
    if args.data is not None:
        source = load_data(args, None)
        return ProjectFile([SavedRun(make_starter(source))]), source
    if file is None:
        raise UserError("Name a project or an example to train, or give --data.")
    if has_column_choices(args):
        raise UserError("Choices of what to learn, such as --target or --task, go with --data.")
    return file, prepare_again(refresh_data(file.document.data), args)


def prepare_start(args: Namespace, file: ProjectFile | None) -> Project:
    """Make a project of one untrained run, with the data and weights that the arguments give."""
    plain: dict[str, object] = {"set": [], "lr": None, "save": None, "remove_unused_data": False}
    project = prepare(Namespace(**vars(args) | plain), file, anew=True)
    for number in project.session.run_numbers - {project.session.run.number}:
        project.delete_run(number)
    return project


def prepare(args: Namespace, file: ProjectFile | None, *, anew: bool = False) -> Project:
    """Open the project, and apply the data, the settings and the weights that the arguments give.

    With `anew`, they apply to a new run, and not to the project's open one.
    """
    fine_tuning.check_flags(args)
    file, source = _file_and_data(args, file)
    project = Project(file if args.save else replace(file, runs=file.runs[:1]), args.device)
    old, document = project.session.run, replace(file.document, data=source)
    needs_head = args.partial and not make_plan(document).program
    # A class that was only renamed in the project's own folder keeps its output.
    is_other_data = args.data is not None or image_settings(args)
    if is_other_data and (old.is_pretrained or needs_head):
        document = fine_tuning.fitted_document(file.document, source)
    document = with_fitted_settings(document, by_name(args.set), _fit)
    if args.seed is not None:
        document = replace(document, training=replace(document.training, seed=args.seed))
    if args.lr is not None:
        document = document.map_optimizers(lambda optimizer: replace(optimizer, lr=args.lr))
    if old.pending_edit and args.data is None:
        document = replace(document, data=document.data.fit())
    if anew:
        project.reset()
    if reason := project.edit(document):
        # A column that is now left out must not stay in the file unless the user agrees.
        sources = document.data, old.trainer.plan.document.data
        new_columns, old_columns = ({name for _, name in user_data_parts(x)} for x in sources)
        drops_column = isinstance(document.data, TableSource) and bool(old_columns - new_columns)
        old.ended = args.remove_unused_data or drops_column
    elif anew and old.end.step and args.set:
        reason = f"With --set and --seed a new run starts, and {old.name} is kept"
        old.ended = bool(old.trainer.plan.document.held_parts - document.held_parts)
    if args.save:
        _resolve_ended_runs(args, project)
    if reason:
        is_kept = old.number in project.session.run_numbers
        ending = f", and {old.name} is kept with its data." if is_kept else "."
        print_notice(reason.partition(f", and {old.name} is kept")[0] + ending)
    project.plan.require_program()
    fine_tuning.apply_flags(project, args)
    # --freeze and --from-scratch are for every layer, and --set makes the exceptions.
    exceptions = {name: value for name, value in args.set if name.endswith(".frozen")}
    project.edit(with_settings(project.plan.document, exceptions))
    run = project.session.run
    if run.trainer.device == CPU:  # A GPU reports divergence late, and may have to go further back.
        run.checkpoints.keep_last = RECENT_CHECKPOINTS
    return project


def _fit(source: Source) -> Source:
    with progress_bar() as progress:
        return source.fit(progress)


def _resolve_ended_runs(args: Namespace, project: Project) -> None:
    """Ended runs must not take data into the file that the user thinks is gone."""
    if (ended := project.ended_run_data()) is None:
        return
    if not (args.keep_unused_data or args.remove_unused_data):
        raise UserError(
            f"Ended runs would keep earlier data in the file: {ended.description}. Add "
            "--remove-unused-data to delete those runs, or --keep-unused-data."
        )
    for number in ended.numbers:
        if args.keep_unused_data:
            project.hide_run(number, project.session.find(number).hidden)
        else:
            project.delete_run(number)
