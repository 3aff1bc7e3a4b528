"""Data with classes of chosen sizes, and small classifiers of it."""

from dataclasses import dataclass

import numpy as np

from playground import layers as L
from playground.data.source import DataArrays, DataDescription, Source
from playground.model.document import Document, TrainingSettings
from playground.model.optimizers import Adam
from tests.playground.documents import chain


@dataclass(frozen=True)
class Clusters(Source):
    """Overlapping clusters on a coarse grid, so that many samples have the same output."""

    kind = "clusters"

    train: tuple[int, ...] = (270, 30)
    test: tuple[int, ...] = (180, 22)
    validation: tuple[int, ...] = (70, 9)
    records_counts: bool = True

    def describe(self):
        return DataDescription(
            "Clusters", "", (2,), (), tuple("abcdef"[: len(self.train)]), sum(self.train),
            sum(self.test), validation_size=sum(self.validation),
            class_counts=self.train if self.records_counts else (),
        )  # fmt: skip

    def load(self):
        rng, arrays = np.random.default_rng(0), []
        for counts in (self.train, self.test, self.validation):
            y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
            x = np.column_stack([y, y % 2]) + rng.standard_normal((len(y), 2))
            arrays += [(np.round(2 * x) / 2).astype(np.float32), y]
        return DataArrays(*arrays)


def classifier(data, *end, outputs=None):
    """A linear classifier. `end` is its loss, after any layer that the loss needs."""
    layers = L.Input(), L.Linear(outputs or len(data.train)), *(end or [L.CrossEntropyLoss()])
    training = TrainingSettings(batch_size=32, epochs=2)
    return Document(chain(*layers), data=data, optimizer=Adam(0.05), training=training)
