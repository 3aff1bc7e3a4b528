"""The layer catalogue. Palette, forms, files, the runner and exports all read it."""

from playground.model.layers.activation import (
    ELU,
    GELU,
    LeakyReLU,
    LogSoftmax,
    PReLU,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from playground.model.layers.attention import (
    LearnedPositions,
    MultiheadAttention,
    SinusoidalPositions,
    Transformer,
    TransformerDecoder,
    TransformerDecoderLayer,
    TransformerEncoder,
    TransformerEncoderLayer,
)
from playground.model.layers.base import Family, Help, Layer, Learned, Use
from playground.model.layers.convolution import Conv1d, Conv2d, ConvTranspose1d, ConvTranspose2d
from playground.model.layers.dense import Embedding, Linear
from playground.model.layers.loss import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    HuberLoss,
    KLDivLoss,
    L1Loss,
    Loss,
    MSELoss,
    NLLLoss,
    SmoothL1Loss,
)
from playground.model.layers.merge import Add, Concat, Multiply
from playground.model.layers.misfit import Misfit
from playground.model.layers.norm import (
    BatchNorm1d,
    BatchNorm2d,
    Dropout,
    Dropout2d,
    GroupNorm,
    LayerNorm,
    RMSNorm,
)
from playground.model.layers.pooling import (
    AdaptiveAvgPool1d,
    AdaptiveAvgPool2d,
    AvgPool1d,
    AvgPool2d,
    MaxPool1d,
    MaxPool2d,
)
from playground.model.layers.recurrent import GRU, LSTM, RNN, GRUCell, LSTMCell, RNNCell
from playground.model.layers.resizing import (
    CircularPad2d,
    ReflectionPad2d,
    ReplicationPad2d,
    Upsample,
    ZeroPad2d,
)
from playground.model.layers.shaping import (
    Flatten,
    Identity,
    LastStep,
    Mean,
    Permute,
    Reshape,
    Unflatten,
)
from playground.model.layers.signal import Meaning, Shape, Signal, format_shape
from playground.model.layers.structure import Block, Input, Output

PALETTE: tuple[type[Layer], ...] = (
    Input, Linear, Embedding, Conv2d, Conv1d, ConvTranspose2d, ConvTranspose1d, ReLU, LeakyReLU,
    PReLU, ELU, GELU, SiLU, Softplus, Tanh, Sigmoid, Softmax, LogSoftmax, MaxPool2d, AvgPool2d,
    AdaptiveAvgPool2d, MaxPool1d, AvgPool1d, AdaptiveAvgPool1d, BatchNorm2d, BatchNorm1d, LayerNorm,
    RMSNorm, GroupNorm, Dropout, Dropout2d, Add, Multiply, Concat, Flatten, Reshape, Unflatten,
    Permute, Mean, LastStep, Identity, LSTM, GRU, RNN, LSTMCell, GRUCell, RNNCell, LearnedPositions,
    SinusoidalPositions, MultiheadAttention, TransformerEncoderLayer, TransformerDecoderLayer,
    TransformerEncoder, TransformerDecoder, Transformer, Upsample, ZeroPad2d, ReflectionPad2d,
    ReplicationPad2d, CircularPad2d, CrossEntropyLoss, MSELoss, L1Loss, SmoothL1Loss, HuberLoss,
    BCEWithLogitsLoss, BCELoss, NLLLoss, KLDivLoss,
)  # fmt: skip
CATALOGUE: dict[str, type[Layer]] = {kind.__name__: kind for kind in (*PALETTE, Block, Output)}

__all__ = [
    "CATALOGUE", "ELU", "GELU", "GRU", "LSTM", "PALETTE", "RNN", "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d", "Add", "AvgPool1d", "AvgPool2d", "BCELoss", "BCEWithLogitsLoss",
    "BatchNorm1d", "BatchNorm2d", "Block", "CircularPad2d", "Concat", "Conv1d", "Conv2d",
    "ConvTranspose1d", "ConvTranspose2d", "CrossEntropyLoss", "Dropout", "Dropout2d", "Embedding",
    "Family", "Flatten", "GRUCell", "GroupNorm", "Help", "HuberLoss", "Identity", "Input",
    "KLDivLoss", "L1Loss", "LSTMCell", "LastStep", "Layer", "LayerNorm", "LeakyReLU", "Learned",
    "LearnedPositions", "Linear", "LogSoftmax", "Loss", "MSELoss", "MaxPool1d", "MaxPool2d", "Mean",
    "Meaning", "Misfit", "MultiheadAttention", "Multiply", "NLLLoss", "Output", "PReLU", "Permute",
    "RMSNorm", "RNNCell", "ReLU", "ReflectionPad2d", "ReplicationPad2d", "Reshape", "Shape", "SiLU",
    "Sigmoid", "Signal", "SinusoidalPositions", "SmoothL1Loss", "Softmax", "Softplus", "Tanh",
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer", "Unflatten", "Upsample", "Use", "ZeroPad2d", "format_shape",
]  # fmt: skip
