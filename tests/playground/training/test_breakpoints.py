"""Breakpoints pause where they should, and never change the run."""

import numpy as np
import pytest

from playground.project import examples
from playground.training.network import OutputRecorder
from playground.training.records import Phase
from playground.training.replay.breakpoints import (
    BreakpointSet,
    FindingBreakpoint,
    StepBreakpoint,
    ThresholdBreakpoint,
    WatchedQuantity,
)
from playground.training.replay.recorded_step import NodeStop
from tests.playground.pytorch_reference import trained
from tests.playground.training.sessions import STATEFUL, started, state_bytes


def pauses(document, *points, steps=60):
    """Train with breakpoints, and list the step and the stop of each pause."""
    session, breakpoints, paused_at = started(document), BreakpointSet(), []
    breakpoints.set(points)
    while session.position.step < steps:
        if breakpoints.step(session):
            paused_at.append((session.position.step, session.cursor and session.cursor.stop))
    np.testing.assert_equal(state_bytes(session.trainer), state_bytes(trained(document, steps)))
    return paused_at


@pytest.mark.slow
@pytest.mark.parametrize("quantity", WatchedQuantity)
def test_a_threshold_stops_on_exactly_the_steps_that_cross_it(quantity):
    trainer, values = trained(document := examples.load("circle"), 0), []
    for _ in range(60):
        trainer.step(recorder := OutputRecorder())
        gradient = np.concatenate(
            [x.grad.numpy().ravel() for x in trainer.runtime.net.fc1.parameters()]
        )
        largest = np.abs(recorder.outputs[(2,), 0].detach().numpy()).max()
        measured = trainer.monitor.loss, np.linalg.norm(gradient), largest
        values.append(dict(zip(WatchedQuantity, measured, strict=True))[quantity])
    above = np.array(values) > (level := float(np.median(values)))
    crossings = np.flatnonzero(np.diff(above, prepend=False) & above) + 1
    path = None if quantity is WatchedQuantity.LOSS else (2,)
    assert [
        step for step, _ in pauses(document, ThresholdBreakpoint(quantity, True, level, path))
    ] == crossings.tolist()


def test_breakpoints_at_a_step_at_nodes_and_on_a_finding():
    assert pauses(STATEFUL, StepBreakpoint(7), steps=9) == [(7, None)]
    first, second = NodeStop(Phase.FORWARD, (4,)), NodeStop(Phase.BACKWARD, (2,))
    assert pauses(STATEFUL, second, first, steps=2) == [
        (0, first),
        (0, second),
        (1, first),
        (1, second),
    ]
    assert pauses(examples.load("vanishing-gradients"), FindingBreakpoint()) == [(30, None)]
