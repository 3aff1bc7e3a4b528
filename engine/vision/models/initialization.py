"""The starting weights that the standard networks share."""

from engine import nn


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
