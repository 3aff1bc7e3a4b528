"""A small finished network around every layer in the catalogue, with no setting at its default."""

from dataclasses import dataclass, replace

import numpy as np

from playground import layers as L
from playground.data import (
    AddingTask,
    DataArrays,
    DataDescription,
    RandomImage,
    ReversingTask,
    Source,
)
from playground.model import edits
from playground.model.document import Document, Port, TrainingSettings
from playground.model.optimizers import SGD
from playground.model.planning.planner import make_plan
from playground.model.presets.builtin_blocks import BUILTIN_BLOCKS
from tests.playground.documents import chain

SEQUENCES, DIGITS = AddingTask(length=6, size=8), ReversingTask(length=4, size=8)


@dataclass(frozen=True)
class YesOrNo(Source):
    """Two classes, with inputs from 0 to 1."""

    kind = "yes-or-no"

    def describe(self):
        return DataDescription("Yes or no", "", (3,), (), ("no", "yes"), 8, 8, has_unit_range=True)

    def load(self):
        x = np.random.default_rng(0).random((8, 3), np.float32)
        return DataArrays(x, np.arange(8) % 2, x, np.arange(8) % 2)


def repaired(document):
    """Repair every error, as a user does by clicking the first until none is left."""
    for _ in range(10):
        problems = [p for p in make_plan(document).problems if p.blocking]
        if not problems:
            return document
        assert problems[0].repair, problems[0].message
        document = problems[0].repair.apply(document)
    raise AssertionError("The repairs never end.")


def around(data, *layers, end=(), loss=None, skip=None):
    """A repaired chain. With `skip`, the node of that id feeds the last layer's further inputs."""
    graph = chain(L.Input(), *layers, *end, *([loss] if loss else []))
    for name in layers[-1].required_inputs[1:] or layers[-1].inputs[1:2] if skip else ():
        graph = edits.connect(graph, Port(skip, "output"), Port(len(layers) + 1, name))
    blocks = {block.name: block.body for block in BUILTIN_BLOCKS}
    return repaired(Document(graph, blocks, data, SGD(0.002), TrainingSettings(batch_size=8)))


def image(*layers, **options):
    return around(RandomImage(), L.Conv2d(4, 5, 3), *layers, **options)


def sequence(*layers, **options):
    return around(SEQUENCES, L.Linear(8), L.Tanh(), *layers, **options)


def flat(*layers, **options):
    return around(
        SEQUENCES,
        L.Flatten(),
        L.Linear(8),
        L.Tanh(),
        *layers,
        end=[L.Flatten(), L.Linear(1)],
        **options,
    )


def digits(*layers, loss):
    return around(DIGITS, L.Embedding(6), L.Linear(10), *layers, loss=loss)


def _cases():
    yield flat(
        L.Linear(2), L.Tanh(), L.Linear(3, initial_weights="1, -0.5; 0 2; .25 1e-2"), L.Tanh()
    )
    for kind_2d, kind_1d, settings in (
        (L.Conv2d, L.Conv1d, (6, 2, 2, 1, False, 2, 2, "reflect")),
        (L.ConvTranspose2d, L.ConvTranspose1d, (6, 3, 3, 2, False, 2, 2, 1)),
        (L.MaxPool2d, L.MaxPool1d, (3, 2, 1)),
        (L.AvgPool2d, L.AvgPool1d, (3, 1, 1)),
        (L.AdaptiveAvgPool2d, L.AdaptiveAvgPool1d, (4,)),
        (L.BatchNorm2d, L.BatchNorm1d, (0.01, False, 0.3)),
    ):
        yield image(kind_2d(*settings))
        yield sequence(kind_1d(*settings))
    for layer in (
        L.ReLU(), L.LeakyReLU(0.2), L.PReLU(0.1, False), L.ELU(0.5), L.GELU("tanh"), L.SiLU(),
        L.Softplus(2.0), L.Sigmoid(), L.Softmax(), L.LogSoftmax(), L.LayerNorm(), L.RMSNorm(),
        L.GroupNorm(num_groups=4), L.Dropout(0.3), L.Identity(), L.Reshape("2, -1"), L.Permute(),
        L.Mean(), L.Silence("1, 3"), L.ReLU6(), L.Hardswish(), L.Mish(),
        L.Formula(), L.Formula("x * tanh(a * x) - abs(x - b) / 3", "a=0.5, b=-1"), L.Slice("1::2"),
        L.IndexSelect("3, 0, 0, 2"),
    ):  # fmt: skip
        yield from (image(layer), sequence(layer), flat(layer))
    for layer in (
        L.Conv2d(None, 3, padding=None), L.BatchNorm2d(), L.Dropout2d(0.3), L.ZeroPad2d(2),
        L.Upsample(3, "bilinear"), L.ReflectionPad2d(2), L.ReplicationPad2d(2), L.CircularPad2d(2),
        L.Softmax(2), L.LogSoftmax(3), L.Permute("2, 3, 1"), L.Mean(3), L.LayerNorm(0.1, False),
        L.RMSNorm(0.1, False), L.GroupNorm(0.1, False), L.Block("Residual", 3), L.Slice("-1", 2),
    ):  # fmt: skip
        yield image(layer)
    attention = {"dropout": 0.2, "causal": True, "bias": False}
    transformer = attention | {
        "nhead": 2,
        "dim_feedforward": 5,
        "activation": "gelu",
        "norm_first": True,
        "layer_norm_eps": 1e-3,
    }
    stateful = {"hidden_size": 5, "bias": False}
    recurrent = stateful | {"num_layers": 2, "dropout": 0.2, "bidirectional": True}
    for layer in (
        L.Linear(3, False), L.LastStep(), L.Unflatten("2, -1"), L.LearnedPositions(), L.LSTM(),
        L.SinusoidalPositions(), L.RNN(nonlinearity="relu", **recurrent), L.GRU(**recurrent),
        L.LSTM(**recurrent), L.MultiheadAttention(2, **attention), L.TransformerEncoderLayer(),
        L.TransformerEncoderLayer(**transformer), L.TransformerEncoder(num_layers=3, **transformer),
        L.Block("Transformer block"), L.ClassToken(), L.Slice(), L.Split(sizes="1, 5", dim=1),
    ):  # fmt: skip
        yield sequence(layer)
    for layer in (
        L.CrossAttention(2, dropout=0.2, bias=False),
        L.MultiheadAttention(),
        L.TransformerDecoderLayer(**transformer),
        L.TransformerDecoder(num_layers=3, **transformer),
        L.Transformer(num_layers=1, **transformer),
    ):
        yield sequence(L.AvgPool1d(), layer, skip=2)
    for cell in (
        L.RNNCell(nonlinearity="relu", **stateful),
        L.GRUCell(**stateful),
        L.LSTMCell(**stateful),
    ):
        yield flat(cell)
        yield flat(replace(cell, hidden_size=8, bias=True), skip=3)
    for merge in (L.Add(), L.Multiply(), L.Concat(), L.Concat(2)):
        yield image(L.Tanh(), merge, skip=2)
    yield image(L.AdaptiveAvgPool2d(), L.Multiply(), skip=2)
    yield flat(L.BatchNorm1d())
    yield flat(L.BatchNorm1d(update_statistics="never"))
    yield image(L.BatchNorm2d(frozen=True), L.BatchNorm2d(frozen=True, update_statistics="always"))
    yield flat(L.Detach(), L.Add(), skip=3)
    yield flat(L.Tanh(), L.MatMul(), skip=3)
    yield sequence(L.Permute(), L.MatMul(), skip=2)
    yield sequence(L.MatMul(transpose=True), skip=2)
    yield sequence(L.CrossAttention(causal=True), skip=2)
    yield image(L.Tanh(), L.Formula("where(a > b, a, max(b, 0.1) ** 2) + mean(a * b)"), skip=2)
    yield around(DIGITS, L.Permute(), L.Embedding(6, 3))
    yield around(DIGITS, L.Embedding(8), L.MaskedMean(3), end=[L.Reshape("4, 2")], skip=1)
    yield sequence(L.WindowNorm(0.01))
    yield sequence(L.Flatten(), L.Linear(2), L.WindowDenorm(0.01), skip=3)
    for target in ("labels", "input"):
        yield digits(loss=L.CrossEntropyLoss(target, 0.1))
        yield digits(L.LogSoftmax(), loss=L.NLLLoss(target))
        yield digits(L.LogSoftmax(), loss=L.KLDivLoss(target))
        yield digits(loss=L.MSELoss(target))
        for loss in (L.MSELoss, L.L1Loss):
            yield sequence(loss=loss(target))
        for loss in (L.SmoothL1Loss, L.HuberLoss):
            yield sequence(loss=loss(target, 0.3))
        for loss in (L.BCEWithLogitsLoss, L.BCELoss):
            yield around(YesOrNo(), L.Linear(), loss=loss(target))
    yield around(YesOrNo(), L.Linear(2), loss=L.BCEWithLogitsLoss())
    weighted = {"coefficient": 0.3, "summed": True}
    yield digits(loss=L.CrossEntropyLoss(**weighted))
    for loss in (L.NLLLoss, L.KLDivLoss):
        yield digits(L.LogSoftmax(), loss=loss(**weighted))
    for loss in (L.MSELoss, L.L1Loss, L.SmoothL1Loss, L.HuberLoss):
        yield sequence(loss=loss("input", **weighted))
    for loss in (L.BCEWithLogitsLoss, L.BCELoss):
        yield around(YesOrNo(), L.Linear(), loss=loss("input", **weighted))
        yield around(YesOrNo(), L.Linear(), loss=loss(pos_weight="3"))
        yield around(YesOrNo(), L.Linear(), loss=loss("input", pos_weight="3, 0.5, 1"))
    weights = ", ".join(f"{0.5 + index}" for index in range(len(DIGITS.describe().classes)))
    yield digits(loss=L.CrossEntropyLoss(weight=weights))
    yield digits(loss=L.CrossEntropyLoss(label_smoothing=0.1, weight=weights, **weighted))
    yield digits(L.LogSoftmax(), loss=L.NLLLoss(weight=weights))


def _rare_cases():
    """The layers and settings that imported models need, and few drawn ones."""
    widths = {"kernel_width": 2, "stride_width": 1, "padding_width": 0}
    for layer in (
        L.Conv2d(3, 3, 2, 1, **widths), L.Conv2d(3, 1, padding=None, kernel_width=5),
        L.ConvTranspose2d(3, 3, **widths), L.MaxPool2d(3, 2, 1, ceil_mode=True, **widths),
        L.AvgPool2d(3, 2, 1, **widths), L.AvgPool2d(3, 2, 1, count_include_pad=False),
        L.AvgPool2d(3, 2, 1, ceil_mode=True), L.AdaptiveAvgPool2d(1, output_width=3),
        L.AdaptiveMaxPool2d(3, output_width=2), L.Max(2),
        L.Rearrange("2, 2, -1", "2, 1, 3", "4, 2, -1"),
        L.Pad("0, 1, 2, -1, 1, 0", value=0.5), L.Pad("2, 0", "reflect"),
        L.Upsample(mode="bilinear", align_corners=True), L.Upsample(size="11, 5"),
    ):  # fmt: skip
        yield image(layer)
    for layer in (
        L.MaxPool1d(3, 2, ceil_mode=True),
        L.AvgPool1d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        L.AdaptiveMaxPool1d(4), L.Max(), L.LayerNorm(bias=False), L.DropPath(0.3),
        L.Pad("0, 0, 2, 1", "circular"), L.LearnedPositions(max_length=9),
        L.Embedding(8, num_embeddings=5, decodes=True),
    ):  # fmt: skip
        yield sequence(layer)
    for layer in (L.Max(), L.Rearrange(), L.Pad("1, 2", "replicate")):
        yield flat(layer)
    yield around(DIGITS, L.Embedding(6, num_embeddings=14))
    yield image(L.CausalMask(), L.Softmax(3), L.IndexSelect("1, 1, 0", 3))
    yield sequence(L.Permute(), L.Pad("0, 0, 2, 1", "reflect"), L.Permute())
    yield sequence(L.AvgPool1d(), L.ScaledDotProductAttention(True, 0.2, 0.7), skip=2)
    yield image(L.Tanh(), L.ScaledDotProductAttention(), skip=2)


def _initialized_and_frozen(documents):
    """For each kind that has parameters, its first case with `init` and `frozen` changed."""
    done = set()
    for document in documents:
        for node in document.graph.nodes:
            shapes = make_plan(document).nodes[(node.id,)].parameter_shapes
            if (
                shapes
                and type(node.layer) not in done
                and len(make_plan(document).parameters) > len(shapes)
            ):
                done.add(type(node.layer))
                init = {"init": "normal"} if "init" in node.layer.values() else {}
                changed = replace(node.layer, **init, frozen=True)
                yield replace(document, graph=edits.set_layer(document.graph, node.id, changed))


def _title(document):
    names = [node.layer.kind for node in document.graph.nodes[1:]]
    return "-".join(names)


_DOCUMENTS = [*_cases(), *_rare_cases()]
_DOCUMENTS += _initialized_and_frozen(_DOCUMENTS[:])
CASES = {f"{number} {_title(case)}": case for number, case in enumerate(_DOCUMENTS)}
