"""The standard image sets and the transforms that prepare them, with torchvision's API."""

from engine.vision import datasets, transforms, utils

__all__ = ["datasets", "transforms", "utils"]
