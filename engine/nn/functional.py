"""Layers as plain functions, which take their weights as arguments."""

from engine.ops.activation import log_softmax, relu, relu_, sigmoid, softmax, tanh
from engine.ops.convolution import conv2d
from engine.ops.losses import cross_entropy, mse_loss
from engine.ops.pooling import avg_pool2d, max_pool2d
from engine.ops.products import linear

__all__ = [
    "avg_pool2d", "conv2d", "cross_entropy", "linear", "log_softmax", "max_pool2d", "mse_loss",
    "relu", "relu_", "sigmoid", "softmax", "tanh",
]  # fmt: skip
