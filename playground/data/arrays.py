"""NumPy's .npz files as a data source."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from playground.data import cache, fitting, splitting
from playground.data.readers.fields import match_labels
from playground.data.readers.files import Progress, ignore_progress, report_read_errors
from playground.data.readers.predictions import NewSamples
from playground.data.source import (
    MAX_CLASSES,
    DataArrays,
    DataDescription,
    EmbeddedSource,
    ValueScale,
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

MAX_BYTES = 2 * 10**9

_INPUT_NAMES = ("x", "images", "inputs", "features", "data", "arr_0")
_TARGET_NAMES = ("y", "labels", "targets", "target", "label", "arr_1")
_SUBSET_NAMES = ("train", ""), ("test",), ("val", "valid", "validation", "dev")
_MAX_INFERRED_CLASSES = 1000
_Subset = tuple[np.ndarray, np.ndarray]
"""The inputs and the targets of one subset."""


def _read(path: Path) -> dict[str, np.ndarray]:
    """Load every array in the file, keyed by its lower-case name."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > MAX_BYTES:
            raise UserError(f"It unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}.")
        fitting.require_memory(4 * size, "It", "Use fewer samples.")
        with np.load(path) as stored:
            return {name.lower(): np.asarray(stored[name]) for name in stored.files}
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UserError("It is not an .npz file, or it is damaged.") from None
    except ValueError:
        raise UserError("It holds Python objects or is damaged. Save plain arrays in it.") from None


def _find_array(arrays: cache.Arrays, stems: Sequence[str], subset: str) -> np.ndarray | None:
    """Return the first array with a name such as `x_train` or `train_x`, or if no subset, `x`."""
    for stem in stems:
        for name in (f"{stem}_{subset}", f"{subset}_{stem}") if subset else (stem,):
            if name in arrays:
                return arrays[name]
    return None


def _find_subset(arrays: cache.Arrays, names: Sequence[str]) -> _Subset | None:
    """Return the inputs and targets of the subset that has one of `names`, if there is one."""
    for name in names:
        x, y = _find_array(arrays, _INPUT_NAMES, name), _find_array(arrays, _TARGET_NAMES, name)
        if x is not None and y is not None:
            return _as_samples(x), y
    return None


def _as_samples(x: np.ndarray) -> np.ndarray:
    """Validate an input array, and rearrange images to (N, C, H, W)."""
    if x.dtype.kind not in "biuf" or not 1 <= x.ndim <= 4 or not x.size:
        raise UserError(f"Its inputs must be numbers with 1 to 4 axes, not {x.dtype} of {x.shape}.")
    if x.dtype.kind == "f" and not np.isfinite(x).all():
        raise UserError("Its inputs have NaN or infinite values. Fill or remove those samples.")
    if x.ndim == 4 and x.shape[3] in (1, 3) and x.shape[1] not in (1, 3):
        return x.transpose(0, 3, 1, 2)
    is_image = x.ndim == 3 and (x.dtype == np.uint8 or x.shape[1] == x.shape[2] >= 8)
    return x[:, None] if is_image or x.ndim == 1 else x


def _read_input_array(path: Path) -> np.ndarray:
    arrays = _read(path)
    for subset in ("", "test"):
        if (x := _find_array(arrays, _INPUT_NAMES, subset)) is not None:
            return _as_samples(x)
    if len(arrays) != 1:
        raise UserError(f"It needs an array called x, but has {', '.join(arrays) or 'none'}.")
    return _as_samples(*arrays.values())


def read_inputs(path: Path, data: DataDescription) -> NewSamples:
    """Read new samples to predict from an .npz file, and check that they fit `data`."""
    with report_read_errors(path):
        x = _read_input_array(path)
        if (shape := x.shape[1:]) != data.input_shape:
            raise UserError(f"Its samples are {shape}, but the network takes {data.input_shape}.")
        tokens = len(data.tokens)
        if tokens and not (x.dtype.kind in "iu" and 0 <= x.min() <= x.max() < tokens):
            raise UserError(f"Its values must be whole numbers from 0 to {tokens - 1}.")
    return NewSamples(x, {"sample": range(1, len(x) + 1)})


@dataclass(frozen=True)
class ArraySource(SplitSource, EmbeddedSource):
    """Inputs and targets from an .npz file.

    Images are standardised with one mean and std. Other data is standardised feature by feature.
    """

    kind = "arrays"

    task: str = task_setting()
    title: str = "Arrays"
    shape: tuple[int, ...] = (1,)
    features: tuple[ValueScale, ...] = (ValueScale(""),)
    targets: tuple[ValueScale, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        rank = len(self.shape)
        if not 1 <= rank <= 3 or len(self.features) != (1 if rank == 3 else self.shape[-1]):
            raise UserError("Arrays need 1 to 3 axes, and a scale for each feature.")

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read `x` and `y`, or their train, test and val variants. The result is not fitted yet."""
        with report_read_errors(path):
            arrays = _read(path)
            train, test, validation = (_find_subset(arrays, names) for names in _SUBSET_NAMES)
            if not (train or test):
                raise UserError(
                    "It needs arrays called x and y, or x_train, y_train, x_test and y_test, but "
                    f"has {', '.join(arrays) or 'none'}."
                )
            train, test = (train, test) if train else (test, None)
            x, y = _concatenate([subset for subset in (train, test, validation) if subset])
        metadata: dict[str, object] = {"names": None, "given": len(test[0]) if test else 0}
        if validation:
            metadata["validation"] = len(validation[0])
        if y.dtype.kind in "US":
            names, y = np.unique(y.astype(str), return_inverse=True)
            metadata["names"], are_labels = names.tolist(), True
        else:
            max_classes = min(_MAX_INFERRED_CLASSES, max(2, len(y) // 5))
            are_labels = y.shape[1] == 1 and not (y % 1).any() and len(np.unique(y)) <= max_classes
        key = cache.put({"x": x, "y": y.astype(np.float64), "about": cache.pack_json(metadata)})
        return cls(CLASSIFICATION if are_labels else REGRESSION, title=path.name, cache_key=key)

    def describe(self) -> DataDescription:
        scale = self.features[0] if len(self.shape) == 3 else ValueScale("")
        return self.make_description(
            self.title, f"Arrays in {self.title}.", self.shape, len(self.targets), mean=scale.mean,
            std=scale.std, target_scales=self.targets,
        )  # fmt: skip

    def aligned_with(self, known: Self) -> Self:
        """Adopt the settings of `known`, and also its scales and classes if the shapes match."""
        x, y, _ = self._cached_arrays()
        aligned = replace(known, cache_key=self.cache_key, title=self.title)
        fits = x.shape[1:] == known.shape and y.shape[1] == max(1, len(known.targets))
        labels = aligned._labels(y)[1] if fits and known.classes else []
        if not fits or (labels and set(labels).isdisjoint(known.classes)):
            return replace(self, test_fraction=known.test_fraction, seed=known.seed)
        classes, notes = align_classes(known.classes, labels)
        legacy_split = known.legacy_split if self.cache_key == known.cache_key else ""
        aligned = replace(aligned, keep_all=False, frozen=True, legacy_split=legacy_split)
        return replace(aligned, classes=classes, notes=tuple(notes))

    def _cached_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the inputs, the targets, and the subset that the file assigns to each sample."""
        arrays = cache.get(self.cache_key)
        try:
            x, y, metadata = arrays["x"], arrays["y"], cache.unpack_json(arrays["about"])
            sizes = int(metadata["given"]), int(metadata.get("validation", 0))
            subsets = splitting.TRAIN, splitting.TEST, splitting.VALIDATION
            if y.ndim != 2 or len(x) != len(y):
                raise ValueError
            return x, y, np.repeat(subsets, (len(x) - sum(sizes), *sizes))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise cache.corrupt_data_error() from None

    def _labels(self, y: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return each sample's class index, and the class names."""
        values, codes = np.unique(y[:, 0], return_inverse=True)
        if y.shape[1] > 1 or not 2 <= len(values) <= MAX_CLASSES:
            raise UserError(f"Classification needs one target, with 2 to {MAX_CLASSES:,} values.")
        names = cache.unpack_json(cache.get(self.cache_key)["about"]).get("names")
        if names and not (isinstance(names, list) and len(names) == len(values)):
            raise cache.corrupt_data_error()
        return codes, list(map(str, names or (f"{value:.15g}" for value in values)))

    def _split(self) -> tuple[Self, DataArrays]:
        """Return this source with its classes and subset sizes set, and its unscaled samples."""
        (x, y, subsets), classes = self._cached_arrays(), tuple[str, ...]()
        if self.task == CLASSIFICATION:
            codes, labels = self._labels(y)
            classes = self.classes if self.frozen and self.classes else tuple(labels)
            y = np.array(match_labels(labels, classes), np.int64)[codes]
            if (y < 0).any():
                x, y, subsets = x[y >= 0], y[y >= 0], subsets[y >= 0]
        # Hash as float32, so that a copy is recognised in either dtype.
        keys = splitting.keys_of_samples(x.astype(np.float32) if x.dtype == np.float64 else x)
        max_distinct = splitting.count_combinations(x.reshape(len(x), -1).T)
        samples = splitting.SplitInputs(keys, y, classes, max_distinct, subsets)
        source, split = replace(self, classes=classes).with_split(samples)
        return source, make_dataset(x, y, split)

    def fit(self, progress: Progress = ignore_progress) -> Self:
        source, data = self._split()
        if self.frozen and source.classes == self.classes:
            return source
        x, y = data.x_train, data.y_train
        if x.ndim == 4:
            measure = fitting.pixel_mean_and_std if x.dtype == np.uint8 else fitting.mean_and_std
            features, span = [ValueScale("", *measure(x))], fitting.pixel_span(x)
        else:
            features, span = [_fit_scale("", x[..., i]) for i in range(x.shape[-1])], ()
        width = 0 if source.classes else y.shape[1]
        names = ["y"] if width == 1 else [f"y{i + 1}" for i in range(width)]
        source = replace(source, shape=x.shape[1:], features=tuple(features), span=span)
        return replace(source, targets=tuple(map(_fit_scale, names, y.T)))

    def to_stored_form(self, x: np.ndarray) -> np.ndarray:
        return x if len(self.shape) == 3 else standardize(x, self.features)

    def load(self) -> DataArrays:
        data = self._split()[1]
        width = max(1, len(self.targets))
        if data.x_train.shape[1:] != self.shape or data.y_train[0].size != width:
            raise cache.corrupt_data_error()
        arrays = data.arrays()
        for name, array in arrays.items():
            if name.startswith("x_"):
                arrays[name] = self.to_stored_form(array)
            elif name.startswith("y_") and self.task == REGRESSION:
                arrays[name] = standardize(array, self.targets)
        return DataArrays(**arrays, extra={})


def _fit_scale(name: str, values: np.ndarray) -> ValueScale:
    return ValueScale(name, *fitting.mean_and_std(values))


def _concatenate(subsets: list[_Subset]) -> _Subset:
    """Join the subsets into inputs and 2-D targets. One-hot targets become class indices."""
    for x, y in subsets:
        if y.ndim not in (1, 2) or len(x) != len(y) or not y.size or y.dtype.kind not in "biufUS":
            raise UserError(f"It needs a target for each input, but has {y.shape} for {x.shape}.")
    if len({(x.shape[1:], y.shape[1:], y.dtype.kind in "US") for x, y in subsets}) > 1:
        raise UserError("Its training samples and its others differ in shape or type.")
    x, y = (np.concatenate(arrays) for arrays in zip(*subsets, strict=True))
    y = y.reshape(len(y), -1)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise UserError("Its targets have NaN or infinite values. Remove those samples.")
    is_binary = y.shape[1] > 1 and y.dtype.kind not in "US" and np.isin(y, (0, 1)).all()
    return x, y.argmax(1)[:, None] if is_binary and (y.sum(1) == 1).all() else y
