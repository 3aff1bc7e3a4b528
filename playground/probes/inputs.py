"""Previews of a network's inputs: as images, text, or columns in their own units."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from playground.data import Plane
from playground.data.features import InputFeature, input_features, to_cells, to_own_units
from playground.data.readers.texts import PADDING_ID
from playground.data.source import INPUT_FIELD, DataField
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
    series: np.ndarray | None = None
    """For a forecast, the window's values of what is predicted, in its own units."""


def preview_input(trainer: Trainer, x: np.ndarray, name: str = INPUT_FIELD) -> InputPreview:
    """Make a preview of one sample's prepared input or other field, or of a generated one."""
    return preview_inputs(trainer, x[None], name)[0]


def preview_inputs(trainer: Trainer, x: np.ndarray, name: str = INPUT_FIELD) -> list[InputPreview]:
    """Make a preview of each sample in a batch of one field."""
    data = trainer.plan.data
    field = data.fields[name]
    if data.has_texts and name == INPUT_FIELD:
        return [_preview_tokens(field.labels, ids[ids != PADDING_ID]) for ids in x]
    if data.forecast and name == INPUT_FIELD:
        scale = data.target_scales[0]
        return [InputPreview(series=window[:, 0] * scale.std + scale.mean) for window in x]
    if field.labels:
        return [_preview_tokens(field.labels, ids) for ids in x]
    if x.ndim == 4:
        return [InputPreview(image) for image in _to_pixels(trainer, x, field)]
    if x.ndim == 3:
        return [InputPreview(sequence=s[:: ceil(len(s) / _MAX_SIZE), :_MAX_SIZE]) for s in x]
    columns = input_features(trainer.plan.document.data, name)
    names = list(dict.fromkeys(feature.column for feature in columns))[: _MAX_LISTED_FEATURES + 1]
    listed = [feature for feature in columns if feature.column in names]
    rows = zip(*to_cells(listed, to_own_units(columns, x)).values(), strict=True)
    return [_preview_row(dict(zip(names, row, strict=True))) for row in rows]


def mask_preview(mask: np.ndarray) -> np.ndarray:
    """Reduce a mask of class indices to the size of its image's preview."""
    stride = ceil(max(mask.shape) / _MAX_SIZE)
    return mask[::stride, ::stride].astype(np.int16)


def _preview_tokens(vocabulary: tuple[str, ...], ids: np.ndarray) -> InputPreview:
    tokens = tuple(vocabulary[id] for id in ids.reshape(-1).tolist())
    # Single characters run together, and longer words are set apart.
    separator = "" if all(len(token) == 1 for token in vocabulary) else " "
    return InputPreview(text=separator.join(tokens), tokens=tokens)


def _preview_row(cells: dict[str, str | float]) -> InputPreview:
    words = [
        f"{name}: {cell or 'missing'}" if isinstance(cell, str) else f"{name} {cell:.4g}"
        for name, cell in cells.items()
    ]
    shown = [*words[:_MAX_LISTED_FEATURES], "…"] if len(words) > _MAX_LISTED_FEATURES else words
    return InputPreview(text=", ".join(shown))


def _to_pixels(trainer: Trainer, x: np.ndarray, field: DataField) -> np.ndarray:
    """Convert prepared images to samples × height × width × 3 bytes."""
    examples = trainer.data.dataset.subset("test")[field.name][:16]
    (low, high), stride = prediction.pixel_range(examples), ceil(max(x.shape[2:]) / _MAX_SIZE)
    channels = x[:, [0, 1, 2] if x.shape[1] == 3 else [0, 0, 0], ::stride, ::stride]
    stored = field.restore(channels.astype(np.float64))
    pixels = np.rint(255 * np.nan_to_num((stored - low) / (high - low or 1)).clip(0, 1))
    return np.asarray(pixels.astype(np.uint8).transpose(0, 2, 3, 1).copy())
