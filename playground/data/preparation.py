"""The size, channels and normalization that images are given before a network sees them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from statistics import fmean
from typing import Any

import numpy as np

from playground.data import fitting
from playground.data.readers import image_files
from playground.data.readers.files import Progress
from playground.data.source import DataArrays, DataDescription, Scale, Source
from playground.data.split_source import SplitSource
from playground.data.text import CharacterSource
from playground.errors import UserError
from playground.schema import parse_matrix, setting

STANDARDISED, UNIT_RANGE, IMAGENET, CUSTOM = PIXELS = "standardised", "0 to 1", "ImageNet", "custom"
CHANNELS = {1: "grey", 3: "colour"}
MIN_SIZE, MAX_SIZE = 4, 1024

_IMAGENET_MEAN, _IMAGENET_STD = "0.485, 0.456, 0.406", "0.229, 0.224, 0.225"
_IMAGENET_CLASSES = 1000
_NUMBER = r"(\d{1,3}(\.\d{0,20})?|\.\d{1,20})"
_PER_CHANNEL = (
    rf"{_NUMBER}(((\s*,\s*|\s+){_NUMBER}){{2}})?",
    "one number, or three for red, green and blue",
)


def _size_setting(label: str, help: str, automatic: str) -> Any:
    return setting(None, label, help, limits=(MIN_SIZE, MAX_SIZE), automatic=automatic)


@dataclass(frozen=True)
class PreparedImages(Source):
    """The base of the sources whose images, stored as bytes, can be made to suit given weights."""

    image_size: int | None = _size_setting(
        "Image size", "Crop the middle, and resize it to this height.", "auto"
    )
    image_width: int | None = _size_setting("Width", "For images that are not square.", "the same")
    channels: str = setting(
        "auto", "Channels", "Grey trains faster.", choices=("auto", *CHANNELS.values())
    )
    pixels: str = setting(
        STANDARDISED,
        "Pixels",
        "Scale pixels to mean 0 and standard deviation 1, or to the range 0 to 1, or by the mean "
        "and standard deviation that pretrained weights expect: ImageNet's, or your own.",
        choices=PIXELS,
    )
    pixel_mean: str = setting(
        "0.5", "Mean", "Subtracted from pixels of 0 to 1. One number, or one for each channel.",
        pattern=_PER_CHANNEL,
    )  # fmt: skip
    pixel_std: str = setting(
        "0.5", "Standard deviation", "Divides what is left. One number, or one for each channel.",
        pattern=_PER_CHANNEL,
    )  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(parse_matrix(self.pixel_std)[0]) < 1e-6:
            raise UserError("The standard deviation of pixels must be above 0.")
        if max(parse_matrix(self.pixel_mean)[0]) > 1:
            raise UserError("The mean is for pixels of 0 to 1. Divide it and the deviation by 255.")

    def unused_settings(self) -> tuple[str, ...]:
        width = () if self.image_size or self.image_width else ("image_width",)
        return width if self.pixels == CUSTOM else (*width, "pixel_mean", "pixel_std")

    def prepared_shape(self, own: tuple[int, ...]) -> tuple[int, int, int]:
        """The shape that the settings give to images whose own shape is this."""
        channels = own[0] if self.channels == "auto" else 3 if self.channels == "colour" else 1
        return channels, self.image_size or own[1], self.image_width or self.image_size or own[2]

    def with_pixel_scale(self, data: DataDescription) -> DataDescription:
        """Apply `pixels` to a description that has the images' own mean and std."""
        if self.pixels == STANDARDISED:
            return data
        if self.pixels == UNIT_RANGE:
            return replace(data, mean=0.0, std=255.0, has_unit_range=True)
        typed = self.pixel_mean, self.pixel_std
        texts = (_IMAGENET_MEAN, _IMAGENET_STD) if self.pixels == IMAGENET else typed
        mean, std = (_in_bytes(text, data.input_shape[0]) for text in texts)
        return replace(data, mean=mean, std=std)


def _in_bytes(text: str, channels: int) -> Scale:
    """Convert numbers for pixels of 0 to 1. Grey images take the average of three."""
    values = tuple(round(255 * number, 6) for number in parse_matrix(text)[0])
    return values if channels > 1 and len(set(values)) > 1 else round(fmean(values), 6)


def prepared_like(source: Source, other: Source) -> Source:
    """Set up images or a text for weights that were given `other`. The result may need `fit`.

    Weights that tell 1,000 kinds of colour image apart are taken to be ImageNet's.
    """
    data = other.describe()
    if isinstance(source, SplitSource) and source.frozen:  # It was read to match already.
        return source
    if isinstance(source, CharacterSource) and data.tokens and len(data.input_shape) == 1:
        with suppress(UserError):  # The length is beyond the setting's limits.
            return replace(source, context=data.input_shape[0])
    if not isinstance(source, PreparedImages) or not _is_image_shape(data.input_shape):
        return source
    channels, height, width = data.input_shape
    if source.needs_fitting or source.describe().input_shape != data.input_shape:
        source = replace(
            source, image_size=height, image_width=None if width == height else width,
            channels=CHANNELS[channels],
        )  # fmt: skip
    if isinstance(other, PreparedImages):
        return replace(
            source, pixels=other.pixels, pixel_mean=other.pixel_mean, pixel_std=other.pixel_std
        )
    is_imagenet = channels == 3 and _IMAGENET_CLASSES in (len(data.classes), *data.target_shape)
    return replace(source, pixels=IMAGENET) if is_imagenet else source


def _is_image_shape(shape: tuple[int, ...]) -> bool:
    is_image = len(shape) == 3 and shape[0] in CHANNELS
    return is_image and all(MIN_SIZE <= size <= MAX_SIZE for size in shape[1:])


def unprepared(source: Source) -> Source:
    """Return images to their own size, channels and scale. The result may need `fit`."""
    if not isinstance(source, PreparedImages):
        return source
    defaults: dict[str, Any] = {x.name: x.default for x in PreparedImages.settings()}
    return replace(source, **defaults)


def resized(data: DataArrays, shape: tuple[int, ...], progress: Progress) -> DataArrays:
    """Crop and resize the training and test images."""
    if shape == data.x_train.shape[1:]:
        return data
    size = 3 * (len(data.x_train) + len(data.x_test)) * prod(shape)
    fitting.require_memory(size, "The images", "Choose a smaller size.")
    x_train, x_test = (_resize(x, shape, progress) for x in (data.x_train, data.x_test))
    return replace(data, x_train=x_train, x_test=x_test)


def _resize(images: np.ndarray, shape: tuple[int, ...], progress: Progress) -> np.ndarray:
    from PIL import Image

    result = np.empty((len(images), *shape), np.uint8)
    for i, pixels in enumerate(images):
        if i % 1024 == 0:
            progress("Scaling images", i / len(images))
        image = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
        result[i] = image_files.crop_and_resize(image, shape)
    return result
