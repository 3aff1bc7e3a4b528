"""Layers, losses, and the `Module` that holds them together."""

from engine.nn import functional
from engine.nn.activation import ReLU, Sigmoid, Tanh
from engine.nn.container import Sequential
from engine.nn.convolution import Conv2d
from engine.nn.linear import Flatten, Linear
from engine.nn.loss import CrossEntropyLoss, MSELoss
from engine.nn.module import Module
from engine.nn.parameter import Parameter
from engine.nn.pooling import AvgPool2d, MaxPool2d

__all__ = [
    "AvgPool2d", "Conv2d", "CrossEntropyLoss", "Flatten", "Linear", "MSELoss", "MaxPool2d",
    "Module", "Parameter", "ReLU", "Sequential", "Sigmoid", "Tanh", "functional",
]  # fmt: skip
