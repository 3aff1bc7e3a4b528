"""Generated images with a label for each pixel, for segmentation."""

from dataclasses import dataclass

import numpy as np

from playground.data.source import DataArrays, DataDescription, Source
from playground.schema import setting

_SIDE, _SHAPES_PER_IMAGE, _TEST_SIZE = 24, 2, 200
_CLASSES = "background", "disc", "square"


@dataclass(frozen=True)
class DiscsAndSquares(Source):
    """Noisy images of two shapes, which may overlap. Brightness does not tell their kinds apart."""

    kind = "shapes"
    can_generate = True

    size: int = setting(2000, "Size", "The images to train on.", limits=(1, 20_000))
    noise: float = setting(0.1, "Noise", "The deviation of each pixel.", limits=(0, 1))

    def describe(self) -> DataDescription:
        credit, sides = "Generated: mark the pixels of discs and of squares.", (_SIDE, _SIDE)
        return DataDescription(
            "Discs and squares", credit, (1, *sides), sides, _CLASSES, self.size, _TEST_SIZE,
            mean=80.0, std=64.0,
        )  # fmt: skip

    def load(self) -> DataArrays:
        return DataArrays(*self.generate(self.size, seed=2), *self.generate(_TEST_SIZE, seed=0))

    def generate(self, count: int, seed: int = 1) -> tuple[np.ndarray, np.ndarray]:
        rng, size = np.random.default_rng(seed), (count, 1, 1)
        images = np.full((count, _SIDE, _SIDE), 0.2, np.float32)
        masks = np.zeros(images.shape, np.int64)
        rows, columns = np.indices((_SIDE, _SIDE), np.float32)
        for _ in range(_SHAPES_PER_IMAGE):
            label, radius = rng.integers(1, len(_CLASSES), size), rng.uniform(3, 6, size)
            down, across = (abs(x - rng.uniform(radius, _SIDE - radius)) for x in (rows, columns))
            is_disc = label == _CLASSES.index("disc")
            inside = np.where(is_disc, np.hypot(down, across), np.maximum(down, across)) <= radius
            np.copyto(images, rng.uniform(0.6, 0.9, size), where=inside)
            np.copyto(masks, label, where=inside)
        images += self.noise * rng.standard_normal(images.shape, np.float32)
        return np.rint(255 * images.clip(0, 1)).astype(np.uint8)[:, None], masks
