"""The `train` command."""

import sys
import time
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event

from engine.utils.files import check_writable, file_stamp, same_file
from playground.api.curves import CurveTable
from playground.api.project import Project
from playground.cli import preparing
from playground.cli.interrupts import catching_interrupt
from playground.cli.outputs import check_output
from playground.cli.report import Report, make_bar, print_notice, progress_bar
from playground.cli.saving import Saver
from playground.cli.scores import score_lines, scores_json
from playground.errors import EXIT_INTERRUPTED, DivergenceError, UserError
from playground.interop.predictions import write_csv, write_errors
from playground.project import ProjectFile, open_project
from playground.training.records import Scores, finite_or_none
from playground.training.work import run_to_end

_HISTORY_START = b"step,train_loss"


def train(args: Namespace) -> Report:
    stamp = file_stamp(args.save) if args.save else ""
    file = None if args.project is None else open_project(args.project)
    if args.save:
        preparing.check_destination(args, file, replaceable=args.force)
    elif args.remove_unused_data or args.keep_unused_data:
        raise UserError("--remove-unused-data and --keep-unused-data go with --save.")
    if args.history:
        _check_history(args, file)
    # A setting with a seed names a trial of a sweep, and those begin at step 0.
    project = preparing.prepare(args, file, anew=bool(args.set) and args.seed is not None)
    run = project.session.run
    curves = CurveTable(run) if args.history else None
    try:
        return _train(args, project, stamp, curves)
    finally:  # The curves of a run that has diverged show why.
        if curves:
            write_csv(args.history, curves.columns())


def _check_history(args: Namespace, file: ProjectFile | None) -> None:
    """Refuse a `--history` that could not succeed, or would replace anything but earlier curves."""
    path, start = args.history, b""
    if args.save and (same_file(path, args.save) or path.resolve() == args.save.resolve()):
        raise UserError("--history and --save need different files.")
    with write_errors(path):
        if path.is_file():
            with path.open("rb") as earlier:
                start = earlier.read(len(_HISTORY_START))
        if path.is_file() or not path.exists() or path.is_dir():
            check_writable(path)
    inputs = [file.path if file else None, *preparing.files_read(args, file)]
    check_output(path, inputs, replaceable=args.force or start == _HISTORY_START)


def _train(args: Namespace, project: Project, stamp: str, curves: CurveTable | None) -> Report:
    run = project.session.run
    first_step, saver = run.end.step, Saver(args.save, stamp, project) if args.save else None
    if saver:
        run.checkpoints.keep_some_for_saving(run.trainer.plan.memory.parameters)
    with catching_interrupt() as interrupted:
        try:
            seconds = _train_with_progress(args, project, interrupted, saver, curves)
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
    args: Namespace,
    project: Project,
    interrupted: Event,
    saver: Saver | None,
    curves: CurveTable | None,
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
        if curves:
            curves.after_step()
        if saver and saver.is_due:
            run.require_finite()  # Weights that have diverged must not replace finite ones.
            try:
                saver.save()
            except UserError as error:
                with bar.external_write_mode(sys.stderr):
                    print_notice(f"{error} Training goes on.")

    start = time.perf_counter()
    with make_bar(steps, delay=0.5, desc="Training", unit="step") as bar:
        went_back = project.train(
            steps, restore_best=restore_best, after_step=after_step, stop=interrupted
        )
    if went_back:
        print_notice(
            f"Went back to step {run.end.step:,}, the best of these on the validation set."
        )
    return time.perf_counter() - start
