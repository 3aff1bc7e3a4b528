"""The data that a network can be trained on. pandas and Pillow load only when they are needed."""

# Every class that is imported here may be imported from this package.
# mypy: implicit-reexport

from playground.data.arrays import ArraySource
from playground.data.builtin.counting import CountingText
from playground.data.builtin.images import DigitPairs, FashionMnist, Mnist
from playground.data.builtin.masks import DiscsAndSquares
from playground.data.builtin.plane import PATTERNS, Plane
from playground.data.builtin.random_samples import RandomSamples
from playground.data.builtin.sequences import AddingTask, ReversingTask, SortingTask
from playground.data.builtin.single_sample import OneExample, RandomImage
from playground.data.builtin.tables import MonthlySales, Penguins, Reviews
from playground.data.captured import CapturedBatch
from playground.data.images import ImageSource
from playground.data.masks import MaskSource
from playground.data.prepared import PreparedArrays
from playground.data.source import DataArrays, DataDescription, DataField, Source  # noqa: F401
from playground.data.tables.source import TableSource
from playground.data.text import TextSource

BUILT_IN: dict[str, Source] = {
    **{source.kind: source for source in (FashionMnist(), Mnist(), DigitPairs())},
    **{pattern: Plane(pattern) for pattern in PATTERNS},
    "ring": Plane("ring", noise=0.1, size=4000),
    **{source.kind: source for source in (Penguins(), AddingTask(), ReversingTask())},
    **{source.kind: source for source in (SortingTask(), DiscsAndSquares())},
    **{source.kind: source for source in (MonthlySales(), Reviews())},
    **{source.kind: source for source in (CountingText(), RandomImage(), OneExample())},
}
"""The built-in data sets, by the name that `--data` takes."""

_OTHER_SOURCES: list[type[Source]] = [
    TableSource, ImageSource, MaskSource, ArraySource, TextSource, RandomSamples, CapturedBatch,
    PreparedArrays,
]  # fmt: skip
SOURCES = {cls.kind: cls for cls in [type(source) for source in BUILT_IN.values()] + _OTHER_SOURCES}
"""Every source class, by the `kind` that names it in project files."""
