import json
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import onnx
import onnxruntime
import pytest

import engine
from playground import layers as L
from playground.data import DataDescription, Source
from playground.data.source import ValueScale
from playground.errors import UserError
from playground.interop.onnx import build_model, serialization
from playground.interop.onnx.names import value_names
from playground.model import edits
from playground.model.document import Document
from playground.model.planning.planner import make_plan
from playground.project import examples
from playground.training.network import OutputRecorder
from playground.training.trainer import Trainer
from tests.playground import documents
from tests.playground.documents import chain, classifier, network, renamed
from tests.playground.general_cases import ALL_LAYERS
from tests.playground.layer_cases import CASES, DIGITS, around, flat, image, sequence

TOLERANCE = 2e-5
"""The allowed difference, as a fraction of the largest expected value, or of 1 if larger."""


@dataclass(frozen=True)
class DescribedSource(Source):
    """A data source that has a description but is never loaded."""

    kind = "described"
    description: DataDescription = None

    def describe(self):
        return self.description

    def load(self):
        raise NotImplementedError


def source_of_shape(*shape, **fields):
    return DescribedSource(DataDescription("Shaped", "", shape, (1,), (), 8, 8, **fields))


def network_on(shape, *layers, **options):
    return around(source_of_shape(*shape), *layers, end=[L.Flatten(), L.Linear(1)], **options)


def randomized_trainer(document):
    """A trainer in which no weight or running statistic is 0 or 1, and no two layers are alike."""
    trainer, random = Trainer(document), np.random.default_rng(0)
    for name, tensor in trainer.runtime.net.state_dict().items():
        if tensor.is_floating_point():
            if name.endswith("running_var"):
                values = random.uniform(0.5, 2, tensor.shape)
            elif tensor.dim() > 1:
                values = random.normal(0, tensor[0].numel() ** -0.5, tensor.shape)
            else:
                values = tensor.numpy() + random.normal(0, 0.3, tensor.shape)
            tensor.copy_(engine.tensor(values.astype(np.float32)))
    return trainer


def batch(data, size):
    random, shape = np.random.default_rng(size), (size, *data.input_shape)
    if data.tokens:
        return random.integers(len(data.tokens), size=shape)
    return random.standard_normal(shape, np.float32)


def exported(trainer):
    return onnx.load_from_string(build_model(trainer.plan, trainer.runtime.weights()))


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def assert_close(actual, expected, name):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), name
    assert np.abs(actual - expected).max() <= TOLERANCE * max(1, np.abs(expected).max()), name


def assert_same_network(document):
    trainer = randomized_trainer(document)
    plan, model = trainer.plan, exported(trainer)
    onnx.checker.check_model(model, full_check=True)
    # Run it unchanged first, because the runtime does not fuse nodes whose outputs are requested.
    runtime = session(model)
    for size in (1, 3):
        x = batch(plan.data, size)
        outputs = trainer.runtime.node_outputs({"x": engine.tensor(x)})
        assert_close(
            *runtime.run(["output"], {"input": x}), outputs[plan.head.port].numpy(), "output"
        )

    names, recorder = value_names(plan), OutputRecorder()
    with trainer.runtime.inspecting():
        trainer.runtime.run(plan.program.inference, {"x": engine.tensor(x)}, None, recorder)
    passive = L.Block | L.Input
    assert list(names) == [
        x for x in recorder.outputs if not isinstance(plan.nodes[x[0]].layer, passive)
    ]
    assert len(set(names.values())) == len(names)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names.values())
    values = session(model).run(list(names.values()), {"input": x})
    for (port, name), value in zip(names.items(), values, strict=True):
        assert_close(value, recorder.outputs[port].detach().numpy(), name)


def transformer(**settings):
    """A causal Transformer whose source and target differ in length."""
    return sequence(L.AvgPool1d(), L.Transformer(2, causal=True, **settings), skip=2)


OBLONG = (4, 6, 9)
MORE_CASES = {
    "nested blocks": documents.nested(),
    "axes left in order": flat(L.Permute(), L.Linear(3), L.Permute()),
    "batch norm after a MatMul": sequence(L.Linear(4, False), L.Dropout(), L.BatchNorm1d()),
    "batch norm after uneven windows": network_on(OBLONG, L.AdaptiveAvgPool2d(4), L.BatchNorm2d()),
    "ids rearranged": around(
        DIGITS, L.Unflatten("2, 2"), L.Permute(), L.Identity(), L.Reshape("1, 4"), L.LastStep(),
        L.Flatten(), L.Embedding(6),
    ),
    "replicate padding": network_on(OBLONG, L.Conv2d(3, padding=7, padding_mode="replicate")),
    "circular padding": network_on(OBLONG, L.Conv2d(3, padding=6, padding_mode="circular")),
    "1-D circular padding": network_on((5, 3), L.Conv1d(3, padding=2, padding_mode="circular")),
    "output padding past the stride": network_on(
        OBLONG, L.ConvTranspose2d(2, 3, 1, 1, dilation=3, output_padding=2)
    ),
    "1-D output padding past the stride": network_on(
        (5, 3), L.ConvTranspose1d(2, 2, 2, 0, dilation=4, output_padding=3)
    ),
    "zeros before a max pool": network_on(OBLONG, L.ZeroPad2d(1), L.MaxPool2d(2)),
    "wide zeros before a pool": network_on(OBLONG, L.ZeroPad2d(3), L.AvgPool2d(2)),
    "windows that divide": network_on(OBLONG, L.AdaptiveAvgPool2d(3)),
    "windows that do not divide": network_on(OBLONG, L.AdaptiveAvgPool2d(4)),
    "more windows than pixels": network_on(OBLONG, L.AdaptiveAvgPool2d(11)),
    "nearest": network_on(OBLONG, L.Upsample(3)),
    "nearest with rounding": network_on((1, 3, 4), L.Upsample(41)),
    "shared slope": image(L.PReLU()),
    "plain softplus": flat(L.Softplus()),
    "steep softplus": flat(L.Softplus(1000)),
    "whole numbers as settings": flat(L.LeakyReLU(2), L.ELU(1), L.LayerNorm(1)),
    "broadcast in both inputs": network_on((1, 5), L.Permute(), L.Add(), skip=1),
    "biased stacks": sequence(
        L.RNN(4, num_layers=2), L.GRU(4, bidirectional=True), L.LSTM(4, bidirectional=True)
    ),
    "tanh cell": flat(L.RNNCell(8), skip=3),
    "causal with a context": sequence(L.Linear(8), L.MultiheadAttention(causal=True), skip=2),
    "transformer": transformer(),
    "transformer with norms first": transformer(norm_first=True),
}  # fmt: skip


def test_the_cases_cover_every_layer_in_the_catalogue():
    structure = L.Loss | L.Input | L.Output | L.Block
    layers = {kind for kind in L.CATALOGUE.values() if not issubclass(kind, structure)}
    # `test_verification.py` runs the general cases, with their further inputs.
    assert layers <= {type(layer) for layer in ALL_LAYERS}


@pytest.mark.parametrize("name", [*CASES, *MORE_CASES])
def test_every_layer_gives_the_apps_values(name):
    assert_same_network((CASES | MORE_CASES)[name])


@pytest.mark.parametrize(
    "name", [x for x in examples.names() if make_plan(examples.load(x)).program.is_plain]
)
def test_every_plain_example_gives_the_apps_values(name):
    assert_same_network(examples.load(name))


@pytest.mark.parametrize(
    ("document", "op_type"),
    [
        (sequence(L.Conv1d(3)), "Conv"),
        (image(L.ConvTranspose2d(2)), "ConvTranspose"),
        (image(L.MaxPool2d()), "MaxPool"),
        (sequence(L.AvgPool1d()), "AveragePool"),
        (image(L.AdaptiveAvgPool2d(1)), "GlobalAveragePool"),
        (image(L.BatchNorm2d()), "BatchNormalization"),
        (image(L.LayerNorm()), "LayerNormalization"),
        (image(L.GroupNorm()), "InstanceNormalization"),
        (image(L.Upsample(2)), "Resize"),
        (image(L.Upsample(2, "bilinear")), "Resize"),
        (image(L.ReflectionPad2d(2)), "Pad"),
        (flat(L.GELU()), "Gelu"),
        (flat(), "Gemm"),
        (sequence(L.LSTM()), "LSTM"),
        (sequence(L.RNN()), "RNN"),
        (flat(L.GRUCell()), "GRU"),
    ],
)
def test_what_onnx_has_natively_stays_native_and_needs_no_computed_shape(document, op_type):
    op_types = [node.op_type for node in exported(Trainer(document)).graph.node]
    assert op_type in op_types
    assert not {"Shape", "Expand"} & set(op_types)


def test_a_network_that_is_only_an_input_returns_it():
    # The weights that the planner asks for belong to a second loss, which is no head.
    graph = network(
        x=L.Input(), loss=L.MSELoss("input"), w=L.Parameter(), decay=L.FormulaLoss("w ** 2")
    )
    plan = make_plan(Document(graph))
    model, x = (
        onnx.load_from_string(build_model(plan, {"w": np.ones(1)})),
        batch(plan.data, 2),
    )
    onnx.checker.check_model(model, full_check=True)
    assert np.array_equal(*session(model).run(["output"], {"input": x}), x)
    assert value_names(plan) == {}


def with_names(document, *names):
    """Rename the layers. The Input is renamed first, so that a layer can take its name."""
    return renamed(replace(document, graph=edits.rename(document.graph, 1, "samples")), *names)


@pytest.mark.parametrize(
    "names",
    [
        ("input", "output", "batch", "output (layer)"),
        ("output", "output_", "größe", "2 fc"),
        ("fc", "fc.weight", "fc/Gemm", "fc_weight"),
        ("class", "forward", 'a "quote"\nand a line', "\ud800"),
        ("ﬁ", "fi", "!", "?"),
    ],
)
def test_any_names_give_the_same_network(names):
    layers = L.Linear(4), L.SiLU(), L.Linear(4), L.Tanh()
    assert_same_network(with_names(network_on((3,), *layers), *names))


def test_the_last_layer_may_be_called_output():
    assert_same_network(with_names(classifier(), "input", "output"))


def test_values_are_named_after_layers_and_weights_keep_their_keys():
    blocks = {"unit": chain(L.Input(), L.Conv2d(2), L.BatchNorm2d(), L.Output())}
    trainer = Trainer(classifier(L.Block("unit", 2), blocks=blocks))
    graph = exported(trainer).graph
    layers = ["block1.0.conv1", "block1.0.bn1", "block1.1.conv1", "block1.1.bn1", "flatten", "fc1"]
    assert list(value_names(trainer.plan).values()) == layers
    assert [node.name for node in graph.node] == [*layers, "output"]
    keys = {key for key in trainer.runtime.weights() if not key.endswith("num_batches_tracked")}
    assert {item.name for item in graph.initializer} == keys


def test_a_layers_inner_nodes_are_named_after_its_modules():
    graph = exported(Trainer(sequence(L.TransformerEncoderLayer()))).graph
    assert "encoder1/self_attn/Softmax" in [node.name for node in graph.node]


@pytest.mark.parametrize(
    ("document", "input_type", "output_shape"),
    [
        (classifier(), ("tensor(float)", ["batch", 1, 28, 28]), ["batch", 10]),
        (around(DIGITS, L.Embedding(10)), ("tensor(int64)", ["batch", 4]), ["batch", 4, 10]),
    ],
)
def test_there_is_one_input_and_one_output_for_any_batch(document, input_type, output_shape):
    runtime = session(exported(Trainer(document)))
    assert [(x.name, x.type, x.shape) for x in runtime.get_inputs()] == [("input", *input_type)]
    assert [(y.name, y.shape) for y in runtime.get_outputs()] == [("output", output_shape)]


def test_the_versions_are_pinned():
    model = exported(Trainer(classifier()))
    assert [(item.domain, item.version) for item in model.opset_import] == [("", 20)]
    assert model.ir_version == 9


def metadata(document):
    return {item.key: json.loads(item.value) for item in exported(Trainer(document)).metadata_props}


def test_the_metadata_says_how_to_prepare_inputs_and_read_outputs():
    name = 'größe "in"\ncm'
    data = source_of_shape(3, mean=2.0, std=4.0, target_scales=(ValueScale(name, 170.0, 9.5),))
    assert metadata(around(data, L.Linear(1))) == {
        "input": {"mean": 2.0, "std": 4.0},
        "targets": [{"name": name, "mean": 170.0, "std": 9.5}],
    }
    assert metadata(examples.load("penguins"))["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    digits = list("0123456789")
    assert metadata(around(DIGITS, L.Embedding(10))) == {"tokens": digits, "classes": digits}


def test_an_unfinished_network_is_refused_with_its_problems():
    plan = make_plan(Document(chain(L.Input(), L.Linear(10), L.CrossEntropyLoss())))
    with pytest.raises(UserError, match=r"not finished.*Insert Flatten"):
        build_model(plan, {})


def test_a_model_too_large_for_one_file_is_refused():
    plan = make_plan(classifier())
    huge = np.broadcast_to(np.float32(0), (2**15, 2**14))
    with pytest.raises(UserError, match=r"at most 2 GB.*needs 2\.00 GB"):
        build_model(plan, {"fc1.weight": huge, "fc1.bias": np.zeros(10)})


def test_the_size_of_a_model_is_never_underestimated(monkeypatch):
    trainer = Trainer(transformer())
    size = len(build_model(trainer.plan, trainer.runtime.weights()))
    monkeypatch.setattr(serialization, "MAX_BYTES", size - 1)
    with pytest.raises(UserError, match="at most 2 GB"):
        build_model(trainer.plan, trainer.runtime.weights())


WITHOUT_ONNX = """
import sys
sys.modules["onnx"] = None
from playground.errors import UserError
from playground.interop.onnx import build_model
from playground.interop.onnx.names import value_names
from playground.model.planning.planner import make_plan
from playground.project import examples

plan = make_plan(examples.load("lenet-fashion"))
print(*value_names(plan).values())
try:
    build_model(plan, {})
except UserError as error:
    print(error)
"""


@pytest.mark.slow
def test_without_the_package_it_still_names_values_and_says_what_to_install():
    command = [sys.executable, "-c", WITHOUT_ONNX]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.startswith("conv1 ")
    assert "pip install 'network-playground[onnx]'" in printed
