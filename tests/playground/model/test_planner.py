from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from playground.data import RandomImage
from playground.errors import UserError
from playground.layers import (
    CATALOGUE,
    AvgPool2d,
    Block,
    Conv2d,
    CrossEntropyLoss,
    Flatten,
    Input,
    Linear,
    MaxPool2d,
    MSELoss,
    Output,
    ReLU,
    Sigmoid,
    Tanh,
)
from playground.model import edits
from playground.model.document import Document, Graph
from playground.model.planning.planner import make_plan
from playground.training.trainer import Trainer
from tests.playground import documents
from tests.playground.documents import chain, classifier, wire
from tests.playground.interop.scripts import load_script

kernels, strides, paddings = st.integers(1, 12), st.integers(1, 4), st.integers(0, 4)
image_layers = st.one_of(
    st.builds(Conv2d, st.integers(1, 4), kernels, strides, paddings, st.booleans()),
    st.builds(MaxPool2d, kernels, st.none() | strides, paddings),
    st.builds(AvgPool2d, kernels, st.none() | strides, paddings),
    st.sampled_from([ReLU(), Tanh(), Sigmoid()]),
)


def in_torch(call):
    return getattr(torch.nn, call.name)(*call.args, **call.kwargs)


def assert_torch_agrees(plan):
    net, shapes = load_script(Trainer(plan.document), torch)[1], {}
    for name, module in net.named_children():
        module.register_forward_hook(lambda _, x, y, name=name: shapes.update({name: y.shape[1:]}))
    net(torch.zeros(2, *plan.data.input_shape))
    assert shapes == {node.attribute: node.output.shape for node in plan.top_level_nodes}
    expected = [(name, tuple(p.shape)) for name, p in net.named_parameters()]
    assert [(spec.name, spec.shape) for spec in plan.parameters] == expected
    assert plan.parameter_count == sum(p.numel() for p in net.parameters())


def problems(document):
    return sorted((p.path, p.message) for p in make_plan(document).problems)


@pytest.mark.parametrize(
    "build", [documents.every_setting, documents.nested, documents.reconstruction]
)
def test_shapes_and_parameters_are_pytorchs(build):
    assert_torch_agrees(make_plan(build()))


@pytest.mark.slow
@settings(deadline=None)
@given(st.lists(image_layers, max_size=4))
def test_a_stack_of_layers_fits_exactly_when_pytorch_can_run_it(layers):
    plan = make_plan(classifier(*layers))
    if plan.program:
        assert_torch_agrees(plan)
        return
    (problem,) = plan.problems
    (id,) = problem.path
    x = plan.nodes[(id - 1,)].output
    with pytest.raises(RuntimeError):
        in_torch(layers[id - 2].constructor(x))(torch.zeros(1, *x.shape))


def test_every_setting_reaches_the_module():
    conv, _, largest, _, mean, _, _, linear, *_ = (
        in_torch(node.call) for node in make_plan(documents.every_setting()).top_level_nodes
    )
    assert repr(conv) == repr(torch.nn.Conv2d(1, 3, 4, 2, 3, bias=False))
    assert repr(largest) == repr(torch.nn.MaxPool2d(3, 1, 1))
    assert repr(mean) == repr(torch.nn.AvgPool2d(4, 3, 2))
    assert repr(linear) == repr(torch.nn.Linear(3 * 6 * 6, 7, bias=False))


@pytest.mark.parametrize(
    ("document", "id", "message"),
    [
        (
            classifier(Conv2d(6, 5), Linear()),
            3,
            "fc1 needs a flat input but gets 6×24×24 from conv1. Insert Flatten.",
        ),
        (
            classifier(Flatten(), Conv2d()),
            3,
            "conv1 needs an image (channels×height×width) but gets 784 from flatten. "
            "Move it before Flatten and Linear, or insert Reshape.",
        ),
        (
            classifier(MaxPool2d(7), Conv2d(kernel_size=5)),
            3,
            "conv1 has a 5×5 kernel but gets only 1×4×4 from pool1. "
            "Use a smaller kernel, add padding, or pool less before it.",
        ),
        (
            classifier(AvgPool2d(3, padding=2)),
            2,
            "pool1 can be padded by at most half its kernel. Set Padding to 1.",
        ),
        (
            Document(chain(Input(), Conv2d(2), CrossEntropyLoss())),
            3,
            "loss needs 10 scores, one for each class, but gets 2×26×26 from conv1. "
            "End the network with Flatten and a Linear layer of 10 outputs.",
        ),
        (
            classifier(data=RandomImage()),
            4,
            "loss needs class labels, but One random image has numbers. Use MSELoss.",
        ),
        (
            Document(chain(Input(), Conv2d(1), MSELoss("input"))),
            3,
            "loss has a target of 1×28×28 but gets 1×26×26 from conv1. Make the two shapes equal.",
        ),
        (
            Document(edits.set_layer(classifier().graph, 1, Input("z"))),
            1,
            "input takes z, but the data's fields are x, y.",
        ),
        (
            classifier(Flatten(), Linear(300_000), ReLU()),
            3,
            "The network has 238,500,010 parameters; the limit is 200,000,000. "
            "Make fc1 smaller, or pool before it.",
        ),
    ],
)
def test_a_mistake_is_reported_once_on_its_node_with_advice(document, id, message):
    assert problems(document) == [((id,), message)]
    with pytest.raises(UserError) as error:
        make_plan(document).require_program()
    assert message in str(error.value)


def test_a_gap_is_marked_on_the_two_nodes_beside_it():
    assert problems(Document(edits.remove(classifier(Conv2d(), ReLU()).graph, [3]))) == [
        ((2,), "conv1 leads to no loss, so it is left out. Wire up its output."),
        ((4,), "flatten has no input. Drag a wire to the port on its left."),
    ]


def test_an_empty_canvas_says_what_to_drag():
    assert problems(Document()) == [
        ((), "There is no Input. Drag one from the palette."),
        ((), "There is no loss. Drag one from the palette."),
    ]


def test_a_network_needs_something_to_learn():
    document = Document(chain(Input(), ReLU(), MSELoss("input")))
    assert problems(document) == [
        ((), "No layer has weights to learn. Add a Linear or Conv2d layer.")
    ]


def test_an_unfinished_graph_still_has_the_shapes_that_can_be_known():
    plan = make_plan(Document(chain(Input(), Conv2d(6, 5), Linear(), ReLU())))
    assert {path: node.output.shape for path, node in plan.nodes.items()} == {
        (1,): (1, 28, 28),
        (2,): (6, 24, 24),
    }
    assert [spec.name for spec in plan.parameters] == ["conv1.weight", "conv1.bias"]


def test_stray_layers_get_warnings_and_are_left_out():
    graph = wire(edits.add(edits.add(classifier().graph, Conv2d()), Tanh()), 1, 5)
    plan = make_plan(Document(graph))
    assert {(p.path, p.blocking) for p in plan.problems} == {((5,), False), ((6,), False)}
    assert [node.attribute for node in plan.top_level_nodes] == ["flatten", "fc1"]
    assert [spec.name for spec in plan.parameters] == ["fc1.weight", "fc1.bias"]


def test_a_stray_layer_cannot_take_the_name_of_one_that_trains():
    graph = edits.rename(edits.add(classifier().graph, ReLU()), 5, "my-fc")
    plan = make_plan(Document(edits.rename(graph, 3, "my_fc")))
    assert plan.parameters[0].name == "my_fc.weight"


def test_the_wires_decide_the_order_not_the_list_of_nodes():
    graph = classifier(Conv2d()).graph
    plan = make_plan(Document(replace(graph, nodes=graph.nodes[::-1])))
    assert [node.attribute for node in plan.top_level_nodes] == ["conv1", "flatten", "fc1"]


def test_renaming_changes_a_parameters_name_but_not_its_key():
    spec = make_plan(documents.renamed(classifier(Conv2d()), "first conv")).parameters[0]
    assert (spec.name, spec.layer, spec.key) == ("first_conv.weight", "first_conv", "2.weight")


def test_each_use_of_a_block_has_its_own_weights_sized_for_its_input():
    specs = make_plan(documents.nested()).parameters
    assert [(spec.name, spec.key, spec.shape) for spec in specs[:6:2]] == [
        ("block1.block1.conv1.weight", "2.2.2.weight", (2, 1, 3, 3)),
        ("block1.block2.conv1.weight", "2.3.2.weight", (2, 2, 3, 3)),
        ("block2.conv1.weight", "3.2.weight", (2, 2, 3, 3)),
    ]


def test_a_mistake_in_a_block_is_reported_at_its_path():
    document = classifier(Block("b"), blocks={"b": chain(Input(), Linear(), Output())})
    assert [path for path, _ in problems(document)] == [(2, 2)]


@pytest.mark.parametrize(
    ("blocks", "path"), [({}, (2,)), ({"b": chain(Input(), Block("b"), Output())}, (2, 2))]
)
def test_a_block_that_is_missing_or_contains_itself_is_a_problem(blocks, path):
    name = ".".join(["block1"] * len(path))
    message = f"{name} stands for a block that is missing or contains itself. Delete it."
    assert problems(classifier(Block("b"), blocks=blocks)) == [(path, message)]


@st.composite
def graphs(draw):
    graph = Graph()
    for kind in draw(st.lists(st.sampled_from(list(CATALOGUE.values())), min_size=1, max_size=8)):
        graph = edits.add(graph, Block("b") if kind is Block else kind())
    ids = st.sampled_from(list(graph.by_id))
    for source, target in draw(st.lists(st.tuples(ids, ids), max_size=16)):
        try:
            graph = wire(graph, source, target)
        except UserError:
            continue
    return graph


@pytest.mark.slow
@settings(deadline=None)
@given(graphs(), graphs())
def test_any_graph_gives_either_a_program_or_a_reason(graph, block):
    plan = make_plan(Document(graph, {"b": block}))
    assert (plan.program is None) == any(problem.blocking for problem in plan.problems)
