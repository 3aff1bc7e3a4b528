"""Trials of fixes, and the learning-rate range test."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import engine
from playground import layers as L
from playground.api.project import Project
from playground.data import Plane
from playground.data.builtin.plane import PaintedPoint
from playground.errors import UserError
from playground.experiments.trials import LRRangeTest, best_trial
from playground.model import edits
from playground.model.differences import describe_differences
from playground.model.document import Document, TrainingSettings
from playground.model.editing import insertion, silencing
from playground.model.optimizers import SGD, Adam
from playground.model.schedules import CosineAnnealingLR
from playground.probes.base import ProbeContext
from playground.probes.runs import RunSummariesProbe
from playground.project import examples, open_project, save_project
from playground.training.metrics.history import Pin
from playground.training.network import OutputRecorder
from playground.training.records import Phase
from playground.training.replay import run as runs
from playground.training.replay.breakpoints import (
    BreakpointSet,
    FindingBreakpoint,
    StepBreakpoint,
    ThresholdBreakpoint,
    WatchedQuantity,
)
from playground.training.replay.log import SavedRun, WeightEdit
from playground.training.replay.recorded_step import NodeStop, list_stops
from playground.training.replay.session import Session
from playground.training.work import run_to_end
from tests.playground.documents import chain, nested
from tests.playground.twins import trained
from playground.experiments.fixes import MAX_FIXES, suggest_fixes
from playground.training.diagnostics.health import Diagnosis


@pytest.mark.parametrize("diagnosis", Diagnosis)
def test_every_diagnosis_has_fixes_that_all_differ(diagnosis):
    document = examples.load("vanishing-gradients")
    fixed = list(suggest_fixes(document, diagnosis).values())
    assert 2 <= len(fixed) <= MAX_FIXES
    assert all(fixed.count(one) == 1 and one != document for one in fixed)


@pytest.mark.parametrize("name", ["vanishing-gradients", "dead-relu"])
def test_trying_fixes_finds_one_that_learns_and_it_can_be_adopted(name):
    (project := Project.open(name)).train(50)
    run_to_end(project.try_fixes(project.session.run.findings[0].diagnosis))
    session, trials = project.session, project.experiment
    results = trials.results(50)
    assert (
        replace(results[0].scores, validation_loss=None)
        == trained(examples.load(name), trials.steps).evaluator.evaluate()
    )
    assert results[0].scores.accuracy < 0.8
    project.adopt_trial(best_trial(results))
    assert session.trainer.evaluator.evaluate().accuracy >= 0.95
    assert [run.end.step for run in session.runs] == [50, trials.steps]


def test_the_range_test_suggests_a_learning_rate_that_learns():
    document = replace(examples.load("penguins"), optimizer=SGD(1e-6, 0))
    test = LRRangeTest(trained(document, 0))
    run_to_end(test.work())
    trainer = trained(replace(document, optimizer=SGD(test.suggestion, 0)), 200)
    assert trainer.evaluator.evaluate().accuracy > 0.95


