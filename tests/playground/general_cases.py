"""Small networks with several fields, outputs, losses or objectives, tied weights, or noise."""

from dataclasses import dataclass, replace

import numpy as np

from playground import layers as L
from playground.data import (
    DataArrays,
    DataDescription,
    DataField,
    DiscsAndSquares,
    Plane,
    SortingTask,
    Source,
)
from playground.model import blocks
from playground.model.document import Document, Objective, TrainingSettings
from playground.model.optimizers import SGD, Adam, RMSprop
from tests.playground.documents import id_of, network
from tests.playground.layer_cases import CASES, SEQUENCES

RING, DIGITS = Plane("ring", size=40), SortingTask(length=4, size=8)


@dataclass(frozen=True)
class Pairs(Source):
    """Two classes for pairs of vectors, with a scaled number and an id as further fields."""

    kind = "pairs"

    def describe(self):
        extras = DataField("other", (3,)), DataField("age", (1,), mean=40, std=10)
        extras += (DataField("class", (), ("a", "b", "c")),)
        return DataDescription("Pairs", "", (3,), (), ("no", "yes"), 16, 16, extra_fields=extras)

    def load(self):
        rng, labels = np.random.default_rng(0), np.arange(16)
        x, other = rng.standard_normal((2, 16, 3), np.float32)
        extra = {"other": other, "age": 40 + 10 * x[:, :1], "class": labels % 3}
        return DataArrays(x, labels % 2, x, labels % 2, extra={"train": extra, "test": extra})


def document(data, optimizer=None, definitions=None, **nodes):
    training = TrainingSettings(batch_size=8)
    graph = network(**nodes)
    return blocks.check_nesting(
        Document(graph, definitions or {}, data, optimizer or SGD(0.01), training)
    )


def with_objectives(document, *objectives):
    """Each objective is a name, its losses' names, its layers' names, and perhaps an optimizer."""

    def ids(names):
        return tuple(id_of(document, name) for name in names.split())

    made = (
        Objective(name, ids(losses), ids(layers), *rest)
        for name, losses, layers, *rest in objectives
    )
    return replace(document, objectives=tuple(made))


def mlp(outputs, *middle):
    layers = {f"middle{number}": layer for number, layer in enumerate(middle)}
    return network(
        input=L.Input(),
        fc1=L.Linear(6),
        **layers,
        act=L.Tanh(),
        fc2=L.Linear(outputs),
        output=L.Output(),
    )


def vae():
    return document(
        RING,
        Adam(0.01),
        {"decoder": mlp(2)},
        x=L.Input(),
        fc=L.Linear(4),
        split=L.Split(),
        eps=L.Noise(),
        z=(L.Formula("mu + exp(0.5 * logvar) * eps"), "split", "split.output2", "eps"),
        decoder=L.Block("decoder"),
        error=L.MSELoss("input", summed=True),
        kl=(
            L.FormulaLoss("(mu^2 + exp(v) - 1 - v) / 2", coefficient=0.5, summed=True),
            "split",
            "split.output2",
        ),
        samples=(L.Generate(), "decoder", "z"),
    )


def gan():
    loss = L.BCEWithLogitsLoss()
    graph = document(
        RING,
        Adam(0.01, 0.5),
        {"generator": mlp(2, L.BatchNorm1d()), "critic": mlp(1, L.Dropout(0.2))},
        x=L.Input(),
        critic=L.Block("critic"),
        one=L.Constant(),
        real=(loss, "critic", "one"),
        noise=L.Noise("3"),
        generator=L.Block("generator"),
        detach=L.Detach(),
        critic2="critic",
        zero=L.Constant(0.0),
        fake=(loss, "critic2", "zero"),
        critic3=("critic", "generator"),
        fool=(loss, "critic3", "one"),
        samples=(L.Generate(), "generator"),
    )
    return with_objectives(
        graph, ("critic", "real fake", ""), ("generator", "fool", "", RMSprop(0.02))
    )


def conditional_wgan():
    """Without a Detach, so that the objectives must name their layers."""
    graph = document(
        RING, x=L.Input(), critic=L.Linear(1), real=L.FormulaLoss("score", coefficient=-1.0),
        label=L.Input("y"), embed=L.Embedding(3), noise=L.Noise("3", "uniform"),
        join=(L.Concat(), "embed", "noise"), generator=L.Linear(2), critic2="critic",
        fake=L.FormulaLoss("score"), fool=(L.FormulaLoss("-score"), "critic2"),
        samples=(L.Generate(), "generator"),
    )  # fmt: skip
    graph = replace(graph, training=TrainingSettings(8, l1=1e-3, clip_norm=0.5))
    return with_objectives(graph, ("D", "real fake", "critic"), ("G", "fool", "embed generator"))


def siamese():
    return document(
        Pairs(), None, {"tower": mlp(4, L.BatchNorm1d())},
        x=L.Input(), tower=L.Block("tower"), other=L.Input("other"), tower2="tower",
        distance=(L.Formula("sqrt(sum((a - b)²) + 1e-6)"), "tower", "tower2"),
        loss=L.ContrastiveLoss(margin=2.0),
    )  # fmt: skip


def seq2seq(decoder, encoder):
    return document(
        DIGITS,
        Adam(0.01),
        x=L.Input(),
        embed=L.Embedding(8),
        encoder=(encoder, "embed", "ids=x"),
        y=L.Input("y"),
        shift=L.ShiftRight(),
        embed2=L.Embedding(8),
        decoder=(
            decoder,
            "embed2",
            "encoder",
            *(["shift", "x"] if "memory" in decoder.inputs else ["x"]),
        ),
        fc=L.Linear(10),
        loss=L.CrossEntropyLoss(),
    )


def recurrent_seq2seq(layer, *states):
    return document(
        DIGITS, x=L.Input(), embed=L.Embedding(4), encoder=layer, y=L.Input("y"),
        shift=L.ShiftRight(), embed2=L.Embedding(4),
        decoder=(layer, "embed2", *(f"{x}0=encoder.{x}_n" for x in states)),
        fc=L.Linear(10), loss=L.CrossEntropyLoss(),
    )  # fmt: skip


def masks(*end):
    ends = {f"end{number}": layer for number, layer in enumerate(end)}
    return document(DiscsAndSquares(size=8), x=L.Input(), conv=L.Conv2d(3, padding=None), **ends)


def wide_blocks():
    """A repeated block with two outputs and a third input, and a block with no input."""
    mix = network(
        a=L.Input(),
        b=L.Input("b"),
        c=L.Input("c"),
        gate=(L.Linear(None), "c"),
        scale=L.Parameter("3"),
        sum=(L.Formula("tanh(a + b * gate) * scale"), "a", "b", "gate", "scale"),
        first=L.Output(),
        second=(L.Output("second"), "a"),
    )
    source = network(noise=L.Noise(), fc=L.Linear(3), output=L.Output())
    use = L.Block("mix", 2).with_ports(*mix.block_ports)
    return document(
        Pairs(),
        None,
        {"mix": mix, "source": source},
        x=L.Input(),
        other=L.Input("other"),
        source=L.Block("source").with_ports(*source.block_ports),
        mix=(use, "x", "source", "other"),
        again=("mix", "mix.second", "mix", "x"),
        join=(L.Concat(), "again", "again.second"),
        fc=L.Linear(2),
        loss=L.CrossEntropyLoss(),
    )


_PADDED = {"padding_idx": 3, "nhead": 2}
GRAPHS = {
    "vae": vae(),
    "gan": gan(),
    "conditional wgan": conditional_wgan(),
    "siamese": siamese(),
    "diffusion": document(
        RING,
        x=L.Input(),
        diffuse=L.AddNoise(5, 0.01, 0.5),
        time=(L.Embedding(3), "diffuse.level"),
        join=(L.Concat(), "diffuse", "time"),
        fc=L.Linear(2),
        loss=(L.MSELoss(), "fc", "diffuse.noise"),
        samples=(L.Generate("denoising"), "fc"),
    ),
    "denoising autoencoder": document(
        SEQUENCES, x=L.Input(), diffuse=L.AddNoise(), fc=L.Linear(2), loss=(L.L1Loss(), "fc", "x")
    ),
    "padded layers": seq2seq(
        L.TransformerDecoderLayer(causal=True, **_PADDED), L.TransformerEncoderLayer(**_PADDED)
    ),
    "padded stacks": seq2seq(
        L.TransformerDecoder(causal=True, **_PADDED), L.TransformerEncoder(**_PADDED)
    ),
    "padded attention": seq2seq(
        L.CrossAttention(padding_idx=3), L.MultiheadAttention(padding_idx=3)
    ),
    "lstm states": recurrent_seq2seq(L.LSTM(5, num_layers=2), "h", "c"),
    "lstm cell state": recurrent_seq2seq(L.LSTM(5), "c"),
    "gru state": recurrent_seq2seq(L.GRU(5), "h"),
    "last state": document(
        SEQUENCES,
        x=L.Input(),
        rnn=L.RNN(3, bidirectional=True),
        fc=(L.Linear(1), "rnn.h_n"),
        loss=L.MSELoss(),
    ),
    "masks": masks(L.CrossEntropyLoss(label_smoothing=0.1)),
    "masks, one-hot": masks(L.BCEWithLogitsLoss()),
    "masks, log-probabilities": masks(L.LogSoftmax(), L.NLLLoss(summed=True)),
    "wide blocks": wide_blocks(),
    "tied in a row": document(
        RING,
        x=L.Input(),
        fc=L.Linear(2),
        act=L.Tanh(),
        fc2="fc",
        act2=L.Tanh(),
        fc3="fc",
        loss=L.MSELoss("input"),
    ),
    "three tasks": document(
        Pairs(),
        x=L.Input(),
        fc=L.Linear(6),
        act=L.Tanh(),
        split=L.Split(3),
        first=L.CrossEntropyLoss(),
        age=L.Input("age"),
        years=(L.Slice(), "split.output2"),
        second=(L.HuberLoss(coefficient=2.0), "years", "age"),
        label=L.Input("class"),
        scores=(L.Linear(3), "split.output3"),
        third=(L.CrossEntropyLoss(), "scores", "label"),
    ),
    "formula loss": document(
        SEQUENCES, x=L.Input(), flat=L.Flatten(), fc=L.Linear(1), loss=L.FormulaLoss()
    ),
    "learned loss weight": document(
        Pairs(),
        x=L.Input(),
        fc=L.Linear(3),
        frozen=L.FormulaLoss("a * (x - target) ** 2", "a=2", target="input", frozen=True),
        size=(L.Formula("sqrt(sum(x * x))"), "fc"),
        pull=L.ContrastiveLoss(coefficient=0.5, summed=True),
        labelled=(L.FormulaLoss("exp(-s) * (x - target) ** 2 + s", "s=0.5"), "size"),
    ),
    "tied language model": document(
        DIGITS,
        x=L.Input(),
        embed=L.Embedding(8, num_embeddings=10, decodes=True),
        bias=L.Parameter("1, 4"),
        attention=(L.ScaledDotProductAttention(causal=True), "embed", "embed", "embed", "bias"),
        head="embed",
        loss=L.CrossEntropyLoss(),
    ),
    "constant tensors": document(
        SEQUENCES,
        x=L.Input(),
        mean=L.ConstantTensor("1, 2", "0.5 -1e-1"),
        shifted=(L.Add(), "x", "mean"),
        fc=L.Linear(4),
        band=L.ConstantTensor.of(
            np.where(np.abs(np.subtract(*np.indices((6, 6)))) > 1, -np.inf, 0)
        ),
        attention=(L.ScaledDotProductAttention(), "fc", "fc", "fc", "band"),
        last=L.LastStep(),
        fc2=L.Linear(1),
        loss=L.MSELoss(),
    ),
    "sources": document(
        SEQUENCES,
        x=L.Input(),
        weight=L.Parameter("2, 3"),
        product=(L.MatMul(), "x", "weight"),
        half=L.Constant(0.5, "6, 1"),
        scaled=(L.Multiply(), "product", "half"),
        fixed=L.Parameter("6", init="ones", frozen=True),
        row=(L.MatMul(), "fixed", "scaled"),
        column=(L.MatMul(), "scaled", "row"),
        fc=L.Linear(1),
        loss=L.MSELoss(),
        learned=L.Parameter(),
        teacher=(L.MSELoss(), "fc", "learned"),
    ),
    "stored shapes": document(
        SEQUENCES,
        x=L.Input(),
        gain=L.Parameter(stored_shape="scalar"),
        shift=L.Parameter("6, 2", "1, 2, 3, 1, 2"),
        offset=L.Buffer("1, 2", "1, 1, 2"),
        mix=(L.Formula("x * g + s + o"), "x", "gain", "shift", "offset"),
        last=L.LastStep(),
        fc=L.Linear(1),
        loss=L.MSELoss(),
    ),
}

ALL_LAYERS = [
    node.layer for case in (*CASES.values(), *GRAPHS.values()) for node in case.graph.nodes
] + [L.ContrastiveLoss(target="input")]
"""Every layer of every case. No data has an input that could be a ContrastiveLoss's target."""
