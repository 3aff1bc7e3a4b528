"""An import computes what its original does, under the same names, and looks as if drawn."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

import engine
from playground import layers as L
from playground.api.project import Project
from playground.data import CountingText, DiscsAndSquares
from playground.errors import UserError
from playground.interop.export.options import TORCH
from playground.interop.importing import rules
from playground.interop.importing.conversion import import_module
from playground.interop.importing.records import ImportRefused, parse_input
from playground.model.planning.planner import make_plan
from tests.playground.interop.importing import models
from tests.playground.interop.importing.models import FLAT, IDS, IMAGE, SEQUENCE
from tests.playground.interop.scripts import generate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LIBRARIES = pytest.mark.parametrize("lib", [torch, engine], ids=["torch", "engine"])
NAMES = list(models.with_weights(engine))


def imported(module, *inputs, **options):
    return import_module(module, [parse_input(x) for x in inputs], **options)


def case(name, lib=torch):
    lib.manual_seed(0)
    return models.with_weights(lib)[name]


def cards(graph):
    return [(x.name, x.layer.caption()) for x in graph.nodes]


def kinds(graph):
    return [x.layer.kind for x in graph.nodes]


def assert_export_equals(module, result, *inputs):
    """The exported class takes the original's `state_dict`, and gives its first output."""
    script = {"__name__": "model", "__file__": "model.py"}
    exec(generate(make_plan(result.document), TORCH), script)
    net, generator = script["Net"](), torch.Generator().manual_seed(1)
    net.load_state_dict(module.state_dict())
    batch = [
        torch.randint(3, (5, *x.shape), generator=generator)
        if x.has_ids
        else torch.randn(5, *x.shape, generator=generator)
        for x in map(parse_input, inputs)
    ]
    fields = make_plan(result.document).program.inference_arguments
    by_field = dict(zip(("x", "x2" if "x2" in fields else "y"), batch, strict=False))
    outputs = []
    for each, arguments in ((net, [by_field[x] for x in fields]), (module, batch)):
        torch.manual_seed(2)
        output = each.eval()(*arguments)
        outputs.append(output[0] if isinstance(output, tuple) else output)
    ours, theirs = outputs
    if theirs.shape[:1] == (30,):  # Steps and then samples, on one axis.
        theirs = theirs.view(6, 5, -1).transpose(0, 1)
    torch.testing.assert_close(ours.reshape(5, -1), theirs.reshape(5, -1), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("input", [IMAGE, SEQUENCE, FLAT])
def test_functions_become_cards_that_compute_the_same(input):
    for function in models.functions(torch)[input]:
        torch.manual_seed(0)
        module = models.after(torch, input, function)
        assert_export_equals(module, imported(module, input), input)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_keeps_its_state_dict_and_its_outputs_and_can_train(name):
    module, *inputs = case(name)
    result = imported(module, *inputs)
    project = Project.from_import(result)
    weights = project.session.trainer.runtime.weights()
    assert weights.keys() == module.state_dict().keys()
    for key, tensor in module.state_dict().items():
        np.testing.assert_array_equal(weights[key], tensor.numpy(), strict=True)
    assert_export_equals(module, result, *inputs)
    project.train(1)
    trained = project.session.trainer.runtime.weights()
    module.load_state_dict({key: torch.tensor(x) for key, x in trained.items()})
    assert any((trained[key] != weights[key]).any() for key in weights)


@pytest.mark.parametrize("name", NAMES)
def test_the_engine_gives_the_document_that_pytorch_does(name):
    first, second = (imported(*case(name, lib)) for lib in (torch, engine))
    assert first.document == second.document


def test_the_engine_follows_every_function():
    pairs = zip(*(models.functions(lib)[SEQUENCE] for lib in (torch, engine)), strict=True)
    for theirs, ours in pairs:
        first, second = (
            imported(models.after(lib, SEQUENCE, x), SEQUENCE)
            for lib, x in ((torch, theirs), (engine, ours))
        )
        assert first.document == second.document


@LIBRARIES
def test_what_cannot_be_followed_is_refused_with_its_line(lib):
    lines = models.__loader__.get_source(models.__name__).split("\n")
    for reason, function in models.refused(lib):
        with pytest.raises(ImportRefused, match=rf"models\.py, line \d+: .*({reason})") as error:
            imported(models.after(lib, FLAT, function), FLAT)
        line = lines[int(str(error.value).split(", line ")[1].split(":")[0]) - 1]
        if function.__name__ == "<lambda>":
            assert reason in line or "x * 1.5" in line
        else:
            assert "x[:, 0] = 0" in line or "relu_()" in line


@pytest.mark.parametrize(
    ("name", "wrong", "function", "what"),
    [
        ("gelu", "silu", torch.nn.functional.gelu, "its output"),
        ("clone", "detach", lambda x: x + x.clone(), "the gradient of"),
    ],
)
def test_a_wrong_rule_is_caught_by_the_check(monkeypatch, name, wrong, function, what):
    monkeypatch.setitem(rules.RULES, name, rules.RULES[wrong])
    with pytest.raises(ImportRefused, match=f"differs from the original in {what}"):
        imported(models.after(torch, FLAT, function), FLAT)


def test_a_head_of_zeros_hides_no_wrong_layer(monkeypatch):
    monkeypatch.setitem(rules.RULES, "gelu", rules.RULES["silu"])
    net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.Linear(8, 2))
    torch.nn.init.zeros_(net[2].weight)
    with pytest.raises(ImportRefused, match=r"In 1 \(GELU\): from here on"):
        imported(net, FLAT)


def test_a_difference_in_evaluation_mode_alone_is_refused():
    net = models.model(torch, lambda m, x: m.fc(x) * (1 + m.training), fc=torch.nn.Linear(8, 2))
    with pytest.raises(ImportRefused, match="In evaluation mode the import differs"):
        imported(net, FLAT)


@LIBRARIES
def test_a_buffer_that_forward_changes_is_refused(lib):
    def forward(m, x):
        m.calls = m.calls + 1
        return m.fc(x)

    with pytest.raises(ImportRefused, match="changes the buffer calls"):
        imported(models.model(lib, forward, fc=lib.nn.Linear(8, 2), calls=lib.zeros(1)), FLAT)


def test_a_wrong_input_shape_gives_the_models_own_error_and_line():
    with pytest.raises(ImportRefused, match=r"2 samples of 9\. .*models\.py, line \d+: Runtime"):
        imported(models.after(torch, FLAT, torch.relu), "9")


@LIBRARIES
def test_the_original_and_all_global_state_are_left_alone(lib):
    module, input = case("convolutions", lib)
    relu, before = lib.nn.functional.relu, {k: x.clone() for k, x in module.state_dict().items()}
    states = lib.get_rng_state(), random.getstate()
    with lib.no_grad():
        imported(module.eval(), input)
    assert lib.equal(lib.get_rng_state(), states[0]) and random.getstate() == states[1]
    assert lib.get_default_dtype() == lib.float32 and lib.nn.functional.relu is relu
    assert all(lib.equal(x, before[key]) for key, x in module.state_dict().items())
    assert not module.training and all(x.grad is None for x in module.parameters())


def test_the_transposes_around_a_conv1d_vanish():
    document = imported(*case("conv1d")).document
    assert kinds(document.graph) == ["Input", "Block", "Linear", "MSELoss"]
    assert kinds(document.blocks["body"])[1:-1] == [
        "Conv1d", "BatchNorm1d", "ReLU", "Dropout", "Conv1d", "MaxPool1d",
    ]  # fmt: skip


def test_an_input_with_channels_first_keeps_its_shape():
    document = imported(*case("channels first")).document
    assert document.data.describe().input_shape == (6, 8)
    assert kinds(document.graph)[:3] == ["Input", "Permute", "Conv1d"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("repeats", [("0", "Linear 8"), ("1", "Net ×3")]),
        ("list", [("layers", "Net ×3")]),
        ("dense", [("layers.l0", "Net"), ("layers.l1", "Net 2 ×10"), ("concat1", "Concat")]),
        ("drop path", [("fc", "Linear 8"), ("drop1", "DropPath 0.2"), ("add1", "Add")]),
        ("shared", [("0", "Linear 8"), ("1", "ReLU"), ("0_2", "Linear 8"), ("3", "LogSoftmax")]),
        (
            "tied language model",
            [
                ("body.tokens", "Embedding 8"), ("body.positions", "LearnedPositions"),
                ("body.norm", "LayerNorm"), ("head", "Embedding 8"),
                ("head.bias", "Parameter 1×11"), ("add1", "Add"),
            ],
        ),
    ],
)  # fmt: skip
def test_submodules_become_blocks_and_repeats_are_folded(name, expected):
    assert cards(imported(*case(name)).document.graph)[1:-1] == expected


def test_a_module_that_is_called_twice_is_a_tied_block():
    graph = imported(*case("siamese")).document.graph
    first, second = (x for x in graph.nodes if isinstance(x.layer, L.Block))
    assert (first.name, second.tie) == ("net", first.id)


def test_one_line_of_arithmetic_is_one_formula():
    module = models.after(torch, FLAT, lambda x: 0.5 * x * (1 + torch.tanh(x - 2)))
    (formula,) = imported(module, FLAT).document.graph.nodes[2:-1]
    assert formula.layer.expression == "0.5 * x * (tanh(x - 2) + 1)"


def test_frozen_layers_stay_frozen_and_their_statistics_move_as_in_pytorch():
    nodes = imported(*case("frozen")).document.graph.nodes
    assert [getattr(x.layer, "frozen", None) for x in nodes[1:-1]] == [True, True, None, False]
    assert nodes[2].layer.update_statistics == "always"


@pytest.mark.parametrize(
    ("input", "function", "loss", "targets"),
    [
        (FLAT, lambda x: x, L.CrossEntropyLoss(), "one of 8"),
        (FLAT, lambda x: x.log_softmax(1), L.NLLLoss(), "one of 8"),
        (FLAT, lambda x: x[:, 0].sigmoid(), L.BCELoss(), "one of 2"),
        (FLAT, lambda x: x[:, 0], L.MSELoss(), "1"),
        (IMAGE, lambda x: x.sigmoid(), L.MSELoss(target="input"), "1"),
        (IMAGE, lambda x: x[:, :3], L.CrossEntropyLoss(), "8x8 of 3"),
        (IDS, lambda x: x, L.CrossEntropyLoss(), "6 of 8"),
        (SEQUENCE, lambda x: x[..., :2], L.MSELoss(), "6x2"),
    ],
)
def test_the_loss_and_the_random_targets_fit_the_output(input, function, loss, targets):
    result = imported(models.after(torch, input, function), input)
    assert result.document.graph.find(L.Loss).layer == loss
    assert result.document.data.targets == targets and "random samples" in result.notes[-1]


def test_a_language_model_that_returns_its_last_step_learns_every_step_of_a_text():
    text = CountingText()
    steps, count = text.describe().input_shape[0], len(text.describe().tokens)
    nn = torch.nn
    net = models.model(
        torch, lambda m, x: m.head(m.embed(x)[:, [-1], :]),
        embed=nn.Embedding(count, 8), head=nn.Linear(8, count),
    )  # fmt: skip
    result = imported(net, f"{steps}:int64", data=text)
    assert kinds(result.document.graph) == ["Input", "Embedding", "Linear", "CrossEntropyLoss"]
    assert result.weights.keys() == net.state_dict().keys()


def test_outputs_that_the_data_has_no_target_for_are_kept_without_a_weight():
    nn = torch.nn
    net = models.model(
        torch, lambda m, x: (m.main(x), m.aux(x)), main=nn.Linear(8, 3), aux=nn.Linear(8, 2)
    )
    data = replace(imported(net, FLAT).document.data, targets="one of 3")
    plan = make_plan(imported(net, FLAT, data=data).document)
    assert [x.layer.coefficient for x in plan.program.losses] == [1, 0]
    assert plan.state_shapes.keys() == net.state_dict().keys()


def test_lazy_modules_get_their_weights():
    net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.LazyLinear(3))
    assert imported(net, IMAGE).weights["1.weight"].shape == (3, 256)


def test_a_model_that_takes_steps_first_gets_no_transpose():
    nn = torch.nn
    net = models.model(
        torch, lambda m, x: m.fc(m.gru(x)[0][-1]), gru=nn.GRU(8, 4), fc=nn.Linear(4, 3)
    )
    result, x = imported(net, SEQUENCE), torch.randn(5, 6, 8)
    assert kinds(result.document.graph) == [
        "Input",
        "GRU",
        "LastStep",
        "Linear",
        "CrossEntropyLoss",
    ]
    ours = Project.from_import(result).session.trainer.runtime.predict(x.numpy())
    np.testing.assert_allclose(ours, net(x.transpose(0, 1)).detach(), atol=1e-6)


def test_a_new_table_that_gives_the_logits_starts_near_the_loss_of_guessing():
    text, nn = CountingText(), torch.nn
    net = nn.Sequential(nn.Embedding(99, 64), nn.LayerNorm(64), nn.Linear(64, 99, bias=False))
    net[2].weight = net[0].weight
    result = imported(net, f"{text.describe().input_shape[0]}:int64", data=text)
    (loss,) = Project.from_import(result).session.trainer.next_losses()
    assert loss.item() < 4 * np.log(len(text.describe().tokens))
    assert not any("random samples" in note for note in result.notes)


def test_several_inputs_keep_their_order_in_an_export_and_the_first_may_be_one_id():
    nn = torch.nn
    net = models.model(
        torch, lambda m, user, item: (m.items(item) * m.users(user)).sum(1),
        users=nn.Embedding(5, 4), items=nn.Embedding(7, 4),
    )  # fmt: skip
    project = Project.from_import(imported(net, "scalar:int64", "scalar:int64"))
    assert "def forward(self, x, x2):" in generate(project.plan, TORCH)
    project.train(1)
    assert project.session.position.step == 1


def test_data_that_would_need_new_layers_within_the_model_is_refused():
    nn = torch.nn
    net = models.model(
        torch, lambda m, x: m.out(torch.cat([m.up(m.down(x))[..., :21, :27], x], 1)),
        down=nn.Conv2d(1, 2, 3, 2, 1), up=nn.ConvTranspose2d(2, 2, 2, 2), out=nn.Conv2d(3, 3, 1),
    )  # fmt: skip
    with pytest.raises(UserError, match="It takes samples of 1×21×27"):
        imported(net, "1x21x27", data=DiscsAndSquares())
