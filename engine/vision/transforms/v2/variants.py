"""The transforms whose second version draws or rounds its numbers in another way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import engine
from engine.vision.transforms import containers, geometry
from engine.vision.transforms.base import up_to
from engine.vision.transforms.functional.geometry import resize_directly


class Resize(geometry.Resize):
    __doc__ = geometry.Resize.__doc__
    _resize = staticmethod(resize_directly)


class RandomResizedCrop(geometry.RandomResizedCrop):
    __doc__ = geometry.RandomResizedCrop.__doc__
    _resize = staticmethod(resize_directly)


class RandomCrop(geometry.RandomCrop):
    __doc__ = geometry.RandomCrop.__doc__

    @staticmethod
    def _corner(spare_rows: int, spare_columns: int) -> tuple[int, int]:
        return up_to(spare_rows) if spare_rows else 0, up_to(spare_columns) if spare_columns else 0

    def _paddings(self, given: Sequence[int], rows: int, columns: int) -> list[Sequence[int]]:
        in_turn = super()._paddings(given, rows, columns)
        return [[sum(side) for side in zip(*in_turn, strict=True)]]


class RandomChoice(containers.RandomChoice):
    """Applies one of several transforms, chosen at random.

    Args:
        transforms: A list of transforms.
        p: The weight of each. By default, they are equally likely.
    """

    def _steps(self) -> Sequence[Callable[..., Any]]:
        weights = [1] * len(self.transforms) if self.p is None else self.p
        probabilities = engine.tensor([weight / sum(weights) for weight in weights], device="cpu")
        return [self.transforms[int(engine.multinomial(probabilities, 1))]]


class RandomOrder(containers.RandomOrder):
    """Applies several transforms in a random order.

    Args:
        transforms: A list of transforms.
    """

    def _steps(self) -> Sequence[Callable[..., Any]]:
        order = engine.randperm(len(self.transforms), device="cpu")
        return [self.transforms[i] for i in order.tolist()]
