"""Image datasets, transforms and standard networks, with torchvision's API."""

from typing import TYPE_CHECKING

from engine import lazy
from engine.version import Version

__all__ = ["datasets", "io", "models", "transforms", "tv_tensors", "utils"]
__version__ = Version("0.28.0+engine")
"""The torchvision that goes with the PyTorch which the engine follows."""

if TYPE_CHECKING:
    from engine.vision import datasets, io, models, transforms, tv_tensors, utils
else:
    __getattr__ = lazy.submodules(__name__, *__all__)
