"""An ONNX file becomes an engine module with the original's results, names and submodules."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import engine
from playground import layers as L
from playground.interop.importing.onnx.reader import read_model
from playground.interop.importing.records import ImportRequest
from playground.interop.importing.sources import import_source
from playground.interop.onnx import build_model
from playground.model.planning.planner import make_plan
from playground.project import examples
from tests.playground.interop.test_onnx import batch, randomized_trainer
from tests.playground.layer_cases import flat, image, sequence

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::UserWarning", "ignore::torch.jit.TracerWarning"
)


class Net(nn.Module):
    """A model made of a function and its members."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def residual():
    members = {"conv": nn.Conv2d(4, 4, 3, padding=1, bias=False), "bn": nn.BatchNorm2d(4)}
    return Net(lambda m, x: F.relu(m.bn(m.conv(x)) + x), **members)


def cnn():
    return Net(
        lambda m, x: m.fc(m.body(F.max_pool2d(m.stem(x), 2)).view(x.size(0), -1)),
        stem=nn.Conv2d(2, 4, 2, padding="same"),
        body=nn.Sequential(residual(), residual()),
        fc=nn.Linear(36, 3),
    )


def language_model():
    def attend(m, x):
        q, k, v = (y.view(len(x), 5, 2, 4).transpose(1, 2) for y in m.qkv(m.ln(x)).split(8, 2))
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return x + F.gelu(y.transpose(1, 2).reshape(x.shape))

    block = Net(attend, ln=nn.LayerNorm(8), qkv=nn.Linear(8, 24, bias=False))
    body = nn.ModuleDict({"wte": nn.Embedding(9, 8), "h": nn.ModuleList([block])})
    model = Net(lambda m, x: m.head(m.body.h[0](m.body.wte(x))), body=body, head=nn.Linear(8, 9))
    model.head.weight = body.wte.weight
    return model


def class_token():
    return Net(
        lambda m, x: m.encoder(torch.cat([m.token.expand(x.size(0), -1, -1), x], 1))[:, 0],
        token=nn.Parameter(torch.randn(1, 1, 8)),
        encoder=nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 6, batch_first=True), 2),
    )


def encoder_and_decoder():
    return Net(
        lambda m, x, y: m.decoder(y, m.encoder(x)[1])[0],
        encoder=nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True),
        decoder=nn.LSTM(2, 4, 2, batch_first=True, bidirectional=True),
    )


def twins():
    tower = nn.Sequential(nn.Linear(3, 4), nn.SiLU(), nn.Linear(4, 2))
    return Net(lambda m, x, y: (m.tower(x) - m.tower(y)).abs(), tower=tower)


def decoder():
    up = nn.ConvTranspose2d(2, 4, 3, 2, 1, 1)
    return nn.Sequential(up, nn.GroupNorm(2, 4), nn.PReLU(4), nn.Upsample(size=9, mode="bilinear"))


def last_state():
    gru = nn.GRU(3, 4, batch_first=True, bidirectional=True)
    return Net(lambda m, x: m.gru(x)[1].transpose(0, 1).reshape(x.size(0), -1), gru=gru)


MODELS = {
    "cnn": (cnn, (2, 6, 6)),
    "language model": (language_model, 5),
    "class token": (class_token, (4, 8)),
    "encoder and decoder": (encoder_and_decoder, (5, 3), (4, 2)),
    "twins": (twins, (3,), (3,)),
    "decoder": (decoder, (2, 3, 3)),
    "last state": (last_state, (5, 3)),
}
"""A function that makes each model, and its inputs: a sample's shape, or a number of ids."""


def samples(shapes, count):
    return tuple(
        torch.randint(9, (count, x)) if isinstance(x, int) else torch.randn(count, *x)
        for x in shapes
    )


def export(path, name, batch_size=None, **options):
    """Write one of `MODELS`, with a dynamic batch unless its size is given, and return it."""
    torch.manual_seed(0)
    make, *shapes = MODELS[name]
    model, names = make().eval(), [f"x{i}" for i in range(len(shapes))]
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and tensor.dim() == 1:
            tensor.uniform_(0.5, 1.5)
    options["dynamic_axes"] = {} if batch_size else {name: {0: "batch"} for name in names}
    inputs = samples(shapes, batch_size or 2)
    torch.onnx.export(model, inputs, path, input_names=names, dynamo=False, **options)
    return model


def arrays(module):
    return {key: value.numpy() for key, value in module.state_dict().items()}


def assert_same_state(actual, expected):
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_array_equal(actual[key], value, key, strict=True)


def called_modules(module, *shapes):
    """The name of each submodule that is called, in order."""
    names = []
    for name, part in module.named_modules():
        part.register_forward_pre_hook(lambda *_, name=name: names.append(name))
    module(*(engine.from_numpy(x.numpy()) for x in samples(shapes, 2)))
    return names[1:]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("batch_size", "opset"), [(1, 17), (None, 14), (4, 20)])
def test_an_export_of_pytorch_keeps_its_results_and_weights_at_any_batch_size(
    tmp_path, name, batch_size, opset
):
    path = tmp_path / "model.onnx"
    # Folding would merge BatchNorm into the convolution.
    original = export(
        path, name, batch_size, opset_version=opset, do_constant_folding=name != "cnn"
    )
    module = read_model(path).module
    inputs = samples(MODELS[name][1:], 5)
    actual = module(*(engine.from_numpy(x.numpy()) for x in inputs))
    np.testing.assert_allclose(actual.detach().numpy(), original(*inputs).detach(), atol=2e-5)
    assert_same_state(arrays(module), arrays(original))


@pytest.mark.parametrize(
    ("name", "cards"),
    [
        ("language model", {"Embedding", "LayerNorm", "ScaledDotProductAttention", "GELU"}),
        ("class token", {"Parameter", "MultiheadAttention", "LayerNorm"}),
        ("last state", {"GRU"}),
    ],
)
def test_a_file_becomes_a_document_with_the_original_s_layers(tmp_path, name, cards):
    original = export(path := tmp_path / "model.onnx", name, 1, opset_version=14)
    imported = import_source(ImportRequest(str(path)))
    assert cards <= {node.layer.kind for node in make_plan(imported.document).nodes.values()}
    assert_same_state(imported.weights, arrays(original))


def test_the_submodules_of_the_original_are_called(tmp_path):
    export(path := tmp_path / "model.onnx", "cnn", do_constant_folding=False)
    blocks = [f"body.{i}{part}" for i in range(2) for part in ("", ".conv", ".bn")]
    assert called_modules(read_model(path).module, (2, 6, 6)) == ["stem", "body", *blocks, "fc"]


def test_a_module_that_was_called_twice_is_one_module(tmp_path):
    export(path := tmp_path / "model.onnx", "twins")
    names = called_modules(read_model(path).module, (3,), (3,))
    assert names == ["tower", "tower.0", "tower.1", "tower.2"] * 2


def test_an_output_layer_is_tied_to_its_embedding_again(tmp_path):
    export(path := tmp_path / "model.onnx", "language model")
    module = read_model(path).module
    assert module.head.weight is module.body.wte.weight


def test_weights_that_are_only_equal_stay_apart(tmp_path):
    export(path := tmp_path / "model.onnx", "class token")
    first, second = read_model(path).module.encoder.layers.children()
    assert engine.equal(first.linear1.weight, second.linear1.weight)
    assert first.linear1.weight is not second.linear1.weight


def test_a_fixed_filter_is_frozen(tmp_path):
    kernel = torch.tensor([[[-1.0, 2.0, -1.0]]])
    model = Net(lambda m, x: m.fc(F.conv1d(x, kernel)), fc=nn.Linear(3, 2))
    torch.onnx.export(model, (torch.ones(1, 1, 5),), path := tmp_path / "m.onnx", dynamo=False)
    learns = {key: x.requires_grad for key, x in read_model(path).module.named_parameters()}
    assert learns == {"conv1.weight": False, "fc.weight": True, "fc.bias": True}


def test_a_convolution_with_batch_norm_merged_into_it_is_named_for_its_module(tmp_path):
    export(path := tmp_path / "model.onnx", "cnn", opset_version=11)
    model = read_model(path)
    modules = "stem", "body.0.conv", "body.1.conv", "fc"
    assert list(arrays(model.module)) == [f"{x}.{y}" for x in modules for y in ("weight", "bias")]
    assert "merged BatchNorm" in model.notes[-1]


@pytest.mark.parametrize("name", ["seq2seq-sort", "unet-shapes", "lstm-adding", "siamese"])
def test_an_example_s_export_becomes_a_document_with_its_inputs_and_weights(tmp_path, name):
    trainer = randomized_trainer(examples.load(name))
    weights = trainer.runtime.weights()
    (path := tmp_path / "model.onnx").write_bytes(build_model(trainer.plan, weights))
    imported = import_source(ImportRequest(str(path)))
    plan = make_plan(imported.document)
    assert_same_state(imported.weights, weights)
    assert plan.data.fields.keys() == trainer.plan.data.fields.keys()


OWN = {
    **{name: examples.load(name) for name in ("resnet-fashion", "vit-fashion", "counting")},
    "stack": sequence(L.GRU(3, num_layers=2, bidirectional=True)),
    "cell": flat(L.LSTMCell(3)),
    "uneven windows": image(L.AdaptiveAvgPool2d(3)),
    "attention": sequence(L.MultiheadAttention(2, causal=True)),
    "norms": image(L.GroupNorm(num_groups=2), L.SiLU(), L.BatchNorm2d(affine=False)),
}


@pytest.mark.parametrize("name", OWN)
def test_our_own_export_comes_back_with_its_state_dict(tmp_path, name):
    trainer = randomized_trainer(OWN[name])
    weights, x = trainer.runtime.weights(), engine.tensor(batch(trainer.plan.data, 2))
    (path := tmp_path / "model.onnx").write_bytes(build_model(trainer.plan, weights))
    module = read_model(path).module
    assert_same_state(arrays(module), weights)
    expected = trainer.runtime.node_outputs({"x": x})[trainer.plan.head.port]
    np.testing.assert_allclose(module(x).detach().numpy(), expected.numpy(), atol=1e-4)
