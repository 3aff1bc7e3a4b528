"""A network's inputs as people know them: pictures, text, and columns in their own units."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data import Plane, TableSource
from playground.data.readers.fields import CATEGORY, INPUT
from playground.model.planning.plan import Plan
from playground.training.trainer import Trainer

_SIDE = 64
_MOST_NAMED = 12


@dataclass(frozen=True)
class InputFeature:
    """One element of a flat input. The network gets (value − mean) / std."""

    name: str
    mean: float = 0.0
    std: float = 1.0
    numeric: bool = True
    """False for one level of a category."""


def features(plan: Plan) -> list[InputFeature]:
    """Empty unless the input is a flat row of numbers."""
    source, data = plan.document.data, plan.data
    if isinstance(source, Plane):
        names = ["x", "y", *["x²", "y²"] * source.squares, *["x·y"] * source.product]
        return [InputFeature(name) for name in (*names, *["sin 2x", "sin 2y"] * source.sines)]
    if isinstance(source, TableSource) and len(data.input_shape) == 1:
        return [
            feature
            for field in source.fields_with_role(INPUT)
            for feature in (
                [
                    InputFeature(f"{field.name}: {x or 'missing'}", numeric=False)
                    for x in field.levels
                ]
                if field.kind == CATEGORY
                else [InputFeature(field.name, field.mean, field.std)]
            )
        ]
    if len(data.input_shape) != 1 or data.tokens:
        return []
    return [InputFeature(f"input {at}", data.mean, data.std) for at in range(data.input_shape[0])]


def axes(plan: Plan) -> dict[int, str]:
    """The inputs that can be a side of a plane, by their number."""
    named = features(plan)[: 2 if isinstance(plan.document.data, Plane) else None]
    return {at: each.name for at, each in enumerate(named) if each.numeric}


def plane_axes(plan: Plan, wanted: tuple[int, int] | None) -> tuple[int, ...]:
    """Those wanted, or if they are not among `axes`, the first two that are."""
    legal = list(axes(plan))
    return wanted if wanted and set(wanted) <= set(legal) else tuple(legal[:2])


@dataclass(frozen=True)
class InputPreview:
    """One input. It has one of these three."""

    image: NDArray[Any] | None = None
    """Height × width × 3 bytes."""
    text: str = ""
    sequence: NDArray[Any] | None = None
    """Steps × features."""
    tokens: tuple[str, ...] = ()
    """If the text is of tokens, each of them."""


def preview_input(trainer: Trainer, x: NDArray[Any]) -> InputPreview:
    """Of one prepared input, or of a reconstruction of one."""
    data = trainer.plan.data
    if data.tokens:
        tokens = tuple(data.tokens[each] for each in x.reshape(-1).tolist())
        # Single characters run together, and longer words are set apart.
        joint = "" if all(len(each) == 1 for each in data.tokens) else " "
        return InputPreview(text=joint.join(tokens), tokens=tokens)
    if x.ndim == 2:
        return InputPreview(sequence=x[:: ceil(len(x) / _SIDE), :_SIDE])
    if x.ndim == 1:
        pairs = zip(features(trainer.plan), x.tolist(), strict=False)
        words = [
            f"{each.name} {value * each.std + each.mean:.4g}" if each.numeric else each.name
            for each, value in pairs
            if each.numeric or value > 0.5
        ]
        return InputPreview(
            text=", ".join(words[:_MOST_NAMED]) + ", …" * (len(words) > _MOST_NAMED)
        )
    known, stride = trainer.data.dataset.x_test[:16], ceil(max(x.shape[1:]) / _SIDE)
    low, high = (0, 255) if known.dtype == np.uint8 else (float(known.min()), float(known.max()))
    channels = x[[0, 1, 2] if len(x) == 3 else [0, 0, 0], ::stride, ::stride].astype(np.float64)
    shares = np.nan_to_num((channels * data.std + data.mean - low) / (high - low or 1)).clip(0, 1)
    return InputPreview(image=np.rint(255 * shares).astype(np.uint8).transpose(1, 2, 0).copy())
