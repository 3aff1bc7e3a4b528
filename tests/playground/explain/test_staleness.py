"""No number is shown before it exists, or after it has ceased to."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from playground import layers as L
from playground.errors import UserError
from playground.explain.queries import check_gradient, explain
from playground.explain.stepping import CurrentNodeProbe
from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.model import edits
from playground.model.optimizers import SGD, Adam, RMSprop
from playground.probes.base import ProbeContext
from playground.probes.parameters import ParameterDetailProbe, ParameterRowsProbe
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay.log import LogPosition
from playground.training.replay.recorded_step import NodeStop
from playground.training.work import run_to_end
from tests.playground.explain.test_terms import explained, links, start_session
from tests.playground.layer_cases import digits, flat, image


def run_probe(session, probe):
    return probe.compute(ProbeContext(session.shown_trainer, session))


def test_with_no_momentum_the_update_formula_has_no_velocity():
    session = start_session(replace(examples.load("circle"), optimizer=SGD(0.1, 0)))
    session.stop_at(NodeStop(Phase.UPDATE, (2,)))
    assert run_probe(session, CurrentNodeProbe()).formula.splitlines()[1:] == [
        "lr = 0.1",
        "g = ∂L/∂weight",
        "weight ← weight − lr · g",
    ]


@pytest.mark.parametrize(
    ("before", "after", "part"),
    [
        (SGD(0.1, 0.9), SGD(0.1, 0), "momentum_buffer"),
        (RMSprop(momentum=0.5), RMSprop(), "momentum_buffer"),
        (RMSprop(centered=True), RMSprop(), "grad_avg"),
        (Adam(amsgrad=True), Adam(), "max_exp_avg_sq"),
    ],
)
def test_optimizer_state_that_was_switched_off_is_not_shown(before, after, part):
    document = replace(examples.load("circle"), optimizer=before)
    session, subject = start_session(document, 2), ParameterSubject(Pin("2.weight", (0, 0)), part)
    assert explained(session, subject).value
    session.edit(replace(document, optimizer=after))
    session.step()
    explanation = explained(session, subject)
    assert explanation.value is None
    assert explanation.derivation.note == f"The optimizer keeps no {part} in this step."
    assert not run_probe(session, ParameterDetailProbe("2.weight", (part,))).views


def test_a_layers_gradient_and_update_appear_when_stepping_reaches_them():
    session = start_session(examples.load("backprop-by-hand"))

    def parts(phase, id):
        session.stop_at(NodeStop(phase, (id,)))
        return [
            set(run_probe(session, ParameterDetailProbe(key)).views) - {"weight"}
            for key in ("2.weight", "4.weight")
        ]

    assert parts(Phase.BACKWARD, 5) == [set(), set()]
    assert {row.gradient_norm for row in run_probe(session, ParameterRowsProbe())} == {None}
    assert parts(Phase.BACKWARD, 4) == [set(), {"gradient"}]
    assert parts(Phase.UPDATE, 2) == [{"gradient", "update"}, {"gradient"}]


@pytest.mark.parametrize("stop", [NodeStop(Phase.FORWARD, (2,)), NodeStop(Phase.UPDATE, (2,))])
def test_while_stepping_the_update_that_is_explained_is_the_one_shown(stop):
    session = start_session(examples.load("circle"), 2)
    session.stop_at(stop)
    shown = run_probe(session, ParameterDetailProbe("2.weight")).views["update"].image.values[0, 0]
    subject = ParameterSubject(Pin("2.weight", (0, 0)), "update")
    assert explained(session, subject).value == pytest.approx(shown)


@pytest.mark.slow
def test_a_link_from_another_network_or_run_is_explained_or_refused():
    documents = [flat(L.LayerNorm()), image(L.Tanh(), L.Add(), skip=2), digits(loss=L.MSELoss())]
    sessions, subjects = [start_session(document, 2) for document in documents], []
    for session in sessions:
        trace = run_to_end(session.record_step(session.position)).trace
        for (path, port), wire in trace.gradients.wires.items():
            subjects.append(
                ActivationSubject(path, tuple(size - 1 for size in wire.shape), True, port)
            )
            subjects += [x.link for x in links(explained(session, subjects[-1]).derivation)[:2]]
    graph = documents[0].graph
    sessions[0].edit(replace(documents[0], graph=edits.set_layer(graph, 3, L.Linear(2))))
    rng, results = np.random.default_rng(0), []
    for session in sessions:
        for subject in subjects:
            position = [None, LogPosition(*rng.integers(3, size=2).tolist())][rng.integers(2)]
            for query in (explain, check_gradient):
                with suppress(UserError):
                    results.append(run_to_end(query(session, replace(subject, position=position))))
    assert len(subjects) < len(results) < len(sessions) * len(subjects) * 2
