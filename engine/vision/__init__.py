"""Image datasets, transforms and standard networks, with torchvision's API."""

from typing import TYPE_CHECKING

from engine import lazy

__all__ = ["datasets", "io", "models", "transforms", "tv_tensors", "utils"]

if TYPE_CHECKING:
    from engine.vision import datasets, io, models, transforms, tv_tensors, utils
else:
    __getattr__ = lazy.submodules(__name__, *__all__)
