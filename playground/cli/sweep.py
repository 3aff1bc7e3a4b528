"""The `sweep` command."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from threading import Event

import engine
from engine.utils.files import file_stamp, same_file
from playground.api.project import Project
from playground.cli import preparing
from playground.cli.interrupts import catching_interrupt
from playground.cli.report import Report, make_bar, print_notice, progress_bar
from playground.cli.sweep_report import sweep_report
from playground.cli.sweep_store import SweepStore
from playground.errors import EXIT_INTERRUPTED, UserError
from playground.experiments.executors import dask_cluster
from playground.experiments.runner import MAX_JOBS, Runner, default_jobs
from playground.experiments.sweeps import comparison
from playground.experiments.sweeps.spec import make_spec
from playground.experiments.sweeps.sweep import Sweep
from playground.experiments.trials import Status
from playground.project import ProjectFile, open_project
from playground.text import format_count
from playground.training.devices import CPU
from playground.training.work import run_to_end


def sweep(args: Namespace) -> Report:
    if args.jobs is not None and not 1 <= args.jobs <= MAX_JOBS:
        raise UserError(f"--jobs must be from 1 to {MAX_JOBS:,}.")
    stamp = file_stamp(args.save) if args.save else ""
    file = None if args.project is None else open_project(args.project)
    if args.save:
        preparing.check_destination(args, file, replaceable=True)
    start = preparing.prepare_start(args, _before_own_sweep(args, file) or file)
    spec = make_spec(
        start.plan.document, preparing.by_name(args.vary), preparing.by_name(args.set),
        seeds=args.seeds, steps=args.steps, random=args.random,
    )  # fmt: skip
    # A result must not depend on --jobs, so a trial's threads do not.
    sweep = start.new_sweep(spec, engine.get_num_threads() if os.getenv("OMP_NUM_THREADS") else 1)
    store = SweepStore(args, stamp, file, start, sweep)
    with progress_bar() as progress:
        run_to_end(sweep.prepare(), partial(progress, "Preparing"))
    sweep.retry_failed()
    if done := sweep.done_count:
        print_notice(f"{done:,} of the {len(sweep.trials):,} trials are done already.")
    try:
        with _runner(args, sweep) as runner, catching_interrupt() as interrupted:
            _train(store, sweep, runner, interrupted)
    except UserError as error:
        raise UserError(f"{error} {store.save_unfinished()}".strip()) from None
    if not sweep.is_finished:
        print_notice(f"Interrupted. {store.save_unfinished()}".strip())
        return replace(sweep_report(sweep, store.saver), status=EXIT_INTERRUPTED)
    if all(result.status is Status.FAILED for result in sweep.results):
        raise UserError(f"No trial could train. {sweep.results[0].error}")
    if args.save:
        store.save_unfinished()
        unused = start.session.run
        _open_best(store.project, sweep)
        if start.session.run is not unused:
            start.delete_run(unused.number)
    store.finish()
    return sweep_report(sweep, store.saver)


def _before_own_sweep(args: Namespace, file: ProjectFile | None) -> ProjectFile | None:
    """The project as it was, if this command has swept it before and left its best trial open."""
    if not (file and file.sweep and args.save and same_file(args.save, file.path)):
        return None
    if {name for name, _ in (*args.vary, *args.set)} != set(file.sweep.record.spec.names):
        return None
    earlier, run = Sweep.from_saved(file.sweep, CPU), Project(file).session.run
    run_to_end(earlier.prepare())
    is_trial = any(earlier.is_trial(run, index) for index in range(len(earlier.trials)))
    return replace(file, runs=[file.sweep.start]) if is_trial else None


@contextmanager
def _runner(args: Namespace, sweep: Sweep) -> Iterator[Runner]:
    if args.scheduler is None or sweep.is_finished:
        yield Runner(
            args.jobs or default_jobs(sweep.plans, sweep.start.threads, sweep.start.device)
        )
    else:
        with dask_cluster(args.scheduler) as (executor, workers):
            yield Runner(args.jobs or workers, executor)


def _train(store: SweepStore, sweep: Sweep, runner: Runner, interrupted: Event) -> None:
    count, shape = len(sweep.trials), "{l_bar}{bar}| {elapsed}<{remaining}"
    title = f"{format_count(count, 'trial')} on {format_count(min(runner.jobs, count), 'job')}"
    bar = make_bar(1000, delay=0.5, desc=title, bar_format=shape)
    with bar, closing(sweep.work(runner)) as work:
        for fraction in work:
            bar.update(round(1000 * fraction) - bar.n)
            try:
                store.save_if_due()
            except UserError as error:
                with bar.external_write_mode(sys.stderr):
                    print_notice(f"{error} The sweep goes on.")
            if interrupted.is_set():
                break


def _open_best(project: Project, sweep: Sweep) -> None:
    """Make the best trial the open run, so that the saved file is ready to predict and export."""
    if (best := comparison.best_choice(comparison.summarize(sweep.spec, sweep.results))) is None:
        return
    with progress_bar() as progress:
        try:
            run_to_end(project.open_trial(best.trial), partial(progress, "Training the best again"))
        except UserError as error:
            print_notice(f"The best trial is not among the file's runs. {error}")
