"""The base classes of all layers, and the types that their methods take and return."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from math import prod
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

from playground.layers.calls import Argument, ConstructorCall
from playground.layers.footprints import MAX_BYTES, BatchBytes, Footprint, batch_bytes
from playground.layers.formulas import Formulas, substitute
from playground.layers.shapes import Shape, ValueType, format_shape
from playground.schema import Record, setting

Shapes = dict[str, Shape]
"""The shapes of a layer's parameters or buffers, by name."""

CATALOGUE: dict[str, type["Layer"]] = {}
"""Every concrete layer by its class's name, in the order of definition."""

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
"""The function in `nn.init` for each choice of the `init` setting."""

MAX_PORTS = 8
"""The most inputs that a node may have, and the most outputs."""

_SETTING_SYMBOLS = {"alpha": "α", "beta": "β", "delta": "δ"}


class Family(Enum):
    """The sections of the palette, in order. A family only groups and colours its layers."""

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
    CUSTOM = "Formulas and values"
    GENERATIVE = "Generating"
    LOSS = "Loss"


class LayerHelp(NamedTuple):
    """The four parts of a layer's docstring."""

    summary: str
    formula: str
    shapes: str
    use: str


@dataclass(frozen=True)
class TensorSpec:
    """What the planner knows about the tensor on a wire."""

    shape: Shape
    value_type: ValueType = ValueType.NUMBERS
    vocab_size: int = 0
    """The number of different ids, if the tensor holds ids."""
    origin: str = field(default="", compare=False)
    """The name of the node that the tensor comes from."""
    producer: "Layer | None" = field(default=None, compare=False)
    """The last layer that did more than rearrange the values."""
    id_counts: tuple[int, ...] = ()
    """How often each id occurs in the training set, if the tensor is a field that records it."""

    @property
    def dtype(self) -> str:
        return "int64" if self.value_type is ValueType.IDS else "float32"

    @property
    def feature_axis(self) -> int:
        """The axis of an image's channels, or of anything else's features. The batch is axis 0."""
        return 1 if len(self.shape) == 3 else len(self.shape)

    @property
    def features(self) -> int:
        return self.shape[self.feature_axis - 1] if self.shape else 1

    def __str__(self) -> str:
        return f"{format_shape(self.shape)} from {self.origin}"


class ShapeFix:
    """The base of the changes in `fixes.py`, with which a layer suggests how to clear an error."""


class ShapeError(Exception):
    """A layer cannot take its input. The message follows the node's name in a sentence."""

    def __init__(self, message: str, fix: ShapeFix | None = None) -> None:
        super().__init__(message)
        self.fix = fix


class ForwardContext(NamedTuple):
    """What `Layer.forward` works with. Training passes real objects, and an export their names."""

    module: Any
    """The module that `Layer.constructor` builds."""
    lib: Any
    """The namespace of `helpers.py`: `engine`, `nn` and the helper functions."""
    inputs: tuple[TensorSpec, ...]
    keywords: Mapping[str, Any] = MappingProxyType({})
    """The value on each of the layer's `keyword_inputs` that is wired."""
    output_count: int = 1
    """How many outputs to compute. Several are returned as a tuple."""


@dataclass(frozen=True)
class Layer(Record):
    """A kind of node, with its settings. Project files identify it by the class's name.

    Defining a subclass adds it to `CATALOGUE`, unless it is declared with `abstract=True`. Its
    docstring is its `LayerHelp`, whose formula is for the default settings: see Note [Formulas] in
    `formulas.py`. Methods take a `TensorSpec` for each wired input, apart from
    `keyword_inputs`.

    The defaults describe a layer that keeps its input's shape, has no parameters, and stands for
    the `engine.nn` class of the same name.
    """

    family: ClassVar[Family]
    stem: ClassVar[str]
    """A new node's name, before its number. Unless set or inherited, the class's in lower case."""
    aliases: ClassVar[tuple[str, ...]] = ()
    """What papers and other libraries call the layer, for the palette's search."""
    in_palette: ClassVar[bool] = True
    is_rare: ClassVar[bool] = False
    """Whether the palette lists the layer only among the results of a search."""

    keyword_inputs: ClassVar[tuple[str, ...]] = ()
    """Optional ports that change no shape, such as a mask's. `forward` finds them in `ctx`."""
    optional_outputs: ClassVar[tuple[str, ...]] = ()
    """The last of `outputs`, which are computed only if one of them is wired."""
    output_type: ClassVar[ValueType | None] = ValueType.NUMBERS
    """None for a layer that only rearranges its input, which may then hold ids."""
    takes_ids: ClassVar[bool] = False
    has_module: ClassVar[bool] = True
    """False for a layer that needs no `nn` module, since `forward` does all its work."""

    is_random: ClassVar[bool] = False
    """Whether the layer's module draws from a `NoiseSource`, in evaluation mode too."""
    passes_gradient: ClassVar[bool] = True
    is_weighted_sum: ClassVar[bool] = False
    """Whether each output is a sum of some inputs, times factors that are not learned."""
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

    memory: ClassVar[Footprint] = Footprint(1, 0, 1.25, 2.25, 1.25)
    """The layer's footprint, in multiples of its output's size."""
    keyword_note: ClassVar[str] = ""
    """Words that complete the layer's formula when any of `keyword_inputs` is wired."""
    fixed_formulas: ClassVar[Formulas] = Formulas()
    """The layer's formulas, if they depend on neither its settings nor its inputs."""

    def __init_subclass__(cls, *, abstract: bool = False) -> None:
        if not abstract:
            CATALOGUE[cls.__name__] = cls
            cls.stem = getattr(cls, "stem", cls.__name__.lower())

    # A subclass may give each of these properties as a plain value.

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the input ports. No output port may have the same name."""
        return ("input", *self.keyword_inputs)

    @property
    def optional_inputs(self) -> int:
        """How many of the last inputs may be left unwired."""
        return len(self.keyword_inputs)

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output", *self.optional_outputs)

    @property
    def rare_ports(self) -> tuple[str, ...]:
        """The optional ports that few networks use. A card shows them only when they matter."""
        return self.keyword_inputs + self.optional_outputs

    @property
    def keeps_units(self) -> bool:
        """Whether each output feature is the same input feature, transformed: the same neuron."""
        return False

    @property
    def is_elementwise(self) -> bool:
        """Whether each output depends on only the input element at the same index."""
        return False

    @property
    def required_inputs(self) -> tuple[str, ...]:
        return self.inputs[: len(self.inputs) - self.optional_inputs]

    @property
    def can_saturate(self) -> bool:
        return self.saturation is not None

    @classmethod
    def help(cls) -> LayerHelp:
        parts = re.split(r"^(?:Formula|Shapes|Use): ", inspect.getdoc(cls) or "", flags=re.M)
        return LayerHelp(*(" ".join(part.split()) for part in parts))

    def caption(self) -> str:
        """The line under a node's name."""
        return self.kind

    def caption_for(self, x: TensorSpec) -> str:
        """The caption once the first input is known, for a layer whose work depends on it."""
        return self.caption()

    # Planning.

    def with_default_size(self, width: int) -> Self:
        """This layer, with any size that it leaves to its block set to the block's input width."""
        return self

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        """The shape of one sample's output. Raises `ShapeError` if the inputs do not fit."""
        return x.shape

    def output_specs(self, x: TensorSpec, *others: TensorSpec) -> tuple[TensorSpec, ...]:
        """The shape and type of each output. Only a layer with several needs to override this."""
        shape = self.output_shape(x, *others)
        if self.output_type is None:
            return (TensorSpec(shape, x.value_type, x.vocab_size),)
        return (TensorSpec(shape, self.output_type),)

    def check_keyword(self, port: str, value: TensorSpec, *inputs: TensorSpec) -> None:
        """Raise `ShapeError` if what is wired to one of `keyword_inputs` does not fit."""

    def warning(self, x: TensorSpec, *others: TensorSpec) -> ShapeError | None:
        """A likely mistake that does not stop the network from running."""
        return None

    def min_batch_size(self, x: TensorSpec) -> int:
        return 1

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {}

    def buffer_shapes(self, x: TensorSpec) -> Shapes:
        return {}

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        """The multiply-adds of one sample. By default each weight is used at each position."""
        shapes = self.parameter_shapes(x, *others).values()
        return sum(prod(shape) for shape in shapes if len(shape) > 1) * prod(x.shape) // x.features

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        """The memory that one batch takes. Call this through `estimate_footprint`."""
        return self.memory.scaled(size.output)

    # Running.

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall | None:
        """The call that builds the layer's module, if it has one."""
        return self._call() if self.has_module else None

    def _call(self, *args: Argument, **kwargs: Argument) -> ConstructorCall:
        """A call with these arguments, and with each setting that is named as another argument."""
        return ConstructorCall.with_settings(self.kind, args, self.values() | kwargs)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        """The output, as one expression. An export passes names, and prints what this builds."""
        return ctx.module(x, *others)

    # Explaining.

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        """The formulas for these settings and inputs, in training mode."""
        return self.fixed_formulas

    def eval_formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        """The formulas in evaluation mode, where dropout and batch norm work differently."""
        return self.formulas(x, *others)

    def fill_in(self, formula: str) -> str:
        """A formula with the values of this layer's numeric settings in place of symbols."""
        numbers = {
            _SETTING_SYMBOLS.get(name, name): f"{value:g}"
            for name, value in self.values().items()
            if type(value) in (int, float)
        }
        return substitute(formula, numbers)


def init_setting(*choices: str) -> Any:
    help = "How the weights are first set. Any choice but the default also sets the biases to zero."
    return setting("default", "Initialization", help, choices=("default", *choices), last=True)


@dataclass(frozen=True, kw_only=True)
class TrainableLayer(Layer, abstract=True):
    """A layer that has parameters."""

    init: str = init_setting(*INITIALIZERS)
    frozen: bool = setting(False, "Frozen", "Keep the parameters as they are.", last=True)

    @property
    def init_key(self) -> str:
        """The settings that determine the initial weights."""
        return self.init

    def stacked_matrices(self, name: str) -> int:
        """How many matrices are stacked in the parameter of this name, such as an LSTM's gates."""
        return 1

    def set_up(self, lib: Any, module: Any) -> list[Any]:
        """Initialize and freeze a new module. Returns the expressions, for an export to print."""
        expressions = []
        if self.init != "default":
            fill = getattr(lib.nn.init, INITIALIZERS[self.init])
            expressions.append(lib.initialize(module, fill))
        if self.frozen:
            expressions.append(module.requires_grad_(False))
        return expressions


def numbered_ports(stem: str, count: int) -> tuple[str, ...]:
    """Names for several ports: "output", "output2", …."""
    return (stem, *(f"{stem}{number}" for number in range(2, count + 1)))[:count]


def weight_and_bias(weight: Shape, has_bias: bool, prefix: str = "") -> Shapes:
    """The shapes of a weight and, if there is one, of a bias with a value for each of its rows."""
    return {f"{prefix}weight": weight} | ({f"{prefix}bias": weight[:1]} if has_bias else {})


class ChannelsFirst(Layer, abstract=True):
    """A layer whose module wants a sequence as (N, C, T). The app's sequences are (N, T, C)."""

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.module(x.mT).mT if len(ctx.inputs[0].shape) == 2 else ctx.module(x)


def estimate_footprint(layer: Layer, batch: int, *inputs: TensorSpec) -> Footprint:
    """The memory that a layer takes for a batch. Of an absurd size, only the output is counted."""
    shapes = inputs[0].shape, layer.output_shape(*inputs)
    size = BatchBytes(batch, *(batch_bytes(batch, shape) for shape in shapes))
    if not size.input or MAX_BYTES in (*size, batch_bytes(batch, inputs[-1].shape)):
        return Footprint(size.output)
    return layer.footprint(size, *inputs)
