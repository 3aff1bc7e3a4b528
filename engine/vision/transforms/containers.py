"""Transforms that are made of other transforms, or of any function."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any

from engine.vision.transforms.base import Transform, chance, in_turn, probability


class Compose(Transform):
    """Applies several transforms, one after another.

    Args:
        transforms: A list of transforms, or of any functions of an image.
    """

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        super().__init__()
        self.transforms = transforms

    def _steps(self) -> Sequence[Callable[..., Any]]:
        """The transforms that the next sample goes through."""
        return self.transforms

    def forward(self, *inputs: Any) -> Any:
        return in_turn(self._steps(), inputs)

    def __repr__(self) -> str:
        lines = [*self.extra_repr().splitlines(), *map(str, self.transforms)]
        return "\n    ".join([f"{type(self).__name__}(", *lines]) + "\n)"


class RandomApply(Compose):
    """Applies either all of several transforms, or none.

    Args:
        transforms: A list of transforms.
        p: The probability of applying them.
    """

    _shown = "p"

    def __init__(self, transforms: Sequence[Callable[..., Any]], p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = probability(p)

    def _steps(self) -> Sequence[Callable[..., Any]]:
        return self.transforms if chance(self.p) else []


class RandomChoice(Compose):
    """Applies one of several transforms. As in torchvision, Python's `random` chooses it.

    Args:
        transforms: A list of transforms.
        p: The weight of each. By default, they are equally likely.
    """

    _shown = "p"

    def __init__(
        self, transforms: Sequence[Callable[..., Any]], p: Sequence[float] | None = None
    ) -> None:
        super().__init__(transforms)
        if p is not None and len(p) != len(transforms):
            raise ValueError(f"RandomChoice has {len(transforms)} transforms but {len(p)} weights.")
        self.p = p

    def _steps(self) -> Sequence[Callable[..., Any]]:
        return random.choices(self.transforms, self.p)


class RandomOrder(Compose):
    """Applies several transforms in a random order. As in torchvision, Python's `random` draws it.

    Args:
        transforms: A list of transforms.
    """

    def _steps(self) -> Sequence[Callable[..., Any]]:
        steps = list(self.transforms)
        random.shuffle(steps)
        return steps


class Lambda(Transform):
    """Makes a function into a transform.

    Args:
        lambd: Any function of one sample.
    """

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        super().__init__()
        if not callable(lambd):
            raise TypeError(f"Lambda needs a function but got {type(lambd).__name__}.")
        self.lambd = lambd

    def forward(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return "Lambda()"
