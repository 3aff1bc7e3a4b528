"""The starting weights that the standard networks share."""

from collections.abc import Callable

from engine import nn
from engine._tensor import Tensor


def initialize(network: nn.Module, linear_std: float | None = None) -> None:
    """Give convolutions He's weights, and linear layers normal ones if `linear_std` is given."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        elif isinstance(layer, nn.Linear) and linear_std is not None:
            nn.init.normal_(layer.weight, 0, linear_std)
        else:
            continue
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


def initialize_with(network: nn.Module, draw: Callable[[Tensor], object]) -> None:
    """Fill the weights of convolutions and linear layers by `draw`, and their biases with zeros."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            draw(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
