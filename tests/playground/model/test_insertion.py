import pytest

from playground import layers as L
from playground.errors import UserError
from playground.model.document import Document
from playground.model.editing import insertion
from playground.model.editing.insertion import InsertionPoint
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.model.presets.builtin_blocks import RESIDUAL
from playground.project import examples
from tests.playground.documents import chain, classifier, nested
from tests.playground.graphs import feeders, flow, overlaps, places, with_skips


def appended(*layers, to=None, scope=None):
    document = to or Document()
    for layer in layers:
        document, _ = insertion.append(document, scope, Fragment.from_layer(layer))
    return document


@pytest.mark.parametrize("order", ["ifl", "ilf", "fil", "fli", "lif", "lfi"])
def test_an_input_goes_first_and_a_loss_last_in_whatever_order_they_come(order):
    layers = {"i": L.Input(), "f": L.Flatten(), "l": L.MSELoss()}
    graph = appended(*map(layers.get, order)).graph
    assert flow(graph) == "input flatten loss"
    assert placement.tidy_origin(graph) is not None


def test_a_second_loss_replaces_the_first_and_a_second_input_takes_the_next_field():
    graph = appended(L.MSELoss(), to=classifier()).graph
    assert (flow(graph), graph.nodes[-1].layer) == ("input flatten fc1 loss", L.MSELoss())
    assert appended(L.Input(), to=classifier()).graph.nodes[-1].layer == L.Input("y")


def test_in_a_block_the_end_is_before_the_output_and_a_loss_is_refused():
    assert flow(appended(L.Tanh(), to=nested(), scope="nothing").blocks["nothing"]) == (
        "input tanh1 output"
    )
    with pytest.raises(UserError, match="outside every block"):
        appended(L.MSELoss(), to=nested(), scope="nothing")


def test_a_layer_added_after_a_fork_feeds_both_of_its_branches():
    graph = with_skips(4, {4: 2})
    point = InsertionPoint.after(graph, graph.by_id[2])
    after = insertion.append(Document(graph), None, Fragment.from_layer(L.Tanh()), point)[0].graph
    assert (feeders(after)["relu2"], feeders(after)["add1"]) == (["tanh1"], ["relu2", "tanh1"])
    assert overlaps(after) == []


def test_a_builtin_block_arrives_tidy_and_is_shared_by_its_second_use():
    document = classifier()
    for _ in range(2):
        document, _ = insertion.append(document, None, RESIDUAL.fragment)
    assert list(document.blocks) == ["Residual"]
    assert places(document.blocks["Residual"])["bn2"] == (0, 178)


def test_a_duplicated_chain_follows_the_original_with_its_own_skip():
    document = Document(placement.tidy(with_skips(4, {3: 1})))
    graph = insertion.duplicate(document, None, {2, 3}).graph
    assert flow(graph) == "input relu1 add1 relu3 add2 relu2"
    assert feeders(graph)["add2"] == ["relu3", "add1"]
    assert placement.tidy_origin(graph) == (0, 0)


def test_any_other_duplicate_lies_unwired_below():
    graph = insertion.duplicate(Document(placement.tidy(with_skips(7, {}))), None, {2, 4}).graph
    assert [graph.predecessors(id) for id in (8, 9)] == [(), ()]
    assert [(node.x, node.y) for node in graph.nodes[-2:]] == [(196, 356), (588, 356)]


def test_deleting_closes_the_row_of_a_tidy_graph_and_moves_nothing_in_another():
    by_hand = Document(with_skips(3, {}))
    assert places(insertion.delete(by_hand, None, {2}).graph)["relu2"] == (600, -1.5)
    tidy = placement.tidy_document(by_hand)
    assert places(insertion.delete(tidy, None, {2}).graph)["relu2"] == (196, 0)


@pytest.mark.parametrize(
    ("new", "result"),
    [(L.L1Loss(), L.L1Loss("input")), (L.CrossEntropyLoss(), L.CrossEntropyLoss("labels"))],
)
def test_an_autoencoder_keeps_its_target_under_another_loss_for_values(new, result):
    document = Document(chain(L.Input(), L.MSELoss("input")))
    document, id = insertion.append(document, None, Fragment.from_layer(new))
    assert document.graph.by_id[id].layer == result


def test_a_loss_with_no_target_is_added_and_replaces_nothing():
    document = classifier()
    point = InsertionPoint.after(document.graph, document.graph.nodes[1])
    added, _ = insertion.append(document, None, Fragment.from_layer(L.FormulaLoss("x**2")), point)
    assert (feeders(added.graph)["loss"], feeders(added.graph)["loss2"]) == (["fc1"], ["flatten"])


@pytest.mark.parametrize(("layer", "fed"), [(L.Constant(), ["constant1"]), (L.Noise(), [])])
def test_a_new_source_takes_no_port_that_has_a_wire(layer, fed):
    document, fragment = classifier(), Fragment.from_layer(layer)
    added, _ = insertion.append(document, None, fragment, selected=document.graph.nodes[-1])
    assert feeders(added.graph)["loss"] == ["fc1", *fed]


def test_a_tall_card_pushes_aside_the_cards_in_the_row_below_too():
    document = examples.load("diffusion")
    graph = appended(L.Split(8), to=document).graph
    boxes = [placement.bounding_box(node) for node in graph.nodes]
    assert not any(box.intersects(boxes[-1]) for box in boxes[:-1])
