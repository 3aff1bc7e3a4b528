"""The overfitting example shows its lesson, and the training accuracy that it needs is right."""

from dataclasses import replace

import numpy as np
import pytest

from playground.data.builtin.plane import Plane
from playground.experiments.fix_trials import FixTrials
from playground.experiments.runner import Runner
from playground.experiments.trials import Trial
from playground.project import examples
from playground.training.diagnostics.health import Diagnosis
from playground.training.metrics import history
from playground.training.work import run_to_end
from tests.playground.pytorch_reference import trained

EXAMPLE = examples.load("overfitting")
SEEDS = [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 10))]


def seeded(seed):
    return replace(EXAMPLE, training=replace(EXAMPLE.training, seed=seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_training_set_is_learned_by_heart_while_the_test_scores_worsen(seed):
    trainer = trained(seeded(seed), 1000)
    assert (trainer.plan.data.train_size, trainer.plan.data.test_size) == (40, 1000)
    recorded, scores = trainer.monitor.history, trainer.evaluator.evaluate()
    losses, accuracies = (
        recorded[key].curve(100).mean for key in (history.TEST_LOSS, history.TEST_ACCURACY)
    )
    assert scores.train_accuracy == recorded.latest(history.TRAIN_ACCURACY, 1000) == 1
    assert scores.accuracy < accuracies.max() - 0.08
    assert scores.loss > 3 * losses.min()


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "steps"), [(0, 400), (1, 1000), (2, 2000)])
def test_the_best_fix_raises_the_test_accuracy(seed, steps):
    trials = FixTrials(Trial(seeded(seed)), Diagnosis.OVERFITTING, steps)
    run_to_end(trials.work(Runner()))
    assert trials.results[trials.best].score > trials.results[0].score + 0.05


def test_training_accuracy_is_the_fraction_of_training_points_on_the_right_side():
    trainer = trained(EXAMPLE, 60)
    data, weights = EXAMPLE.data.load(), trainer.state().weights
    x = data.x_train
    for id in (2, 4, 6):
        logits = x @ weights[f"{id}.weight"].T + weights[f"{id}.bias"]
        x = logits.clip(min=0)
    expected = np.mean(logits.argmax(1) == data.y_train)
    assert trainer.evaluator.evaluate().train_accuracy == expected < 1


def test_regression_has_no_training_accuracy():
    trainer = trained(examples.load("ripples"), 10)
    assert trainer.evaluator.evaluate().train_accuracy is None
    assert history.TRAIN_ACCURACY not in trainer.state().history


def test_the_largest_test_fraction_leaves_a_point_to_train_on():
    assert Plane(size=10, test_fraction=0.99).describe().sizes[0] == 1
