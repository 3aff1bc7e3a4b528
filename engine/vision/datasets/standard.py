"""What the standard image sets have in common.

Files that are already in place are read by their format. Only downloads are checked by hash,
because copies from elsewhere may hold the same images compressed differently.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.vision.datasets.vision import VisionDataset
from engine.vision.download import Progress


class LabelledImages(VisionDataset):
    """The base of the standard sets, which are downloaded and then held in memory.

    Before any transform, the image is a PIL image and the label is an int.
    """

    classes: list[str]
    mirrors: ClassVar[Sequence[str]]
    resources: ClassVar[Sequence[tuple[str, str]]]
    """The name and SHA-256 of each file to download."""
    data: Any
    targets: Any

    def __init__(
        self,
        root: str | os.PathLike[str],
        train: bool = True,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        download: bool = False,
    ) -> None:
        super().__init__(str(root), transform=transform, target_transform=target_transform)
        self.train, self.classes = train, list(self.classes)
        if download:
            self.download()
        self.data, self.targets = self._read()

    def download(self) -> None:
        """Fetch whatever is missing, of both the training and the test set."""
        self._download(Path(self.root))

    @classmethod
    def _download(cls, root: Path, progress: Progress | None = None) -> None:
        raise NotImplementedError

    def _read(self) -> tuple[Any, Any]:
        raise NotImplementedError

    def _not_found_error(self, what: str) -> RuntimeError:
        return RuntimeError(
            f"{type(self).__name__} not found: there is no {what}. Pass download=True to get it."
        )

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class name."""
        return {name: label for label, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        from PIL import Image

        image = Image.fromarray(np.ascontiguousarray(_pick(self.data, int(index))))
        return self._transformed(image, int(_pick(self.targets, int(index))))

    def _whole_batch(self, keys: list[int]) -> list[Tensor] | None:
        """Fetch and transform a batch at once, or return None. See Note [Whole batches]."""
        from engine.vision.transforms.batches import for_batches

        transform = for_batches(self.transform)
        stacked = isinstance(self.data, Tensor | np.ndarray) and self.data.ndim in (3, 4)
        if transform is None or self.target_transform is not None or not stacked:
            return None
        if (images := _pick(self.data, keys)).dtype != np.uint8:  # PIL would convert them.
            return None
        labels = np.array([int(_pick(self.targets, key)) for key in keys], np.int64)
        return [transform(images), wrap(labels)]

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"


def _pick(values: Any, index: Any) -> Any:
    """Index `data` or `targets`, which users may replace with a tensor, an array or a list."""
    return (values.numpy() if isinstance(values, Tensor) else values)[index]
