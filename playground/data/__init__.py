"""The data that a network can be trained on."""

from playground.data.bundled import FashionMnist, Mnist
from playground.data.generated import RandomImage
from playground.data.sequences import Adding, Reversing
from playground.data.source import Dataset, Description, Source

SOURCES: dict[str, type[Source]] = {
    source.kind: source for source in (FashionMnist, Mnist, Adding, Reversing, RandomImage)
}

__all__ = [
    "SOURCES", "Adding", "Dataset", "Description", "FashionMnist", "Mnist", "RandomImage",
    "Reversing", "Source",
]  # fmt: skip
