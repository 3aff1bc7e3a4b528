"""The numbers of the neuron diagram, against a hand calculation."""

from dataclasses import replace

import numpy as np

from playground import layers as L
from playground.api.project import Project
from playground.data.builtin.single_sample import OneExample
from playground.model.document import Document
from playground.model.optimizers import SGD
from playground.probes.base import ProbeContext
from playground.probes.neurons import NeuronsProbe
from playground.project import examples
from playground.training.records import Phase
from playground.training.work import run_to_end
from tests.playground.documents import chain

# The sums are 2·1 + 3·2 = 8 and 2·(−1) + 3·0.5 = −0.5. So the output is 0.5·8 = 4, the loss is
# (4 − 1)² = 9, and the loss's gradient at the output is 6.
_LAYERS = (
    L.Linear(2, initial_weights="1, 2; -1, 0.5"),
    L.ReLU(),
    L.Linear(1, initial_weights="0.5, 7"),
)
BY_HAND = Document(
    chain(L.Input(), *_LAYERS, L.MSELoss()), data=OneExample("2, 3", "1"), optimizer=SGD(0.01, 0)
)


def diagram_of(project):
    session = project.session
    return NeuronsProbe().compute(ProbeContext(session.shown_trainer, session))


def gradients(layer):
    parts = layer.weights, layer.biases, layer.sums, layer.outputs
    return [None if x.gradients is None else x.gradients.tolist() for x in parts]


def test_values_are_always_there_and_gradients_only_between_backward_and_update():
    project = Project.new(BY_HAND)
    inputs, hidden, output = (diagram := diagram_of(project)).layers
    assert inputs.outputs.values.tolist() == [2, 3]
    assert (hidden.sums.values.tolist(), hidden.outputs.values.tolist()) == ([8, -0.5], [8, 0])
    assert (output.sums.values.tolist(), diagram.loss.value) == ([4], 9)
    assert gradients(hidden) == [None] * 4
    project.run_phase(Phase.BACKWARD)
    _, hidden, output = (diagram := diagram_of(project)).layers
    assert gradients(output) == [[[48, 0]], [6], [6], [6]]
    assert gradients(hidden) == [[[6, 9], [0, 0]], [3, 0], [3, 0], [3, 42]]
    assert not diagram.loss.has_other_gradients
    project.run_phase(Phase.UPDATE)
    hidden = diagram_of(project).layers[1]
    assert gradients(hidden) == [None] * 4
    np.testing.assert_allclose(hidden.sums.values, [0.94 * 2 + 1.91 * 3 - 0.03, -0.5], 1e-6)


def test_gradients_that_have_added_up_are_shown_as_they_are_and_flagged():
    project = Project.new(BY_HAND)
    project.run_phase(Phase.BACKWARD)
    project.run_phase(Phase.BACKWARD)
    diagram = diagram_of(project)
    assert gradients(diagram.layers[2])[:3] == [[[96, 0]], [12], [6]]
    assert diagram.loss.has_other_gradients


def test_stepping_fills_the_numbers_in_node_by_node():
    project, seen = Project.new(BY_HAND), []
    while not seen or project.session.cursor.stop.phase is not Phase.UPDATE:
        run_to_end(project.step_node(True))
        _, hidden, output = (diagram := diagram_of(project)).layers
        numbers = {
            "sum": hidden.sums.values, "value": hidden.outputs.values, "out": output.sums.values,
            "loss": diagram.loss.value, "d out": output.sums.gradients,
            "d fc2": output.weights.gradients, "d value": hidden.outputs.gradients,
            "d sum": hidden.sums.gradients, "d fc1": hidden.weights.gradients,
        }  # fmt: skip
        known = {name for name, x in numbers.items() if x is not None}
        seen.append(sorted(known.difference(*seen)))
    assert [x for x in seen if x] == [
        ["sum"], ["value"], ["out"], ["loss"], ["d out"], ["d fc2", "d value"], ["d sum"], ["d fc1"]
    ]  # fmt: skip


def test_a_lone_output_gives_the_probability_of_both_classes():
    graph = chain(L.Input(), L.Linear(1), L.BCEWithLogitsLoss())
    diagram = diagram_of(Project.new(replace(examples.load("circle"), graph=graph)))
    orange = 1 / (1 + np.exp(-diagram.layers[1].maps[0]))
    np.testing.assert_allclose(diagram.probabilities, [1 - orange, orange], atol=1e-6)
    assert diagram.layers[1].labels == ("orange",)
