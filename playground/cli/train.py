"""The `train` command."""

import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event

from tqdm import tqdm

from playground.cli import data
from playground.cli.report import Report, finite
from playground.errors import INTERRUPTED, UserError
from playground.export.weights import read_weights
from playground.model.document import Document
from playground.model.planner import make_plan
from playground.model.starter import starter
from playground.project import Project, check_savable, open_project, save_project
from playground.training.log import Stored
from playground.training.run import Run


def _to_train(args: Namespace) -> tuple[Project, Document]:
    """The project, and the document to go on with."""
    project = None if args.project is None else open_project(args.project)
    if args.data is not None:
        source = data.load(args, project.document.data if project else None)
        project = project or Project([Stored(starter(source))])
        return project, replace(project.document, data=source)
    if project is None:
        raise UserError("Name a project or an example to train, or give --data.")
    if args.target or args.ignore or args.task:
        raise UserError("--target, --ignore and --task go with --data.")
    return project, project.document


def train(args: Namespace) -> Report:
    if args.save:
        check_savable(args.save)
    project, document = _to_train(args)
    if args.seed is not None:
        document = replace(document, training=replace(document.training, seed=args.seed))
    run = Run(project.runs[0], args.device)
    run.edit(make_plan(document))
    if args.weights:
        run.act(read_weights(args.weights))
    trainer = run.trainer
    trainer.plan.finished()
    epochs = document.training.epochs if args.epochs is None else args.epochs
    steps = trainer.steps_for(epochs) if args.steps is None else args.steps
    with _noting_interrupt() as interrupted:
        seconds = _run_steps(run, steps, interrupted)
        if args.save:
            save_project(args.save, run.stored(), *project.runs[1:])
    report = _report(run, seconds, args.save)
    return replace(report, status=INTERRUPTED) if interrupted.is_set() else report


@contextmanager
def _noting_interrupt() -> Iterator[Event]:
    """Ctrl-C or `kill` lets the step finish, so that it can be saved. A second ends at once."""

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(*_: object) -> None:
        interrupted.set()
        restore()

    interrupted = Event()
    usual = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield interrupted
    finally:
        restore()


def _report(run: Run, seconds: float, saved: Path | None) -> Report:
    trainer = run.trainer
    scores = trainer.evaluate()
    step, train_loss = trainer.position.step, trainer.train_loss()
    losses = {"train_loss": train_loss, "test_loss": scores.loss}
    shown = [f"{key.replace('_', ' ')} {x:.4g}" for key, x in losses.items() if x is not None]
    lines = [f"Step {step:,}: {', '.join([*shown, *scores.phrases()])} ({seconds:.1f} s)"]
    lines += map(str, run.findings)
    if saved:
        lines.append(f"Saved {saved}")
    figures = losses | {"test_accuracy": scores.accuracy, "baseline_accuracy": scores.baseline}
    errors = [
        {"name": each.name, "rmse": finite(each.value), "baseline_rmse": finite(each.baseline)}
        for each in scores.errors
    ]
    content = {"step": step, **{key: finite(x) for key, x in figures.items()}}
    findings = [
        {"kind": each.ailment.name.lower(), "layer": trainer.plan.name(each.path)}
        | {"step": each.step, "evidence": each.evidence, "advice": each.advice}
        for each in run.findings
    ]
    return Report(lines, content | {"errors": errors, "findings": findings, "seconds": seconds})


def _run_steps(run: Run, steps: int, interrupted: Event) -> float:
    """Train behind a progress bar, which appears once the wait is noticeable. Returns seconds."""
    start, trainer, told = time.perf_counter(), run.trainer, set()
    with tqdm(total=steps, desc="Training", unit="step", delay=0.5, leave=False) as bar:
        for _ in range(steps):
            if interrupted.is_set():
                break
            run.step()
            for each in run.findings:
                if (each.ailment, each.path) not in told:
                    told.add((each.ailment, each.path))
                    bar.write(f"Step {each.step:,}: {each.title}. {each.evidence}", sys.stderr)
            if trainer.loss is not None:
                bar.set_postfix_str(f"loss {trainer.loss:#.4g}", refresh=False)
            bar.update()
    run.finish()
    return time.perf_counter() - start
