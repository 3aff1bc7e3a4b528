"""The further arrays of an .npz file: what is fitted to them, and how they are cached."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from playground.data import cache, fitting, npz
from playground.data.readers.fields import match_labels
from playground.data.source import DataField, ValueScale, numbered_scales
from playground.data.split_source import format_names, standardize
from playground.errors import UserError

_VALUES, _TEXTS = "extra/", "texts/"
"""What a field's name is prefixed with in the cache, for its values and for their texts."""


class ExtraValues(NamedTuple):
    """A further array as it was read, with an entry for every sample."""

    values: np.ndarray
    texts: list[str]
    """If the file had text: the distinct texts, of which `values` holds indices."""

    def labels(self) -> tuple[np.ndarray, list[str]]:
        """Return each sample's index among the distinct values, and those as text."""
        codes, labels = npz.find_labels(self.values[:, 0])
        return codes, self.texts or labels


@dataclass(frozen=True)
class ExtraArray:
    """What was fitted to a further array: labels if it holds ids, and otherwise scales."""

    name: str
    shape: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    scales: tuple[ValueScale, ...] = ()

    def __post_init__(self) -> None:
        is_valid = not self.shape if self.labels else has_scales_for(self.shape, self.scales)
        if not is_valid or 0 in self.shape or not all(scale.std > 0 for scale in self.scales):
            raise UserError(f"The field {self.name} needs labels, or a shape and its scales.")

    def describe(self) -> DataField:
        if len(self.shape) == 3:
            return DataField(self.name, self.shape, (), self.scales[0].mean, self.scales[0].std)
        scales = numbered_scales(self.name, self.scales)
        return DataField(self.name, self.shape, self.labels, scales=scales)

    def to_stored_form(self, values: np.ndarray) -> np.ndarray:
        """Standardise numbers feature by feature. Images and ids stay as they are."""
        return standardize(values, self.scales) if len(self.shape) in (1, 2) else values

    def load(self, extra: ExtraValues) -> np.ndarray:
        """Return the values of every sample, in their stored form."""
        if self.labels and extra.values.shape[1:] == (1,):
            codes, labels = extra.labels()
            if min(ids := match_labels(labels, self.labels)) >= 0:
                return np.array(ids, np.int64).take(codes)
        elif extra.values.shape[1:] == self.shape:
            return self.to_stored_form(extra.values)
        raise cache.corrupt_data_error()


def has_scales_for(shape: tuple[int, ...], scales: Sequence[ValueScale]) -> bool:
    """Return whether samples of this shape have the scales that `fit_scales` gives them."""
    return 1 <= len(shape) <= 3 and len(scales) == (1 if len(shape) == 3 else shape[-1])


def fit_scales(x: np.ndarray) -> tuple[ValueScale, ...]:
    """Return one scale for images, and for other samples one for each feature."""
    if x.ndim == 4:
        measure = fitting.pixel_mean_and_std if x.dtype == np.uint8 else fitting.mean_and_std
        return (ValueScale("", *measure(x)),)
    return tuple(ValueScale("", *fitting.mean_and_std(x[..., i])) for i in range(x.shape[-1]))


def fit_extra(name: str, extra: ExtraValues, train_rows: np.ndarray) -> ExtraArray:
    """Find the labels of an array of ids, or fit the scales of any other to the training rows."""
    if extra.texts or (extra.values.ndim == 2 and npz.are_labels(extra.values)):
        return ExtraArray(name, labels=tuple(extra.labels()[1]))
    return ExtraArray(name, extra.values.shape[1:], scales=fit_scales(extra.values[train_rows]))


def align_extras(
    known: Sequence[ExtraArray], extras: Mapping[str, ExtraValues]
) -> tuple[tuple[ExtraArray, ...], list[str]]:
    """Return those of a project's fields whose scales or labels suit new arrays, and notes.

    Known labels keep their ids, and new ones follow them.
    """
    aligned, notes = [], []
    for field in known:
        extra = extras.get(field.name)
        if extra is None:
            notes.append(f"It has no array {field.name}, so the project loses that field.")
        elif not field.labels and not extra.texts and extra.values.shape[1:] == field.shape:
            aligned.append(field)
        elif field.labels and (new := _new_labels(field, extra)) is not None:
            aligned.append(replace(field, labels=(*field.labels, *new)))
            if new:
                notes.append(f"The field {field.name} has new labels: {format_names(new)}.")
        else:
            notes.append(f"The field {field.name} has another shape or type, and is read afresh.")
    return tuple(aligned), notes


def _new_labels(field: ExtraArray, extra: ExtraValues) -> list[str] | None:
    """Return the labels that `field` lacks, or None if `extra` does not hold ids."""
    if extra.values.shape[1:] != (1,) or (extra.values % 1).any():
        return None
    labels = extra.labels()[1]
    if len(labels) > npz.MAX_INFERRED_CLASSES:
        return None
    return [x for x, id in zip(labels, match_labels(labels, field.labels), strict=True) if id < 0]


def pack(extra: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Convert further arrays to those of a cache entry, which cannot hold text."""
    packed = {}
    for name, values in extra.items():
        packed[_VALUES + name] = values
        if npz.is_text(values):
            packed[_VALUES + name], texts = npz.find_labels(values)
            packed[_TEXTS + name] = cache.pack_json(texts)
    return packed


def keep_only(arrays: cache.Arrays, names: Collection[str]) -> dict[str, np.ndarray]:
    """Return the arrays of a cache entry, without any further ones but those in `names`."""
    return {
        key: array
        for key, array in arrays.items()
        if not key.startswith((_VALUES, _TEXTS)) or key.partition("/")[2] in names
    }


def unpack(arrays: cache.Arrays, count: int) -> dict[str, ExtraValues]:
    """Return the further arrays in a cache entry of `count` samples. Raises ValueError."""
    extras = {}
    for key in sorted(key for key in arrays if key.startswith(_VALUES)):
        name, values, texts = key.removeprefix(_VALUES), arrays[key], []
        if _TEXTS + name in arrays:
            texts = list(map(str, cache.unpack_json(arrays[_TEXTS + name])))
        if values.ndim < 2 or len(values) != count:
            raise ValueError
        if texts and len(np.unique(values)) != len(texts):
            raise ValueError
        extras[name] = ExtraValues(values, texts)
    return extras
