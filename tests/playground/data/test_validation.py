"""The app selects fixes and the best step on the validation set, never on the test set."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from playground.api.project import Project
from playground.data import BUILT_IN, opening, splitting, validation
from playground.model.presets.starter import make_starter
from playground.project import examples, open_project
from playground.training.diagnostics.health import Diagnosis
from playground.training.metrics import history
from playground.worker.server import Server
from tests.playground.data.noise import noise, train
from tests.playground.experiments.in_process import finish
from tests.playground.local_worker import LocalWorker


@pytest.mark.parametrize("name", [x for x in BUILT_IN if x not in ("random-image", "one-example")])
def test_trials_get_validation_samples_that_are_neither_trained_nor_tested_on(name):
    source = BUILT_IN[name].fit()
    full, data = source.load(), validation.load(validation.with_validation(source))
    validation_keys, train_keys, test_keys = map(
        splitting.keys_of_samples, (data.x_validation, data.x_train, data.x_test)
    )
    assert (
        len(validation_keys)
        == validation.describe(validation.with_validation(source)).validation_size
        > 0
    )
    assert np.isin(validation_keys, [*train_keys, *test_keys]).mean() < (
        0.5 if name == "counting" else 0.01
    )
    assert np.array_equal(data.x_test, full.x_test)
    has_its_own = name in ("monthly-sales", "reviews")
    assert np.array_equal(data.x_train, full.x_train) == (source.can_generate or has_its_own)


def test_fixes_are_chosen_by_validation_loss_and_adopted_with_all_the_data():
    project = Project.open("penguins")
    session = train(project.session, 1)
    project.try_fixes(Diagnosis.OVERFITTING)
    fixes = project.experiment
    fixes.trials = [replace(x, steps=20) for x in fixes.trials]
    results = finish(fixes).results
    assert [x.rank for x in results] == [x.validation_loss for x in results]
    assert results[0].losses[-1] == results[0].validation_loss != results[0].test_loss
    fixes.trials = [
        replace(x, result=replace(x.result, test_loss=i, ranking_loss=-i))
        for i, x in enumerate(fixes.trials)
    ]
    assert fixes.best == len(results) - 1 > 0
    project.adopt_trial(1)
    assert session.trainer.plan.document == fixes.trials[1].document
    assert session.trainer.plan.data == examples.load("penguins").data.describe()


@pytest.fixture
def noisy(app):
    frame = noise(280)
    blurred = frame.x0 + np.random.default_rng(1).normal(size=280)
    frame.assign(label=np.where(blurred > 0, "yes", "no")).to_csv("a.csv", index=False)


@pytest.mark.slow
def test_by_default_a_starter_ends_at_its_best_validation_step(app, noisy):
    full = app("train --data a.csv --epochs 150 --save whole.playground")
    curve = open_project("whole.playground").state.history[history.VALIDATION_LOSS][1:]
    result = app("train --data a.csv --save p.playground")
    assert result["step"] == curve[curve[:, 3].argmin(), 0] < full["step"]
    assert result["test_loss"] < 0.75 < full["test_loss"]
    assert app(f"train --data a.csv --steps {result['step']}")["test_loss"] == result["test_loss"]
    assert app("train p.playground")["test_loss"] == result["test_loss"]


@pytest.mark.slow
def test_the_worker_returns_to_the_best_step_and_keeps_the_whole_run(app, noisy):
    expected = app("train --data a.csv")
    worker = LocalWorker(
        make_starter(opening.open_data(opening.OpenDataRequest(Path("a.csv"))).source.fit())
    )
    worker.call(Server.set_running, True)
    frame = worker.finish()
    full, ended = worker.session.runs
    assert f"Back at step {expected['step']}" in frame.notices[0].reason
    assert (full.end.step, ended.name) == (full.trainer.plan.total_steps, "Run 1, best")
    snapshot = frame.snapshot
    assert (snapshot.scores.loss, snapshot.location.best_step) == (
        expected["test_loss"],
        expected["step"],
    )
    worker.call(Server.set_running, True)
    worker.work(full.end.step)
    frame = worker.poll()
    assert (frame.is_running, frame.notices) == (True, ())
