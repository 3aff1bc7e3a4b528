"""Random images, for trying a program without any data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import engine
from engine.vision.datasets.vision import VisionDataset


class FakeData(VisionDataset):
    """PIL images of noise with random labels. Each sample is the same every time.

    Args:
        size: The number of samples.
        image_size: (C, H, W).
        num_classes: The number of different labels.
        transform, target_transform: Functions of each image and of each label.
        random_offset: Sample i is drawn from the seed i + random_offset.
    """

    def __init__(
        self,
        size: int = 1000,
        image_size: Sequence[int] = (3, 224, 224),
        num_classes: int = 10,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size, self.image_size = size, image_size
        self.num_classes, self.random_offset = num_classes, random_offset

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        from engine.vision.transforms.functional import to_pil_image

        if index >= self.size:
            raise IndexError(
                f"Index {index} is out of bounds for a dataset of {self.size} samples."
            )
        generator = engine.Generator().manual_seed(int(index) + self.random_offset)
        noise = engine.randn(*self.image_size, generator=generator, device="cpu")
        label = engine.randint(self.num_classes, (), generator=generator, device="cpu")
        # By way of integers, because a cast from floats wraps round only on some processors.
        levels = engine.from_numpy((noise.numpy() * 255).astype(np.int32).astype(np.uint8))
        image, target = self._transformed(to_pil_image(levels), label)
        return image, target.item() if isinstance(target, engine.Tensor) else target
