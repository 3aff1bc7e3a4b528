"""What every kind of data offers: a cheap description for planning, and arrays for training."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from playground.schema import Record


@dataclass(frozen=True)
class Description:
    """Shapes are those of one sample. `classes` is empty for regression.

    `mean` and `std` standardise the inputs, and are those of the training set.
    """

    title: str
    credit: str
    input_shape: tuple[int, ...]
    target_shape: tuple[int, ...]
    classes: tuple[str, ...]
    train_size: int
    test_size: int
    mean: float = 0.0
    std: float = 1.0
    tokens: tuple[str, ...] = ()
    """If the inputs are ids, what each stands for."""
    unit_inputs: bool = False
    """Whether the prepared inputs lie from 0 to 1."""


@dataclass(frozen=True)
class Dataset:
    """Inputs as they are stored, and the scaling that makes them ready for a network.

    Targets are int64 class numbers, or float32 for regression.
    """

    x_train: NDArray[Any]
    y_train: NDArray[Any]
    x_test: NDArray[Any]
    y_test: NDArray[Any]
    mean: float = 0.0
    std: float = 1.0
    tokens: bool = False

    def prepare(self, x: NDArray[Any]) -> NDArray[Any]:
        """Standardise stored inputs: (x − mean) / std, in float32. Ids stay as they are."""
        if self.tokens:
            return np.asarray(x, np.int64)
        return (np.asarray(x, np.float32) - self.mean) / self.std


@dataclass(frozen=True)
class Source(Record, ABC):
    """A choice of data. `kind` names it in project files."""

    kind: ClassVar[str]

    @abstractmethod
    def describe(self) -> Description:
        """Called on every edit, so it reads no file."""

    @abstractmethod
    def load(self) -> Dataset: ...

    def licence(self) -> str:
        """The notice that has to go with a copy of the data, if there is one."""
        return ""
