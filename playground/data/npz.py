"""Find the inputs, the targets and any further per-sample arrays in an .npz file."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playground.data import fitting
from playground.data.cache import Arrays
from playground.data.source import INPUT_FIELD, TARGET_FIELD
from playground.errors import UserError
from playground.schema import NAME_PATTERN

MAX_BYTES = 2 * 10**9
MAX_INFERRED_CLASSES = 1000

INPUT_NAMES = ("x", "images", "inputs", "features", "data", "arr_0", "x1")
TARGET_NAMES = ("y", "labels", "targets", "target", "label", "arr_1", "masks", "mask")
_SUBSET_NAMES = {
    "train": ("train", ""),
    "test": ("test",),
    "validation": ("val", "valid", "validation", "dev"),
}
_UNREADABLE = np.empty(0, object)
"""Stands for an array of Python objects, which is never loaded, because that could run code."""


class NpzSamples(NamedTuple):
    """The samples of a file: first those for training, then for the test, then for validation."""

    x: np.ndarray
    y: np.ndarray
    """A row of targets for each sample, or a mask of shape (H, W)."""
    extra: dict[str, np.ndarray]
    """The further arrays that have an entry for each sample."""
    test_size: int
    validation_size: int
    left_out: dict[str, str]
    """The name of every other array, and why it is left out."""


class _Subset(NamedTuple):
    """The words that name a subset in a file, and the names of its inputs and targets."""

    words: Sequence[str]
    x: str
    y: str


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Load every array in the file, keyed by its lower-case name."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > MAX_BYTES:
            raise UserError(f"It unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}.")
        fitting.require_memory(4 * size, "It", "Use fewer samples.")
        arrays = {}
        with np.load(path) as stored:
            for name in stored.files:
                try:
                    arrays[name.lower()] = np.asarray(stored[name])
                except ValueError:
                    arrays[name.lower()] = _UNREADABLE
        return arrays
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError):
        raise UserError("It is not an .npz file, or it is damaged.") from None


def find_name(arrays: Arrays, stems: Sequence[str], words: Sequence[str]) -> str | None:
    """Return the first name such as `x_train` or `train_x`, or for the empty word, `x`."""
    for word in words:
        for stem in stems:
            for name in (f"{stem}_{word}", f"{word}_{stem}") if word else (stem,):
                if name in arrays:
                    return name
    return None


def get_array(arrays: Arrays, name: str) -> np.ndarray:
    """Return an array, or raise a UserError if it could not be loaded."""
    if arrays[name] is _UNREADABLE:
        raise UserError(
            f"Its array {name} holds Python objects or is damaged. Save plain numbers, or text "
            "with astype(str)."
        )
    return arrays[name]


def list_names(arrays: Arrays) -> str:
    return ", ".join(arrays) or "none"


def is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "US"


def find_labels(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each value's index among the distinct values, and those as text, in rising order."""
    distinct = np.unique(values)
    if values.dtype.kind == "S":
        labels = [value.decode(errors="replace") for value in distinct.tolist()]
    else:
        labels = [x if isinstance(x, str) else f"{x + 0:.15g}" for x in distinct.tolist()]
    return np.searchsorted(distinct, values), labels


def are_labels(values: np.ndarray) -> bool:
    """Return whether numbers look like classes: one for each sample, whole, and few."""
    limit = min(MAX_INFERRED_CLASSES, max(2, len(values) // 5))
    return values.size == len(values) and not (values % 1).any() and len(np.unique(values)) <= limit


def as_samples(x: np.ndarray, sides: tuple[int, ...] = (), what: str = "Its inputs") -> np.ndarray:
    """Validate an array of numbers, and rearrange images to (N, C, H, W).

    `sides` is (H, W), if the samples are known to be images. `what` names them in errors.
    """
    if x.dtype.kind not in "biuf" or not 1 <= x.ndim <= 4 or not x.size:
        raise UserError(f"{what} must be numbers with 1 to 4 axes, not {x.dtype} of {x.shape}.")
    if x.dtype.kind == "f" and not np.isfinite(x).all():
        raise UserError(f"{what} have NaN or infinite values. Fill or remove those samples.")
    x = x.astype(np.float64) if x.itemsize > 8 else x
    if x.ndim == 4 and x.shape[2:] != sides:
        is_last = x.shape[1:3] == sides or (x.shape[3] in (1, 3) and x.shape[1] not in (1, 3))
        return x.transpose(0, 3, 1, 2) if is_last else x
    is_image = x.ndim == 3 and (
        x.shape[1:] == sides or x.dtype == np.uint8 or x.shape[1] == x.shape[2] >= 8
    )
    return x[:, None] if is_image or x.ndim == 1 else x


def as_targets(y: np.ndarray) -> np.ndarray:
    """Validate targets, and rearrange them to rows or masks. One-hot ones become class indices."""
    if y.dtype.kind not in "biufUS" or not 1 <= y.ndim <= 4 or not y.size:
        raise UserError(f"Its targets must be numbers or text, not {y.dtype} of {y.shape}.")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise UserError("Its targets have NaN or infinite values. Remove those samples.")
    if y.ndim <= 2:
        y = y.reshape(len(y), -1)
        return y.argmax(1)[:, None] if _is_one_hot(y, 1) else y
    for axis in (1, 3) if y.ndim == 4 else ():
        if y.shape[axis] == 1:
            return y.squeeze(axis)
    for axis in sorted((1, 3), key=y.shape.__getitem__) if y.ndim == 4 else ():
        if _is_one_hot(y, axis):
            return np.asarray(y.argmax(axis))
    return y


def _is_one_hot(y: np.ndarray, axis: int) -> bool:
    is_binary = y.shape[axis] > 1 and not is_text(y) and np.isin(y, (0, 1)).all()
    return bool(is_binary and (y.sum(axis) == 1).all())


def read_samples(path: Path) -> NpzSamples:
    """Read `x` and `y`, or their train, test and val variants, and the arrays that go with them."""
    arrays = read_arrays(path)
    subsets = _find_subsets(arrays)
    inputs = [get_array(arrays, subset.x) for subset in subsets.values()]
    targets = [get_array(arrays, subset.y) for subset in subsets.values()]
    for x, y in zip(inputs, targets, strict=True):
        if x.shape[:1] != y.shape[:1]:
            raise UserError(f"It needs a target for each input, but has {y.shape} for {x.shape}.")
    differ = "Its training samples and its others differ in shape or type."
    y = as_targets(_concatenate(targets, differ))
    sides = y.shape[1:] if y.ndim == 3 else ()
    x = _concatenate([as_samples(x, sides) for x in inputs], differ)
    if y.ndim > 2:
        _check_masks(x, y)
    extra, left_out = _find_extra(arrays, list(subsets.values()), x.shape[2:])
    sizes = {name: len(arrays[subset.x]) for name, subset in subsets.items()}
    return NpzSamples(x, y, extra, sizes.get("test", 0), sizes.get("validation", 0), left_out)


def _find_subsets(arrays: Arrays) -> dict[str, _Subset]:
    """Find the subsets that have inputs and targets. A test set on its own is for training."""
    subsets: dict[str, _Subset] = {}
    for name, words in _SUBSET_NAMES.items():
        for word in words:
            x, y = (find_name(arrays, stems, [word]) for stems in (INPUT_NAMES, TARGET_NAMES))
            if x and y:
                subsets.setdefault(name, _Subset(words, x, y))
    if "train" in subsets:
        return subsets
    if "test" in subsets:
        return {"train": subsets.pop("test"), **subsets}
    if x := find_name(arrays, INPUT_NAMES, _SUBSET_NAMES["train"]):
        y = "y_train" if "train" in x else "y"
        raise UserError(
            f"It has inputs but no targets: its arrays are {list_names(arrays)}. Save the "
            f"targets as {y}. For a network that uses none, such as a VAE or a GAN, any labels "
            f"will do: {y}=np.arange(len({x})) % 2."
        )
    raise UserError(
        "It needs arrays called x and y, or x_train, y_train, x_test and y_test, but has "
        f"{list_names(arrays)}."
    )


def _concatenate(parts: Sequence[np.ndarray], error: str) -> np.ndarray:
    """Join the subsets of one array. Raise `error` unless they have the same shape and type."""
    kinds = {(x.shape[1:], "number" if x.dtype.kind in "biuf" else x.dtype.kind) for x in parts}
    if len(kinds) > 1:
        raise UserError(error)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _check_masks(x: np.ndarray, y: np.ndarray) -> None:
    if x.ndim != 4 or y.shape[1:] != x.shape[2:]:
        raise UserError(
            "It needs a target for each input: a label, a row of numbers, or a mask with an "
            f"image's height and width. It has {y.shape} for {x.shape}."
        )
    if is_text(y) or (y.dtype.kind == "f" and (y % 1).any()):
        raise UserError(
            "Its masks must hold a whole number for each pixel's class, but have fractions or "
            "text. For two classes, save y > 0.5."
        )


def _stem(name: str) -> str:
    """Return an array's name without its subset: `age` for `age_train` or `train_age`."""
    for word in (word for words in _SUBSET_NAMES.values() for word in words if word):
        for stem in (name.removesuffix(f"_{word}"), name.removeprefix(f"{word}_")):
            if stem and stem != name:
                return stem
    return name


def _find_extra(
    arrays: Arrays, subsets: Sequence[_Subset], sides: tuple[int, ...]
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return the further arrays that can be fields, and why each of the others is left out."""
    used = {name for subset in subsets for name in (subset.x, subset.y)}
    others = {name: array for name, array in arrays.items() if name not in used}
    extra, reasons = {}, dict[str, str]()
    for stem in sorted(set(map(_stem, others)) - {INPUT_FIELD, TARGET_FIELD, ""}):
        names = [find_name(others, [stem], subset.words) for subset in subsets]
        try:
            if not re.fullmatch(NAME_PATTERN[0], stem, re.ASCII):
                raise UserError(f"A field needs {NAME_PATTERN[1]}.")
            parts = [get_array(others, name) for name in names if name]
            if [x.shape[:1] for x in parts] == [arrays[subset.x].shape[:1] for subset in subsets]:
                extra[stem] = _as_extra(parts, sides)
                used.update(filter(None, names))
        except UserError as error:
            reasons |= {name: str(error) for name in names if name}
    default = "It does not have one entry for each sample."
    if len(subsets) > 1:
        default = "A field needs one entry for each sample, in an array for each subset."
    for name in others:
        if _stem(name) in (INPUT_FIELD, TARGET_FIELD):
            reasons[name] = "Inputs and targets are read in pairs, one pair for each subset."
    return extra, {name: reasons.get(name, default) for name in others if name not in used}


def _as_extra(parts: Sequence[np.ndarray], sides: tuple[int, ...]) -> np.ndarray:
    """Join and validate a further array. Numbers are rearranged as the inputs are."""
    values = _concatenate(parts, "Its subsets differ in shape or type.")
    if not is_text(values):
        return as_samples(values, sides, "Its entries")
    limit = min(MAX_INFERRED_CLASSES, max(2, len(values) // 2))
    if values.size != len(values) or len(np.unique(values)) > limit:
        raise UserError(f"Text must be one label for each sample, with at most {limit:,} values.")
    return values.reshape(-1, 1)
