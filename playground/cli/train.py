"""The `train` command."""

import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

from tqdm import tqdm

from engine.utils.files import file_stamp, same_file
from playground.api.project import Project
from playground.cli import fine_tuning
from playground.cli.outputs import check_output
from playground.cli.projects import warn_of_unused_data
from playground.cli.report import Report, finite_or_none, print_notice, progress_bar
from playground.cli.saving import Saver
from playground.cli.scores import score_lines, scores_json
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
from playground.errors import EXIT_INTERRUPTED, DivergenceError, UserError
from playground.model.planning.memory import RECENT_CHECKPOINTS
from playground.model.planning.planner import make_plan
from playground.model.presets.starter import make_starter
from playground.project import ProjectFile, check_savable, embedded_data, open_project
from playground.training.devices import CPU
from playground.training.records import Scores
from playground.training.replay.log import SavedRun
from playground.training.work import run_to_end


def _check_destination(args: Namespace, file: ProjectFile | None) -> None:
    """Refuse a `--save` that could not succeed, before any training."""
    check_savable(args.save)
    inputs = [args.weights, None if args.data is None else data_path(args.data)]
    if file and isinstance(file.document.data, ImageSource):
        inputs.append(Path(file.document.data.path))
    is_continued = file is not None and same_file(args.save, file.path)
    check_output(args.save, inputs, replaceable=args.force or is_continued)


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
        raise UserError(
            "--target, --ignore, --group, --task, --split and --missing go with --data."
        )
    return file, prepare_again(refresh_data(file.document.data), args)


def _prepare(args: Namespace, file: ProjectFile | None) -> Project:
    """Open the project, and apply the data, the seed and the weights that the arguments give."""
    fine_tuning.check_flags(args)
    file, source = _file_and_data(args, file)
    project = Project(file if args.save else replace(file, runs=file.runs[:1]), args.device)
    old, document = project.session.run, replace(file.document, data=source)
    needs_head = args.partial and not make_plan(document).program
    # A class that was only renamed in the project's own folder keeps its output.
    is_other_data = args.data is not None or image_settings(args)
    if is_other_data and (old.is_pretrained or needs_head):
        document = fine_tuning.fitted_document(file.document, source)
    if args.seed is not None:
        document = replace(document, training=replace(document.training, seed=args.seed))
    if args.lr is not None:
        document = document.map_optimizers(lambda optimizer: replace(optimizer, lr=args.lr))
    if old.pending_edit and args.data is None:
        document = replace(document, data=document.data.fit())
    if reason := project.edit(document):
        # A column that is now left out must not stay in the file unless the user agrees.
        sources = document.data, old.trainer.plan.document.data
        new_columns, old_columns = ({name for _, name in user_data_parts(x)} for x in sources)
        drops_column = isinstance(document.data, TableSource) and bool(old_columns - new_columns)
        old.ended = args.remove_unused_data or drops_column
    if args.save:
        _resolve_ended_runs(args, project)
    if reason:
        is_kept = old.number in project.session.run_numbers
        ending = f", and {old.name} is kept with its data." if is_kept else "."
        print_notice(reason.partition(f", and {old.name} is kept")[0] + ending)
    project.plan.require_program()
    fine_tuning.apply_flags(project, args)
    run = project.session.run
    if run.trainer.device == CPU:  # A GPU reports divergence late, and may have to go further back.
        run.checkpoints.keep_last = RECENT_CHECKPOINTS
    return project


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


def train(args: Namespace) -> Report:
    stamp = file_stamp(args.save) if args.save else ""
    file = None if args.project is None else open_project(args.project)
    if args.save:
        _check_destination(args, file)
    elif args.remove_unused_data or args.keep_unused_data:
        raise UserError("--remove-unused-data and --keep-unused-data go with --save.")
    project = _prepare(args, file)
    run = project.session.run
    first_step, saver = run.end.step, Saver(args.save, stamp, project) if args.save else None
    with _catching_interrupt() as interrupted:
        try:
            seconds = _train_with_progress(args, project, interrupted, saver)
        except Exception as error:
            # A run that diverges goes back to the last weights with a finite loss, if it had any.
            went_back = isinstance(error, DivergenceError) and run.end.step < error.step
            if saver and (run.end.step > first_step or went_back):
                saver.save_finally()
                saved = f"{saver.summary}, at step {run.end.step:,}."
                if isinstance(error, DivergenceError):
                    raise UserError(f"{error} {saved}") from None
                print_notice(saved)
            raise
        if saver:
            saver.save_finally()
            if args.json and saver.path != saver.requested_path:
                print_notice(saver.summary)
    scores = None
    if not interrupted.is_set():
        with suppress(KeyboardInterrupt), progress_bar() as progress:
            scores = run_to_end(project.evaluate(), partial(progress, "Scoring"))
    report = _report(project, scores or run.trainer.evaluator.estimate(), seconds, saver)
    return report if scores else replace(report, status=EXIT_INTERRUPTED)


@contextmanager
def _catching_interrupt() -> Iterator[Event]:
    """Ctrl-C, `kill` or a closed terminal lets the step finish, so that it can be saved.

    A second Ctrl-C or `kill` ends the process at once. A second hang-up does not, because a
    terminal that closes may well send two.
    """

    def restore(*numbers: signal.Signals) -> None:
        for number in numbers:
            signal.signal(number, previous[number])

    def on_signal(*_: object) -> None:
        interrupted.set()
        restore(*urgent)

    interrupted, urgent = Event(), (signal.SIGINT, signal.SIGTERM)
    previous = {number: signal.signal(number, on_signal) for number in urgent}
    # Under nohup it is ignored, and the run is meant to go on.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        previous[signal.SIGHUP] = signal.signal(signal.SIGHUP, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        restore(*previous)


def _report(project: Project, scores: Scores, seconds: float, saver: Saver | None) -> Report:
    run, plan = project.session.run, project.plan
    step, train_loss = project.session.position.step, run.train_loss()
    lines = [f"Step {step:,}: {scores.summarize(train_loss)} ({seconds:.1f} s)"]
    lines += score_lines(plan, scores)
    lines += [*(notes := plan.document.data.caveats()), *map(str, run.findings)]
    if saver:
        lines.append(saver.summary)
    findings = [
        {"kind": finding.diagnosis.name.lower(), "layer": plan.qualified_name(finding.path)}
        | {"step": finding.step, "evidence": finding.evidence, "advice": finding.advice}
        for finding in run.findings
    ]
    content = {
        "step": step,
        "train_loss": finite_or_none(train_loss),
        **scores_json(plan, scores),
        "notes": notes,
        "saved": saver and str(saver.path),
        "findings": findings,
        "seconds": seconds,
    }
    return Report(lines, content)


def _train_with_progress(
    args: Namespace, project: Project, interrupted: Event, saver: Saver | None
) -> float:
    """Train behind a progress bar, which appears once the wait is noticeable. Returns seconds."""
    run, training, reported = project.session.run, project.plan.document.training, set()
    epochs = training.epochs if args.epochs is None else args.epochs
    steps = epochs * project.plan.steps_per_epoch if args.steps is None else args.steps
    is_open_ended = args.steps is None and args.epochs is None
    restore_best = is_open_ended and project.plan.stops_early

    def after_step() -> None:
        for finding in run.findings:
            if (finding.diagnosis, finding.path) not in reported:
                reported.add((finding.diagnosis, finding.path))
                with bar.external_write_mode(sys.stderr):
                    print_notice(
                        f"Step {finding.step:,}: {finding.title}. {finding.evidence}", prefix=""
                    )
        if run.trainer.monitor.loss is not None:
            bar.set_postfix_str(f"loss {run.trainer.monitor.loss:#.4g}", refresh=False)
        bar.update()
        if saver and saver.is_due:
            run.require_finite()  # Weights that have diverged must not replace finite ones.
            try:
                saver.save()
            except UserError as error:
                with bar.external_write_mode(sys.stderr):
                    print_notice(f"{error} Training goes on.")

    start = time.perf_counter()
    with tqdm(total=steps, desc="Training", unit="step", delay=0.5, leave=False) as bar:
        went_back = project.train(
            steps, restore_best=restore_best, after_step=after_step, stop=interrupted
        )
    if went_back:
        print_notice(
            f"Went back to step {run.end.step:,}, the best of these on the validation set."
        )
    return time.perf_counter() - start
