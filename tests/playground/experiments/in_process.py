"""Training trials in the test's own process, which is quicker than starting another."""

from concurrent.futures import ThreadPoolExecutor

from playground.experiments.runner import Runner
from playground.training.work import run_to_end


def finish(experiment):
    """Train an experiment's trials, and return it."""
    if hasattr(experiment, "prepare"):
        run_to_end(experiment.prepare())
    with ThreadPoolExecutor(2) as executor:
        run_to_end(experiment.work(Runner(2, executor)))
    return experiment


def in_slices_of_one_step(trial):
    while not trial.is_done:
        trial = trial.advance(0)
    return trial
