"""Which samples are for training, for validation and for the test.

Note [Stable sides]. A sample's key is a hash of its inputs, and its side follows from that key and
the seed. So identical samples share a side, and none changes sides when others come, go or move.
The price is that the shares are only met on average. The one exception is a class that would
otherwise be absent from a side, for which `training/exposure.py` is the safeguard.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.errors import UserError

Indices = NDArray[np.intp]
Keys = NDArray[np.uint64]

RANDOM, TIME, GROUPED, GIVEN = "random", "time", "group", "given"
TRAIN, VALIDATION, TEST, LEFT_OUT = range(4)
VALIDATION_FRACTION = 0.15
"""Of the samples that are not for the test."""

DUPLICATES_PREFIX = "Samples that repeat another are kept on its side"

_FEW_VALUES, _MAX_NAMED_CLASSES = 12, 8
_CHUNK_SIZE = 2**15
"""So many keys stay in a processor's cache from one pass over them to the next."""


@dataclass(frozen=True)
class DataSplit:
    train: Indices
    validation: Indices
    test: Indices
    keys: Keys
    """Of every sample."""
    method: str = RANDOM
    notes: tuple[str, ...] = ()


def mix_bits(keys: NDArray[Any]) -> Keys:
    """The finaliser of SplitMix64, through which every bit bears on every other."""
    keys = keys.astype(np.uint64)
    for start in range(0, len(keys), _CHUNK_SIZE):
        part = keys[start : start + _CHUNK_SIZE]
        part += np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            part ^= part >> np.uint64(shift)
            part *= np.uint64(factor)
        part ^= part >> np.uint64(31)
    return keys


def key_of_bytes(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def keys_of_texts(texts: Iterable[str]) -> Keys:
    return np.array([key_of_bytes(x.encode(errors="replace")) for x in texts], np.uint64)


def keys_of_numbers(values: NDArray[Any]) -> Keys:
    """They are rounded to about 12 digits, since parsers disagree about the last."""
    plain = np.add(values, 0.0, dtype=np.float64)  # Zero has two spellings, and NaN many.
    plain[np.isnan(plain)] = np.nan
    bits: Keys = plain.view(np.uint64)
    bits += np.uint64(2**11)
    bits >>= np.uint64(12)
    return bits


def keys_of_samples(x: NDArray[Any]) -> Keys:
    return np.fromiter((key_of_bytes(each.tobytes()) for each in x), np.uint64, len(x))


def unique_keys(keys: Keys) -> Keys:
    """In order. `np.unique` hashes them, which for millions is ten times slower than sorting."""
    ordered: Keys = np.sort(keys)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1])[: len(keys)])


def is_in(keys: Keys, others: Keys) -> NDArray[Any]:
    """`np.isin`, likewise by sorting."""
    ordered = np.sort(others)
    return np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys)


def count_combinations(columns: Iterable[NDArray[Any]]) -> float:
    """How many different rows these columns could make, if each has only a few values."""
    count = 1.0
    for each in columns:
        if len(np.unique(each[:200])) > _FEW_VALUES or (n := len(np.unique(each))) > _FEW_VALUES:
            return inf
        count *= n
    return count


@dataclass(frozen=True)
class SplitInputs:
    """What a split depends on."""

    keys: Keys
    y: NDArray[Any]
    """Class numbers, or else rows of values."""
    classes: Sequence[str] = ()
    max_distinct: float = inf
    """Their `combinations`."""
    given_subsets: NDArray[Any] | None = None
    """The sides that the user has put them on."""
    groups: Keys | None = None
    times: NDArray[Any] | None = None


def hash_split(samples: SplitInputs, share: float, seed: int) -> DataSplit:
    """`share` is that of the test set. See Note [Stable sides]."""
    if len(samples.keys) < 2:
        raise _too_few_error(len(samples.keys))
    keys, notes = _separate_repeats(samples)
    sides = (
        np.full(len(keys), TRAIN) if samples.given_subsets is None else samples.given_subsets.copy()
    )
    given = bool((sides != TRAIN).any())
    notes += _leave_out_copies(keys, sides) if given else []
    if samples.times is not None:
        sides, method = _assign_by_time(samples.times, share), TIME
    else:
        method = GIVEN if (sides == TEST).any() else RANDOM if samples.groups is None else GROUPED
        if given and method != GIVEN:
            notes.append("It has no test samples of its own, so some are taken from training.")
        _assign_randomly(
            sides, keys if samples.groups is None else samples.groups, samples, share, seed
        )
    notes += _leave_out_copies(keys, sides) if method in (TIME, GROUPED) else []
    if method in (TIME, GROUPED) and (sides == LEFT_OUT).any() and not (sides == TEST).any():
        raise UserError(
            f"Split by {method}, each of its test rows repeats another row, so none can be scored."
        )
    if not ((sides == TEST).any() and (sides == TRAIN).any()):
        raise _too_few_error(
            len(unique_keys(keys if samples.groups is None else samples.groups)), method
        )
    kept = keys[sides != LEFT_OUT]
    if method == RANDOM and (copies := len(kept) - len(unique_keys(kept))):
        notes.append(f"{DUPLICATES_PREFIX}: {copies:,} of {len(kept):,}.")
    # Shuffled, whatever order the file has. Only copies tie, and the quicker sort is not stable.
    order = np.argsort(
        mix_bits(keys), kind="stable" if len(unique_keys(keys)) < len(keys) else None
    )
    shuffled = sides[order]
    train, validation, test = (order[shuffled == each] for each in (TRAIN, VALIDATION, TEST))
    notes += _missing_class_notes(samples, train, "No training sample is of {}.")
    notes += _missing_class_notes(samples, test, "No test sample is of {}, so that is not tested.")
    return DataSplit(train, validation, test, keys, method, tuple(notes))


def _separate_repeats(samples: SplitInputs) -> tuple[Keys, list[str]]:
    """Where few different samples can exist, a repeat is no copy, and gets a key of its own."""
    keys = samples.keys
    kinds, count = len(unique_keys(keys)), len(keys)
    few = samples.max_distinct <= count or kinds < max(5, 2 * len(samples.classes))
    if not (few and count >= 2 * kinds):
        note = f"It has only {kinds} distinct rows, as a truth table does, so scores say little."
        return keys, [note] if samples.max_distinct <= count and kinds <= 16 else []
    for column in samples.y.reshape(count, -1).T:
        keys = mix_bits(keys) + keys_of_numbers(column)
    note = (
        f"It has only {kinds:,} distinct samples, as a truth table does, so those that are "
        "tested are trained on too. The score does not tell how the network does on new ones."
    )
    return mix_bits(mix_bits(keys) + _ranks(keys).astype(np.uint64)), [note]


def _ranks(values: NDArray[Any]) -> Indices:
    """For each, how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), np.intp)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks


def _leave_out_copies(keys: Keys, sides: NDArray[Any]) -> list[str]:
    notes = []
    for side, name in ((VALIDATION, "validation"), (TEST, "test")):
        places = np.flatnonzero(sides == side)
        if (copies := places[is_in(keys[places], keys[sides < side])]).size:
            trained = is_in(keys[copies], keys[sides == TRAIN]).all()
            sides[copies] = LEFT_OUT
            notes.append(
                f"{len(copies):,} of the {len(places):,} {name} samples are copies of "
                f"training{'' if trained else ' or validation'} samples, and are left out of the "
                "score."
            )
    return notes


def _assign_randomly(
    sides: NDArray[Any], keys: Keys, samples: SplitInputs, share: float, seed: int
) -> None:
    """Move samples from training to whichever of the other two sides is empty."""
    rows = np.flatnonzero(sides == TRAIN)
    # Those whose copies were left out are not scored after all, unless there is little else.
    if 2 * len(others := rows[~is_in(keys[rows], keys[sides == LEFT_OUT])]) >= len(rows):
        rows = others
    units, unit_of = np.unique(keys[rows], return_inverse=True)
    wanted = [side for side in (TEST, VALIDATION) if not (sides == side).any()]
    lots, drawn = {}, np.full(len(units), TRAIN)
    for side in reversed(wanted):
        lots[side] = mix_bits(units ^ mix_bits(np.array([2 * seed + side]))) / 2.0**64
        drawn[lots[side] < (share if side == TEST else VALIDATION_FRACTION)] = side
    labels = np.zeros(len(units), np.int16)  # NumPy sorts these in linear time.
    if samples.classes:  # A group that has several classes counts for the rarest.
        rarity = np.unique(-np.bincount(samples.y), return_inverse=True)[1].astype(np.int16)
        by_frequency = np.argsort(rarity[samples.y[rows]], kind="stable")
        labels[unit_of[by_frequency]] = samples.y[rows][by_frequency]
    order = np.argsort(labels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if wanted else ():
        _ensure_class_coverage(drawn, members, lots, share if TEST in wanted else 0)
    sides[rows] = drawn[unit_of]


def _ensure_class_coverage(
    drawn: NDArray[Any], members: Indices, lots: dict[int, NDArray[Any]], share: float
) -> None:
    """Give one class at least half of its due for training, and then one on each other side."""

    def on(side: int) -> Indices:
        return members.compress(drawn[members] == side)

    least = ceil(len(members) * (1 - share) / 2)
    while len(on(TRAIN)) < least:
        side = max(lots, key=lambda each: len(on(each)))
        drawn[on(side)[lots[side][on(side)].argmax()]] = TRAIN
    if TEST in lots and not on(TEST).size:
        spare = on(VALIDATION) if len(on(TRAIN)) <= least and on(VALIDATION).size else on(TRAIN)
        if len(members) > 1:
            drawn[spare[lots[TEST][spare].argmin()]] = TEST
    if VALIDATION in lots and not on(VALIDATION).size:
        spare = on(TRAIN) if len(on(TRAIN)) > least else on(TEST)[: len(on(TEST)) - 1]
        if spare.size:
            drawn[spare[lots[VALIDATION][spare].argmin()]] = VALIDATION


def _assign_by_time(times: NDArray[Any], share: float) -> NDArray[Any]:
    """The latest are for the test, and those before for validation. A moment is never divided."""
    ordered, sides = np.sort(times), np.full(len(times), TRAIN)
    later = ordered[ordered > ordered[0]]
    tests = max(1, round(len(times) * share))
    held = tests + max(1, round((len(times) - tests) * VALIDATION_FRACTION))
    for side, count in ((VALIDATION, held), (TEST, tests)) if later.size else ():
        sides[times >= later[-min(count, len(later))]] = side
    return sides


def _missing_class_notes(samples: SplitInputs, part: Indices, sentence: str) -> list[str]:
    if not samples.classes:
        return []
    places = np.flatnonzero(np.bincount(samples.y[part], minlength=len(samples.classes)) == 0)
    names = ", ".join(samples.classes[at][:40] for at in places[:_MAX_NAMED_CLASSES])
    more = (
        f" or {len(places) - _MAX_NAMED_CLASSES:,} more classes"
        if len(places) > _MAX_NAMED_CLASSES
        else ""
    )
    return [sentence.format(names + more)] if places.size else []


def _too_few_error(count: int, method: str = RANDOM) -> UserError:
    what = {GROUPED: "groups", TIME: "different times"}.get(method, "different samples")
    return UserError(
        f"There are too few {what} to keep some for testing, among {count:,}. At least one class "
        "or value to predict needs two."
    )


def shuffle_split(samples: SplitInputs, share: float, seed: int) -> DataSplit:
    """For samples that never change: each class gives exactly its share, and keeps at least one.

    It has no validation set. Projects of format 1 were all split in this way.
    """
    count, none, random = len(samples.keys), np.empty(0, np.intp), np.random.default_rng(seed)
    if (
        samples.given_subsets is not None
        and (tested := samples.given_subsets == TEST).any()
        and not tested.all()
    ):
        return DataSplit(np.flatnonzero(~tested), none, np.flatnonzero(tested), samples.keys, GIVEN)
    order = random.permutation(count)
    labels = samples.y[order] if samples.classes else np.zeros(count, np.intp)
    sizes = np.bincount(labels)
    # Rounding the running total spreads the remainders over the classes.
    quotas = np.minimum(np.diff(np.rint(np.cumsum(sizes) * share), prepend=0), sizes - 1)
    if quotas.max(initial=0) < 1:
        if sizes.max(initial=0) < 2:
            raise _too_few_error(count)
        quotas[sizes.argmax()] = 1
    tested = _ranks(labels) < quotas[labels]
    notes = _missing_class_notes(
        samples, order[tested], "No test sample is of {}, so that is not tested."
    )
    return DataSplit(order[~tested], none, order[tested], samples.keys, RANDOM, tuple(notes))
