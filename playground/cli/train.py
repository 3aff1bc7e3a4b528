"""The `train` command."""

import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

from tqdm import tqdm

from engine.utils.files import same_file, stamp_of
from playground.cli import data
from playground.cli.outputs import check_output
from playground.cli.report import Report, finite, progress_bar, say
from playground.cli.saving import Saver
from playground.data import Images, Table
from playground.data.source import parts_used
from playground.errors import INTERRUPTED, UserError
from playground.export.weights import read_weights
from playground.model.document import Document
from playground.model.memory import RECENT_CHECKPOINTS
from playground.model.planner import make_plan
from playground.model.starter import starter
from playground.project import Project, check_savable, contents, open_project
from playground.training.best_step import BestStep
from playground.training.devices import CPU
from playground.training.exposure import NEW_SPLIT
from playground.training.log import MOST_RUNS, Stored
from playground.training.run import Run
from playground.training.trainer import Diverged
from playground.training.views import Scores
from playground.training.work import completed


def _check_destination(args: Namespace, project: Project | None) -> None:
    check_savable(args.save)
    inputs = [args.weights, None if args.data is None else data.path_of(args.data)]
    if project and isinstance(project.document.data, Images):
        inputs.append(Path(project.document.data.path))
    continued = project is not None and same_file(args.save, project.path)
    check_output(args.save, inputs, replaceable=args.force or continued)


def _without_leftovers(args: Namespace, project: Project, document: Document) -> Project:
    """Ended runs must not take data into the file that the user thinks is gone."""
    others = project.runs[1:]
    if (leftovers := contents.left_by_ended_runs([Stored(document), *others])) is None:
        return project
    if args.keep_unused_data:
        others = [replace(x, ended=False) if x.number in leftovers.numbers else x for x in others]
    elif args.remove_unused_data:
        others = [each for each in others if each.number not in leftovers.numbers]
    else:
        raise UserError(
            f"Ended runs would keep earlier data in the file: {leftovers.words}. Add "
            "--remove-unused-data to delete those runs, or --keep-unused-data."
        )
    return replace(project, runs=[project.runs[0], *others])


def _to_train(args: Namespace, project: Project | None) -> tuple[Project, Document]:
    """The project, and the document to go on with."""
    if project and args.remove_unused_data:
        project = replace(project, runs=contents.without_keep_all(project.runs))
    elif project:
        say(*data.offer_to_remove(project))
    if args.data is not None:
        source = data.load(args, project.document.data if project else None)
        project = project or Project([Stored(starter(source))])
        return project, replace(project.document, data=source)
    if project is None:
        raise UserError("Name a project or an example to train, or give --data.")
    if data.has_choices(args):
        raise UserError(
            "--target, --ignore, --group, --task, --split and --missing go with --data."
        )
    return project, replace(project.document, data=data.refreshed(project.document.data))


def _run_for(args: Namespace, project: Project, document: Document) -> tuple[Project, Run]:
    """The open run with this document; or a new run, if its weights must not be scored on that."""
    run = Run(project.runs[0], args.device)
    if run.pending and args.data is None:
        document = replace(document, data=document.data.fitted())
    if not run.exposure(run.end).taints(document.data):
        run.edit(make_plan(document))
        return project, run
    old, number = run.stored(), max(each.number for each in project.runs) + 1
    if args.save and len(project.runs) >= MOST_RUNS:
        raise UserError(f"{NEW_SPLIT}, but a project holds {MOST_RUNS} runs at most.")
    fresh = Stored(document, name=f"Run {number}", number=number)
    # A column that is now left out must not stay in the file unless the user agrees.
    ours, theirs = ({name for _, name in parts_used(x.data)} for x in (document, old.document))
    old = replace(
        old,
        ended=args.remove_unused_data or (isinstance(document.data, Table) and bool(theirs - ours)),
    )
    project = replace(project, runs=[fresh, old, *project.runs[1:]])
    project = _without_leftovers(args, project, document) if args.save else project
    kept = any(each.number == old.number for each in project.runs)
    say(f"{NEW_SPLIT}, and {old.name} is kept with its data." if kept else f"{NEW_SPLIT}.")
    return project, Run(fresh, args.device)


def train(args: Namespace) -> Report:
    stamp = stamp_of(args.save) if args.save else ""
    opened = None if args.project is None else open_project(args.project)
    if args.save:
        _check_destination(args, opened)
    elif args.remove_unused_data or args.keep_unused_data:
        raise UserError("--remove-unused-data and --keep-unused-data go with --save.")
    project, document = _to_train(args, opened)
    if args.save:
        project = _without_leftovers(args, project, document)
    if args.seed is not None:
        document = replace(document, training=replace(document.training, seed=args.seed))
    project, run = _run_for(args, project, document)
    if run.trainer.device == CPU:  # A GPU is heard from late, so it may have to go further back.
        run.checkpoints.recent = RECENT_CHECKPOINTS
    if args.weights:
        run.act(read_weights(args.weights))
    trainer, first_step = run.trainer, run.end.step
    trainer.plan.finished()
    epochs = document.training.epochs if args.epochs is None else args.epochs
    steps = trainer.steps_for(epochs) if args.steps is None else args.steps
    saver = Saver(args.save, stamp, project, run) if args.save else None
    open_ended = args.steps is None and args.epochs is None and trainer.plan.data.validation_size
    best = BestStep(run) if open_ended and document.training.early_stopping else None
    with _noting_interrupt() as interrupted:
        try:
            seconds = _run_steps(run, steps, interrupted, saver, best)
            if best and not interrupted.is_set() and best.go_back():
                trainer = run.trainer
                say(f"Went back to step {run.end.step:,}, the best of these on the validation set.")
        except Exception as error:
            # A run that diverges goes back to the last weights with a finite loss, if it had any.
            went_back = isinstance(error, Diverged) and run.end.step < error.step
            if saver and (run.end.step > first_step or went_back):
                saver.save_finally()
                saved = f"{saver.outcome}, at step {run.end.step:,}."
                if isinstance(error, Diverged):
                    raise UserError(f"{error} {saved}") from None
                say(saved)
            raise
        if saver:
            saver.save_finally()
            if args.json and saver.path != saver.asked:
                say(saver.outcome)
    if interrupted.is_set():
        return replace(_report(run, trainer.estimate(), seconds, saver), status=INTERRUPTED)
    try:
        with progress_bar() as progress:
            scores = completed(trainer.evaluating(), partial(progress, "Scoring"))
    except KeyboardInterrupt:
        return replace(_report(run, trainer.estimate(), seconds, saver), status=INTERRUPTED)
    return _report(run, scores, seconds, saver)


@contextmanager
def _noting_interrupt() -> Iterator[Event]:
    """Ctrl-C, `kill` or a closed terminal lets the step finish, so that it can be saved.

    A second of the first two ends at once. A terminal that closes may well hang up twice.
    """

    def restore(*numbers: signal.Signals) -> None:
        for number in numbers:
            signal.signal(number, usual[number])

    def note(*_: object) -> None:
        interrupted.set()
        restore(*urgent)

    interrupted, urgent = Event(), (signal.SIGINT, signal.SIGTERM)
    usual = {number: signal.signal(number, note) for number in urgent}
    # Under nohup it is ignored, and the run is meant to go on.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        usual[signal.SIGHUP] = signal.signal(signal.SIGHUP, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        restore(*usual)


def _report(run: Run, scores: Scores, seconds: float, saver: Saver | None) -> Report:
    trainer = run.trainer
    step, train_loss = trainer.position.step, run.train_loss()
    losses = {
        "train_loss": train_loss,
        "validation_loss": scores.validation_loss,
        "test_loss": scores.loss,
    }
    shown = [f"{key.replace('_', ' ')} {x:.4g}" for key, x in losses.items() if x is not None]
    lines = [f"Step {step:,}: {', '.join([*shown, *scores.phrases()])} ({seconds:.1f} s)"]
    lines += [*(notes := trainer.plan.document.data.caveats()), *map(str, run.findings)]
    if saver:
        lines.append(saver.outcome)
    figures = losses | {"test_accuracy": scores.accuracy, "baseline_accuracy": scores.baseline}
    errors = [
        {"name": each.name, "rmse": finite(each.value), "baseline_rmse": finite(each.baseline)}
        for each in scores.errors
    ]
    content = {
        "step": step,
        **{key: finite(x) for key, x in figures.items()},
        "test_samples": scores.sampled or trainer.plan.data.test_size,
        "notes": notes,
        "saved": saver and str(saver.path),
    }
    findings = [
        {"kind": each.ailment.name.lower(), "layer": trainer.plan.name(each.path)}
        | {"step": each.step, "evidence": each.evidence, "advice": each.advice}
        for each in run.findings
    ]
    return Report(lines, content | {"errors": errors, "findings": findings, "seconds": seconds})


def _run_steps(
    run: Run, steps: int, interrupted: Event, saver: Saver | None, best: BestStep | None
) -> float:
    """Train behind a progress bar, which appears once the wait is noticeable. Returns seconds."""
    start, trainer, told = time.perf_counter(), run.trainer, set()
    with tqdm(total=steps, desc="Training", unit="step", delay=0.5, leave=False) as bar:
        for _ in range(steps):
            if interrupted.is_set():
                break
            run.step()
            if best:
                best.consider()
            for each in run.findings:
                if (each.ailment, each.path) not in told:
                    told.add((each.ailment, each.path))
                    with bar.external_write_mode(sys.stderr):
                        say(f"Step {each.step:,}: {each.title}. {each.evidence}", prefix="")
            if trainer.loss is not None:
                bar.set_postfix_str(f"loss {trainer.loss:#.4g}", refresh=False)
            bar.update()
            if saver and saver.is_due:
                run.finish()  # Weights that have diverged must not replace finite ones.
                try:
                    saver.save()
                except UserError as error:
                    with bar.external_write_mode(sys.stderr):
                        say(f"{error} Training goes on.")
    run.finish()
    return time.perf_counter() - start
