"""Adding and removing neurons and hidden layers, in a document and in a run."""

from dataclasses import replace

import numpy as np
import pytest

from playground import layers as L
from playground.api.project import Project
from playground.errors import UserError
from playground.model.editing import neurons, silencing
from playground.model.planning.planner import make_plan
from playground.project import examples
from playground.training.work import run_to_end
from tests.playground.documents import chain
from tests.playground.training.sessions import STATEFUL, state_bytes

FC1 = 2
DEEP = replace(
    STATEFUL,
    graph=chain(
        L.Input(), L.Linear(5), L.Tanh(), L.Linear(4), L.Tanh(), L.Linear(2), L.CrossEntropyLoss()
    ),
)


def trained(document, steps=12):
    project = Project.new(document)
    project.train(steps)
    return project


def remove(project, id, index):
    last = neurons.hidden_layer(project.plan, id)[0].width - 1
    document = neurons.remove_neuron(project.plan, id, index)
    project.move_neuron(id, index, last)
    project.edit(document)


def arrays(project):
    state = project.session.trainer.state(with_history=False)
    tables = state.weights | state.buffers | state.optimizer
    return {key: x for key, x in tables.items() if "@" not in key}


def names(document):
    return [document.graph.by_id[id].name for id in document.graph.topological_order()]


def test_removing_a_neuron_keeps_the_weights_statistics_and_moments_of_the_others():
    project = trained(STATEFUL)
    before = arrays(project)
    remove(project, FC1, 2)
    after = arrays(project)
    assert after.keys() == before.keys() >= {"3.running_var", "6.weight/exp_avg_sq"}
    for key, old in before.items():
        kept = np.delete(old, 2, old.shape.index(6)) if 6 in old.shape else old
        np.testing.assert_array_equal(after[key], kept, key)


def test_adding_a_neuron_keeps_the_others():
    project = trained(STATEFUL)
    before = arrays(project)
    project.edit(neurons.add_neuron(project.plan, FC1))
    after = arrays(project)
    assert after["2.weight"].shape == (7, 2)
    for key, old in before.items():
        np.testing.assert_array_equal(after[key][tuple(map(slice, old.shape))], old, key)


def test_moving_a_neuron_changes_no_prediction():
    project, x = trained(STATEFUL), np.float32([[1, -1], [0.3, 2]])
    before, weights = project.session.trainer.runtime.predict(x), arrays(project)["2.weight"]
    project.move_neuron(FC1, 4, 1)
    np.testing.assert_array_equal(arrays(project)["2.weight"], weights[[0, 4, 1, 2, 3, 5]])
    np.testing.assert_allclose(project.session.trainer.runtime.predict(x), before, atol=1e-6)


def test_neurons_that_come_back_in_another_order_keep_their_own_connections():
    project, x = trained(DEEP), np.float32([[1, -1], [0.3, 2]])
    before, documents = project.session.trainer.runtime.predict(x), []
    for id, index in ((FC1, 1), (4, 0), (FC1, 2)):
        documents.append(project.plan.document)
        remove(project, id, index)
    for document in reversed(documents):
        project.edit(document)
    np.testing.assert_allclose(project.session.trainer.runtime.predict(x), before, atol=1e-6)


@pytest.mark.parametrize("first_steps", [0, 7])
def test_a_saved_run_with_a_removed_neuron_replays_bit_for_bit(tmp_path, first_steps):
    project = trained(STATEFUL, first_steps)
    remove(project, FC1, 0)
    project.train(5)
    middle = state_bytes(project.session.trainer)
    project.train(5)
    project.save(tmp_path / "run.playground")
    reopened = Project.open(str(tmp_path / "run.playground"))
    assert reopened.session.run.log.events == project.session.run.log.events
    reopened.session.run.checkpoints.clear()
    run_to_end(reopened.seek(first_steps + 5))
    np.testing.assert_equal(state_bytes(reopened.session.trainer), middle)


def test_typed_initial_weights_gain_and_lose_the_neurons_row_and_column():
    plan = make_plan(examples.load("backprop-by-hand"))
    first, second = (x.first.id for x in neurons.dense_layers(plan)[1:])
    before = arrays(Project.new(plan.document))
    fewer = arrays(Project.new(neurons.remove_neuron(plan, first, 0)))
    more = arrays(Project.new(neurons.add_neuron(plan, first)))
    into, out = f"{first}.weight", f"{second}.weight"
    assert fewer[into].tolist() == before[into][1:].tolist()
    assert fewer[out].tolist() == before[out][:, 1:].tolist()
    assert more[into][:2].tolist() == before[into].tolist()
    assert more[out][:, :2].tolist() == before[out].tolist()
    assert make_plan(neurons.remove_layer(plan, first)).program is not None


def test_silenced_neurons_stay_silenced_when_an_earlier_one_is_removed():
    document = silencing.toggle(silencing.toggle(DEEP, (3,), 1), (3,), 4)
    document = neurons.remove_neuron(make_plan(document), FC1, 1)
    assert silencing.silenced_units(document, (3,)) == {3}
    assert names(neurons.remove_neuron(make_plan(document), FC1, 3)) == names(DEEP)


def test_layers_come_and_go_down_to_none_and_activations_switch():
    document = neurons.add_layer(make_plan(DEEP))
    layers = neurons.dense_layers(make_plan(document))
    assert [x.width for x in layers] == [2, 5, 4, 4, 2]
    ids = [x.first.id for x in layers[1:-1]]
    relu = neurons.set_activation(make_plan(document), ids, L.ReLU)
    assert [x for x in names(relu) if "fc" not in x][1:-1] == ["relu1", "relu2", "relu3"]
    linear = neurons.set_activation(make_plan(relu), ids, None)
    mixed = neurons.set_activation(make_plan(linear), ids[1:2], L.Sigmoid)
    kinds = [x.activation for x in neurons.dense_layers(make_plan(mixed))]
    assert kinds == [None, None, L.Sigmoid(), None, None]
    for id in ids:
        mixed = neurons.remove_layer(make_plan(mixed), id)
    assert names(mixed) == ["input", "fc3", "loss"]
    again = neurons.dense_layers(make_plan(neurons.add_layer(make_plan(mixed))))
    assert [(x.width, x.activation) for x in again[1:-1]] == [(4, L.Tanh())]


def test_edits_that_cannot_be_made_are_refused_with_a_reason():
    def plan_of(*layers):
        return make_plan(replace(DEEP, graph=chain(L.Input(), *layers, L.CrossEntropyLoss())))

    with pytest.raises(UserError, match="only neuron of fc1"):
        neurons.remove_neuron(plan_of(L.Linear(1), L.Linear(2)), FC1, 0)
    with pytest.raises(UserError, match="no longer has that hidden layer"):
        neurons.add_neuron(plan_of(L.Linear(2)), FC1)
    with pytest.raises(UserError, match="up to 12"):
        neurons.add_layer(plan_of(*[L.Linear(2)] * 12))
    project = trained(DEEP)
    with pytest.raises(UserError, match="no longer has that neuron"):
        project.move_neuron(FC1, 0, 5)
    assert project.session.run.log.events == ()
