"""Trials of fixes, and the learning-rate range test."""

from dataclasses import replace

import pytest

from playground.api.project import Project
from playground.experiments.fixes import MAX_FIXES, suggest_fixes
from playground.experiments.lr_range import LRRangeTest
from playground.experiments.trials import Trial
from playground.model.optimizers import SGD
from playground.project import examples
from playground.training.diagnostics.health import SLIPS, Diagnosis
from playground.training.work import run_to_end
from tests.playground.experiments.in_process import finish, in_slices_of_one_step
from tests.playground.pytorch_reference import trained


@pytest.mark.parametrize("diagnosis", [x for x in Diagnosis if x not in SLIPS])
def test_every_diagnosis_has_fixes_that_all_differ(diagnosis):
    document = examples.load("vanishing-gradients")
    fixed = list(suggest_fixes(document, diagnosis).values())
    assert 2 <= len(fixed) <= MAX_FIXES
    assert all(fixed.count(one) == 1 and one != document for one in fixed)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vanishing-gradients", "dead-relu"])
def test_trying_fixes_finds_one_that_learns_and_it_can_be_adopted(name):
    (project := Project.open(name)).train(50)
    run_to_end(project.try_fixes(project.session.run.findings[0].diagnosis))
    session, trials = project.session, project.experiment
    control = trained(examples.load(name), trials.steps).evaluator.evaluate()
    assert (trials.results[0].test_loss, trials.results[0].score) == (
        control.loss,
        control.accuracy,
    )
    assert control.accuracy < 0.8
    project.adopt_trial(trials.best)
    assert session.trainer.evaluator.evaluate().accuracy >= 0.95
    assert [run.end.step for run in session.runs] == [50, trials.steps]


def test_the_range_test_suggests_a_learning_rate_that_learns():
    document = replace(examples.load("penguins"), optimizer=SGD(1e-6, 0))
    test = finish(LRRangeTest(Trial(document)))
    assert (
        in_slices_of_one_step(LRRangeTest(Trial(document)).trials[0]).result.losses == test.losses
    )
    trainer = trained(replace(document, optimizer=SGD(test.suggestion, 0)), 200)
    assert trainer.evaluator.evaluate().accuracy > 0.95
