"""NumPy's .npz files as a data source."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from playground.data import cache, extra_arrays, fitting, npz, splitting
from playground.data.extra_arrays import ExtraArray, ExtraValues
from playground.data.readers.fields import match_labels
from playground.data.readers.files import Progress, ignore_progress, report_read_errors
from playground.data.source import (
    INPUT_FIELD,
    MAX_CLASSES,
    MAX_MASK_CLASSES,
    SUBSETS,
    TARGET_FIELD,
    DataArrays,
    DataDescription,
    EmbeddedSource,
    ValueScale,
    numbered_scales,
)
from playground.data.split_source import (
    CLASSIFICATION,
    REGRESSION,
    SplitSource,
    align_classes,
    make_dataset,
    standardize,
    task_setting,
)
from playground.errors import UserError

_LEFT_OUT_PREFIX = "Left out the array"
_TRIMMED_NOTE = "The project holds only the fields that it uses. For more, choose the file again."


class _Samples(NamedTuple):
    """The samples in the cache, in the order of their file."""

    x: np.ndarray
    y: np.ndarray
    names: list[str]
    """The text of each distinct value of `y`, if the file had text or masks."""
    subsets: np.ndarray
    """The subset that the file assigns to each sample."""
    extras: Mapping[str, ExtraValues]

    def labels(self) -> tuple[np.ndarray, list[str]]:
        """Return the class index of each sample or pixel, and the class names."""
        is_mask = self.y.ndim == 3
        codes, labels = npz.find_labels(self.y if is_mask else self.y[:, 0])
        if not is_mask and (self.y.shape[1] > 1 or not 2 <= len(labels) <= MAX_CLASSES):
            raise UserError(f"Classification needs one target, with 2 to {MAX_CLASSES:,} values.")
        if self.names and len(self.names) != len(labels):
            raise cache.corrupt_data_error()
        return codes, self.names or labels


@dataclass(frozen=True)
class ArraySource(SplitSource, EmbeddedSource):
    """Inputs, targets and further fields from an .npz file.

    Images are standardised with one mean and std. Other data is standardised feature by feature.
    """

    kind = "arrays"

    task: str = task_setting()
    title: str = "Arrays"
    shape: tuple[int, ...] = (1,)
    features: tuple[ValueScale, ...] = (ValueScale(""),)
    targets: tuple[ValueScale, ...] = ()
    has_masks: bool = False
    """Whether each target is a mask, with a class for each pixel."""
    extras: tuple[ExtraArray, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not extra_arrays.has_scales_for(self.shape, self.features):
            raise UserError("Arrays need 1 to 3 axes, and a scale for each feature.")
        if self.has_masks and not (len(self.shape) == 3 and self.classes):
            raise UserError("Masks need images and classes.")
        names = [INPUT_FIELD, TARGET_FIELD, *(extra.name for extra in self.extras)]
        if len(set(names)) < len(names):
            raise UserError("Each field of the arrays needs a name of its own.")

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the samples of a file into the cache. The result is not fitted yet."""
        with report_read_errors(path):
            samples = npz.read_samples(path)
            y, names = samples.y, None
            if y.ndim == 3 or npz.is_text(y):
                y, names = npz.find_labels(y)
                if y.ndim == 3 and not 2 <= len(names) <= MAX_MASK_CLASSES:
                    raise UserError(
                        f"Its masks need 2 to {MAX_MASK_CLASSES} different values, one for each "
                        f"class, but have {len(names):,}."
                    )
        metadata: dict[str, object] = {"names": names, "given": samples.test_size}
        if samples.validation_size:
            metadata["validation"] = samples.validation_size
        arrays = {"x": samples.x, "y": y.astype(np.uint8 if y.ndim == 3 else np.float64)}
        arrays |= {"about": cache.pack_json(metadata), **extra_arrays.pack(samples.extra)}
        task = CLASSIFICATION if names or npz.are_labels(y) else REGRESSION
        notes = (f"{_LEFT_OUT_PREFIX} {name}. {why}" for name, why in samples.left_out.items())
        return cls(task, title=path.name, cache_key=cache.put(arrays), notes=tuple(notes))

    def describe(self) -> DataDescription:
        scale = self.features[0] if len(self.shape) == 3 else ValueScale("")
        data = self.make_description(
            self.title, f"Arrays in {self.title}.", self.shape, len(self.targets), mean=scale.mean,
            std=scale.std, target_scales=self.targets,
            extra_fields=tuple(extra.describe() for extra in self.extras),
        )  # fmt: skip
        return replace(data, target_shape=self.shape[1:]) if self.has_masks else data

    def with_only_fields(self, names: Collection[str]) -> Self:
        extras = tuple(extra for extra in self.extras if extra.name in names)
        if extras == self.extras:
            return self
        # Remarks on a field may quote its labels.
        gone = tuple(f"The field {x.name} " for x in self.extras if x not in extras)
        notes = [note for note in self.notes if not note.startswith(gone)]
        return replace(self, extras=extras, notes=tuple(dict.fromkeys([*notes, _TRIMMED_NOTE])))

    def parts_used(self) -> set[tuple[str, str]]:
        return super().parts_used() | {(self.cache_key, extra.name) for extra in self.extras}

    def trimmed_content(self, sources: Sequence[Self]) -> bytes:
        names = {extra.name for source in sources for extra in source.extras}
        arrays = cache.get(self.cache_key)
        kept = extra_arrays.keep_only(arrays, names)
        return cache.encode(kept) if len(kept) < len(arrays) else super().trimmed_content(sources)

    def shareable(self) -> Self:
        notes = (note for note in self.notes if not note.startswith(_LEFT_OUT_PREFIX))
        return replace(self, notes=tuple(notes))

    def aligned_with(self, known: Self) -> Self:
        """Adopt the settings of `known`, and also its scales and classes if the shapes match."""
        samples = self._cached_samples()
        fits = samples.x.shape[1:] == known.shape and samples.y.shape[1:] == known._cached_y_shape()
        labels = samples.labels()[1] if fits and known.classes else []
        if not fits or (labels and set(labels).isdisjoint(known.classes)):
            return replace(self, test_fraction=known.test_fraction, seed=known.seed)
        classes, class_notes = align_classes(known.classes, labels)
        extras, extra_notes = extra_arrays.align_extras(known.extras, samples.extras)
        is_legacy = known.legacy_split and self._has_samples_of(known)
        return replace(
            known, cache_key=self.cache_key, title=self.title, keep_all=False, frozen=True,
            legacy_split=known.legacy_split if is_legacy else "", classes=classes, extras=extras,
            notes=(*class_notes, *extra_notes, *self.notes),
        )  # fmt: skip

    def _has_samples_of(self, other: Self) -> bool:
        """Compare by cache key, with or without the further arrays, which format 1 did not read."""
        arrays = cache.get(self.cache_key)
        plain = cache.encode({name: arrays[name] for name in ("x", "y", "about")})
        return other.cache_key in (self.cache_key, cache.content_hash(plain))

    def _cached_y_shape(self) -> tuple[int, ...]:
        """The shape that one target must have in the cache, to suit what was fitted."""
        return self.shape[1:] if self.has_masks else (max(1, len(self.targets)),)

    def _cached_samples(self) -> _Samples:
        arrays = cache.get(self.cache_key)
        try:
            x, y, metadata = arrays["x"], arrays["y"], cache.unpack_json(arrays["about"])
            sizes = int(metadata["given"]), int(metadata.get("validation", 0))
            subsets = splitting.TRAIN, splitting.TEST, splitting.VALIDATION
            if y.ndim not in (2, 3) or len(x) != len(y):
                raise ValueError
            names = list(map(str, metadata.get("names") or ()))
            given = np.repeat(subsets, (len(x) - sum(sizes), *sizes))
            return _Samples(x, y, names, given, extra_arrays.unpack(arrays, len(x)))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise cache.corrupt_data_error() from None

    def _split(self, samples: _Samples) -> tuple[Self, DataArrays, dict[str, np.ndarray]]:
        """Split the samples. The inputs alone decide how, because a network may read no more.

        Return this source with its classes and subset sizes set, the unscaled inputs and targets,
        and the rows of `samples` in each subset.
        """
        x, y, classes, kept = samples.x, samples.y, tuple[str, ...](), np.arange(len(samples.x))
        if self.task == CLASSIFICATION:
            codes, labels = samples.labels()
            classes = self.classes if self.frozen and self.classes else tuple(labels)
            y = np.array(match_labels(labels, classes), np.int64)[codes]
            if (y < 0).any():
                kept = np.flatnonzero((y >= 0).reshape(len(y), -1).all(1))
                x, y = x[kept], y[kept]
        elif y.ndim == 3:
            raise UserError("Its targets are masks, so the task is to classify each pixel.")
        # Hash as float32, so that a copy is recognised in either dtype.
        keys = splitting.keys_of_samples(x.astype(np.float32) if x.dtype == np.float64 else x)
        max_distinct = splitting.count_combinations(x.reshape(len(x), samples.x[0].size).T)
        inputs = splitting.SplitInputs(keys, y, classes, max_distinct, samples.subsets[kept])
        source, split = replace(self, classes=classes).with_split(inputs)
        rows = {subset: kept[getattr(split, subset)] for subset in SUBSETS}
        return source, make_dataset(x, y, split), rows

    def fit(self, progress: Progress = ignore_progress) -> Self:
        samples = self._cached_samples()
        source, data, rows = self._split(samples)
        known = {extra.name: extra for extra in self.extras if self.frozen}
        extras = (
            known.get(name) or extra_arrays.fit_extra(name, values, rows["train"])
            for name, values in samples.extras.items()
        )
        source = replace(source, extras=tuple(extras))
        if self.frozen and source.classes == self.classes:
            return source
        x, y = data.x_train, data.y_train
        width = 0 if source.classes else y.shape[1]
        scales = [ValueScale("", *fitting.mean_and_std(y[:, i])) for i in range(width)]
        targets = numbered_scales(TARGET_FIELD, scales)
        return replace(
            source, shape=x.shape[1:], features=extra_arrays.fit_scales(x), targets=targets,
            span=fitting.pixel_span(x) if x.ndim == 4 else (), has_masks=y.ndim == 3,
        )  # fmt: skip

    def to_stored_form(self, x: np.ndarray) -> np.ndarray:
        return x if len(self.shape) == 3 else standardize(x, self.features)

    def extra_to_stored_form(self, name: str, values: np.ndarray) -> np.ndarray:
        return next(extra for extra in self.extras if extra.name == name).to_stored_form(values)

    def load(self) -> DataArrays:
        samples = self._cached_samples()
        fits = samples.x.shape[1:] == self.shape and samples.y.shape[1:] == self._cached_y_shape()
        if not fits or any(extra.name not in samples.extras for extra in self.extras):
            raise cache.corrupt_data_error()
        _, data, rows = self._split(samples)
        arrays = data.arrays()
        for name, array in arrays.items():
            if name.startswith("x_"):
                arrays[name] = self.to_stored_form(array)
            elif name.startswith("y_") and self.task == REGRESSION:
                arrays[name] = standardize(array, self.targets)
        whole = {extra.name: extra.load(samples.extras[extra.name]) for extra in self.extras}
        extra = {
            subset: {name: values[rows[subset]] for name, values in whole.items()}
            for subset in SUBSETS
            if whole and len(rows[subset])
        }
        return DataArrays(**arrays, extra=extra, series=None)
