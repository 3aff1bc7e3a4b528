"""The base of layers that have parameters, and the choices for initializing those."""

from dataclasses import dataclass
from typing import Any

from playground.layers.base import Layer, Shapes
from playground.layers.shapes import Shape
from playground.schema import setting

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


def weight_and_bias(weight: Shape, has_bias: bool, prefix: str = "") -> Shapes:
    """The shapes of a weight and, if there is one, of a bias with a value for each of its rows."""
    return {f"{prefix}weight": weight} | ({f"{prefix}bias": weight[:1]} if has_bias else {})
