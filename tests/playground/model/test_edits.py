import pytest

from playground.errors import UserError
from playground.layers import Conv2d, Flatten, Input, Linear, MSELoss, ReLU, Tanh
from playground.model import edits
from playground.model.document import Graph, Port, Wire
from tests.playground.documents import chain, wire


def links(graph):
    return {(link.source.node, link.target.node) for link in graph.wires}


def test_new_nodes_get_the_names_that_a_person_would_give():
    graph = chain(Input(), Conv2d(), Conv2d(), Flatten(), Flatten(), Linear(), MSELoss())
    names = ["input", "conv1", "conv2", "flatten", "flatten2", "fc1", "loss"]
    assert [node.name for node in graph.nodes] == names


def test_a_deleted_nodes_name_is_reused_but_never_its_id():
    graph = edits.add(edits.remove(edits.add(Graph(), Linear()), [1]), Linear())
    assert [(node.id, node.name) for node in graph.nodes] == [(2, "fc1")]


def test_removing_a_node_takes_its_wires_and_no_others():
    graph = edits.remove(chain(Input(), ReLU(), ReLU(), ReLU()), [2])
    assert (set(graph.by_id), links(graph)) == ({1, 3, 4}, {(3, 4)})


def test_removing_a_wire_leaves_its_nodes():
    first = Wire(Port(1, "output"), Port(2, "input"))
    graph = edits.remove(chain(Input(), ReLU(), ReLU()), wires=[first])
    assert (set(graph.by_id), links(graph)) == ({1, 2, 3}, {(2, 3)})


def test_a_new_wire_replaces_the_one_into_its_port():
    assert links(wire(chain(Input(), ReLU(), Tanh()), 1, 3)) == {(1, 2), (1, 3)}


def test_drawing_a_wire_again_changes_nothing():
    graph = chain(Input(), ReLU(), Tanh())
    assert wire(graph, 1, 2) == graph


@pytest.mark.parametrize(("source", "name"), [(2, "relu1"), (4, "relu3")])
def test_a_loop_is_refused(source, name):
    with pytest.raises(UserError, match=f"from {name} to relu1 would make a loop"):
        wire(chain(Input(), ReLU(), ReLU(), ReLU()), source, 2)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (Port(2, "input"), Port(3, "input")),
        (Port(1, "output"), Port(2, "output")),
        (Port(3, "output"), Port(2, "input")),
        (Port(2, "output"), Port(1, "input")),
    ],
)
def test_a_wire_must_run_from_an_output_to_an_input(source, target):
    with pytest.raises(UserError, match="from an output"):
        edits.connect(chain(Input(), ReLU(), MSELoss()), source, target)


def test_moving_a_node_and_setting_its_layer_touch_only_their_node():
    before = chain(Input(), Linear(3), ReLU())
    after = edits.set_layer(edits.move(before, {2: (5.0, 6.0)}), 2, Linear(4))
    node = after.nodes[1]
    assert (node.id, node.name, node.layer, node.x, node.y) == (2, "fc1", Linear(4), 5, 6)
    assert (after.nodes[::2], after.wires) == (before.nodes[::2], before.wires)


def test_renaming_tidies_white_space_and_allows_the_nodes_own_name():
    graph = edits.rename(chain(Input(), ReLU()), 2, "  my\n layer ")
    assert edits.rename(graph, 2, "my layer").by_id[2].name == "my layer"


@pytest.mark.parametrize(
    ("name", "reason"), [(" ", "1 to 80"), ("a" * 81, "1 to 80"), ("input", "already called input")]
)
def test_an_empty_long_or_taken_name_is_refused(name, reason):
    with pytest.raises(UserError, match=reason):
        edits.rename(chain(Input(), ReLU()), 2, name)


def test_removing_a_chain_of_nodes_reconnects_all_that_they_fed():
    graph = wire(edits.add(chain(Input(), ReLU(), ReLU(), Tanh()), Tanh()), 3, 5)
    assert links(edits.remove_and_reconnect(graph, [2, 3])) == {(1, 4), (1, 5)}


def test_a_wire_that_is_deleted_with_its_node_is_not_bridged():
    graph = chain(Input(), ReLU(), Tanh())
    assert links(edits.remove_and_reconnect(graph, [2], graph.wires[:1])) == set()


def test_only_a_layer_with_both_ports_can_be_spliced():
    graph = edits.add(edits.add(chain(Input(), ReLU()), Tanh()), MSELoss())
    assert links(edits.splice(graph, 3, graph.wires[0])) == {(1, 3), (3, 2)}
    with pytest.raises(UserError, match="belongs at an end"):
        edits.splice(graph, 4, graph.wires[0])


def test_a_note_that_is_left_blank_is_removed_and_an_overlong_one_is_refused():
    graph = edits.add_note(Graph(), "first")
    assert edits.set_note_text(graph, 1, "second").notes[0].text == "second"
    assert edits.set_note_text(graph, 1, " \n").notes == ()
    with pytest.raises(UserError, match="at most 10,000"):
        edits.set_note_text(graph, 1, "x" * 10_001)
