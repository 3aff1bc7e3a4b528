"""Trials in slices, and the processes that they are sent to."""

import os
import pickle
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from playground.api.project import Project
from playground.data import validation
from playground.experiments.executors import LocalProcesses
from playground.experiments.runner import Runner
from playground.experiments.trials import Status, Trial
from playground.model.named_settings import with_settings
from playground.project import examples
from playground.training.work import run_to_end
from tests.playground.data.noise import noise, overfitter, table
from tests.playground.experiments.in_process import in_slices_of_one_step
from tests.playground.training.sessions import STATEFUL

XOR = examples.load("xor")


def weights(run):
    return run.trainer.runtime.weights()


@pytest.mark.slow
@pytest.mark.parametrize("name", [None, "gan", "lenet-mnist", "transformer-reverse"])
def test_slices_that_are_pickled_change_no_bit(name):
    document = examples.load(name) if name else STATEFUL
    trial = Trial(document, steps=4)
    while not trial.is_done:
        trial = pickle.loads(pickle.dumps(trial.advance(0)))
    whole = Project.new(replace(document, data=validation.with_validation(document.data)))
    whole.train(4)
    np.testing.assert_equal(weights(trial.build_run()), weights(whole.session.run))
    scores = run_to_end(whole.evaluate())
    assert trial.result.validation_loss == scores.validation_loss
    assert trial.result.test_loss == scores.loss


def test_early_stopping_reaches_back_across_slices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"training.early_stopping": True, "training.epochs": 45}
    project = Project.new(document := with_settings(overfitter(table(noise(120))), settings))
    assert project.train(45, restore_best=True)
    trial = in_slices_of_one_step(Trial(document))
    assert (trial.result.step, trial.result.steps[-1]) == (project.session.run.end.step, 45)
    np.testing.assert_equal(weights(trial.build_run()), weights(project.session.run))


def test_a_trial_that_diverges_opens_at_its_last_finite_step():
    document = with_settings(XOR, {"optimizer": "SGD", "optimizer.lr": 1e6, "loss": "MSELoss"})
    trial = in_slices_of_one_step(Trial(document, steps=200))
    assert (trial.result.status, trial.result.validation_loss) == (Status.DIVERGED, None)
    run = run_to_end(replace(trial, run=None).to_run())
    assert f"diverged after step {run.end.step + 1}." in trial.result.error
    assert np.isfinite(run.trainer.next_losses()[0].item())


@dataclass(frozen=True)
class Deadly(Trial):
    """Ends its process: always or, given a file to remember it by, only once."""

    witness: Path | None = None

    def advance(self, seconds):
        if self.witness is None or not self.witness.exists():
            if self.witness:
                self.witness.touch()
            os._exit(9)
        return super().advance(seconds)


@pytest.mark.slow
def test_a_process_that_dies_costs_only_its_own_trial(tmp_path):
    before = set(psutil.Process().children())
    trials = [
        Deadly(XOR, steps=5),
        Deadly(XOR, steps=5, witness=tmp_path / "x"),
        Trial(XOR, steps=5),
    ]
    list(Runner(2).run(trials))
    dead, retried, plain = (trial.result for trial in trials)
    assert (dead.status, "process died" in dead.error) == (Status.FAILED, True)
    assert retried == plain == in_slices_of_one_step(Trial(XOR, steps=5)).result
    left = set(psutil.Process().children()) - before
    assert all("resource_tracker" in " ".join(child.cmdline()) for child in left)


@pytest.mark.slow
def test_stopping_ends_a_call_that_is_under_way():
    executor = LocalProcesses(1)
    pid = executor.submit(os.getpid).result()
    with pytest.raises(ZeroDivisionError):
        executor.submit(divmod, 1, 0).result()
    endless = executor.submit(sum, range(10**18))
    executor.shutdown(cancel_futures=True)
    assert endless.cancelled() or isinstance(endless.exception(), BrokenExecutor)
    assert not psutil.pid_exists(pid)


def test_watched_trials_grow_together_and_go_on_after_a_stop(monkeypatch):
    monkeypatch.setattr("playground.experiments.runner._LIVE_SECONDS", 0)
    monkeypatch.setattr("playground.experiments.runner._BYTES_PER_SECOND", float("inf"))
    trials = [Trial(with_settings(XOR, {"training.seed": seed}), steps=3) for seed in range(3)]
    expected = [in_slices_of_one_step(trial).result for trial in trials]
    with ThreadPoolExecutor(1) as executor:
        runner = Runner(1, executor, is_live=True)
        moves = (index for index in runner.run(trials) if index is not None)
        assert [next(moves) for _ in range(4)] == [0, 1, 2, 0]
        moves.close()
        assert [trial.result.step for trial in trials] == [2, 1, 1]
        list(runner.run(trials))
    assert [trial.result for trial in trials] == expected


def test_a_network_that_cannot_train_is_a_failed_trial():
    trials = [Trial(with_settings(examples.load("spiral"), {"fc3.out_features": 7}), steps=1)]
    with ThreadPoolExecutor(1) as executor:
        list(Runner(1, executor).run(trials))
    assert trials[0].result.status is Status.FAILED
    assert "needs 2 scores" in trials[0].result.error
