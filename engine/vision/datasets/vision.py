"""The base of all the image datasets."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from engine.utils.data import Dataset


class VisionDataset(Dataset[Any]):
    """The base class of image datasets. A subclass defines `__getitem__` and `__len__`.

    Args:
        root: The folder that holds the data.
        transforms: A function of an image and its target, which returns both.
        transform, target_transform: Instead of `transforms`, a function for each of the two.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        transforms: Callable[[Any, Any], Any] | None = None,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
    ) -> None:
        separate = transform is not None or target_transform is not None
        if separate and transforms is not None:
            raise ValueError("Give either transforms, or transform and target_transform, not both.")
        self.root: Any = (
            str(Path(root).expanduser()) if str(root).startswith("~") and root else root
        )
        self.transform, self.target_transform = transform, target_transform
        self.transforms = self._transformed if separate else transforms

    def _transformed(self, image: Any, target: Any) -> tuple[Any, Any]:
        if self.transform is not None:
            image = self.transform(image)
        return image, target if self.target_transform is None else self.target_transform(target)

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__.")

    def extra_repr(self) -> str:
        """Return any further lines for `repr` to show."""
        return ""

    def __repr__(self) -> str:
        lines = [f"Dataset {type(self).__name__}", f"Number of datapoints: {len(self)}"]
        if self.root is not None:
            lines.append(f"Root location: {self.root}")
        lines += self.extra_repr().splitlines()
        if self.transform is not None:
            lines += f"Transform: {self.transform}".splitlines()
        return "\n    ".join(lines)
