import pytest

from playground import layers as L
from playground.errors import UserError
from playground.layers import Input
from playground.model import blocks, edits, fragments
from playground.model.document import Document
from playground.model.fragments import Fragment
from playground.model.planning.planner import make_plan
from tests.playground.documents import classifier, nested
from tests.playground.graphs import feeders, flow, with_skips


def test_grouping_names_parameters_as_pytorch_does():
    document = blocks.group(classifier(L.Conv2d(), L.ReLU()), None, {2, 3}, "stem")
    assert flow(document.graph) == "input block1 flatten fc1 loss"
    assert flow(document.blocks["stem"]) == "input conv1 relu1 output"
    assert make_plan(document).parameters[0].name == "block1.conv1.weight"


def test_ungrouping_undoes_grouping_even_with_a_skip_from_outside():
    before = Document(with_skips(6, {5: 2}))
    grouped = blocks.group(before, None, {3, 4, 5}, "unit")
    assert feeders(grouped.blocks["unit"])["add1"] == ["relu3", "input"]
    after = blocks.ungroup(grouped, None, grouped.graph.nodes[-1].id)
    assert feeders(after.graph) == feeders(before.graph)


@pytest.mark.parametrize(
    ("ids", "reason"),
    [({1}, "Select the layers"), ({2, 4}, "relu2 lies between")],
)
def test_a_selection_that_cannot_be_a_block_is_refused(ids, reason):
    with pytest.raises(UserError, match=reason):
        blocks.group(Document(with_skips(6, {5: 2})), None, ids, "unit")


def test_a_block_cannot_be_put_inside_itself():
    with pytest.raises(UserError, match="cannot contain itself"):
        blocks.edit(nested(), "conv unit", lambda graph: edits.add(graph, L.Block("stage")))


def test_renaming_a_block_updates_its_uses_and_one_in_use_cannot_be_removed():
    document = blocks.rename(nested(), "conv unit", "unit")
    assert make_plan(document).parameters == make_plan(nested()).parameters
    with pytest.raises(UserError, match="in use"):
        blocks.remove_unused(document, "unit")


@pytest.mark.parametrize(
    ("path", "resolved"),
    [
        ((2, 3), ((2, 3), "conv unit")),
        ((2, 4), ((2,), "stage")),
        ((2, -1, 2), ((2, -1, 2), "conv unit")),
        ((2, -2, 2), ((2,), "stage")),
        ((99,), ((), None)),
    ],
)
def test_a_path_is_followed_for_as_long_as_it_leads_into_blocks(path, resolved):
    document = blocks.edit(nested(), None, lambda g: edits.set_layer(g, 2, L.Block("stage", 2)))
    assert blocks.resolve_path(document, path) == resolved


def test_a_copy_takes_its_inner_wires_and_the_blocks_that_it_needs():
    fragment = fragments.copy(nested(), None, {2, 3})
    assert list(fragment.blocks) == ["conv unit", "stage"]
    document, ids = fragments.paste(classifier(), None, fragment, 5, 500)
    assert (ids, document.graph.predecessors(5), document.graph.predecessors(6)) == (
        [5, 6],
        (),
        (5,),
    )


def test_a_pasted_block_that_differs_from_one_of_the_same_name_is_renamed_once():
    fragment = fragments.copy(nested(), None, {2})
    document = blocks.edit(
        nested(), "conv unit", lambda graph: edits.remove_and_reconnect(graph, [3])
    )
    for _ in range(2):
        document, _ = fragments.paste(document, None, fragment, 0, 0)
    assert document.blocks.keys() - nested().blocks.keys() == {"conv unit 2", "stage 2"}
    assert document.graph.nodes[-1].layer == L.Block("stage 2")


def test_pasted_nodes_get_unique_names():
    document, _ = fragments.paste(classifier(), None, Fragment.from_layer(L.Linear()), 0, 0)
    assert document.graph.nodes[-1].name == "fc2"


@pytest.mark.parametrize(
    ("ids", "inputs", "outputs"),
    [({4, 5}, ("input", "input2"), ("output",)), ({2, 3}, ("input",), ("output", "output2"))],
)
def test_a_block_gets_a_port_for_each_value_that_enters_or_leaves(ids, inputs, outputs):
    before = Document(with_skips(6, {5: 2}))
    grouped = blocks.group(before, None, ids, "unit")
    use = grouped.graph.nodes[-1]
    assert (use.layer.inputs, use.layer.outputs) == (inputs, outputs)
    assert feeders(blocks.ungroup(grouped, None, use.id).graph) == feeders(before.graph)


def test_the_wires_of_a_blocks_uses_follow_a_port_that_is_renamed_or_removed():
    grouped = blocks.group(Document(with_skips(6, {5: 2})), None, {4, 5}, "unit")
    use, second = grouped.graph.nodes[-1].id, grouped.blocks["unit"].nodes[-2].id
    renamed = blocks.edit(
        grouped, "unit", lambda body: edits.set_layer(body, second, Input("skip"))
    )
    assert {name: port.node for name, port in renamed.graph.wired_inputs(use).items()} == {
        "input": 3,
        "skip": 2,
    }
    removed = blocks.edit(renamed, "unit", lambda body: edits.remove(body, [second]))
    assert list(removed.graph.wired_inputs(use)) == ["input"]
    assert len(removed.graph.wires) == len(grouped.graph.wires) - 1
