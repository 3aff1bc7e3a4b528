"""Which samples are trained on, and which are held out."""

import calendar
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from playground.data import splitting
from playground.data.readers.fields import GROUP
from playground.project import open_project
from tests.playground.data.noise import NAMES, noise, table
from tests.playground.data.tables import write


def subsets_of(frame, **settings):
    """Return the subset of each row, by its label in the frame."""
    result = table(frame, **settings)
    split = result.split_rows()
    parts = {"train": split.train, "validation": split.validation, "test": split.test}
    return {frame.index[row]: subset for subset, rows in parts.items() for row in rows}


def test_a_row_keeps_its_subset_when_others_are_added_removed_or_reordered(app):
    frame = noise(500)
    before = subsets_of(frame[:400])
    after = subsets_of(frame[50:].sample(frac=1, random_state=0)[[*NAMES[::-1], "label"]])
    assert [before[row] for row in range(50, 400)] == [after[row] for row in range(50, 400)]
    fractions = pd.Series(after).value_counts(normalize=True)
    assert fractions.to_dict() == pytest.approx(
        {"train": 0.68, "test": 0.2, "validation": 0.12}, abs=0.05
    )
    assert subsets_of(frame[:400], seed=1) != before


def test_identical_rows_are_in_one_subset_whatever_their_ids(app):
    frame = pd.concat([noise(30)] * 4, ignore_index=True)
    result = subsets_of(frame.assign(id=range(120))[["id", *NAMES, "label"]])
    assert all(result[row] == result[row % 30] for row in range(120))


@pytest.mark.slow
def test_a_truth_table_is_learned_and_gets_a_caveat(app):
    rows = [[a, b, a ^ b] for a in (0, 1) for b in (0, 1)] * 25
    result = app(f"train --data {write('a.csv', 'aby', rows)}")
    assert result["test_accuracy"] == 1 and "only 4 distinct samples" in result["notes"][0]


def test_a_group_stays_in_one_subset_and_is_not_an_input(app):
    frame = noise(300).assign(patient=[f"p{i % 40}" for i in range(300)])
    frame[["patient", *NAMES, "label"]].to_csv("a.csv", index=False)
    assert app("data a.csv --group patient")["split"] == "group"
    app("train --data a.csv --group patient --steps 1 --save p.playground")
    Path("a.csv").unlink()
    result = open_project("p.playground").document.data
    split = result.split_rows()
    parts = [set(rows % 40) for rows in (split.train, split.validation, split.test)]
    assert sum(map(len, parts)) == 40 and all(parts)
    assert (result.fields[0].role, result.describe().input_shape) == (GROUP, (12,))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "flags", "split"),
    [
        (np.arange(100), "", "time"),
        (np.arange(100)[::-1], "", "time"),
        (np.arange(100), "--ignore day", "time"),
        (np.arange(100), "--split random", "random"),
        (np.arange(100) // 4, "", "random"),
        (np.random.default_rng(0).permutation(100), "", "random"),
        (np.random.default_rng(0).permutation(100) // 4, "--split time", "time"),
    ],
)
def test_a_series_is_split_by_time(app, order, flags, split):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(order, "D")
    noise(100).assign(day=days, label=order + 0.5).to_csv("a.csv", index=False)
    assert app(f"data a.csv {flags}")["split"] == split
    app(f"train --data a.csv {flags} --steps 0 --save p.playground")
    data = open_project("p.playground").document.data.load()
    in_order = (
        data.y_train.max() < data.y_validation.min() <= data.y_validation.max() < data.y_test.min()
    )
    assert in_order == (split == "time")


@pytest.mark.parametrize(
    ("time_columns", "split"),
    [
        (lambda i: {"period": f"{1990 + i // 4}Q{1 + i % 4}"}, "time"),
        (lambda i: {"year": 1990 + i // 12, "month": calendar.month_abbr[1 + i % 12]}, "time"),
        (lambda i: {"date": f"2024-01-{10 + i // 12}", "time": f"{i % 12}:00"}, "time"),
        (lambda i: {"month": i}, "time"),
        (lambda i: {"month": i % 12}, "random"),
        (lambda i: {"finish_time": 3600 + 7.5 * i}, "random"),
        (lambda i: {"year": 1990 + i // 4 % 6, "quarter": i % 4}, "random"),
        (lambda i: {"year": 1990 + i // 12, "month": i // 6 % 2}, "random"),
    ],
)
def test_a_time_may_be_a_quarter_or_take_two_columns(app, time_columns, split):
    pd.DataFrame(map(time_columns, range(120))).join(noise(120)).to_csv("a.csv", index=False)
    assert app("data a.csv")["split"] == split


def test_a_row_that_returns_at_a_later_date_is_not_scored(app):
    frame = pd.concat([noise(90), noise(90)[:10]]).assign(day=pd.date_range("2024", periods=100))
    frame[["day", *NAMES, "label"]].to_csv("a.csv", index=False)
    result = app("data a.csv")
    assert (result["split"], result["sizes"]["test"]) == ("time", 10)


def test_a_row_keeps_its_subset_when_true_and_false_are_spelt_differently(app):
    frame = noise(100).assign(x0=lambda x: x.x0 > 0)
    assert subsets_of(frame) == subsets_of(frame.assign(x0=np.where(frame.x0, "yes", "no")))


def test_a_split_whose_test_rows_are_all_copies_is_refused(app):
    pd.concat([noise(50)] * 2).to_csv("a.csv", index=False)
    assert "each of its test rows repeats" in app.error("train --data a.csv --split time")


@pytest.mark.parametrize("seed", range(20))
def test_a_rare_class_is_in_both_subsets_or_is_reported_as_untested(seed):
    labels = np.repeat(np.arange(5), [200, 1, 2, 3, 6])
    samples = splitting.SplitInputs(splitting.mix_bits(np.arange(212)), labels, "abcde")
    split = splitting.hash_split(samples, 0.2, seed)
    assert (set(labels[split.train]), set(labels[split.test])) == ({0, 1, 2, 3, 4}, {0, 2, 3, 4})
    assert split.notes == ("No test sample is of b, so that is not tested.",)
    assert sorted([*split.train, *split.validation, *split.test]) == list(range(212))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_arrays_keep_their_own_validation_set_and_lose_copies_from_their_test_set(app, dtype):
    x, y = noise(100)[NAMES].to_numpy(), np.arange(100) % 2
    np.savez("a.npz", x_train=x[:60], y_train=y[:60], x_val=x[60:70], y_val=y[60:70],
             x_test=x[55:].astype(dtype), y_test=y[55:])  # fmt: skip
    result = app("data a.npz")
    assert (result["split"], result["sizes"]) == (
        "given",
        {"train": 60, "validation": 10, "test": 30},
    )
    assert "15 of the 45 test samples are copies" in result["notes"][0]
