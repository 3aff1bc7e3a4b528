"""Every layer, with every setting changed: the plan, the run and the script agree with PyTorch."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import engine
import playground
from playground import layers as L
from playground.layers.base import INITIALIZERS
from playground.model import edits
from playground.model.planning.planner import make_plan
from playground.probes.sample import ThumbnailsProbe
from playground.training.metrics import statistics
from playground.training.trainer import Trainer
from tests.playground.general_cases import ALL_LAYERS, GRAPHS
from tests.playground.interop.scripts import constructions, load_script, train_epoch
from tests.playground.layer_cases import CASES, flat, image, sequence
from tests.playground.probing import all_probe_results

each_case = pytest.mark.parametrize("document", CASES.values(), ids=CASES)

_COMMON = """
AdaptiveAvgPool1d AdaptiveAvgPool2d AvgPool1d AvgPool2d BCELoss BCEWithLogitsLoss BatchNorm1d
BatchNorm2d CircularPad2d Conv1d Conv2d ConvTranspose1d ConvTranspose2d CrossEntropyLoss Dropout
Dropout2d ELU Embedding Flatten GELU GRU GRUCell GroupNorm Hardswish HuberLoss Identity KLDivLoss
L1Loss LSTM LSTMCell LayerNorm LeakyReLU Linear LogSoftmax MSELoss MaxPool1d MaxPool2d Mish
MultiheadAttention NLLLoss PReLU RMSNorm RNN RNNCell ReLU ReLU6 ReflectionPad2d ReplicationPad2d
SiLU Sigmoid SmoothL1Loss Softmax Softplus Tanh Transformer TransformerDecoder
TransformerDecoderLayer TransformerEncoder TransformerEncoderLayer Unflatten Upsample ZeroPad2d
"""
"""The engine has more, for scripts. They would crowd the palette."""


def test_every_common_layer_and_loss_of_the_engine_is_in_the_palette():
    modules = {getattr(engine.nn, name).__name__ for name in _COMMON.split()}
    assert modules <= {kind.__name__ for kind in L.PALETTE}


def test_defining_a_layer_adds_it_to_the_catalogue(monkeypatch):
    monkeypatch.setattr("playground.layers.base.CATALOGUE", catalogue := {})

    class Base(L.Layer, abstract=True):
        pass

    class Concrete(Base):
        pass

    assert catalogue == {"Concrete": Concrete}


def test_every_layer_is_an_attribute_of_the_package():
    assert {name: getattr(L, name) for name in L.CATALOGUE} == L.CATALOGUE


def test_the_palette_is_ordered_by_family_and_then_by_definition():
    families = [kind.family for kind in L.PALETTE]
    assert families == sorted(families, key=list(L.Family).index)
    merges = [kind.__name__ for kind in L.PALETTE if kind.family is L.Family.SHAPE][:5]
    assert merges == ["Add", "Multiply", "Concat", "Flatten", "Reshape"]


def files_that_match(pattern):
    root = Path(playground.__file__).parent
    files = (path for path in root.rglob("*.py") if re.search(pattern, path.read_text("utf-8")))
    return {path.relative_to(root).as_posix() for path in files}


def test_a_layer_that_the_app_does_not_need_is_named_in_one_file():
    assert files_that_match(r"\bHardswish\b") == {"layers/activation.py"}


def test_only_the_window_and_the_palette_read_a_layers_family():
    others = {name for name in files_that_match(r"\.family\b") if not name.startswith("ui/")}
    assert others == {"layers/__init__.py", "model/editing/palette.py"}


@pytest.mark.parametrize("kind", [kind for kind in L.PALETTE if issubclass(kind, L.Activation)])
def test_an_activations_traits_are_true_of_pytorchs_function(kind):
    x = torch.linspace(-8, 8, 1601, dtype=torch.float64, requires_grad=True)
    y = getattr(torch.nn, kind.__name__)().double()(x)
    (derivative,) = torch.autograd.grad(y.sum(), x)
    assert kind.can_die == bool(((y == 0) & (derivative == 0)).sum() > 100)
    if not kind.can_die:
        is_bounded = derivative[[0, -1]].abs().max() < 0.01
        assert kind().can_saturate == bool(is_bounded)
    if kind.saturation:
        middle, distance = kind.saturation
        flat_part = derivative[(y - middle).abs() > distance]
        assert flat_part.max() / derivative.max() == pytest.approx(0.04, abs=0.002)


@pytest.mark.parametrize("kind", [kind for kind in L.PALETTE if kind.can_die])
def test_a_unit_is_dead_only_if_every_output_is_zero(kind):
    node = make_plan(flat(L.Linear(4), kind())).nodes[6,]
    outputs = engine.zeros(64, 4)
    outputs[0, 0], outputs[0, 1] = 1, -0.25
    assert statistics.dead_fraction(node, outputs).item() == 0.5


@pytest.mark.parametrize("kind", L.CATALOGUE.values())
def test_a_layer_has_help_of_its_own(kind):
    assert all(kind.help())
    assert [other for other in L.CATALOGUE.values() if other.help() == kind.help()] == [kind]


@pytest.mark.parametrize("kind", L.PALETTE)
def test_the_cases_change_every_setting(kind):
    used = [layer for layer in ALL_LAYERS if type(layer) is kind]
    assert used
    for setting in kind.settings():
        assert any(getattr(layer, setting.name) != setting.default for layer in used), setting.name


@pytest.mark.parametrize("document", (CASES | GRAPHS).values(), ids=CASES | GRAPHS)
def test_planned_shapes_are_the_real_ones(document):
    trainer = Trainer(document)
    outputs = trainer.runtime.node_outputs(trainer.data.test([0]))
    assert {(node.path, 0) for node in trainer.plan.program.activations.nodes} <= outputs.keys()
    for (path, index), output in outputs.items():
        planned = trainer.plan.nodes[path].outputs[index]
        assert (output.shape[1:], output.dtype) == (planned.shape, getattr(engine, planned.dtype))
    _, theirs = load_script(trainer, torch)
    for specs, real in (
        (trainer.plan.parameters, theirs.named_parameters()),
        (
            trainer.plan.buffers,
            [(n, x) for n, x in theirs.named_buffers() if n in theirs.state_dict()],
        ),
    ):
        shapes = {name: x.shape for name, x in real}
        assert {spec.name: spec.shape for spec in specs} == shapes
        # PyTorch lists a module's bare tensors before those of its layers, whenever they run.
        in_layers = [spec.name for spec in specs if not spec.is_bare]
        assert in_layers == [name for name in shapes if name in in_layers]
    assert trainer.plan.cost.parameters == sum(weight.numel() for weight in theirs.parameters())
    assert all_probe_results(trainer)[ThumbnailsProbe()].images.keys() == {
        path for path, _ in outputs
    }


def without_dropout(document):
    graph = document.graph
    for node in graph.nodes:
        off = {name: 0.0 for name in ("dropout", "p") if name in node.layer.values()}
        graph = edits.set_layer(graph, node.id, replace(node.layer, **off))
    return replace(document, graph=graph)


@pytest.mark.slow
@each_case
def test_the_script_predicts_and_trains_as_the_app_does(document, capsys):
    trainer = Trainer(document)
    trainer.step()
    x = trainer.data.test()["x"][:5].numpy()
    with engine.no_grad():
        ours = load_script(trainer, engine)[1].eval()(engine.tensor(x))
    np.testing.assert_array_equal(
        ours.numpy(),
        trainer.runtime.node_outputs({"x": engine.tensor(x)})[trainer.plan.head.port].numpy(),
    )

    # An epoch is one batch here, so the script's own shuffling changes nothing.
    trainer = Trainer(without_dropout(document))
    script, net = load_script(trainer, torch)
    objects = constructions(script, net)
    x, y = (torch.tensor(data.numpy()) for data in trainer.data.train().values())
    y = x if trainer.plan.reconstructs else y
    for _ in range(2):
        trainer.step()
        assert trainer.monitor.loss == pytest.approx(train_epoch(script, net, objects, x, y), 1e-4)
    for name, array in trainer.runtime.weights().items():
        np.testing.assert_allclose(array, net.state_dict()[name], 1e-3, 1e-5, err_msg=name)


@pytest.mark.parametrize("init", INITIALIZERS)
def test_each_initialization_has_pytorchs_spread(init):
    trainer = Trainer(flat(L.Linear(300), L.ReLU(), L.Linear(200, init=init)))
    ours, theirs = (
        trainer.runtime.weights(),
        getattr(torch.nn.init, INITIALIZERS[init])(torch.empty(200, 300)),
    )
    assert ours["fc3.weight"].std() == pytest.approx(theirs.std().item(), rel=0.03)
    assert ours["fc3.weight"].mean() == pytest.approx(theirs.mean().item(), abs=0.03)
    assert not ours["fc3.bias"].any()
    scripted = load_script(trainer, torch)[0]["Net"]().fc3
    assert scripted.weight.std().item() == pytest.approx(theirs.std().item(), rel=0.03)


@pytest.mark.parametrize(
    "document",
    [
        image(L.Conv2d(6, 2, 2, groups=2), L.ConvTranspose2d(3), L.BatchNorm2d()),
        sequence(L.Conv1d(), L.RNN(num_layers=2, bidirectional=True), L.GRU()),
        sequence(L.TransformerEncoder(), L.Block("Transformer block", 2)),
        sequence(L.AvgPool1d(), L.Transformer(), skip=2),
        sequence(L.AvgPool1d(), L.TransformerDecoder(), skip=2),
    ],
)
def test_multiply_adds_are_those_that_pytorch_counts(document):
    trainer = Trainer(document)
    net, x = load_script(trainer, torch)[1], torch.tensor(trainer.data.test()["x"][:1].numpy())
    math = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
    with math, FlopCounterMode(display=False) as counter:
        net(x)
    assert 2 * make_plan(document).cost.multiply_adds == counter.get_total_flops()
