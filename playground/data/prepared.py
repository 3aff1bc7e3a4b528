"""Arrays that a script has prepared for its model, which are taken exactly as they are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from playground.data import splitting
from playground.data.captured import CapturedBatch, CapturedField
from playground.data.source import INPUT_FIELD, TARGET_FIELD, DataArrays, DataDescription
from playground.errors import UserError

_TEST_FRACTION = 0.2


@dataclass(frozen=True)
class PreparedArrays(CapturedBatch):
    """Samples in a model's own shapes and units. The last `test_size` are the test set."""

    kind = "prepared-arrays"

    test_size: int = 1
    size: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.test_size < self.size:
            raise UserError("Prepared arrays need samples to train on, and samples to test on.")

    @classmethod
    def split(cls, arrays: Mapping[CapturedField, np.ndarray]) -> Self:
        """Hold out a test set, which the first array decides. See Note [Stable splits]."""
        x = next(iter(arrays.values()))
        distinct = splitting.count_combinations(x.reshape(len(x), -1).T)
        samples = splitting.SplitInputs(
            splitting.keys_of_samples(x), np.zeros((len(x), 1)), (), distinct
        )
        split = splitting.hash_split(samples, _TEST_FRACTION, 0)
        rows = np.concatenate([split.train, split.validation, split.test])
        source = cls.of("a script", {part: values[rows] for part, values in arrays.items()})
        return replace(source, test_size=len(split.test))

    def describe(self) -> DataDescription:
        return replace(
            super().describe(), title="Arrays", credit="Arrays from a script, as it gave them.",
            train_size=self.size - self.test_size, test_size=self.test_size, split=splitting.RANDOM,
        )  # fmt: skip

    def load(self) -> DataArrays:
        arrays, end = super().load().subset("train"), self.size - self.test_size
        train = {name: values[:end] for name, values in arrays.items()}
        test = {name: values[end:] for name, values in arrays.items()}
        x, x_test = train.pop(INPUT_FIELD), test.pop(INPUT_FIELD)
        y, y_test = train.pop(TARGET_FIELD), test.pop(TARGET_FIELD)
        return DataArrays(x, y, x_test, y_test, extra={"train": train, "test": test})

    def caveats(self) -> tuple[str, ...]:
        return ()
