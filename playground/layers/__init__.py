"""The layer catalogue, which the palette, forms, files, training and exports all read.

A layer is one class in its family's file, and adds itself to `CATALOGUE`. Every layer is an
attribute of this package. Those that the app refers to by name are also imported here, so that
type checkers can see them.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from playground.layers.activation import (
    GELU,
    Activation,
    LeakyReLU,
    LogSoftmax,
    PReLU,
    ReLU,
    ReLU6,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from playground.layers.attention import CausalMask, MultiheadAttention, ScaledDotProductAttention
from playground.layers.base import (
    CATALOGUE,
    Family,
    ForwardContext,
    Layer,
    LayerHelp,
    ShapeError,
    ShapeFix,
    TensorSpec,
    TrainableLayer,
    estimate_footprint,
)
from playground.layers.constants import ConstantTensor
from playground.layers.convolution import Conv2d, ConvolutionLayer, ConvTranspose2d
from playground.layers.custom import Formula, FormulaLayer, FormulaLoss
from playground.layers.dense import Embedding, Linear
from playground.layers.forecasting import WindowDenorm, WindowNorm
from playground.layers.generative import AddNoise, Generate, ShiftRight
from playground.layers.loss import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
)
from playground.layers.loss_base import Loss
from playground.layers.norm import (
    BatchNorm1d,
    BatchNorm2d,
    Dropout,
    Dropout2d,
    DropPath,
    GroupNorm,
    LayerNorm,
    NormalizationLayer,
    RMSNorm,
    Silence,
)
from playground.layers.parts import Detach, IndexSelect, MatMul, Rearrange, Slice, Split
from playground.layers.pooling import (
    AdaptiveAvgPool2d,
    AdaptiveMaxPool1d,
    AdaptiveMaxPool2d,
    MaskedMean,
    Max,
    MaximumLayer,
    MaxPool2d,
)
from playground.layers.positions import ClassToken, LearnedPositions, PositionalEncoding
from playground.layers.recurrent import GRU, LSTM
from playground.layers.resizing import (
    CircularPad2d,
    Pad,
    ReflectionPad2d,
    ReplicationPad2d,
    Upsample,
    ZeroPad2d,
)
from playground.layers.shapes import Shape, ValueType, format_shape
from playground.layers.shaping import (
    Add,
    Concat,
    Flatten,
    LastStep,
    Mean,
    Multiply,
    Permute,
    Reshape,
)
from playground.layers.sources import Buffer, Constant, Noise, Parameter, SourceLayer, TensorLayer
from playground.layers.spatial import SpatialLayer
from playground.layers.structure import Block, Input, Output
from playground.layers.transformer import TransformerEncoder, TransformerEncoderLayer

globals().update(CATALOGUE)

PALETTE = sorted(
    (kind for kind in CATALOGUE.values() if kind.in_palette),
    key=lambda kind: list(Family).index(kind.family),
)
"""The layers that a user can add: by family, and then in the order of definition."""
