"""The layers and settings that imported models need, each against PyTorch code written by hand."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import engine
from playground import layers as L
from playground.errors import UserError
from playground.layers import helpers
from playground.model.planning.planner import make_plan
from playground.probes.attention import AttentionProbe
from playground.probes.base import ProbeContext
from playground.training.diagnostics.divergence import locate_in_forward
from playground.training.trainer import Trainer
from tests.playground.documents import id_of
from tests.playground.general_cases import GRAPHS, document
from tests.playground.interop.scripts import load_script
from tests.playground.interop.test_onnx import assert_same_network, exported, network_on, session
from tests.playground.layer_cases import SEQUENCES

IMAGE, SEQUENCE = (4, 7, 10), (7, 4)
IDS = L.TensorSpec((7,), L.ValueType.IDS, 10, "x")


def spec(shape):
    return shape if isinstance(shape, L.TensorSpec) else L.TensorSpec(shape, origin="x")


def context(layer, *shapes):
    specs = tuple(map(spec, shapes))
    call = layer.constructor(*specs)
    return L.ForwardContext(call and call.build(), helpers, specs)


def draw(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal((3, *shape), np.float32) for shape in shapes]


def along_steps(function):
    return lambda x: function(x.mT).mT


ONE_INPUT = [
    (L.Rearrange("2, 2, -1", "2, 1, 3", "4, 7, 10"), IMAGE, lambda x: F.channel_shuffle(x, 2)),
    (
        L.Rearrange("1, 2, 2, 7, 10", "1, 4, 2, 5, 3", "1, 14, -1"), IMAGE,
        lambda x: F.pixel_shuffle(x, 2),
    ),
    (L.Max(2), IMAGE, lambda x: x.amax(2)),
    (L.Max(), (5,), lambda x: x.amax(1, keepdim=True)),
    (L.MaxPool2d(3, 2, ceil_mode=True), IMAGE, lambda x: F.max_pool2d(x, 3, 2, ceil_mode=True)),
    (L.MaxPool2d(2, 3, 1, ceil_mode=True), IMAGE, lambda x: F.max_pool2d(x, 2, 3, 1, 1, True)),
    (L.MaxPool2d(8, 3, ceil_mode=True), IMAGE, lambda x: F.max_pool2d(x, 8, 3, ceil_mode=True)),
    (L.MaxPool2d(7, kernel_width=2), IMAGE, lambda x: F.max_pool2d(x, (7, 2))),
    (L.MaxPool2d(3, 2, kernel_width=1), IMAGE, lambda x: F.max_pool2d(x, (3, 1), 2)),
    (L.AvgPool2d(2, ceil_mode=True), IMAGE, lambda x: F.avg_pool2d(x, 2, ceil_mode=True)),
    (
        L.AvgPool2d(3, 2, 1, ceil_mode=True, stride_width=4, padding_width=0), IMAGE,
        lambda x: F.avg_pool2d(x, 3, (2, 4), (1, 0), True),
    ),
    (
        L.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False), IMAGE,
        lambda x: F.avg_pool2d(x, 3, 2, 1, True, False),
    ),
    (
        L.AvgPool1d(4, 3, 1, ceil_mode=True), SEQUENCE,
        along_steps(lambda x: F.avg_pool1d(x, 4, 3, 1, True)),
    ),
    (L.AdaptiveAvgPool2d(1, output_width=5), IMAGE, lambda x: F.adaptive_avg_pool2d(x, (1, 5))),
    (L.AdaptiveMaxPool2d(), IMAGE, lambda x: F.adaptive_max_pool2d(x, 1)),
    (L.AdaptiveMaxPool2d(7, output_width=2), IMAGE, lambda x: F.adaptive_max_pool2d(x, (7, 2))),
    (L.AdaptiveMaxPool2d(3), IMAGE, lambda x: F.adaptive_max_pool2d(x, 3)),
    (L.AdaptiveMaxPool1d(3), SEQUENCE, along_steps(lambda x: F.adaptive_max_pool1d(x, 3))),
    (L.Pad("0, 1, 2, -3", value=-2), IMAGE, lambda x: F.pad(x, (0, 1, 2, -3), value=-2)),
    (L.Pad("0, 0, 0, 0, 2, 2"), IMAGE, lambda x: F.pad(x, (0, 0, 0, 0, 2, 2))),
    (L.Pad("3, 1", "replicate"), IMAGE, lambda x: F.pad(x, (3, 1, 0, 0), "replicate")),
    *(
        (
            L.Pad("0, 0, 2, 1", mode), SEQUENCE,
            along_steps(lambda x, mode=mode: F.pad(x, (2, 1), mode)),
        )
        for mode in ("reflect", "replicate", "circular")
    ),
    (L.Upsample(size="9, 4"), IMAGE, lambda x: F.interpolate(x, (9, 4))),
    (L.Upsample(align_corners=True), IMAGE, lambda x: F.interpolate(x, scale_factor=2)),
    (
        L.Upsample(mode="bilinear", align_corners=True, size="9, 13"), IMAGE,
        lambda x: F.interpolate(x, (9, 13), mode="bilinear", align_corners=True),
    ),
    (L.LayerNorm(bias=False), SEQUENCE, lambda x, w: F.layer_norm(x, (4,), w)),
    (L.LearnedPositions(max_length=9), SEQUENCE, lambda x, w: x + F.embedding(torch.arange(7), w)),
    (L.Embedding(4, num_embeddings=9, decodes=True), SEQUENCE, lambda x, w: x @ w.T),
    (L.Conv2d(2, 3, kernel_width=300), (1, 5, 300), F.conv2d),
    (
        L.Conv2d(2, 1, padding=None, dilation=2, kernel_width=5), IMAGE,
        lambda x, w, b: F.conv2d(x, w, b, padding="same", dilation=2),
    ),
    (
        L.Conv2d(2, 3, 2, 1, stride_width=1, padding_width=0), IMAGE,
        lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 0)),
    ),
    (
        L.ConvTranspose2d(2, output_padding=1, kernel_width=1, stride_width=3, padding_width=0),
        IMAGE, lambda x, w, b: F.conv_transpose2d(x, w, b, (2, 3), (1, 0), 1),
    ),
]  # fmt: skip
each_layer = pytest.mark.parametrize(
    ("layer", "shape", "reference"), ONE_INPUT, ids=[case[0].caption() for case in ONE_INPUT]
)


@each_layer
def test_values_gradients_and_planned_shapes_are_pytorchs(layer, shape, reference):
    ctx, (x,) = context(layer, shape), draw(shape)
    named = dict(ctx.module.named_parameters()) if ctx.module else {}
    assert {name: x.shape for name, x in named.items()} == layer.parameter_shapes(spec(shape))
    ours = [engine.tensor(x, requires_grad=True), *named.values()]
    theirs = [torch.tensor(x.detach().numpy(), requires_grad=True) for x in ours]
    y, expected = layer.forward(ctx, ours[0]), reference(*theirs)
    assert layer.output_shape(spec(shape)) == expected.shape[1:]
    np.testing.assert_allclose(y.detach().numpy(), expected.detach(), atol=1e-5)
    (y**3).sum().backward()
    (expected**3).sum().backward()
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a.grad.numpy(), b.grad, 1e-4, 1e-3)


@each_layer
def test_onnx_gives_the_same_values(layer, shape, reference):
    assert_same_network(network_on(shape, layer))


@pytest.mark.parametrize("heads", [(), (2,)])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("scale", [None, 0.3])
def test_attention_is_the_softmax_of_masked_scores_times_the_values(heads, causal, scale):
    shapes = (*heads, 4, 6), (*heads, 5, 6), (*heads, 5, 2)
    *arrays, mask = draw(*shapes, (*[1] * len(heads), 1, 5))
    layer = L.ScaledDotProductAttention(causal, 0.5, scale)
    ctx = context(layer, *shapes)._replace(keywords={"mask": engine.tensor(mask)})
    q, k, v = map(torch.tensor, arrays)
    scores = q @ k.mT * (scale or 6**-0.5) + torch.tensor(mask)
    if causal:
        scores = scores.masked_fill(torch.arange(5) > torch.arange(4)[:, None], -torch.inf)
    expected = scores.softmax(-1) @ v
    assert layer.output_shape(*ctx.inputs) == expected.shape[1:]
    assert not np.allclose(layer.forward(ctx, *map(engine.tensor, arrays)).numpy(), expected)
    ctx.module.eval()
    y = layer.forward(ctx, *map(engine.tensor, arrays))
    np.testing.assert_allclose(y.numpy(), expected, atol=1e-5)


def test_bare_attention_has_maps():
    trainer = Trainer(case := GRAPHS["tied language model"])
    maps = AttentionProbe((id_of(case, "attention"),)).compute(ProbeContext(trainer))
    weights = {name: torch.tensor(x) for name, x in trainer.runtime.weights().items()}
    x = weights["embed.weight"][trainer.data.test([0])["x"][0].tolist()]
    mask = next(x for name, x in weights.items() if name.startswith("bias"))
    scores = x @ x.T / 8**0.5 + mask + torch.full((4, 4), -torch.inf).triu(1)
    (stack,) = maps.values()
    np.testing.assert_allclose(stack.heads[0].values, scores.softmax(-1), atol=1e-6)


def test_a_tied_decoder_adds_no_parameters():
    plan = make_plan(GRAPHS["tied language model"])
    assert [x.shape for x in plan.parameters if x.name.startswith(("embed", "head"))] == [(10, 8)]


def test_drop_path_drops_whole_samples_and_scales_the_rest():
    engine.manual_seed(0)
    layer, x = L.DropPath(0.25), engine.ones(400, 2, 3)
    ctx = context(layer, (2, 3))
    rows = [tuple(row) for row in layer.forward(ctx, x).flatten(1).numpy().round(3)]
    assert set(rows) == {(0,) * 6, (np.float32(1.333),) * 6}
    assert 70 < rows.count((0,) * 6) < 130
    ctx.module.eval()
    assert layer.forward(ctx, x).equal(x)


def test_a_constant_tensor_keeps_every_bit_of_its_most_numbers():
    bits = np.random.default_rng(0).integers(2**32, size=(256, 256), dtype=np.uint32)
    sample = np.nan_to_num(bits.view(np.float32))
    sample[0, :6] = np.inf, -np.inf, -0.0, np.finfo(np.float32).min, 1e-45, 16777216
    sample[1, 0] = np.uint32(0x15AE43FD).view(np.float32)  # Its shortest text rounds twice.
    layer = L.ConstantTensor.of(sample)
    ctx = context(layer, (1,))
    assert layer.forward(ctx, 2).numpy().tobytes() == 2 * sample.tobytes()
    assert not ctx.module.state_dict()
    for numbers in (layer.numbers + ", 1", "nan", "1; 2", ""):
        with pytest.raises(UserError, match="up to 65,536 numbers"):
            L.ConstantTensor(numbers=numbers)


def test_constant_tensors_export_to_onnx_for_any_batch():
    trainer = Trainer(GRAPHS["constant tensors"])
    x = trainer.data.test()["x"]
    (y,) = session(exported(trainer)).run(["output"], {"input": x.numpy()})
    expected = load_script(trainer, torch)[1](torch.tensor(x.numpy()))
    np.testing.assert_allclose(y, expected.detach(), atol=1e-5)


def test_a_mask_is_not_blamed_for_a_divergence():
    case = document(
        SEQUENCES, x=L.Input(), fc=L.Linear(2), mask=L.ConstantTensor("1, 2", "0, -inf"),
        add=(L.Add(), "fc", "mask"), softmax=L.Softmax(), wrong=L.Formula("sqrt(x - 2)"),
        loss=L.MSELoss("input"),
    )  # fmt: skip
    trainer = Trainer(case)
    trace = ProbeContext(trainer).trace_sample(0).trace
    assert locate_in_forward([trace]) == ((id_of(case, "wrong"),), "in the output")


ATTENTION = L.ScaledDotProductAttention()
MISTAKES = [
    (L.Rearrange("3, -1"), [IMAGE], "cannot lay out 280 values", False),
    (L.Rearrange("2, 2, -1"), [IMAGE], "each axis from 1 to 3 once", True),
    (L.Embedding(num_embeddings=9), [IDS], "9 rows, but x gives 10 different tokens", True),
    (L.Embedding(4, decodes=True), [SEQUENCE], "set Rows", False),
    (L.Embedding(5, num_embeddings=9, decodes=True), [SEQUENCE], "vectors of 5 features", False),
    (L.LearnedPositions(max_length=6), [SEQUENCE], "vectors for 6 steps", True),
    (L.ConstantTensor("2, 2"), [(1,)], "has 3 values, but 2×2 needs 4", True),
    (L.ConstantTensor("1", "1e39"), [(1,)], "too large for float32", False),
    (L.Pad("1, 1, 1, 1"), [(5,)], "pads 2 axes", True),
    (L.Pad("-2, -2"), [SEQUENCE], "crops away all of axis 2", False),
    (L.Pad("-1, 0", "reflect"), [SEQUENCE], "cannot crop", True),
    (L.Pad("4, 0", "reflect"), [SEQUENCE], "at most 3 to each end of axis 2", True),
    (L.Conv2d(kernel_width=11, padding_width=0), [IMAGE], "3×11 kernel", True),
    (L.MaxPool2d(4, padding=2, kernel_width=2), [IMAGE], "at most half its kernel", True),
    (L.ConvTranspose2d(padding_width=11), [IMAGE], "cut away the whole", True),
    (ATTENTION, [(2, 4, 6), (3, 4, 6), (3, 4, 6)], "as many heads in its key", False),
    (ATTENTION, [(4, 6), (4, 5), (4, 6)], "as many features in its key", False),
    (ATTENTION, [(4, 6), (4, 6), (5, 6)], "a value for each key", False),
]


@pytest.mark.parametrize(("layer", "shapes", "words", "has_new_settings"), MISTAKES)
def test_a_mistake_is_named_and_any_new_settings_fit(layer, shapes, words, has_new_settings):
    specs = list(map(spec, shapes))
    with pytest.raises(L.ShapeError, match=words) as error:
        layer.output_shape(*specs)
    if has_new_settings:
        assert min(error.value.fix.layer.output_shape(*specs)) > 0


@pytest.mark.parametrize("mask", [(4, 5), (2, 5, 4), IDS])
def test_a_mask_must_be_numbers_that_fit_the_scores(mask):
    with pytest.raises(L.ShapeError, match="mask"):
        ATTENTION.check_keyword("mask", spec(mask), *map(spec, [(2, 4, 6), (2, 5, 6), (2, 5, 6)]))
