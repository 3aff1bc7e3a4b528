"""Scoring each class of a classifier, so that a rare one is not lost among the common ones."""

from typing import NamedTuple

import numpy as np

from playground.model.planning.program import Head
from playground.training.batches import BatchLoader
from playground.training.records import ClassScores

LOPSIDED_RATIO = 4
"""Classes are lopsided if one has this many times the training samples of another."""
_ENOUGH_PER_CLASS = 200


def has_one_label(head: Head) -> bool:
    """Whether a head gives each sample a class, and not each step or pixel."""
    return head.is_classification and not head.target.shape


def is_lopsided(data: BatchLoader, head: Head) -> bool:
    if not has_one_label(head):
        return False
    counts = data.label_counts(head)
    return bool(counts.max() >= LOPSIDED_RATIO * counts[counts > 0].min())


class ClassSample(NamedTuple):
    """The test samples on which classes are scored. Those that the loss is scored on come first."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    """How many samples each one stands for."""


def class_sample(data: BatchLoader, head: Head, count: int) -> ClassSample:
    """Take `count` test samples and, for lopsided classes, more of those that they have few of.

    That adds at most half as many again. Each class is then weighted back to its size in the whole
    test set, so that precision is not flattered.
    """
    rows, labels = data.test_rows(count), data.dataset.subset("test")[head.field]
    if count == len(labels) or not is_lopsided(data, head):
        return ClassSample(rows, labels[rows], np.ones(count))
    classes = len(head.classes)
    wanted = max(1, min(_ENOUGH_PER_CLASS, count // (2 * classes)))
    missing = wanted - np.bincount(labels[rows], minlength=classes)
    is_spare = missing[labels] > 0
    is_spare[rows] = False
    spare = np.random.default_rng(0).permutation(np.flatnonzero(is_spare))
    spare = spare[np.argsort(labels[spare], kind="stable")]
    rank_in_class = np.arange(len(spare)) - np.searchsorted(labels[spare], labels[spare])
    rows = np.append(rows, spare[rank_in_class < missing[labels[spare]]][: count // 2])
    sizes, taken = (np.bincount(x, minlength=classes) for x in (labels, labels[rows]))
    return ClassSample(rows, labels[rows], (sizes / np.maximum(taken, 1))[labels[rows]])


def count_classes(
    head: Head, actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Count each class's labels, in three rows: right, predicted and actual."""
    pairs = (actual, weights * (actual == predicted)), (predicted, weights), (actual, weights)
    return np.stack([np.bincount(labels, each, len(head.classes)) for labels, each in pairs])


def class_scores(
    data: BatchLoader, head: Head, counts: np.ndarray, auc: float | None = None
) -> ClassScores:
    """Make the scores of the three rows that `count_classes` gives."""
    right, predicted, actual = map(tuple, counts.astype(float).tolist())
    trained = tuple(data.label_counts(head).tolist())
    return ClassScores(
        head.classes, right, predicted, actual, trained, is_lopsided(data, head), auc
    )
