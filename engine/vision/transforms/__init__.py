"""Steps that prepare an image for a network, or vary it at random.

An image is a PIL image or a tensor (*, C, H, W). A batch of tensors is varied as one.
"""

import sys
from typing import TYPE_CHECKING

from engine import lazy
from engine.vision.transforms import functional
from engine.vision.transforms.colour import (
    ColorJitter,
    GaussianBlur,
    Grayscale,
    Normalize,
    RandomErasing,
    RandomGrayscale,
)
from engine.vision.transforms.containers import (
    Compose,
    Lambda,
    RandomApply,
    RandomChoice,
    RandomOrder,
)
from engine.vision.transforms.conversion import ConvertImageDtype, PILToTensor, ToPILImage, ToTensor
from engine.vision.transforms.functional import InterpolationMode
from engine.vision.transforms.geometry import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomVerticalFlip,
    Resize,
)
from engine.vision.transforms.warping import RandomAffine, RandomRotation

if TYPE_CHECKING:
    from engine.vision.transforms import v2
else:
    __getattr__ = lazy.submodules(__name__, "v2")

transforms = sys.modules[
    __name__
]  # Many scripts say `from torchvision.transforms import transforms`.

__all__ = [
    "CenterCrop", "ColorJitter", "Compose", "ConvertImageDtype", "GaussianBlur", "Grayscale",
    "InterpolationMode", "Lambda", "Normalize", "PILToTensor", "Pad", "RandomAffine", "RandomApply",
    "RandomChoice", "RandomCrop", "RandomErasing", "RandomGrayscale", "RandomHorizontalFlip",
    "RandomOrder", "RandomResizedCrop", "RandomRotation", "RandomVerticalFlip", "Resize",
    "ToPILImage", "ToTensor", "functional", "v2",
]  # fmt: skip
