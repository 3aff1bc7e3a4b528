"""Which samples each step sees."""

from dataclasses import replace

import engine
from engine import Tensor
from playground.data import Source
from playground.model.document import Training
from playground.training.network import batch_order
from playground.training.state import Position


class Batches:
    """A data set made ready for the network, and cut into batches."""

    def __init__(self, source: Source) -> None:
        self.source, data = source, source.load()
        self.x_train, self.x_test = (
            engine.from_numpy(data.prepare(x)) for x in (data.x_train, data.x_test)
        )
        self.y_train, self.y_test = engine.tensor(data.y_train), engine.tensor(data.y_test)
        self._order: tuple[tuple[int, int], Tensor] | None = None

    def at(self, position: Position, training: Training) -> tuple[Tensor, Tensor]:
        key, count = (training.seed, position.epoch), len(self.x_train)
        if self._order is None or self._order[0] != key:
            self._order = key, engine.from_numpy(batch_order(*key, count))
        chosen = self._order[1][position.offset : _end(position.offset, training, count)]
        return self.x_train[chosen], self.y_train[chosen]


def _end(offset: int, training: Training, count: int) -> int:
    """Where a batch ends. A lone last sample joins it, since one sample has no batch statistics."""
    end = offset + training.batch_size
    return count if end + (training.batch_size > 1) >= count else end


def after(position: Position, training: Training, count: int) -> Position:
    """The position one step on, in a training set of `count` samples."""
    end = _end(position.offset, training, count)
    if end == count:
        return Position(position.step + 1, position.epoch + 1, 0)
    return replace(position, step=position.step + 1, offset=end)
