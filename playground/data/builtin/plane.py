"""Points in a plane: small enough to see the whole problem at once, and to draw on."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from playground.data import splitting
from playground.data.readers.fields import NUMBER, TableField
from playground.data.readers.new_rows import TableReader
from playground.data.source import (
    DataDescription,
    Dataset,
    Source,
    ValueScale,
    test_fraction_setting,
)
from playground.errors import UserError
from playground.schema import setting

EXTENT = 2.5
"""Without noise, every point lies within this distance of both axes."""
MAX_PAINTED = 10_000

_TITLES = {
    "circle": "Circle", "xor": "XOR", "spiral": "Spiral", "moons": "Moons", "blobs": "Blobs",
    "slope": "Slope", "ripples": "Ripples",
}  # fmt: skip
PATTERNS = tuple(_TITLES)
_CLASSES = {"blobs": ("blue", "orange", "green"), "slope": (), "ripples": ()}
_AXES = ("x", "y")


@dataclass(frozen=True)
class PaintedPoint:
    x: float
    y: float
    value: float
    """A class's number, or the height of a surface."""


class PlanePoints(NamedTuple):
    coordinates: NDArray[Any]
    values: NDArray[Any]
    is_test: NDArray[Any]
    ids: NDArray[Any]
    """Generated points count from 0, and painted ones follow."""


@dataclass(frozen=True)
class Plane(Source):
    kind = "plane"
    can_generate = True

    pattern: str = setting("circle", "Pattern", "The last two are surfaces.", choices=PATTERNS)
    noise: float = setting(0.05, "Noise", "How far points are scattered.", limits=(0, 2))
    size: int = setting(500, "Points", "How many are generated.", limits=(10, 100_000))
    test_fraction: float = test_fraction_setting(0.3)
    squares: bool = setting(False, "x², y²", "Also give the network each coordinate's square.")
    product: bool = setting(False, "x·y", "Also give the network the coordinates' product.")
    sines: bool = setting(False, "sin", "Also give the network sin 2x and sin 2y.")
    painted: tuple[PaintedPoint, ...] = ()
    """Added by hand. They are all trained on."""
    erased: tuple[int, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        return _CLASSES.get(self.pattern, ("blue", "orange"))

    @property
    def _generated_test_size(self) -> int:
        return max(1, round(self.size * self.test_fraction))

    def _kept(self) -> NDArray[Any]:
        """Which generated points remain. Erasing that would leave a part empty does not count."""
        kept, tests = ~np.isin(np.arange(self.size), self.erased), self._generated_test_size
        kept[0] |= not kept[:tests].any()
        kept[-1] |= not (kept[tests:].any() or self.painted)
        return kept

    def describe(self) -> DataDescription:
        kept, classes = self._kept(), self.classes
        tests = int(kept[: self._generated_test_size].sum())
        width = 2 + 2 * self.squares + self.product + 2 * self.sines
        return DataDescription(
            _TITLES[self.pattern], "Generated points.", (width,), () if classes else (1,), classes,
            int(kept.sum()) - tests + len(self.painted), tests,
            target_scales=() if classes else (ValueScale("height"),), split=splitting.RANDOM,
        )  # fmt: skip

    def points(self) -> PlanePoints:
        places, values = _generate(self.pattern, self.size, self.noise)
        dots = np.array([(each.x, each.y, each.value) for each in self.painted]).reshape(-1, 3)
        if self.classes:  # They may have been painted on another pattern.
            dots[:, 2] = np.rint(dots[:, 2]).clip(0, len(self.classes) - 1)
        ids = np.append(np.flatnonzero(self._kept()), self.size + np.arange(len(dots)))
        places, values = np.vstack([places, dots[:, :2]])[ids], np.append(values, dots[:, 2])[ids]
        return PlanePoints(places, values, ids < self._generated_test_size, ids)

    def paint(self, *dots: PaintedPoint) -> Self:
        if len(self.painted) + len(dots) > MAX_PAINTED:
            raise UserError(f"At most {MAX_PAINTED:,} points can be painted.")
        return replace(self, painted=(*self.painted, *dots))

    def erase(self, x: float, y: float, radius: float) -> Self:
        points = self.points()
        near = set(points.ids[np.hypot(*(points.coordinates - (x, y)).T) <= radius].tolist())
        painted = (dot for id, dot in enumerate(self.painted, self.size) if id not in near)
        erased = sorted({*self.erased, *(id for id in near if id < self.size)})
        return replace(self, painted=tuple(painted), erased=tuple(erased))

    def features(self, places: NDArray[Any]) -> NDArray[Any]:
        """The network's inputs for points (N, 2)."""
        parts = [places, *[places**2] * self.squares, *[places.prod(1)] * self.product]
        return np.column_stack([*parts, *[np.sin(2 * places)] * self.sines]).astype(np.float32)

    def _targets(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.astype(np.int64) if self.classes else values[:, None].astype(np.float32)

    def load(self) -> Dataset:
        points = self.points()
        x, y, test = self.features(points.coordinates), self._targets(points.values), points.is_test
        return Dataset(x[~test], y[~test], x[test], y[test])

    def generate(self, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        places, values = _generate(self.pattern, self.size + count, self.noise)
        return self.features(places[self.size :]), self._targets(values[self.size :])

    def sample_keys(self, data: Dataset) -> tuple[splitting.Keys, splitting.Keys]:
        """A generated point is the same one under any noise. Painted ones are never held out."""
        points = self.points()
        keys = splitting.keys_of_texts([self.pattern]) + points.ids.astype(np.uint64)
        return keys[~points.is_test & (points.ids < self.size)], keys[points.is_test]

    def reader(self) -> TableReader:
        return TableReader(tuple(TableField(name, NUMBER) for name in _AXES))

    def to_stored_form(self, x: NDArray[Any]) -> NDArray[Any]:
        return self.features(x)


def _generate(pattern: str, size: int, noise: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Classes take turns, so that any first part of the points has its share of each."""
    u, v, *scatter = (draw(size) for draw in _random_streams())
    label = np.arange(size) % len(_CLASSES.get(pattern) or "ab")
    values: NDArray[Any] = label
    match pattern:
        case "circle":
            x, y = _polar(np.where(label, np.sqrt(u), 1.5 + 0.6 * u), 2 * np.pi * v)
        case "xor":
            side = np.where(np.arange(size) // 2 % 2, 1, -1)
            x, y = side * (0.15 + 1.85 * u), side * (2 * label - 1) * (0.15 + 1.85 * v)
        case "spiral":
            x, y = _polar(0.2 + 2.1 * u, 3.5 * np.pi * u + np.pi * label)
        case "moons":
            x, y = np.add(_polar(1.3, np.pi * u), [[-0.65], [-0.325]]) * (1 - 2 * label)
        case "blobs":
            blob = _polar(0.35 * np.sqrt(-2 * np.log1p(-0.99 * u)), 2 * np.pi * v)
            x, y = np.add(_polar(1.3, 2 * np.pi * label / 3), blob)
        case _:
            x, y = 4 * u - 2, 4 * v - 2
            values = (x + y) / 4 if pattern == "slope" else np.cos(2 * x) * np.sin(2 * y)
    return np.column_stack([x, y]) + noise * np.column_stack(scatter), values


def _random_streams() -> list[Any]:
    """A stream for each, so that more points leave the earlier ones where they are."""
    streams = [np.random.default_rng(number) for number in range(4)]
    return [each.random for each in streams[:2]] + [each.standard_normal for each in streams[2:]]


def _polar(radius: Any, angle: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    return radius * np.cos(angle), radius * np.sin(angle)
