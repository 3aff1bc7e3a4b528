"""Users' samples that the app divides: what tables, arrays and images have in common."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from numpy.typing import NDArray

from playground.data.readers.fields import match_labels
from playground.data.readers.image_files import ImageReader
from playground.data.source import DataDescription, Dataset, Source
from playground.data.splitting import (
    DUPLICATES_PREFIX,
    RANDOM,
    DataSplit,
    SplitInputs,
    hash_split,
    shuffle_split,
)
from playground.errors import UserError
from playground.schema import setting

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")


def task_setting() -> Any:
    return setting(CLASSIFICATION, "Task", "Choose a class, or predict numbers.", choices=TASKS)


@dataclass(frozen=True, kw_only=True)
class SplitSource(Source, ABC):
    """A subclass has the settings `test_fraction` and `seed`."""

    needs_fitting = True

    classes: tuple[str, ...] = ()
    train_size: int = 1
    validation_size: int = 0
    test_size: int = 1
    method: str = RANDOM
    """How it was split."""
    split_notes: tuple[str, ...] = field(default=(), compare=False)
    legacy_split: str = ""
    """From format 1: the `split_terms` for as long as which it keeps the split of that format."""
    frozen: bool = False
    """Whether its scales and its classes are those of earlier data, for the sake of weights."""
    span: tuple[float, ...] = ()
    """See `ImageReader`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.span) not in (0, 2):
            raise UserError("The span of images must be two numbers.")

    def image_reader(self) -> ImageReader | None:
        reader = super().image_reader()
        return reader and replace(reader, span=self.span)

    def split_signature(self, count: int) -> str:
        settings = self.values()
        return f"{count} {settings['test_fraction']} {settings['seed']}"

    def uses_legacy_split(self, samples: SplitInputs) -> bool:
        plain = samples.groups is None and samples.times is None
        return plain and self.legacy_split == self.split_signature(len(samples.keys))

    def make_split(self, samples: SplitInputs) -> DataSplit:
        settings: dict[str, Any] = self.values()
        how = shuffle_split if self.uses_legacy_split(samples) else hash_split
        return how(samples, settings["test_fraction"], settings["seed"])

    def with_split(self, samples: SplitInputs) -> tuple[Self, DataSplit]:
        """With the sizes of its split, and that split."""
        split = self.make_split(samples)
        sized = replace(
            self, train_size=len(split.train), validation_size=len(split.validation),
            test_size=len(split.test), method=split.method, split_notes=split.notes,
            legacy_split=self.legacy_split if self.uses_legacy_split(samples) else "",
        )  # fmt: skip
        return sized, split

    def make_description(
        self, title: str, credit: str, *shapes: tuple[int, ...], **rest: Any
    ) -> DataDescription:
        inputs, targets = shapes
        return DataDescription(
            title, credit, inputs, targets, self.classes, self.train_size, self.test_size,
            validation_size=self.validation_size, split=self.method, **rest,
        )  # fmt: skip

    def caveats(self) -> tuple[str, ...]:
        return tuple(each for each in self.split_notes if not each.startswith(DUPLICATES_PREFIX))


def make_dataset(x: NDArray[Any], y: NDArray[Any], split: DataSplit) -> Dataset:
    train, validation, test = split.train, split.validation, split.test
    keys = (split.keys[part] for part in (train, validation, test))
    return Dataset(x[train], y[train], x[test], y[test], x[validation], y[validation], *keys)


def align_classes(known: Sequence[str], found: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The classes of new data in the places of a network's outputs, and remarks on that.

    A class keeps its place by name. One new name takes the place of one that has gone. Further new
    names have no place.
    """
    places, classes = match_labels(found, known), list(known)
    for name, at in zip(found, places, strict=True):
        if at >= 0 and classes[at] not in found:
            classes[at] = name
    new = [name for name, at in zip(found, places, strict=True) if at < 0]
    gone = [name for at, name in enumerate(known) if at not in places]
    if len(new) == len(gone) == 1:
        classes[classes.index(gone[0])] = new[0]
        return tuple(classes), [f"The class {new[0]!r} takes the place of {gone[0]!r}."]
    if new and gone:
        raise UserError(
            f"Its classes {_format_names(new)} cannot be matched with the project's {_format_names(gone)}. "
            "Give them the same names, or train a new project on it."
        )
    return tuple(classes), [
        f"{NO_OUTPUT_PREFIX} {_format_names(new)}, so that is left out."
    ] if new else []


NO_OUTPUT_PREFIX = "The network has no output for"


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(repr(each[:40]) for each in names[:8]) + (", …" if len(names) > 8 else "")
