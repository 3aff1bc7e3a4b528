"""Weights that were trained on ImageNet, and the functions that build a network with them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import engine
from engine._tensor import Tensor
from engine.nn import Module
from engine.nn.loading import IncompatibleKeys
from engine.vision.download import download
from engine.vision.transforms import functional as F

MIRROR = "https://download.pytorch.org/models/"

Network = TypeVar("Network", bound=Module, covariant=True)


class ImageClassification(Module):
    """Prepares a photograph as ImageNet's were: resized, cropped to its middle and normalized.

    Args:
        crop_size: The side of the square that is cut out.
        resize_size: The length that the shorter side gets before that.
        mean, std: As for `Normalize`, for values in [0, 1].
        interpolation, antialias: As for `Resize`.
    """

    def __init__(
        self,
        *,
        crop_size: int = 224,
        resize_size: int = 256,
        mean: tuple[float, ...] = (0.485, 0.456, 0.406),
        std: tuple[float, ...] = (0.229, 0.224, 0.225),
        interpolation: F.InterpolationMode = F.InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.crop_size, self.resize_size = [crop_size], [resize_size]
        self.mean, self.std = list(mean), list(std)
        self.interpolation, self.antialias = interpolation, antialias

    def forward(self, img: Any) -> Tensor:
        resized = F.resize(img, self.resize_size, self.interpolation, antialias=self.antialias)
        square = F.center_crop(resized, self.crop_size)
        tensor = square if isinstance(square, Tensor) else F.pil_to_tensor(square)
        return F.normalize(F.convert_image_dtype(tensor), self.mean, self.std)

    def extra_repr(self) -> str:
        names = "crop_size", "resize_size", "mean", "std", "interpolation"
        return "\n".join(f"{name}={getattr(self, name)}" for name in names)


class Release(NamedTuple):
    """A file of weights, whose name ends with the first digits of its SHA-256."""

    file: str
    resize_size: int


def cache_folder() -> Path:
    """The folder where PyTorch keeps the weights that it downloads, so that both share them."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    return Path(os.environ.get("TORCH_HOME") or default, "hub", "checkpoints").expanduser()


class WeightsEnum(Enum):
    """The base of the lists of trained weights that there are for each network."""

    @property
    def url(self) -> str:
        """The address that the weights are downloaded from."""
        return f"{MIRROR}{self.value.file}"

    @property
    def transforms(self) -> Callable[..., ImageClassification]:
        """A function that makes the transform for these weights' inputs."""
        return partial(ImageClassification, resize_size=self.value.resize_size)

    @property
    def meta(self) -> Any:
        """Refused: the names of ImageNet's classes, and the weights' scores, are not included."""
        raise NotImplementedError(
            f"{self!r}.meta is not included. For the names of the 1,000 categories, read a list "
            "such as PyTorch's imagenet_classes.txt."
        )

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> Any:
        """Load the weights, after a download unless they are cached. It is always checked."""
        path = cache_folder() / self.value.file
        if not path.is_file():
            digits = path.stem.rpartition("-")[2]
            download(path, [MIRROR], digits, None if progress else lambda done, total: None)
        return engine.load(path, map_location="cpu")

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


def published(name: str, first: str, second: str | None = None, resize_size: int = 256) -> Any:
    """Make the `WeightsEnum` of a network, from the files of its first and any second version."""
    members = {"IMAGENET1K_V1": Release(f"{first}.pth", resize_size)}
    if second:
        members["IMAGENET1K_V2"] = Release(f"{second}.pth", 232)
    members["DEFAULT"] = list(members.values())[-1]
    define: Any = WeightsEnum
    versions = define(name, members, module=__package__)
    versions.__doc__ = f"The weights of {name.removesuffix('_Weights')} trained on ImageNet."
    return versions


class RenamedLayers(Module):
    """A network whose layers were renamed after its weights were published. It loads either."""

    _old_names: tuple[tuple[str, str], ...] = ()
    """Each part of a key as it was, and as it is now."""

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        if isinstance(state_dict, Mapping):
            for old, new in self._old_names:
                state_dict = {key.replace(old, new): x for key, x in state_dict.items()}
        return super().load_state_dict(state_dict, strict, assign)


def _choose(versions: Any, weights: Any) -> Any:
    if weights is None or weights is False:
        return None
    if isinstance(weights, versions):
        return weights
    if weights is True:
        return versions.IMAGENET1K_V1
    if (name := str(weights).removeprefix(f"{versions.__name__}.")) in versions.__members__:
        return versions[name]
    raise ValueError(
        f"weights must be None, or one of {versions.__name__}: {list(versions.__members__)}. "
        f"Got {weights!r}."
    )


class Builder(Protocol[Network]):
    """A function that builds a network, such as `resnet18`."""

    def __call__(self, weights: Any = None, progress: bool = True, **kwargs: Any) -> Network: ...


_BUILDER_DOCSTRING = """Build {title}, which takes images (N, 3, H, W) and gives logits.

    Args:
        weights: None for random weights, or one of `{versions}`, or its name, such as "DEFAULT".
            They are read from PyTorch's cache folder, and downloaded to it if they are missing.
        progress: Whether a download shows a bar.
        pretrained: The older way to ask for IMAGENET1K_V1.
        kwargs: The further arguments of the network's class, such as `num_classes`.
    """


def builder(
    versions: Any, construct: Callable[..., Network], **if_trained: Any
) -> Builder[Network]:
    """Make a network's function. `if_trained` are further arguments for when weights are loaded."""

    def build(
        weights: Any = None, progress: bool = True, *, pretrained: bool = False, **kwargs: Any
    ) -> Network:
        chosen = _choose(versions, bool(pretrained) if weights is None else weights)
        if chosen is None:
            return construct(**kwargs)
        if kwargs.get("num_classes", 1000) != 1000:
            raise ValueError(
                f"{chosen!r} are for 1000 classes, not {kwargs['num_classes']}. Leave num_classes "
                "out, and replace the last layer afterwards."
            )
        network = construct(**kwargs | if_trained)
        network.load_state_dict(chosen.get_state_dict(progress))
        return network

    title = versions.__name__.removesuffix("_Weights")
    build.__name__ = build.__qualname__ = title.lower()
    build.__module__ = str(__package__)
    build.__doc__ = _BUILDER_DOCSTRING.format(title=title, versions=versions.__name__)
    return build
