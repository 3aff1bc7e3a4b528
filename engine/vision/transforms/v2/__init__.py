"""torchvision's second version of the transforms.

Most are the classes of `transforms` itself, which already take samples of several parts. The rest
convert images in another way, or draw other numbers from a seed.
"""

from engine.vision.transforms import (
    CenterCrop,
    ColorJitter,
    Compose,
    ConvertImageDtype,
    GaussianBlur,
    Grayscale,
    InterpolationMode,
    Normalize,
    Pad,
    RandomAffine,
    RandomApply,
    RandomErasing,
    RandomGrayscale,
    RandomHorizontalFlip,
    RandomRotation,
    RandomVerticalFlip,
)
from engine.vision.transforms.base import Transform
from engine.vision.transforms.v2 import functional
from engine.vision.transforms.v2.conversion import (
    Identity,
    Lambda,
    PILToTensor,
    ToDtype,
    ToImage,
    ToPILImage,
    ToPureTensor,
    ToTensor,
)
from engine.vision.transforms.v2.variants import (
    RandomChoice,
    RandomCrop,
    RandomOrder,
    RandomResizedCrop,
    Resize,
)

__all__ = [
    "CenterCrop", "ColorJitter", "Compose", "ConvertImageDtype", "GaussianBlur", "Grayscale",
    "Identity", "InterpolationMode", "Lambda", "Normalize", "PILToTensor", "Pad", "RandomAffine",
    "RandomApply", "RandomChoice", "RandomCrop", "RandomErasing", "RandomGrayscale",
    "RandomHorizontalFlip", "RandomOrder", "RandomResizedCrop", "RandomRotation",
    "RandomVerticalFlip", "Resize", "ToDtype", "ToImage", "ToPILImage", "ToPureTensor", "ToTensor",
    "Transform", "functional",
]  # fmt: skip
