"""Blocks that come with the app. Their sizes follow their input, so they fit anywhere."""

from dataclasses import dataclass
from itertools import pairwise

from playground import layers as L
from playground.model.document import Graph, Node, Port, Wire
from playground.model.fragments import Fragment
from playground.model.layout.grid import PITCH_X


@dataclass(frozen=True)
class BuiltinBlock:
    """A block that the palette offers in every project, with its help."""

    name: str
    help: L.LayerHelp
    body: Graph

    @property
    def fragment(self) -> Fragment:
        return Fragment.from_layer(L.Block(self.name), {self.name: self.body})


def _chain(layers: dict[str, L.Layer], skips: dict[str, str]) -> Graph:
    """Wire named layers in a row. `skips` names the layer that feeds each Add's second input."""
    ids = {name: id for id, name in enumerate(layers, 1)}
    nodes = tuple(Node(id, name, layers[name], PITCH_X * (id - 1)) for name, id in ids.items())
    wires = [Wire(a.output_port, b.input_port) for a, b in pairwise(nodes)]
    wires += [Wire(Port(ids[b], "output"), Port(ids[a], "second")) for a, b in skips.items()]
    return Graph(nodes, tuple(wires), next_id=len(nodes) + 1)


_CONV = L.Conv2d(out_channels=None, kernel_size=3, padding=None, bias=False)

RESIDUAL = BuiltinBlock(
    "Residual",
    L.LayerHelp(
        "Two convolutions with BatchNorm, added to their own input.",
        "y = relu(x + bn2(conv2(relu(bn1(conv1(x))))))",
        "C×H×W → the same",
        "The body of a ResNet. Put a convolution with stride 2 between blocks to shrink the image.",
    ),
    _chain(
        {
            "input": L.Input(), "conv1": _CONV, "bn1": L.BatchNorm2d(), "relu1": L.ReLU(),
            "conv2": _CONV, "bn2": L.BatchNorm2d(), "add": L.Add(), "relu2": L.ReLU(),
            "output": L.Output(),
        },
        {"add": "input"},
    ),
)  # fmt: skip

TRANSFORMER = BuiltinBlock(
    "Transformer block",
    L.LayerHelp(
        "Self-attention and then a two-layer network, each after a LayerNorm and with a skip.",
        "z = x + attention(norm1(x)); y = z + fc2(gelu(fc1(norm2(z))))",
        "steps×features → the same",
        "A transformer layer that you can open and change. Put positions before the first.",
    ),
    _chain(
        {
            "input": L.Input(), "norm1": L.LayerNorm(), "attention": L.MultiheadAttention(),
            "add1": L.Add(), "norm2": L.LayerNorm(), "fc1": L.Linear(64), "gelu": L.GELU(),
            "fc2": L.Linear(None), "add2": L.Add(), "output": L.Output(),
        },
        {"add1": "input", "add2": "add1"},
    ),
)  # fmt: skip

BUILTIN_BLOCKS = (RESIDUAL, TRANSFORMER)
