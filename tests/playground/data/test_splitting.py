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


def sides(frame, **settings):
    """The side of each row, by its label in the frame."""
    found = table(frame, **settings)
    split = found.split_rows({each.name: each for each in found.columns()})
    parts = {"train": split.train, "validation": split.validation, "test": split.test}
    return {frame.index[row]: side for side, rows in parts.items() for row in rows}


def test_a_rows_side_is_stable_when_others_come_go_and_move(app):
    frame = noise(500)
    before = sides(frame[:400])
    after = sides(frame[50:].sample(frac=1, random_state=0)[[*NAMES[::-1], "label"]])
    assert [before[row] for row in range(50, 400)] == [after[row] for row in range(50, 400)]
    shares = pd.Series(after).value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx(
        {"train": 0.68, "test": 0.2, "validation": 0.12}, abs=0.05
    )
    assert sides(frame[:400], seed=1) != before


def test_identical_rows_are_on_one_side_whatever_their_ids(app):
    frame = pd.concat([noise(30)] * 4, ignore_index=True)
    found = sides(frame.assign(id=range(120))[["id", *NAMES, "label"]])
    assert all(found[row] == found[row % 30] for row in range(120))


def test_a_truth_table_is_called_one_and_is_learned(app):
    rows = [[a, b, a ^ b] for a in (0, 1) for b in (0, 1)] * 25
    found = app(f"train --data {write('a.csv', 'aby', rows)}")
    assert found["test_accuracy"] == 1 and "only 4 distinct samples" in found["notes"][0]


def test_a_group_is_on_one_side_and_is_no_input(app):
    frame = noise(300).assign(patient=[f"p{at % 40}" for at in range(300)])
    frame[["patient", *NAMES, "label"]].to_csv("a.csv", index=False)
    assert app("data a.csv --group patient")["split"] == "group"
    app("train --data a.csv --group patient --steps 1 --save p.playground")
    Path("a.csv").unlink()
    found = open_project("p.playground").document.data
    split = found.split_rows({each.name: each for each in found.columns()})
    parts = [set(rows % 40) for rows in (split.train, split.validation, split.test)]
    assert sum(map(len, parts)) == 40 and all(parts)
    assert (found.fields[0].role, found.describe().input_shape) == (GROUP, (12,))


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
    ("clock", "split"),
    [
        (lambda at: {"period": f"{1990 + at // 4}Q{1 + at % 4}"}, "time"),
        (lambda at: {"year": 1990 + at // 12, "month": calendar.month_abbr[1 + at % 12]}, "time"),
        (lambda at: {"date": f"2024-01-{10 + at // 12}", "time": f"{at % 12}:00"}, "time"),
        (lambda at: {"month": at}, "time"),
        (lambda at: {"month": at % 12}, "random"),
        (lambda at: {"finish_time": 3600 + 7.5 * at}, "random"),
        (lambda at: {"year": 1990 + at // 4 % 6, "quarter": at % 4}, "random"),
        (lambda at: {"year": 1990 + at // 12, "month": at // 6 % 2}, "random"),
    ],
)
def test_a_time_may_be_a_quarter_or_take_two_columns(app, clock, split):
    pd.DataFrame(map(clock, range(120))).join(noise(120)).to_csv("a.csv", index=False)
    assert app("data a.csv")["split"] == split


def test_a_row_that_returns_at_a_later_date_is_not_scored(app):
    frame = pd.concat([noise(90), noise(90)[:10]]).assign(day=pd.date_range("2024", periods=100))
    frame[["day", *NAMES, "label"]].to_csv("a.csv", index=False)
    found = app("data a.csv")
    assert (found["split"], found["sizes"]["test"]) == ("time", 10)


def test_a_row_keeps_its_side_when_true_and_false_are_spelt_otherwise(app):
    frame = noise(100).assign(x0=lambda x: x.x0 > 0)
    assert sides(frame) == sides(frame.assign(x0=np.where(frame.x0, "yes", "no")))


def test_a_split_whose_test_rows_are_all_copies_is_refused_as_that(app):
    pd.concat([noise(50)] * 2).to_csv("a.csv", index=False)
    assert "each of its test rows repeats" in app.refusal("train --data a.csv --split time")


@pytest.mark.parametrize("seed", range(20))
def test_a_rare_class_is_on_both_sides_or_is_said_not_to_be_tested(seed):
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
    found = app("data a.npz")
    assert (found["split"], found["sizes"]) == (
        "given",
        {"train": 60, "validation": 10, "test": 30},
    )
    assert "15 of the 45 test samples are copies" in found["notes"][0]
