import pytest

from playground import layers as L
from playground.errors import UserError
from playground.model import edits
from playground.model.document import Document, Port
from playground.model.editing import insertion, palette, shorthand
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.wire_checks import WireChecker, WireVerdict, rank_sources
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.model.planning.planner import make_plan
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


def test_a_second_loss_replaces_the_first_and_a_second_input_is_refused():
    graph = appended(L.MSELoss(), to=classifier()).graph
    assert (flow(graph), graph.nodes[-1].layer) == ("input flatten fc1 loss", L.MSELoss())
    with pytest.raises(UserError, match="an Input already"):
        appended(L.Input(), to=classifier())


def test_in_a_block_the_end_is_before_the_output_and_a_loss_is_refused():
    assert flow(appended(L.Tanh(), to=nested(), scope="nothing").blocks["nothing"]) == (
        "input tanh1 output"
    )
    with pytest.raises(UserError, match="outside every block"):
        appended(L.MSELoss(), to=nested(), scope="nothing")


def test_a_layer_added_after_a_fork_feeds_both_of_its_branches():
    graph = with_skips(4, {4: 2})
    spot = InsertionPoint.after(graph, graph.by_id[2])
    after = insertion.append(Document(graph), None, Fragment.from_layer(L.Tanh()), spot)[0].graph
    assert (feeders(after)["relu2"], feeders(after)["add1"]) == (["tanh1"], ["relu2", "tanh1"])
    assert overlaps(after) == []


def test_a_ready_made_block_arrives_wrapped_and_is_shared_by_its_second_use():
    document = classifier()
    for _ in range(2):
        document, _ = insertion.append(document, None, RESIDUAL.fragment)
    assert list(document.blocks) == ["Residual"]
    assert places(document.blocks["Residual"])["bn2"] == (0, 178)


def test_a_duplicated_stretch_follows_itself_with_its_own_skip():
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


@pytest.mark.parametrize("name", examples.names())
def test_the_quick_survey_of_ports_agrees_with_planning_each_wire(name):
    plan = make_plan(examples.load(name))
    verdicts = set()
    for node in plan.document.graph.nodes:
        for side in (*node.layer.inputs, *node.layer.outputs):
            fitting = WireChecker(plan, (), Port(node.id, side))
            for port, fit in fitting.check_all().items():
                assert fit is fitting.explain(port)[0], fitting.wire(port)
                verdicts.add(fit)
    assert verdicts == set(WireVerdict)


def test_sources_that_fit_are_offered_first_and_loops_never():
    graph = chain(L.Input(), L.Conv2d(4), L.ReLU(), L.Conv2d(8), L.ReLU(), L.Add(), L.ReLU())
    choices = rank_sources(make_plan(Document(graph)), (), Port(6, "second"))
    fits, error = WireVerdict.FITS, WireVerdict.SHAPE_ERROR
    expected = [(4, fits), (5, fits), (3, error), (2, error), (1, error)]
    assert [(port.node, verdict) for port, verdict in choices] == expected


@pytest.mark.parametrize(
    ("new", "result"),
    [(L.L1Loss(), L.L1Loss("input")), (L.CrossEntropyLoss(), L.CrossEntropyLoss("labels"))],
)
def test_an_autoencoder_keeps_its_target_under_another_loss_for_values(new, result):
    document = Document(chain(L.Input(), L.MSELoss("input")))
    document, id = insertion.append(document, None, Fragment.from_layer(new))
    assert document.graph.by_id[id].layer == result


def first_match(line, document=None):
    entries = shorthand.search(palette.entries(document or Document()), line)
    return entries[0].fragment.graph.nodes[0].layer


@pytest.mark.parametrize(
    ("line", "layer"),
    [
        ("conv2d", L.Conv2d()),
        ("conv 32 5 str=2 bias=no", L.Conv2d(32, 5, stride=2, bias=False)),
        ("linear outputs=auto", L.Linear(None)),
        ("resid 3", L.Block("Residual", 3)),
        ("residual x2", L.Block("Residual", 2)),
        ("Conv2d 16 · 5×5 /2", L.Conv2d(16, 5, 2)),
        ("conv 5x5", L.Conv2d(kernel_size=5)),
        ("conv 16, 5, stride = 2", L.Conv2d(16, 5, 2)),
        ("nn.Conv2d out_channels=4 kernel_size=1", L.Conv2d(4, 1)),
        ("lstm hidden_size=8 num_layers=2", L.LSTM(8, num_layers=2)),
        ("linear 5 frozen", L.Linear(5, frozen=True)),
        ("reshape 1 28 28", L.Reshape("1 28 28")),
        ("reshape 28x28", L.Reshape("28x28")),
    ],
)
def test_settings_can_follow_a_layers_name(line, layer):
    assert first_match(line) == layer


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("bn", L.BatchNorm2d), ("fc", L.Linear), ("deconv", L.ConvTranspose2d),
        ("ce", L.CrossEntropyLoss), ("ln", L.LayerNorm), ("mha", L.MultiheadAttention),
        ("pos", L.LearnedPositions), ("global average pool", L.AdaptiveAvgPool2d),
        ("view", L.Reshape), ("sum", L.Add), ("max_pool", L.MaxPool2d), ("relu", L.ReLU),
    ],
)  # fmt: skip
def test_a_layer_is_found_by_what_people_call_it(line, kind):
    assert type(first_match(line)) is kind


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("global average pooling", L.AdaptiveAvgPool2d), ("fully connected", L.Linear),
        ("convolution", L.Conv2d), ("transposed convolution", L.ConvTranspose2d),
        ("batch normalization", L.BatchNorm2d), ("average pooling", L.AvgPool2d),
        ("concatenate", L.Concat), ("positional encoding", L.SinusoidalPositions),
    ],
)  # fmt: skip
def test_a_layers_long_name_finds_it_before_it_is_typed_to_the_end(name, kind):
    for end in range(len(name) - 5, len(name) + 1):
        assert type(first_match(name[:end])) is kind


def test_a_kernel_that_is_not_square_is_refused():
    with pytest.raises(UserError, match="Kernel must be"):
        first_match("conv2d 8 3x5")


def test_a_number_that_ends_a_blocks_name_is_no_setting():
    document = Document(blocks={"Stage 2": edits.add(chain(L.Input()), L.Output())})
    assert first_match("stage 2", document) == L.Block("Stage 2")


@pytest.mark.parametrize(
    ("line", "reason"),
    [("conv2d 0", "Channels must be"), ("conv2d colour=3", "It has out_channels")],
)
def test_a_setting_that_is_wrong_is_explained(line, reason):
    with pytest.raises(UserError, match=reason):
        first_match(line)
