"""The data that a network can be trained on."""

from playground.data.bundled import FashionMnist, Mnist
from playground.data.generated import RandomImage
from playground.data.source import Dataset, Description, Source

SOURCES: dict[str, type[Source]] = {s.kind: s for s in (FashionMnist, Mnist, RandomImage)}

__all__ = ["SOURCES", "Dataset", "Description", "FashionMnist", "Mnist", "RandomImage", "Source"]
