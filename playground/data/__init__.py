"""The data that a network can be trained on. pandas and Pillow load only when they are needed."""

# Every class that is imported here may be imported from this package.
# mypy: implicit-reexport

from playground.data.arrays import ArraySource
from playground.data.builtin.counting import CountingText
from playground.data.builtin.images import FashionMnist, Mnist
from playground.data.builtin.penguins import Penguins
from playground.data.builtin.plane import PATTERNS, Plane
from playground.data.builtin.sequences import AddingTask, ReversingTask
from playground.data.builtin.single_sample import OneExample, RandomImage
from playground.data.images import ImageSource
from playground.data.source import DataArrays, DataDescription, Source  # noqa: F401
from playground.data.tables.source import TableSource
from playground.data.text import TextSource

BUILT_IN: dict[str, Source] = {
    **{source.kind: source for source in (FashionMnist(), Mnist())},
    **{pattern: Plane(pattern) for pattern in PATTERNS},
    **{source.kind: source for source in (Penguins(), AddingTask(), ReversingTask())},
    **{source.kind: source for source in (CountingText(), RandomImage(), OneExample())},
}
"""The built-in data sets, by the name that `--data` takes."""

_USER_SOURCES: list[type[Source]] = [TableSource, ImageSource, ArraySource, TextSource]
SOURCES = {cls.kind: cls for cls in [type(source) for source in BUILT_IN.values()] + _USER_SOURCES}
"""Every source class, by the `kind` that names it in project files."""
