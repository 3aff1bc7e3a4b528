import pytest

from playground import layers as L
from playground.errors import UserError
from playground.model import edits, parts
from playground.model.document import Document, Graph, Port
from playground.model.editing import replacement
from playground.model.fragments import Fragment
from playground.model.presets.builtin_blocks import RESIDUAL
from tests.playground.graphs import flow


def row(*layers):
    graph = Graph()
    for layer in layers:
        graph = edits.add(graph, layer)
        if len(graph.nodes) > 1:
            graph = edits.connect(graph, graph.nodes[-2].output_port, graph.nodes[-1].input_port)
    return graph


def replaced(graph, id, layer):
    return replacement.replace_node(Document(graph), None, id, Fragment.from_layer(layer)).graph


MLP = row(L.Input(), L.Linear(4), L.Sigmoid(), L.Linear(4), L.Sigmoid(), L.MSELoss())


def test_an_automatic_name_follows_the_kind_and_the_wires_stay():
    graph = replaced(MLP, 5, L.ReLU())
    assert flow(graph) == "input fc1 sigmoid1 fc2 relu2 loss"
    assert (graph.wires, graph.next_id) == (MLP.wires, MLP.next_id)


def test_a_chosen_name_stays_and_a_taken_one_is_not_used_twice():
    graph = edits.rename(MLP, 5, "relu1")
    assert flow(replaced(graph, 5, L.Tanh())) == "input fc1 sigmoid1 fc2 relu1 loss"
    assert flow(replaced(graph, 3, L.ReLU())) == "input fc1 relu2 fc2 relu1 loss"


def test_a_kind_that_is_set_by_name_keeps_that_name():
    document = parts.layer_of(None, MLP.by_id[3]).put(Document(MLP), L.Tanh())
    assert document.graph.by_id[3].name == "sigmoid1"


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        (L.LSTM(7, num_layers=2), L.GRU(), L.GRU(7, num_layers=2)),
        (L.LSTM(7), L.GRU(9), L.GRU(9)),
        (L.MaxPool2d(3), L.AvgPool2d(), L.AvgPool2d(3)),
        (L.Conv2d(16, 5), L.MaxPool2d(), L.MaxPool2d()),
        (L.Conv2d(16, frozen=True), L.Linear(), L.Linear(frozen=True)),
        (L.Conv2d(16), L.Conv2d(), L.Conv2d()),
        (L.MSELoss(coefficient=2.0), L.L1Loss(), L.L1Loss(coefficient=2.0)),
    ],
)
def test_settings_carry_over_where_they_mean_the_same(old, new, result):
    assert replacement.with_settings_of(old, new) == result


def test_tied_layers_change_together_and_stay_tied_only_with_weights():
    tied = edits.tie(MLP, 4, 2)
    graph = replaced(tied, 4, L.Conv1d())
    assert [(x.name, x.tie) for x in graph.tie_group(2)] == [("conv1", None), ("conv2", 2)]
    assert [x.tie for x in replaced(tied, 2, L.Tanh()).nodes] == [None] * 6


def test_a_second_operand_does_not_become_a_mask():
    graph = row(L.Input(), L.Tanh(), L.Add())
    graph = edits.connect(graph, Port(1, "output"), Port(3, L.Add().inputs[1]))
    assert replaced(graph, 3, L.TransformerEncoderLayer()).predecessors(3) == (2,)
    assert replaced(graph, 3, L.Concat()).predecessors(3) == (2, 1)


def test_a_block_brings_its_definition():
    document = replacement.replace_node(Document(MLP), None, 3, RESIDUAL.fragment)
    assert document.graph.by_id[3].layer.definition in document.blocks
    assert document.graph.wires == MLP.wires


@pytest.mark.parametrize(("id", "layer"), [(3, L.MSELoss()), (1, L.ReLU()), (6, L.ReLU())])
def test_a_layer_of_another_part_is_refused(id, layer):
    with pytest.raises(UserError, match="cannot take the place"):
        replaced(MLP, id, layer)
