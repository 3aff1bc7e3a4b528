"""Weight normalization: a weight's length and its direction are learned separately."""

from typing import TypeVar

from engine._tensor import Tensor
from engine.nn.module import Module
from engine.nn.parameter import Parameter
from engine.nn.utils.computed_weight import ComputedWeight

M = TypeVar("M", bound=Module)


class WeightNorm(ComputedWeight):
    """weight = g · v / ‖v‖."""

    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        super().__init__(name)
        self.dim = dim

    def lengths(self, weight: Tensor) -> Tensor:
        if self.dim is None or self.dim == -1:
            return weight.norm()
        rows = weight.movedim(self.dim, 0).reshape(weight.shape[self.dim], -1)
        return rows.norm(dim=1).view(-1, *[1] * (weight.ndim - 1)).movedim(0, self.dim)

    def compute(self, *parts: Tensor, training: bool) -> Tensor:
        g, v = parts
        return v * (g / self.lengths(v))


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Make a layer learn a weight's length and direction separately, and return the layer.

    The parameters `weight_g` and `weight_v` replace it: weight = g · v / ‖v‖.

    Args:
        name: The parameter to replace.
        dim: Each slice along this dimension has its own length. With None or −1 there is only one.
    """
    hook, weight = WeightNorm(name, dim), module.get_parameter(name)
    hook.install(module, Parameter(hook.lengths(weight)), Parameter(weight))
    return module


def remove_weight_norm(module: M, name: str = "weight") -> M:
    """Undo `weight_norm`, keeping the weight's present value, and return the layer."""
    WeightNorm.remove(module, name)
    return module
