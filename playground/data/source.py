"""What every kind of data offers: a cheap description for planning, and arrays for training."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from playground.data import holdings
from playground.errors import UserError
from playground.schema import Record, setting

Progress = Callable[[str, float], object]
"""Told what is being done, and the share of it that is."""

MAX_CLASSES = 10_000


def quietly(doing: str, share: float) -> None:
    """A `Progress` that nobody watches."""


def share_setting(default: float = 0.2) -> Any:
    return setting(default, "Test share", "The share that is kept for testing.", limits=(0.01, 0.9))


def seed_setting() -> Any:
    return setting(
        0, "Split seed", "Decides which samples are kept for testing.", limits=(0, 2**31)
    )


@dataclass(frozen=True)
class Quantity:
    """A number to predict. The network learns (value − mean) / std."""

    name: str
    mean: float = 0.0
    std: float = 1.0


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
    quantities: tuple[Quantity, ...] = ()
    """One for each target, if they are named or scaled."""
    continues: bool = False
    """Whether each step's target is the next step's input, as in text."""
    flip: bool = False
    shift: int = 0
    """With `flip`: how training images are varied."""

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    def prepare(self, x: NDArray[Any]) -> NDArray[Any]:
        """Standardise stored inputs: (x − mean) / std, in float32. Ids stay as they are."""
        if self.tokens:
            return np.asarray(x, np.int64)
        return (np.asarray(x, np.float32) - self.mean) / self.std


@dataclass(frozen=True)
class Dataset:
    """Inputs as they are stored: see `Description.prepare`.

    Targets are int64 class numbers, or float32 for regression.
    """

    x_train: NDArray[Any]
    y_train: NDArray[Any]
    x_test: NDArray[Any]
    y_test: NDArray[Any]


@dataclass(frozen=True)
class Inputs:
    """New samples to predict, in the form in which the data's own are stored."""

    x: NDArray[Any]
    columns: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """What identifies each sample to a person: its file's name, or its row's cells."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source(Record, ABC):
    """A choice of data. `kind` names it in project files.

    Beside its settings it may have fields that hold what was found in the data, or fitted to it.
    """

    kind: ClassVar[str]
    fits: ClassVar[bool] = False
    """Whether it must go through `fitted` when it is new, and after any change."""

    @abstractmethod
    def describe(self) -> Description:
        """Called on every edit, so it reads no file."""

    @abstractmethod
    def load(self) -> Dataset: ...

    def fitted(self, progress: Progress = quietly) -> Self:
        """With all that follows from the data and the settings worked out. It may be slow."""
        return self

    def carried(self) -> str | None:
        """The holding that a project file must carry for it. See `holdings.py`."""
        return None

    def identity(self) -> object:
        """Equal for sources that give the same samples, wherever they were read from."""
        return self

    def shareable(self) -> Self:
        """Without anything that it knows of the user's files beyond what training uses."""
        return self

    def parts_used(self) -> set[tuple[str, str]]:
        """What training reads of the user's: for each part, its data's identity and a name."""
        return set()

    def remarks(self) -> tuple[str, ...]:
        """What was skipped or assumed in reading it."""
        return ()

    def licence(self) -> str:
        """The notice that has to go with a copy of the data, if there is one."""
        return ""

    def read_inputs(self, path: Path, progress: Progress = quietly, options: Any = None) -> Inputs:
        """A file or a folder of new samples: images for image data, and otherwise an .npz file.

        Sources that read tables take `options` for how.
        """
        from playground.data import arrays, image_files  # They build on this module.

        data = self.describe()
        if len(data.input_shape) == 3 and path.suffix.lower() != ".npz":
            return image_files.read_inputs(path, data.input_shape, progress)
        return arrays.read_inputs(path, data)

    def type_inputs(self, cells: Mapping[str, str]) -> Inputs:
        """One sample, from text for each of `input_names`."""
        raise UserError(f"{self.describe().title} has no columns to type.")

    def input_names(self) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True)
class CarriedSource(Source, ABC):
    """A user's data, of which a project file carries a copy."""

    holding: str = field(default="", kw_only=True)
    keep_all: bool = field(default=False, kw_only=True)
    """Whether files go on carrying all of it, used or not, as format 1 did."""

    def carried(self) -> str | None:
        return self.holding

    def identity(self) -> object:
        return replace(self, keep_all=False)

    def parts_used(self) -> set[tuple[str, str]]:
        return {(self.holding, "")}

    def content_for(self, users: Sequence[Self]) -> bytes:
        """The holding, cut down to what these sources, which share it, need between them."""
        return holdings.get_bytes(self.holding)

    def unused_by(self, users: Sequence[Self]) -> list[str]:
        """What `content_for` would leave out, in words."""
        return []


def parts_used(source: Source) -> set[tuple[str, str]]:
    """Those that a project file gives away. A table that comes with the app has none."""
    bundled = isinstance(source, CarriedSource) and not source.carried()
    return set() if bundled else source.parts_used()
