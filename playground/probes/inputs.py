"""Previews of a network's inputs: as images, text, or columns in their own units."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from playground.data import Plane
from playground.data.features import InputFeature, input_features
from playground.model.planning.plan import Plan
from playground.training import prediction
from playground.training.trainer import Trainer

_MAX_SIZE = 64
_MAX_LISTED_FEATURES = 12


def features(plan: Plan) -> list[InputFeature]:
    return input_features(plan.document.data)


def axes(plan: Plan) -> dict[int, str]:
    """Return the names of the features that can be an axis of a plane, by their index."""
    candidates = features(plan)[: 2 if isinstance(plan.document.data, Plane) else None]
    return {i: feature.name for i, feature in enumerate(candidates) if feature.is_numeric}


def plane_axes(plan: Plan, wanted: tuple[int, int] | None) -> tuple[int, ...]:
    """Return the wanted axes, or if they are not among `axes`, the first two that are."""
    valid = list(axes(plan))
    return wanted if wanted and set(wanted) <= set(valid) else tuple(valid[:2])


@dataclass(frozen=True)
class InputPreview:
    """One input, in a form to show: an image, a text or a sequence."""

    image: np.ndarray | None = None
    """Height × width × 3 bytes."""
    text: str = ""
    sequence: np.ndarray | None = None
    """Steps × features."""
    tokens: tuple[str, ...] = ()
    """The separate tokens, if the text is made of tokens."""


def preview_input(trainer: Trainer, x: np.ndarray) -> InputPreview:
    """Make a preview of one prepared input, or of a reconstruction of one."""
    data = trainer.plan.data
    if data.tokens:
        tokens = tuple(data.tokens[id] for id in x.reshape(-1).tolist())
        # Single characters run together, and longer words are set apart.
        separator = "" if all(len(token) == 1 for token in data.tokens) else " "
        return InputPreview(text=separator.join(tokens), tokens=tokens)
    if x.ndim == 2:
        return InputPreview(sequence=x[:: ceil(len(x) / _MAX_SIZE), :_MAX_SIZE])
    if x.ndim == 1:
        pairs = zip(features(trainer.plan), x.tolist(), strict=False)
        words = [
            f"{feature.name} {value * feature.std + feature.mean:.4g}"
            if feature.is_numeric
            else feature.name
            for feature, value in pairs
            if feature.is_numeric or value > 0.5
        ]
        shown = [*words[:_MAX_LISTED_FEATURES], "…"] if len(words) > _MAX_LISTED_FEATURES else words
        return InputPreview(text=", ".join(shown))
    examples, stride = trainer.data.dataset.x_test[:16], ceil(max(x.shape[1:]) / _MAX_SIZE)
    low, high = prediction.pixel_range(examples)
    channels = x[[0, 1, 2] if len(x) == 3 else [0, 0, 0], ::stride, ::stride].astype(np.float64)
    brightness = np.nan_to_num((channels * data.std + data.mean - low) / (high - low or 1))
    pixels = np.rint(255 * brightness.clip(0, 1))
    return InputPreview(image=pixels.astype(np.uint8).transpose(1, 2, 0).copy())
