"""What every kind of data offers: a cheap description for planning, and arrays for training."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from playground.data import cache
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.image_files import ImageReader
from playground.data.readers.new_rows import TableReader
from playground.data.splitting import GIVEN, Keys, keys_of_samples
from playground.schema import Record, setting

MAX_CLASSES = 10_000


def test_fraction_setting(default: float = 0.2) -> Any:
    return setting(default, "Test share", "The share that is kept for testing.", limits=(0.01, 0.9))


def seed_setting() -> Any:
    return setting(
        0, "Split seed", "Decides which samples are kept for testing.", limits=(0, 2**31)
    )


@dataclass(frozen=True)
class ValueScale:
    """A number to predict. The network learns (value − mean) / std."""

    name: str
    mean: float = 0.0
    std: float = 1.0


@dataclass(frozen=True)
class DataDescription:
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
    has_unit_range: bool = False
    """Whether the prepared inputs lie from 0 to 1."""
    target_scales: tuple[ValueScale, ...] = ()
    """One for each target, if they are named or scaled."""
    is_autoregressive: bool = False
    """Whether each step's target is the next step's input, as in text."""
    flip: bool = False
    shift: int = 0
    """With `flip`: how training images are varied."""
    validation_size: int = 0
    split: str = GIVEN
    """How the test samples were chosen: random, time, group or given."""

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    def prepare(self, x: NDArray[Any]) -> NDArray[Any]:
        """Standardise stored inputs: (x − mean) / std, in float32. Ids stay as they are."""
        if self.tokens:
            return np.asarray(x, np.int64)
        return (np.asarray(x, np.float32) - self.mean) / self.std


def _empty_array() -> NDArray[Any]:
    return np.empty(0, np.uint64)


@dataclass(frozen=True)
class Dataset:
    """Inputs as they are stored: see `Description.prepare`.

    Targets are int64 class numbers, or float32 for regression.
    """

    x_train: NDArray[Any]
    y_train: NDArray[Any]
    x_test: NDArray[Any]
    y_test: NDArray[Any]
    x_validation: NDArray[Any] = field(default_factory=_empty_array)
    y_validation: NDArray[Any] = field(default_factory=_empty_array)
    train_keys: Keys = field(default_factory=_empty_array)
    """With the next two: those by which it was split, if any. See Note [Stable sides]."""
    validation_keys: Keys = field(default_factory=_empty_array)
    test_keys: Keys = field(default_factory=_empty_array)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Those that it has, by name."""
        return {name: each for name, each in vars(self).items() if len(each)}


@dataclass(frozen=True)
class Source(Record, ABC):
    """A choice of data. `kind` names it in project files.

    Beside its settings it may have fields that hold what was found in the data, or fitted to it.
    """

    kind: ClassVar[str]
    needs_fitting: ClassVar[bool] = False
    """Whether it must go through `fitted` when it is new, and after any change."""
    can_generate: ClassVar[bool] = False
    """Whether it can `draw` more samples."""

    validating: bool = field(default=False, kw_only=True)
    """Whether to give it a validation set, if it has none of its own. See `validation.py`."""

    @abstractmethod
    def describe(self) -> DataDescription:
        """Called on every edit, so it reads no file."""

    @abstractmethod
    def load(self) -> Dataset: ...

    def fit(self, progress: Progress = ignore_progress) -> Self:
        """With all that follows from the data and the settings worked out. It may be slow."""
        return self

    def embedded_key(self) -> str | None:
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

    def caveats(self) -> tuple[str, ...]:
        """Those of its remarks without which a score on it could mislead."""
        return ()

    def generate(self, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """If it `generates`: the inputs and targets of so many fresh samples."""
        raise NotImplementedError

    def sample_keys(self, data: Dataset) -> tuple[Keys, Keys]:
        """What identifies each of its training samples, and each that is held out of training."""
        if data.train_keys.size:
            return data.train_keys, np.append(data.validation_keys, data.test_keys)
        held = np.append(keys_of_samples(data.x_validation), keys_of_samples(data.x_test))
        return keys_of_samples(data.x_train), held

    def may_leak_from(self, earlier: "Source") -> bool:
        """Whether it may hold out training samples of other data, in a way that `keys` hide."""
        return False

    def reader(self) -> TableReader | ImageReader | None:
        """What reads new samples for it, unless they can come only as arrays."""
        return self.image_reader()

    def image_reader(self) -> ImageReader | None:
        shape = self.describe().input_shape
        return ImageReader(shape) if len(shape) == 3 and shape[0] in (1, 3) else None

    def to_stored_form(self, x: NDArray[Any]) -> NDArray[Any]:
        """New samples as they were read, in the form that `load` gives."""
        return x

    def input_names(self) -> tuple[str, ...]:
        reader = self.reader()
        return tuple(x.name for x in reader.inputs) if isinstance(reader, TableReader) else ()


@dataclass(frozen=True)
class EmbeddedSource(Source, ABC):
    """A user's data, of which a project file carries a copy."""

    cache_key: str = field(default="", kw_only=True)
    keep_all: bool = field(default=False, kw_only=True)
    """Whether files go on carrying all of it, used or not, as format 1 did."""

    def embedded_key(self) -> str | None:
        return self.cache_key

    def identity(self) -> object:
        return replace(self, keep_all=False)

    def parts_used(self) -> set[tuple[str, str]]:
        return {(self.cache_key, "")}

    def trimmed_content(self, users: Sequence[Self]) -> bytes:
        """The holding, cut down to what these sources, which share it, need between them."""
        return cache.get_bytes(self.cache_key)

    def describe_unused(self, users: Sequence[Self]) -> list[str]:
        """What `content_for` would leave out, in words."""
        return []


def private_parts(source: Source) -> set[tuple[str, str]]:
    """Those that a project file gives away. A table that comes with the app has none."""
    bundled = isinstance(source, EmbeddedSource) and not source.embedded_key()
    return set() if bundled else source.parts_used()
