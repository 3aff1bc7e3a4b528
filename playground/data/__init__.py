"""The data that a network can be trained on. pandas and Pillow load only when they are needed."""

from playground.data.arrays import ArraySource
from playground.data.builtin.images import FashionMnist, Mnist
from playground.data.builtin.penguins import Penguins
from playground.data.builtin.plane import PATTERNS, Plane
from playground.data.builtin.sequences import AddingTask, ReversingTask
from playground.data.builtin.single_sample import OneExample, RandomImage
from playground.data.images import ImageSource
from playground.data.source import DataDescription, Dataset, Source
from playground.data.tables.source import TableSource
from playground.data.text import CountingText, TextSource

BUILT_IN: dict[str, Source] = {
    **{each.kind: each for each in (FashionMnist(), Mnist())},
    **{pattern: Plane(pattern) for pattern in PATTERNS},
    **{each.kind: each for each in (Penguins(), AddingTask(), ReversingTask(), CountingText())},
    **{each.kind: each for each in (RandomImage(), OneExample())},
}
"""What comes with the app, by the name that `--data` takes."""

_OWN: list[type[Source]] = [TableSource, ImageSource, ArraySource, TextSource]
SOURCES = {kind.kind: kind for kind in [type(each) for each in BUILT_IN.values()] + _OWN}

__all__ = [
    "BUILT_IN",
    "SOURCES",
    "AddingTask",
    "ArraySource",
    "CountingText",
    "DataDescription",
    "Dataset",
    "FashionMnist",
    "ImageSource",
    "Mnist",
    "OneExample",
    "Penguins",
    "Plane",
    "RandomImage",
    "ReversingTask",
    "Source",
    "TableSource",
    "TextSource",
]  # fmt: skip
