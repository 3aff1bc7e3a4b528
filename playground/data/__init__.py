"""The data that a network can be trained on. pandas and Pillow load only when they are needed."""

from playground.data.arrays import ArrayFile
from playground.data.bundled import FashionMnist, Mnist
from playground.data.generated import OneExample, RandomImage
from playground.data.images import Images
from playground.data.plane import PATTERNS, Plane
from playground.data.sequences import Adding, Reversing
from playground.data.source import Dataset, Description, Source
from playground.data.tables.penguins import Penguins
from playground.data.tables.source import Table
from playground.data.text import Counting, Text

BUILT_IN: dict[str, Source] = {
    **{each.kind: each for each in (FashionMnist(), Mnist())},
    **{pattern: Plane(pattern) for pattern in PATTERNS},
    **{each.kind: each for each in (Penguins(), Adding(), Reversing(), Counting())},
    **{each.kind: each for each in (RandomImage(), OneExample())},
}
"""What comes with the app, by the name that `--data` takes."""

_OWN: list[type[Source]] = [Table, Images, ArrayFile, Text]
SOURCES = {kind.kind: kind for kind in [type(each) for each in BUILT_IN.values()] + _OWN}

__all__ = [
    "BUILT_IN",
    "SOURCES",
    "Adding",
    "ArrayFile",
    "Counting",
    "Dataset",
    "Description",
    "FashionMnist",
    "Images",
    "Mnist",
    "OneExample",
    "Penguins",
    "Plane",
    "RandomImage",
    "Reversing",
    "Source",
    "Table",
    "Text",
]  # fmt: skip
