"""A small network with every kind of state, and helpers that drive its session."""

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

_LAYERS = L.Linear(6), L.BatchNorm1d(), L.ReLU(), L.Dropout(0.3), L.Linear(2)
STATEFUL = Document(
    chain(L.Input(), *_LAYERS, L.CrossEntropyLoss()), data=Plane("moons", size=40),
    optimizer=Adam(0.01), schedule=CosineAnnealingLR(), training=TrainingSettings(8),
)  # fmt: skip


def started(document, steps=0):
    """Open a session for a document, and train it for some steps."""
    session = Session([SavedRun(document)])
    for _ in range(steps):
        session.step()
    return session


def bits(trainer):
    """Return a trainer's state, to compare bit for bit.

    The loss is left out, because a file does not keep one that is not finite.
    """
    return vars(replace(trainer.state(with_history=False), loss=None))


def train_and_reset(session, steps):
    for _ in range(steps):
        session.step()
    session.reset()


