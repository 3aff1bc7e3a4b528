"""The memory that a layer's kernels take for one batch on the CPU, estimated from shapes alone.

A layer's estimate counts the arrays that the engine's ops make. For every layer,
`tests/playground/layers/test_memory.py` compares the estimate with what is really allocated.
"""

from math import prod
from typing import NamedTuple

from playground.layers.shapes import Shape

FLOAT_BYTES = 4
MAX_BYTES = 2**60
"""More than any machine has. Repeated blocks can ask for more than a float can count."""


class BatchBytes(NamedTuple):
    """The number of samples in a batch, and the bytes of a layer's first input and its output."""

    samples: int
    input: int
    output: int


class Footprint(NamedTuple):
    """The memory that one layer takes, in bytes."""

    output: float
    saved: float = 0
    """What is saved for the backward pass, other than the inputs and the output."""
    forward: float = 0
    """The peak temporary memory of the forward pass."""
    backward: float = 0
    """The peak temporary memory of the backward pass, including the inputs' gradients."""
    inference: float = 0
    """The peak memory beside the output in evaluation mode, where nothing is saved."""
    keeps_inputs: bool = True
    keeps_output: bool = False

    @property
    def total(self) -> int:
        """The output, the output's gradient, and what is saved for the backward pass."""
        return round(2 * self.output + self.saved)

    @property
    def no_grad_peak(self) -> float:
        """The peak memory beside the output in training mode, when no gradient is needed."""
        return max(self.forward, min(self.inference, self.saved + self.forward))

    def scaled(self, factor: float) -> "Footprint":
        return Footprint(
            self.output * factor, self.saved * factor, self.forward * factor,
            self.backward * factor, self.inference * factor, self.keeps_inputs, self.keeps_output,
        )  # fmt: skip


def batch_bytes(batch: int, shape: Shape) -> int:
    return max(0, min(batch * prod(shape) * FLOAT_BYTES, MAX_BYTES))
