"""The interface of a data source: a cheap description for planning, and arrays for training."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from playground.data import cache
from playground.data.forecasting import Forecast, TimeSeries
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.image_files import ImageReader
from playground.data.readers.new_rows import TableReader
from playground.data.splitting import GIVEN, Keys, keys_of_samples
from playground.schema import Record
from playground.text import format_count

MAX_CLASSES, MAX_MASK_CLASSES = 10_000, 64
INPUT_FIELD, TARGET_FIELD = "x", "y"
"""The names of the two fields that all data has."""
SUBSETS = "train", "test", "validation"

Scale = float | tuple[float, ...]
"""A mean or a standard deviation: of all values, or of each channel of an image."""


def broadcastable(scale: Scale) -> float | np.ndarray:
    """Shape a scale so that it applies to a sample, or to a batch."""
    return np.array(scale, np.float32).reshape(-1, 1, 1) if isinstance(scale, tuple) else scale


@dataclass(frozen=True)
class ValueScale:
    """The mean and std of a named feature or target. The network sees (value − mean) / std."""

    name: str
    mean: float = 0.0
    std: float = 1.0


def numbered_scales(name: str, scales: Sequence[ValueScale]) -> tuple[ValueScale, ...]:
    """Name the features of a field: "age" if there is one, and otherwise "age1", "age2", …."""
    if len(scales) == 1:
        return (replace(scales[0], name=name),)
    return tuple(replace(x, name=f"{name}{number}") for number, x in enumerate(scales, 1))


@dataclass(frozen=True)
class DataField:
    """One named part of every sample, such as its image or its label."""

    name: str
    shape: tuple[int, ...]
    """The shape in one sample. Only a field of ids may have no axes."""
    labels: tuple[str, ...] = ()
    """The class or token that each id stands for, if the field holds ids."""
    mean: Scale = 0.0
    std: Scale = 1.0
    has_unit_range: bool = False
    """Whether the prepared values range from 0 to 1."""
    scales: tuple[ValueScale, ...] = ()
    """The scale of each feature, along the last axis, if the source stores them standardised."""
    label_counts: tuple[int, ...] = ()
    """How often each label occurs in the training set, if that is known."""

    @property
    def units(self) -> tuple[ValueScale, ...]:
        """The name and the scale of each prepared feature. An image has one for all its pixels."""
        if self.scales or self.labels:
            return self.scales
        count = 1 if len(self.shape) == 3 else self.shape[-1]
        scale = ValueScale("", float(np.mean(self.mean)), float(np.mean(self.std)))
        return numbered_scales(self.name, [scale] * count)

    @property
    def summary(self) -> str:
        """The name, with the shape and the number of labels: "x2 (1×28×28)", "site (3 labels)"."""
        labels = format_count(len(self.labels), "label") if self.labels else ""
        details = filter(None, ("×".join(map(str, self.shape)), labels))
        return f"{self.name} ({', '.join(details)})"

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Standardise stored values: (values − mean) / std, in float32. Ids become int64."""
        if self.labels:
            return np.asarray(values, np.int64)
        centred = np.asarray(values, np.float32) - broadcastable(self.mean)
        return centred / broadcastable(self.std)

    def restore(self, prepared: np.ndarray) -> np.ndarray:
        """Convert prepared numbers back to their stored scale."""
        return np.asarray(prepared * broadcastable(self.std) + broadcastable(self.mean))


@dataclass(frozen=True)
class DataDescription:
    """The shapes, classes and sizes of a data set, which are known without loading it.

    Shapes are those of one sample. `classes` is empty for regression. `mean` and `std` are those of
    the training inputs, and standardise all inputs. With classes, a `target_shape` of one axis is a
    sequence of labels, and one of two axes is a mask with a label for each pixel.
    """

    title: str
    credit: str
    input_shape: tuple[int, ...]
    target_shape: tuple[int, ...]
    classes: tuple[str, ...]
    train_size: int
    test_size: int
    mean: Scale = 0.0
    std: Scale = 1.0
    tokens: tuple[str, ...] = ()
    """The vocabulary, if the inputs are token ids."""
    has_unit_range: bool = False
    """Whether the prepared inputs range from 0 to 1."""
    has_unit_targets: bool = field(default=False, kw_only=True)
    """Whether the targets are numbers from 0 to 1."""
    target_scales: tuple[ValueScale, ...] = ()
    """The name and scale of each regression target, if the targets are named or scaled."""
    is_autoregressive: bool = False
    """Whether each step's target is the next step's input, as in text."""
    flip: bool = False
    """Augmentation: whether training images are mirrored at random."""
    shift: int = 0
    """Augmentation: the most pixels by which training images are shifted."""
    validation_size: int = 0
    split: str = GIVEN
    """How the test samples were chosen: random, time, group or given."""

    extra_fields: tuple[DataField, ...] = ()
    """The fields other than the input and the target."""
    class_counts: tuple[int, ...] = field(default=(), kw_only=True, compare=False)
    """How many training labels each class has, if that is known. "balanced" weights need it."""
    forecast: Forecast | None = field(default=None, kw_only=True)
    """Set if the samples are windows of a time series."""
    has_texts: bool = field(default=False, kw_only=True)
    """Whether each input is the words of a text, and then padding. See `readers/texts.py`."""

    @cached_property
    def fields(self) -> Mapping[str, DataField]:
        """Every field by name: the input, the target, and then any others."""
        scale = self.mean, self.std, self.has_unit_range
        x = DataField(INPUT_FIELD, self.input_shape, self.tokens, *scale)
        y = DataField(
            TARGET_FIELD, self.target_shape, self.classes, has_unit_range=self.has_unit_targets,
            scales=self.target_scales, label_counts=self.class_counts,
        )  # fmt: skip
        return {each.name: each for each in (x, y, *self.extra_fields)}

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The number of samples in each of `SUBSETS`."""
        return self.train_size, self.test_size, self.validation_size

    @property
    def has_masks(self) -> bool:
        return bool(self.classes) and len(self.target_shape) == 2

    @property
    def task(self) -> str:
        if self.has_masks:
            return "segmentation"
        if self.forecast:
            return "forecast"
        return "classification" if self.classes else "regression"

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """Prepare stored inputs for the network."""
        return self.fields[INPUT_FIELD].prepare(x)


def _empty_array() -> np.ndarray:
    return np.empty(0, np.uint64)


@dataclass(frozen=True)
class DataArrays:
    """The arrays of the training, test and validation sets.

    They are in their stored form: see `DataField.prepare`. Targets are class indices, or float32
    values for regression.
    """

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    x_validation: np.ndarray = field(default_factory=_empty_array)
    y_validation: np.ndarray = field(default_factory=_empty_array)
    train_keys: Keys = field(default_factory=_empty_array)
    """The sample keys that decided the split, if any. See Note [Stable splits]."""
    validation_keys: Keys = field(default_factory=_empty_array)
    test_keys: Keys = field(default_factory=_empty_array)

    extra: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict, kw_only=True)
    """The arrays of the description's `extra_fields`, by subset and then by field."""
    series: TimeSeries | None = field(default=None, kw_only=True)
    """The time series that the samples were cut from, if the description has a `forecast`."""

    def subset(self, name: str) -> dict[str, np.ndarray]:
        """Return every field's array in one of `SUBSETS`."""
        x, y = getattr(self, f"x_{name}"), getattr(self, f"y_{name}")
        return {INPUT_FIELD: x, TARGET_FIELD: y, **self.extra.get(name, {})}

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the inputs, targets and keys that are not empty, by attribute name."""
        return {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray) and len(x)}


@dataclass(frozen=True)
class Source(Record, ABC):
    """A data set and its settings. `kind` identifies the subclass in project files.

    Besides its settings, a source may have fields for what was found in the data or fitted to it.
    """

    kind: ClassVar[str]
    needs_fitting: ClassVar[bool] = False
    """Whether `fit` must be called on a new source, and again after any change."""
    is_placeholder: ClassVar[bool] = False
    """Whether the samples mean nothing, and only stand in until a network is given its data."""
    can_generate: ClassVar[bool] = False
    """Whether `generate` can make more samples."""
    can_scale_images: ClassVar[bool] = True
    """Whether it is known how to prepare a new image, as it is not for a script's own arrays."""

    validating: bool = field(default=False, kw_only=True)
    """Whether to add a validation set if the data has none. See `validation.py`."""

    @abstractmethod
    def describe(self) -> DataDescription:
        """Describe the data. This is called on every edit, so it must not read files."""

    @abstractmethod
    def load(self) -> DataArrays: ...

    def fit(self, progress: Progress = ignore_progress) -> Self:
        """Return a copy with the split, classes and scales computed from the data. May be slow."""
        return self

    def unused_settings(self) -> tuple[str, ...]:
        """Return the names of the settings that the others make idle. A form leaves them out."""
        return ()

    def embedded_key(self) -> str | None:
        """Return the cache key of the data that a project file must embed, if any."""
        return None

    def identity(self) -> object:
        """Return a value that is equal for sources with the same samples, whatever their path."""
        return self

    def shareable(self) -> Self:
        """Return a copy without any details of the user's files that training does not use."""
        return self

    def with_only_fields(self, names: Collection[str]) -> Self:
        """Return a copy without any further fields of the user's but those in `names`."""
        return self

    def parts_used(self) -> set[tuple[str, str]]:
        """Return the parts of the user's data that training reads, as (data id, part name)."""
        return set()

    def remarks(self) -> tuple[str, ...]:
        """Return notes on what was skipped or assumed while reading the data."""
        return ()

    def licence(self) -> str:
        """Return the notice that must accompany a copy of the data, if there is one."""
        return ""

    def caveats(self) -> tuple[str, ...]:
        """Return the remarks that are needed to interpret a score correctly."""
        return ()

    def generate(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs and targets of `count` new samples. Requires `can_generate`."""
        raise NotImplementedError

    def sample_keys(self, data: DataArrays) -> tuple[Keys, Keys]:
        """Return hashes that identify the training samples, and the held-out samples."""
        if data.train_keys.size:
            return data.train_keys, np.append(data.validation_keys, data.test_keys)
        held_out = np.append(keys_of_samples(data.x_validation), keys_of_samples(data.x_test))
        return keys_of_samples(data.x_train), held_out

    def may_leak_from(self, earlier: "Source") -> bool:
        """Return whether this may hold out training samples of `earlier` under different keys."""
        return False

    def reader(self) -> TableReader | ImageReader | None:
        """Return the reader for new samples, or None if they can only come from an .npz file."""
        return self.image_reader()

    def image_reader(self) -> ImageReader | None:
        """Return a reader for image files, if the inputs are grey or colour images."""
        shape = self.describe().input_shape
        is_image = len(shape) == 3 and shape[0] in (1, 3)
        return ImageReader(shape) if is_image and self.can_scale_images else None

    def to_stored_form(self, x: np.ndarray) -> np.ndarray:
        """Convert new samples from a reader to the form that `load` returns."""
        return x

    def extra_to_stored_form(self, name: str, values: np.ndarray) -> np.ndarray:
        """Convert new numbers for one of the `extra_fields` to the form that `load` returns."""
        return values

    def input_names(self) -> tuple[str, ...]:
        """Return the names of the input columns, if new samples are table rows."""
        fields = reader.inputs if isinstance(reader := self.reader(), TableReader) else []
        return tuple(field.name for field in fields)


@dataclass(frozen=True)
class EmbeddedSource(Source, ABC):
    """A user's data, of which a project file embeds a copy."""

    cache_key: str = field(default="", kw_only=True)
    keep_all: bool = field(default=False, kw_only=True)
    """Whether project files keep all of the data, used or not, as format 1 did."""

    def embedded_key(self) -> str | None:
        return self.cache_key

    def identity(self) -> object:
        return replace(self, keep_all=False)

    def parts_used(self) -> set[tuple[str, str]]:
        return {(self.cache_key, "")}

    def trimmed_content(self, sources: Sequence[Self]) -> bytes:
        """Return the cached data, reduced to what the `sources` that share it need."""
        return cache.get_bytes(self.cache_key)

    def describe_unused(self, sources: Sequence[Self]) -> list[str]:
        """Describe, in words, what `trimmed_content` would leave out."""
        return []


def user_data_parts(source: Source) -> set[tuple[str, str]]:
    """Return the parts of a user's data that a project file reveals. Built-in data has none."""
    is_built_in = isinstance(source, EmbeddedSource) and not source.embedded_key()
    return set() if is_built_in else source.parts_used()
