"""Split samples into the training, validation and test sets.

Note [Stable splits]. A sample's key is a hash of its inputs, and its subset depends only on that
key and the seed. So identical samples are in the same subset, and no sample changes subset when
others are added, removed or reordered. The cost is that the fractions are met only on average. The
one exception is a class that would otherwise be absent from a subset; the leakage check in
`training/diagnostics/leakage.py` guards against that case.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.errors import UserError
from playground.schema import setting

Indices = NDArray[np.intp]
Keys = NDArray[np.uint64]

RANDOM, TIME, GROUPED, GIVEN = "random", "time", "group", "given"
TRAIN, VALIDATION, TEST, LEFT_OUT = range(4)
SUBSET_NAMES = "train", "validation", "test"
VALIDATION_FRACTION = 0.15
"""The size of the validation set, as a fraction of the samples outside the test set."""

DUPLICATES_PREFIX = "Duplicate samples are kept in the same subset"

_NOT_TESTED = "No test sample is of {}, so that is not tested."
_FEW_VALUES, _MAX_NAMES = 12, 8
_CHUNK_SIZE = 2**15
"""The number of keys that stay in the CPU cache between passes over them."""


def fraction_setting(default: float, *, last: bool = False, maximum: float = 0.9) -> Any:
    """Declare a source's `test_fraction` setting."""
    help = "The size of the test set."
    return setting(default, "Test fraction", help, limits=(0.01, maximum), last=last)


@dataclass(frozen=True)
class DataSplit:
    """The sample indices of each subset, with the method that chose them and notes for the user."""

    train: Indices
    validation: Indices
    test: Indices
    keys: Keys
    """The key of every sample."""
    method: str = RANDOM
    notes: tuple[str, ...] = ()


def mix_bits(keys: np.ndarray) -> Keys:
    """Apply the SplitMix64 finaliser, so that every input bit affects every output bit."""
    keys = keys.astype(np.uint64)
    for start in range(0, len(keys), _CHUNK_SIZE):
        chunk = keys[start : start + _CHUNK_SIZE]
        chunk += np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            chunk ^= chunk >> np.uint64(shift)
            chunk *= np.uint64(factor)
        chunk ^= chunk >> np.uint64(31)
    return keys


def key_of_bytes(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def keys_of_texts(texts: Iterable[str]) -> Keys:
    return np.array([key_of_bytes(text.encode(errors="replace")) for text in texts], np.uint64)


def keys_of_numbers(values: np.ndarray) -> Keys:
    """Hash numbers, rounded to about 12 digits because parsers disagree about the last ones."""
    plain = np.add(values, 0.0, dtype=np.float64)  # Zero and NaN have several bit patterns.
    plain[np.isnan(plain)] = np.nan
    bits: Keys = plain.view(np.uint64)
    bits += np.uint64(2**11)
    bits >>= np.uint64(12)
    return bits


def keys_of_samples(x: np.ndarray) -> Keys:
    return np.fromiter((key_of_bytes(sample.tobytes()) for sample in x), np.uint64, len(x))


def unique_keys(keys: Keys) -> Keys:
    """Return the sorted unique keys. `np.unique` hashes, which for millions is ten times slower."""
    ordered: Keys = np.sort(keys)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1])[: len(keys)])


def is_in(keys: Keys, others: Keys) -> np.ndarray:
    """Compute `np.isin(keys, others)` by sorting, which is faster for millions of keys."""
    ordered = np.sort(others)
    return np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys)


def count_distinct(values: np.ndarray, limit: int) -> int:
    """Count distinct values, up to `limit`. A prefix is tried first, to avoid a full sort."""
    if len(np.unique(values[: 16 * limit])) >= limit:
        return limit
    return min(limit, len(np.unique(values)))


def count_combinations(columns: Iterable[np.ndarray]) -> float:
    """Return how many different rows these columns can form, or inf if one has many values."""
    count = 1.0
    for column in columns:
        if (distinct := count_distinct(column, _FEW_VALUES + 1)) > _FEW_VALUES:
            return inf
        count *= distinct
    return count


@dataclass(frozen=True)
class SplitInputs:
    """Everything about the samples that their split depends on."""

    keys: Keys
    y: np.ndarray
    """Class indices, one for each sample or pixel. For regression, a row for each sample."""
    classes: Sequence[str] = ()
    max_distinct: float = inf
    """How many different samples can exist. See `count_combinations`."""
    given_subsets: np.ndarray | None = None
    """The subset that the user's files assign to each sample."""
    groups: Keys | None = None
    times: np.ndarray | None = None


def hash_split(samples: SplitInputs, test_fraction: float, seed: int) -> DataSplit:
    """Split samples by their keys, groups or times. See Note [Stable splits]."""
    if len(samples.keys) < 2:
        raise _too_few_error(len(samples.keys))
    keys, notes = _separate_repeats(samples)
    units, given = keys if samples.groups is None else samples.groups, samples.given_subsets
    subsets = np.full(len(keys), TRAIN) if given is None else given.copy()
    has_held_out = bool((subsets != TRAIN).any())
    if has_held_out:
        notes += _leave_out_copies(keys, subsets)
    if samples.times is not None:
        subsets, method = _assign_by_time(samples.times, test_fraction), TIME
    else:
        method = GIVEN if (subsets == TEST).any() else RANDOM if samples.groups is None else GROUPED
        if has_held_out and method != GIVEN:
            notes.append("It has no test samples of its own, so some are taken from training.")
        _assign_randomly(subsets, units, samples, test_fraction, seed)
    if method in (TIME, GROUPED):
        notes += _leave_out_copies(keys, subsets)
        if (subsets == LEFT_OUT).any() and not (subsets == TEST).any():
            raise UserError(
                f"Split by {method}, each of its test rows repeats another row, so none can be "
                "scored."
            )
    if not ((subsets == TEST).any() and (subsets == TRAIN).any()):
        raise _too_few_error(len(unique_keys(units)), method)
    kept = keys[subsets != LEFT_OUT]
    if method == RANDOM and (copies := len(kept) - len(unique_keys(kept))):
        notes.append(f"{DUPLICATES_PREFIX}: {copies:,} of {len(kept):,}.")
    # Shuffle by key, whatever the file's order. Only duplicates need the slower, stable sort.
    order = np.argsort(mix_bits(keys), stable=len(unique_keys(keys)) < len(keys))
    shuffled = subsets[order]
    train, validation, test = (order[shuffled == subset] for subset in (TRAIN, VALIDATION, TEST))
    notes += _missing_class_notes(samples, train, "No training sample is of {}.")
    notes += _missing_class_notes(samples, test, _NOT_TESTED)
    return DataSplit(train, validation, test, keys, method, tuple(notes))


def _separate_repeats(samples: SplitInputs) -> tuple[Keys, list[str]]:
    """Return the keys, and notes. If few different samples can exist, repeats get their own keys.

    In such data, as in a truth table, a repeat is a separate observation and not a copy.
    """
    keys = samples.keys
    distinct, count = len(unique_keys(keys)), len(keys)
    few = samples.max_distinct <= count or distinct < max(5, 2 * len(samples.classes))
    if not (few and count >= 2 * distinct):
        note = f"It has only {distinct} distinct rows, as a truth table does, so scores say little."
        return keys, [note] if samples.max_distinct <= count and distinct <= 16 else []
    for column in samples.y.reshape(count, -1).T:
        keys = mix_bits(keys) + keys_of_numbers(column)
    note = (
        f"It has only {distinct:,} distinct samples, as a truth table does, so those that are "
        "tested are trained on too. The score does not tell how the network does on new ones."
    )
    return mix_bits(mix_bits(keys) + _ranks(keys).astype(np.uint64)), [note]


def _ranks(values: np.ndarray) -> Indices:
    """For each value, count the equal values that come before it."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), np.intp)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks


def _leave_out_copies(keys: Keys, subsets: np.ndarray) -> list[str]:
    """Mark held-out samples that duplicate one in an earlier subset as LEFT_OUT. Return notes."""
    notes = []
    for subset, name in ((VALIDATION, "validation"), (TEST, "test")):
        indices = np.flatnonzero(subsets == subset)
        if (copies := indices[is_in(keys[indices], keys[subsets < subset])]).size:
            trained = is_in(keys[copies], keys[subsets == TRAIN]).all()
            subsets[copies] = LEFT_OUT
            notes.append(
                f"{len(copies):,} of the {len(indices):,} {name} samples are copies of "
                f"training{'' if trained else ' or validation'} samples, and are left out of the "
                "score."
            )
    return notes


def _assign_randomly(
    subsets: np.ndarray, keys: Keys, samples: SplitInputs, fraction: float, seed: int
) -> None:
    """Move training samples into the validation and test sets, where those are empty."""
    rows = np.flatnonzero(subsets == TRAIN)
    # Samples whose copies were left out stay in training, unless there are few others.
    if 2 * len(others := rows[~is_in(keys[rows], keys[subsets == LEFT_OUT])]) >= len(rows):
        rows = others
    units, unit_of = np.unique(keys[rows], return_inverse=True)
    empty = [subset for subset in (TEST, VALIDATION) if not (subsets == subset).any()]
    if not empty:
        return
    draws, assigned = {}, np.full(len(units), TRAIN)
    for subset in reversed(empty):
        draws[subset] = mix_bits(units ^ mix_bits(np.array([2 * seed + subset]))) / 2.0**64
        assigned[draws[subset] < (fraction if subset == TEST else VALIDATION_FRACTION)] = subset
    labels = np.zeros(len(units), np.int16)  # NumPy sorts these in linear time.
    if samples.classes and samples.y.ndim == 1:  # A group counts for the rarest of its classes.
        rarity = np.unique(-np.bincount(samples.y), return_inverse=True)[1].astype(np.int16)
        by_frequency = np.argsort(rarity[samples.y[rows]], kind="stable")
        labels[unit_of[by_frequency]] = samples.y[rows][by_frequency]
    order = np.argsort(labels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        _ensure_class_coverage(assigned, members, draws, fraction if TEST in empty else 0)
    subsets[rows] = assigned[unit_of]


def _ensure_class_coverage(
    assigned: np.ndarray, members: Indices, draws: dict[int, np.ndarray], test_fraction: float
) -> None:
    """Keep half of one class's expected training samples, then give each other subset one."""

    def rows(subset: int) -> Indices:
        return members.compress(assigned[members] == subset)

    min_train = ceil(len(members) * (1 - test_fraction) / 2)
    while len(rows(TRAIN)) < min_train:
        subset = max(draws, key=lambda subset: len(rows(subset)))
        assigned[rows(subset)[draws[subset][rows(subset)].argmax()]] = TRAIN
    if TEST in draws and not rows(TEST).size:
        is_train_short = len(rows(TRAIN)) <= min_train
        spare = rows(VALIDATION if is_train_short and rows(VALIDATION).size else TRAIN)
        if len(members) > 1:
            assigned[spare[draws[TEST][spare].argmin()]] = TEST
    if VALIDATION in draws and not rows(VALIDATION).size:
        spare = rows(TRAIN) if len(rows(TRAIN)) > min_train else rows(TEST)[:-1]
        if spare.size:
            assigned[spare[draws[VALIDATION][spare].argmin()]] = VALIDATION


def _assign_by_time(times: np.ndarray, test_fraction: float) -> np.ndarray:
    """Assign the latest samples to the test set, and those before them to validation.

    Samples with the same time always stay together.
    """
    ordered, subsets = np.sort(times), np.full(len(times), TRAIN)
    later = ordered[ordered > ordered[0]]
    tests = max(1, round(len(times) * test_fraction))
    held_out = tests + max(1, round((len(times) - tests) * VALIDATION_FRACTION))
    if later.size:
        for subset, count in ((VALIDATION, held_out), (TEST, tests)):
            subsets[times >= later[-min(count, len(later))]] = subset
    return subsets


def _missing_class_notes(samples: SplitInputs, subset: Indices, sentence: str) -> list[str]:
    if not samples.classes:
        return []
    counts = np.bincount(samples.y[subset].ravel(), minlength=len(samples.classes))
    absent = np.flatnonzero(counts == 0)
    names = ", ".join(samples.classes[i][:40] for i in absent[:_MAX_NAMES])
    more = f" or {len(absent) - _MAX_NAMES:,} more classes" if len(absent) > _MAX_NAMES else ""
    return [sentence.format(names + more)] if absent.size else []


def _too_few_error(count: int, method: str = RANDOM) -> UserError:
    what = {GROUPED: "groups", TIME: "different times"}.get(method, "different samples")
    return UserError(
        f"There are too few {what} to keep some for testing, among {count:,}. At least one class "
        "or value to predict needs two."
    )


def shuffle_split(samples: SplitInputs, test_fraction: float, seed: int) -> DataSplit:
    """Make a stratified shuffle split, without a validation set, for samples that never change.

    Each class gives exactly its fraction to the test set, and keeps at least one training sample.
    All format-1 projects were split in this way.
    """
    count, none, rng = len(samples.keys), np.empty(0, np.intp), np.random.default_rng(seed)
    given = samples.given_subsets
    if given is not None and (tested := given == TEST).any() and not tested.all():
        return DataSplit(np.flatnonzero(~tested), none, np.flatnonzero(tested), samples.keys, GIVEN)
    order = rng.permutation(count)
    labels = samples.y[order] if samples.classes else np.zeros(count, np.intp)
    sizes = np.bincount(labels)
    # Rounding the running total spreads the remainders over the classes.
    quotas = np.minimum(np.diff(np.rint(np.cumsum(sizes) * test_fraction), prepend=0), sizes - 1)
    if quotas.max(initial=0) < 1:
        if sizes.max(initial=0) < 2:
            raise _too_few_error(count)
        quotas[sizes.argmax()] = 1
    tested = _ranks(labels) < quotas[labels]
    notes = _missing_class_notes(samples, order[tested], _NOT_TESTED)
    return DataSplit(order[~tested], none, order[tested], samples.keys, RANDOM, tuple(notes))
