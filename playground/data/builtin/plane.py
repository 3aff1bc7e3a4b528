"""2-D point data sets, small enough to see the whole problem at once and to paint on."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from playground.data import splitting
from playground.data.readers.fields import NUMBER, TableField
from playground.data.readers.new_rows import TableReader
from playground.data.source import DataArrays, DataDescription, Source, ValueScale
from playground.errors import UserError
from playground.schema import setting

EXTENT = 2.5
"""Without noise, every point lies within this distance of both axes."""
MAX_PAINTED = 10_000

_TITLES = {
    "circle": "Circle", "xor": "XOR", "spiral": "Spiral", "moons": "Moons", "blobs": "Blobs",
    "ring": "Ring", "rare": "Rare class", "slope": "Slope", "ripples": "Ripples",
}  # fmt: skip
PATTERNS = tuple(_TITLES)
_CLASSES = {
    "blobs": ("blue", "orange", "green"),
    "ring": tuple(f"{degrees}°" for degrees in range(0, 360, 45)),
    "rare": ("common", "rare"),
    "slope": (),
    "ripples": (),
}
_RARE_EVERY = 25
_AXES = ("x", "y")


@dataclass(frozen=True)
class PaintedPoint:
    """A training point that the user added by hand."""

    x: float
    y: float
    value: float
    """A class index, or for regression the height of the surface."""


class PlanePoints(NamedTuple):
    """The points of a `Plane`, as parallel arrays."""

    coordinates: np.ndarray
    values: np.ndarray
    is_test: np.ndarray
    ids: np.ndarray
    """Generated points are numbered from 0, and painted points follow them."""


@dataclass(frozen=True)
class Plane(Source):
    """Generated 2-D points for classification or regression, with the user's edits."""

    kind = "plane"
    can_generate = True

    pattern: str = setting("circle", "Pattern", "The last two are regression.", choices=PATTERNS)
    noise: float = setting(0.05, "Noise", "How far points are scattered.", limits=(0, 2))
    size: int = setting(500, "Points", "How many are generated.", limits=(10, 100_000))
    test_fraction: float = splitting.fraction_setting(0.3, maximum=0.99)
    squares: bool = setting(False, "x², y²", "Also give the network each coordinate's square.")
    product: bool = setting(False, "x·y", "Also give the network the coordinates' product.")
    sines: bool = setting(False, "sin", "Also give the network sin 2x and sin 2y.")
    painted: tuple[PaintedPoint, ...] = ()
    """Points added by hand. All of them are in the training set."""
    erased: tuple[int, ...] = ()
    """The ids of the generated points that were erased."""

    @property
    def classes(self) -> tuple[str, ...]:
        return _CLASSES.get(self.pattern, ("blue", "orange"))

    @property
    def _generated_test_size(self) -> int:
        return min(max(1, round(self.size * self.test_fraction)), self.size - 1)

    def _kept(self) -> np.ndarray:
        """Return a mask of the generated points that remain. No subset is ever left empty."""
        kept, tests = ~np.isin(np.arange(self.size), self.erased), self._generated_test_size
        kept[0] |= not kept[:tests].any()
        kept[-1] |= not (kept[tests:].any() or self.painted)
        return kept

    def describe(self) -> DataDescription:
        kept, classes = self._kept(), self.classes
        tests = int(kept[: self._generated_test_size].sum())
        width = self.features(np.zeros((1, 2))).shape[1]
        return DataDescription(
            _TITLES[self.pattern], "Generated points.", (width,), () if classes else (1,), classes,
            int(kept.sum()) - tests + len(self.painted), tests,
            target_scales=() if classes else (ValueScale("height"),), split=splitting.RANDOM,
            class_counts=self._class_counts(kept),
        )  # fmt: skip

    def _class_counts(self, kept: np.ndarray) -> tuple[int, ...]:
        if not self.classes:
            return ()
        tests = self._generated_test_size
        generated = _labels(self.pattern, self.size)[tests:][kept[tests:]]
        labels = np.append(generated, self._painted_values()).astype(np.intp)
        return tuple(np.bincount(labels, minlength=len(self.classes)).tolist())

    def _painted_values(self) -> np.ndarray:
        values = np.array([point.value for point in self.painted], float)
        # Points may have been painted on another pattern.
        return np.rint(values).clip(0, len(self.classes) - 1) if self.classes else values

    def points(self) -> PlanePoints:
        coordinates, values = _generate(self.pattern, self.size, self.noise)
        painted = np.reshape([(point.x, point.y) for point in self.painted], (-1, 2))
        ids = np.append(np.flatnonzero(self._kept()), self.size + np.arange(len(painted)))
        coordinates = np.vstack([coordinates, painted])[ids]
        values = np.append(values, self._painted_values())[ids]
        return PlanePoints(coordinates, values, ids < self._generated_test_size, ids)

    def paint(self, *points: PaintedPoint) -> Self:
        if len(self.painted) + len(points) > MAX_PAINTED:
            raise UserError(f"At most {MAX_PAINTED:,} points can be painted.")
        return replace(self, painted=(*self.painted, *points))

    def erase(self, x: float, y: float, radius: float) -> Self:
        points = self.points()
        near = set(points.ids[np.hypot(*(points.coordinates - (x, y)).T) <= radius].tolist())
        painted = (point for id, point in enumerate(self.painted, self.size) if id not in near)
        erased = sorted({*self.erased, *(id for id in near if id < self.size)})
        return replace(self, painted=tuple(painted), erased=tuple(erased))

    def features(self, xy: np.ndarray) -> np.ndarray:
        """Return the network's inputs for coordinates of shape (N, 2)."""
        extras = (xy**2, self.squares), (xy.prod(1), self.product), (np.sin(2 * xy), self.sines)
        return np.column_stack([xy, *(x for x, is_on in extras if is_on)]).astype(np.float32)

    def _targets(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int64) if self.classes else values[:, None].astype(np.float32)

    def load(self) -> DataArrays:
        points = self.points()
        x, y, test = self.features(points.coordinates), self._targets(points.values), points.is_test
        return DataArrays(x[~test], y[~test], x[test], y[test])

    def generate(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        coordinates, values = _generate(self.pattern, self.size + count, self.noise)
        return self.features(coordinates[self.size :]), self._targets(values[self.size :])

    def sample_keys(self, data: DataArrays) -> tuple[splitting.Keys, splitting.Keys]:
        """Key each generated point by its id, whatever the noise. Painted points need no key."""
        points = self.points()
        keys = splitting.keys_of_texts([self.pattern]) + points.ids.astype(np.uint64)
        return keys[~points.is_test & (points.ids < self.size)], keys[points.is_test]

    def reader(self) -> TableReader:
        return TableReader(tuple(TableField(name, NUMBER) for name in _AXES))

    def to_stored_form(self, x: np.ndarray) -> np.ndarray:
        return self.features(x)


def _labels(pattern: str, size: int) -> np.ndarray:
    """Classes take turns, so that every prefix of the points has them in the same proportions."""
    if pattern == "rare":
        return np.asarray(np.arange(size) % _RARE_EVERY == 1, np.int64)
    return np.arange(size) % (len(_CLASSES.get(pattern, ())) or 2)


def _generate(pattern: str, size: int, noise: float) -> tuple[np.ndarray, np.ndarray]:
    # A stream for each quantity, so that adding points does not move the earlier ones.
    u, v = (np.random.default_rng(seed).random(size) for seed in (0, 1))
    scatter = [np.random.default_rng(seed).standard_normal(size) for seed in (2, 3)]
    label = _labels(pattern, size)
    values: np.ndarray = label
    match pattern:
        case "circle":
            x, y = _polar(np.where(label, np.sqrt(u), 1.5 + 0.6 * u), 2 * np.pi * v)
        case "xor":
            sign = np.where(np.arange(size) // 2 % 2, 1, -1)
            x, y = sign * (0.15 + 1.85 * u), sign * (2 * label - 1) * (0.15 + 1.85 * v)
        case "spiral":
            x, y = _polar(0.2 + 2.1 * u, 3.5 * np.pi * u + np.pi * label)
        case "moons":
            x, y = np.add(_polar(1.3, np.pi * u), [[-0.65], [-0.325]]) * (1 - 2 * label)
        case "blobs":
            blob = _polar(0.35 * np.sqrt(-2 * np.log1p(-0.99 * u)), 2 * np.pi * v)
            x, y = np.add(_polar(1.3, 2 * np.pi * label / 3), blob)
        case "ring":
            x, y = _polar(1.4, 2 * np.pi * label / 8)
        case "rare":  # A small disc within a large one, where the common class still outnumbers it.
            x, y = _polar(np.where(label, 0.75, 2.3) * np.sqrt(u), 2 * np.pi * v)
            x, y = x + 0.9 * label, y + 0.7 * label
        case _:
            x, y = 4 * u - 2, 4 * v - 2
            values = (x + y) / 4 if pattern == "slope" else np.cos(2 * x) * np.sin(2 * y)
    return np.column_stack([x, y]) + noise * np.column_stack(scatter), values


def _polar(radius: Any, angle: Any) -> tuple[np.ndarray, np.ndarray]:
    return radius * np.cos(angle), radius * np.sin(angle)
