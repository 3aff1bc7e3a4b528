"""The base class of the sources that the app splits itself: tables, arrays and images."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from playground.data import splitting
from playground.data.readers.fields import match_labels
from playground.data.readers.image_files import ImageReader
from playground.data.source import DataArrays, DataDescription, Source, ValueScale
from playground.data.splitting import DUPLICATES_PREFIX, RANDOM, DataSplit, SplitInputs
from playground.errors import UserError
from playground.schema import setting

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")
FORECAST = "forecast"
TABLE_TASKS = (*TASKS, FORECAST)
NO_OUTPUT_PREFIX = "The network has no output for"


def task_setting() -> Any:
    return setting(CLASSIFICATION, "Task", "Choose a class, or predict numbers.", choices=TASKS)


@dataclass(frozen=True, kw_only=True)
class SplitSource(Source, ABC):
    """A source whose samples are split into training, validation and test sets by `splitting`."""

    needs_fitting = True

    test_fraction: float = splitting.fraction_setting(0.2, last=True)
    seed: int = setting(
        0, "Split seed", "Decides which samples are tested.", limits=(0, 2**31), last=True
    )
    classes: tuple[str, ...] = ()
    class_counts: tuple[int, ...] = field(default=(), compare=False)
    """How many training labels each class has. Older projects lack them until they are refitted."""
    train_size: int = 1
    validation_size: int = 0
    test_size: int = 1
    method: str = RANDOM
    """How the test set was chosen: random, time, group or given."""
    split_notes: tuple[str, ...] = field(default=(), compare=False)
    """Notes on how the samples were split."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """Notes on what was skipped or assumed while reading the data."""
    legacy_split: str = ""
    """Set for format-1 data, which keeps its old split while `split_signature` equals this."""
    frozen: bool = False
    """Whether the scales and classes are kept from earlier data, so that trained weights fit."""
    span: tuple[float, ...] = ()
    """The values of black and white in the samples. See `ImageReader.span`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.span) not in (0, 2):
            raise UserError("The span of images must be two numbers.")

    def image_reader(self) -> ImageReader | None:
        reader = super().image_reader()
        return reader and replace(reader, span=self.span)

    def split_signature(self, count: int) -> str:
        """Describe everything that the format-1 split of `count` samples depends on."""
        return f"{count} {self.test_fraction} {self.seed}"

    def uses_legacy_split(self, samples: SplitInputs) -> bool:
        plain = samples.groups is None and samples.times is None
        return plain and self.legacy_split == self.split_signature(len(samples.keys))

    def make_split(self, samples: SplitInputs) -> DataSplit:
        is_legacy = self.uses_legacy_split(samples)
        splitter = splitting.shuffle_split if is_legacy else splitting.hash_split
        return splitter(samples, self.test_fraction, self.seed)

    def with_split(self, samples: SplitInputs) -> tuple[Self, DataSplit]:
        """Split the samples. Return this source with the subset sizes set, and the split."""
        split = self.make_split(samples)
        source = replace(
            self, train_size=len(split.train), validation_size=len(split.validation),
            test_size=len(split.test), method=split.method, split_notes=split.notes,
            legacy_split=self.legacy_split if self.uses_legacy_split(samples) else "",
            class_counts=count_labels(samples.y[split.train], len(samples.classes)),
        )  # fmt: skip
        return source, split

    def make_description(
        self, title: str, credit: str, shape: tuple[int, ...], outputs: int = 0, **rest: Any
    ) -> DataDescription:
        """Describe this source, given an input's shape and the number of regression targets."""
        target_shape = () if self.classes else (max(1, outputs),)
        return DataDescription(
            title, credit, shape, target_shape, self.classes, self.train_size, self.test_size,
            validation_size=self.validation_size, split=self.method,
            class_counts=self.class_counts, **rest,
        )  # fmt: skip

    def remarks(self) -> tuple[str, ...]:
        return (*self.split_notes, *self.notes)

    def caveats(self) -> tuple[str, ...]:
        return tuple(note for note in self.split_notes if not note.startswith(DUPLICATES_PREFIX))


def count_labels(labels: np.ndarray, classes: int) -> tuple[int, ...]:
    """Count the labels of each class. It goes in parts, since `bincount` copies masks to int64."""
    parts = np.array_split(labels.reshape(-1), 1 + labels.size // 2**20) if classes else []
    counts = sum((np.bincount(x, minlength=classes) for x in parts), np.zeros(classes, np.int64))
    return tuple(counts.tolist())


def make_dataset(x: np.ndarray, y: np.ndarray, split: DataSplit) -> DataArrays:
    train, validation, test = split.train, split.validation, split.test
    keys = (split.keys[rows] for rows in (train, validation, test))
    return DataArrays(x[train], y[train], x[test], y[test], x[validation], y[validation], *keys)


def standardize(values: np.ndarray, scales: Sequence[ValueScale]) -> np.ndarray:
    """Return (values − mean) / std in float32, with a scale for each index of the last axis."""
    means, stds = np.array([(scale.mean, scale.std) for scale in scales]).T
    return np.asarray((values - means) / stds, np.float32)


def align_classes(known: Sequence[str], labels: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """Match the classes of new data to a network's outputs. Return the classes, and notes.

    Classes are matched by name. A single new name replaces a single absent one. Any other new name
    gets no output.
    """
    indices, classes = match_labels(labels, known), list(known)
    for name, i in zip(labels, indices, strict=True):
        if i >= 0 and classes[i] not in labels:
            classes[i] = name
    new = [name for name, i in zip(labels, indices, strict=True) if i < 0]
    absent = [name for i, name in enumerate(known) if i not in indices]
    if len(new) == len(absent) == 1:
        classes[classes.index(absent[0])] = new[0]
        return tuple(classes), [f"The class {new[0]!r} takes the place of {absent[0]!r}."]
    if new and absent:
        raise UserError(
            f"Its classes {format_names(new)} cannot be matched with the project's "
            f"{format_names(absent)}. Give them the same names, or train a new project on it."
        )
    note = f"{NO_OUTPUT_PREFIX} {format_names(new)}, so that is left out."
    return tuple(classes), [note] if new else []


def format_names(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:8]) + (", …" if len(names) > 8 else "")
