"""What every entry in the layer catalogue provides."""

import inspect
import re
from dataclasses import dataclass
from enum import Enum
from math import prod
from typing import Any, ClassVar, NamedTuple

from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ShapeError
from playground.layers.tensor_spec import Shape, TensorSpec, ValueType
from playground.schema import Record, setting

Shapes = dict[str, Shape]


class Family(Enum):
    """The sections of the palette, in order."""

    DATA = "Data"
    BLOCK = "Blocks"
    DENSE = "Dense"
    CONVOLUTION = "Convolution"
    ACTIVATION = "Activation"
    POOLING = "Pooling"
    NORM = "Norm and dropout"
    SHAPE = "Shape and merge"
    RECURRENT = "Recurrent"
    ATTENTION = "Attention"
    RESIZING = "Padding and resizing"
    LOSS = "Loss"


class LayerHelp(NamedTuple):
    summary: str
    formula: str
    shapes: str
    use: str


class ForwardContext(NamedTuple):
    """What `Layer.apply` works with. The runner passes real things, and an export their names."""

    module: Any
    """What `Layer.call` constructs."""
    lib: Any
    """The namespace of `helpers.py`: `engine`, `nn` and the helper functions."""
    inputs: tuple[TensorSpec, ...]


@dataclass(frozen=True)
class Layer(Record):
    """A kind of node, and its settings. The class's name identifies it in project files.

    A subclass's docstring is its `Help`. Methods take a `Signal` for each wired input. The defaults
    describe a layer that keeps its input's shape, has no parameters and stands for the `engine.nn`
    class of the same name.

    The help's formula is that of the default settings. See Note [Formulas] in `explain/rules.py`.
    """

    family: ClassVar[Family]
    stem: ClassVar[str]
    """New nodes are named with this and a number."""
    inputs: ClassVar[tuple[str, ...]] = ("input",)
    optional_inputs: ClassVar[int] = 0
    """So many of the last inputs may be left unwired."""
    outputs: ClassVar[tuple[str, ...]] = ("output",)
    output_type: ClassVar[ValueType | None] = ValueType.NUMBERS
    """None if it only rearranges its input, which may then be ids too."""
    takes_ids: ClassVar[bool] = False

    keeps_units: ClassVar[bool] = False
    """Whether each output feature is the same input feature, transformed: the same neuron."""
    is_normalization: ClassVar[bool] = False
    is_mask: ClassVar[bool] = False
    """Whether the layer sets some values to zero and passes the rest on, as dropout does."""
    is_recurrent: ClassVar[bool] = False
    """Whether the layer reads a whole sequence, and gives its hidden state at each step."""
    has_attention_maps: ClassVar[bool] = False
    can_die: ClassVar[bool] = False
    """Whether a unit can get stuck at an output of 0, where it gets no gradient."""
    saturation: ClassVar[tuple[float, float] | None] = None
    """For an S-shaped curve: the middle of the output's range, and the distance from the middle
    at which the derivative has fallen to 4% of its peak."""

    @property
    def can_saturate(self) -> bool:
        return self.saturation is not None

    @property
    def kind(self) -> str:
        return type(self).__name__

    @classmethod
    def help(cls) -> LayerHelp:
        parts = re.split(r"^(?:Formula|Shapes|Use): ", inspect.getdoc(cls) or "", flags=re.M)
        return LayerHelp(*(" ".join(part.split()) for part in parts))

    def caption(self) -> str:
        """The line under a node's name."""
        return self.kind

    def with_default_size(self, width: int) -> "Layer":
        """With sizes that are left to the block filled in. `width` is its input's features."""
        return self

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        """The output's. Raises `Misfit`."""
        return x.shape

    def warning(self, x: TensorSpec, /, *others: TensorSpec) -> ShapeError | None:
        """A mistake that is legal."""
        return None

    def min_batch_size(self, x: TensorSpec) -> int:
        return 1

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return {}

    def buffer_shapes(self, x: TensorSpec) -> Shapes:
        return {}

    def multiply_adds(self, x: TensorSpec, /, *others: TensorSpec) -> int:
        """For one sample, in matrix products. By default each weight is used at each position."""
        shapes = self.parameter_shapes(x, *others).values()
        return sum(prod(shape) for shape in shapes if len(shape) > 1) * prod(x.shape) // x.features

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall | None:
        """None for a layer that needs no module."""
        return ConstructorCall(self.kind)

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        """The output, as one expression. An export passes names, and prints what this builds."""
        return use.module(x, *others)


INITIALIZERS = {
    "Kaiming normal": "kaiming_normal_",
    "Kaiming uniform": "kaiming_uniform_",
    "Xavier normal": "xavier_normal_",
    "Xavier uniform": "xavier_uniform_",
    "orthogonal": "orthogonal_",
    "normal": "normal_",
    "ones": "ones_",
    "zeros": "zeros_",
}
"""Each choice, and its function in `nn.init`."""


def init_setting(*choices: str) -> Any:
    help = "How the weights start. Any choice but the default also starts the biases at zero."
    return setting("default", "Start", help, choices=("default", *choices), last=True)


@dataclass(frozen=True, kw_only=True)
class TrainableLayer(Layer):
    """A layer that has parameters."""

    init: str = init_setting(*INITIALIZERS)
    frozen: bool = setting(False, "Frozen", "Keep the parameters as they are.", last=True)

    @property
    def init_key(self) -> str:
        """All that decides how it starts, but the seed."""
        return self.init

    def stacked_matrices(self, member: str) -> int:
        """See `ParameterSpec.stacked`."""
        return 1

    def set_up(self, lib: Any, module: Any) -> list[Any]:
        """What is done to a new module: a list of expressions, as in `apply`."""
        done = []
        if self.init != "default":
            done.append(lib.initialise(module, getattr(lib.nn.init, INITIALIZERS[self.init])))
        if self.frozen:
            done.append(module.requires_grad_(False))
        return done


class ChannelsFirst(Layer):
    """Stands for a module that wants a sequence as (N, C, T). Here sequences are (N, T, C)."""

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return use.module(x.mT).mT if len(use.inputs[0].shape) == 2 else use.module(x)


def weight_and_bias(weight: Shape, bias: int, prefix: str = "") -> Shapes:
    """A weight, and a bias of this size unless that is 0."""
    return {f"{prefix}weight": weight} | ({f"{prefix}bias": (bias,)} if bias else {})


def nearest_divisor(number: int, near: int) -> int:
    return max(each for each in range(1, near + 1) if number % each == 0)
