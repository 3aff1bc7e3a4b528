"""Layers as plain functions, which take their weights as arguments."""

from engine.ops.activation import (
    elu,
    elu_,
    gelu,
    hardswish,
    leaky_relu,
    leaky_relu_,
    logsigmoid,
    mish,
    prelu,
    relu,
    relu6,
    relu_,
    sigmoid,
    silu,
    softplus,
    tanh,
)
from engine.ops.attention import scaled_dot_product_attention
from engine.ops.convolution import conv1d, conv2d, conv_transpose1d, conv_transpose2d
from engine.ops.dropout import dropout, dropout2d
from engine.ops.embedding import embedding, one_hot
from engine.ops.likelihood import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    kl_div,
    nll_loss,
)
from engine.ops.losses import huber_loss, l1_loss, mse_loss, smooth_l1_loss
from engine.ops.normalization import batch_norm, group_norm, layer_norm, normalize, rms_norm
from engine.ops.padding import pad
from engine.ops.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    avg_pool1d,
    avg_pool2d,
    max_pool1d,
    max_pool2d,
)
from engine.ops.products import linear
from engine.ops.resizing import interpolate
from engine.ops.softmax import functional_log_softmax as log_softmax
from engine.ops.softmax import functional_softmax as softmax

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "avg_pool1d", "avg_pool2d", "batch_norm",
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "conv1d", "conv2d",
    "conv_transpose1d", "conv_transpose2d", "cross_entropy", "dropout", "dropout2d", "elu", "elu_",
    "embedding", "gelu", "group_norm", "hardswish", "huber_loss", "interpolate", "kl_div",
    "l1_loss", "layer_norm", "leaky_relu", "leaky_relu_", "linear", "log_softmax", "logsigmoid",
    "max_pool1d", "max_pool2d", "mish", "mse_loss", "nll_loss", "normalize", "one_hot", "pad",
    "prelu", "relu", "relu6", "relu_", "rms_norm", "scaled_dot_product_attention", "sigmoid",
    "silu", "smooth_l1_loss", "softmax", "softplus", "tanh",
]  # fmt: skip
