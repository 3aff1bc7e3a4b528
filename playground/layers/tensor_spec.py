"""What a wire carries."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playground.layers.base import Layer

Shape = tuple[int, ...]
"""Of one sample: (features,), (steps, features) or (channels, height, width)."""


def format_shape(shape: Shape) -> str:
    return "×".join(map(str, shape)) or "scalar"


class ValueType(Enum):
    NUMBERS = "numbers"
    PROBABILITIES = "values from 0 to 1"
    LOG_PROBABILITIES = "log-probabilities"
    IDS = "token ids"


@dataclass(frozen=True)
class TensorSpec:
    shape: Shape
    value_type: ValueType = ValueType.NUMBERS
    vocab_size: int = 0
    """For ids, how many different ones there are."""
    origin: str = field(default="", compare=False)
    """The name of the node that it comes from."""
    producer: Layer | None = field(default=None, compare=False)
    """The last layer that did more than rearrange the values."""

    @property
    def dtype(self) -> str:
        return "int64" if self.value_type is ValueType.IDS else "float32"

    @property
    def feature_axis(self) -> int:
        """Where an image has its channels, and anything else its features. The batch is axis 0."""
        return 1 if len(self.shape) == 3 else len(self.shape)

    @property
    def features(self) -> int:
        return self.shape[self.feature_axis - 1]

    def __str__(self) -> str:
        return f"{format_shape(self.shape)} from {self.origin}"
