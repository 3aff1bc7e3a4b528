"""The layer catalogue. Palette, forms, files, the runner and exports all read it."""

from playground.model.layers.activation import ReLU, Sigmoid, Tanh
from playground.model.layers.base import Call, Family, Layer, Misfit, Shape, Signal, format_shape
from playground.model.layers.dense import Flatten, Linear
from playground.model.layers.loss import CrossEntropyLoss, Loss, MSELoss
from playground.model.layers.spatial import AvgPool2d, Conv2d, MaxPool2d
from playground.model.layers.structure import Block, Input, Output

PALETTE: tuple[type[Layer], ...] = (
    Input, Linear, Conv2d, ReLU, Tanh, Sigmoid, MaxPool2d, AvgPool2d, Flatten,
    CrossEntropyLoss, MSELoss,
)  # fmt: skip
CATALOGUE: dict[str, type[Layer]] = {kind.__name__: kind for kind in (*PALETTE, Block, Output)}

__all__ = [
    "CATALOGUE", "PALETTE", "AvgPool2d", "Block", "Call", "Conv2d", "CrossEntropyLoss", "Family",
    "Flatten", "Input", "Layer", "Linear", "Loss", "MSELoss", "MaxPool2d", "Misfit", "Output",
    "ReLU", "Shape", "Sigmoid", "Signal", "Tanh", "format_shape",
]  # fmt: skip
