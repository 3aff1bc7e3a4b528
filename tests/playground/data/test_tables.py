"""From a table to a trained project and its predictions, through the command line."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from playground import cli
from playground.data import cache, opening, splitting
from playground.errors import UserError
from playground.probes.sample import PredictionProbe
from playground.project import open_project
from playground.training import prediction
from playground.training.records import TypedRow
from playground.training.trainer import Trainer
from tests.playground.probing import probe_result

HEADER = ["mass", "colour", "day", "price", "tax", "kind"]


def make_rows(count=200):
    rng = np.random.default_rng(0)
    masses, colours = rng.normal(50, 10, count).round(2), rng.choice(["red", "blue"], count)
    return [
        [
            "" if i % 25 == 3 else mass, "NA" if i % 30 == 1 else colour,
            f"2024-03-{i % 28 + 1:02}", round(1000 * mass + 9000 * (colour == "red"), 2),
            round(mass / 100, 4), "=heavy" if mass > 55 else "light",
        ]
        for i, (mass, colour) in enumerate(zip(masses, colours, strict=True))
    ]  # fmt: skip


def write(path, rows, header=HEADER):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def fit_table(path, *targets):
    return opening.open_data(opening.OpenDataRequest(path, targets=targets)).source.fit()


def split_rows(table):
    split = table.split_rows()
    return split.train, split.test


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "shop.csv", make_rows())

    def run(line, status=0):
        assert cli.main([*line.split(), "--json"]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run


def test_the_shuffle_split_is_stratified_and_seeded():
    labels = np.repeat([0, 1, 2], [50, 10, 1])
    samples = splitting.SplitInputs(np.arange(61), labels, "abc")
    split, same, other = (splitting.shuffle_split(samples, 0.2, seed) for seed in (0, 0, 1))
    assert np.bincount(labels[split.test], minlength=3).tolist() == [10, 2, 0]
    assert sorted([*split.train, *split.test]) == list(range(61)) != [*split.train, *split.test]
    assert same.test.tolist() == split.test.tolist() != other.test.tolist()


def test_inputs_are_scaled_imputed_and_coded_by_the_training_rows(tmp_path):
    rows = make_rows()
    table = fit_table(write(tmp_path / "a.csv", rows), "price")
    (train, test), data = split_rows(table), table.load()
    known = np.array([rows[i][0] for i in train if rows[i][0] != ""])
    for row, x, y in zip((rows[i] for i in test), data.x_test, data.y_test, strict=True):
        assert x[0] == pytest.approx(
            0 if row[0] == "" else (row[0] - known.mean()) / known.std(), abs=1e-6
        )
        assert x[1:4].tolist() == [row[1] == colour for colour in ("blue", "red", "NA")]
        prices = [rows[i][3] for i in train]
        assert y[0] == pytest.approx((row[3] - np.mean(prices)) / np.std(prices), abs=1e-6)


@pytest.mark.parametrize("target", ["price", "kind"])
def test_changing_the_test_rows_changes_nothing_that_was_fitted(tmp_path, target):
    """The split is by time, because otherwise a row's subset depends on its values."""

    def by_time():
        table = opening.open_data(
            opening.OpenDataRequest(write(tmp_path / "a.csv", rows), targets=(target,))
        )
        return replace(table.source, split="time").fit()

    rows = make_rows()
    for i in split_rows(before := by_time())[1]:
        rows[i][:5] = 1e6, "green", rows[i][2], -5, 77
    after = by_time()
    assert after.fields == before.fields
    np.testing.assert_array_equal(after.load().x_train, before.load().x_train)
    assert not np.array_equal(after.load().x_test, before.load().x_test)


def test_a_kind_can_be_changed_and_a_value_named_as_missing(tmp_path):
    path = write(
        tmp_path / "a.csv", [[n % 3, [-999, 2, 4][n % 3], n % 2] for n in range(30)], "aby"
    )
    table = fit_table(path)
    a, b, y = table.fields
    table = replace(
        table, fields=(replace(a, kind="category"), replace(b, missing=("-999.0",)), y)
    ).fit()
    assert table.fields[0].levels == ("0", "1", "2")
    assert 2 < table.fields[1].mean < 4
    assert [profile.missing for profile in opening.preview_table(table).profiles] == [0, 10, 0]


def test_data_shows_how_a_table_is_read(run):
    result = run("data shop.csv --target PRICE")
    assert (result["rows"], result["task"], result["targets"]) == (200, "regression", ["price"])
    kinds = [(column["kind"], column["missing"]) for column in result["columns"][:3]]
    assert kinds == [("number", 8), ("category", 7), ("date", 0)]
    assert result["columns"][3]["mean"] == pytest.approx(np.mean([row[3] for row in make_rows()]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("data shop.csv --target prize", "Did you mean 'price'"),
        ("data none.csv", "No such file"),
        ("data shop.csv --encoding klingon", "no encoding called"),
        ("data shop.csv --decimal x", "Decimal mark must be"),
        ("train --data shop.csv --target kind --task regression", "kind is a category"),
        ("train --data shop.csv --target kind,price", "Several targets"),
        ("train lenet-mnist --data shop.csv", "needs an image"),
        ("train", "give --data"),
        ("predict lenet-mnist shop.csv -o out.csv", "takes images"),
    ],
)
def test_a_mistake_names_its_cause(run, line, cause):
    assert cause in run(line, status=2)


def test_a_starter_beats_the_baseline_in_the_targets_own_units(run, tmp_path):
    result = run(
        "train --data shop.csv --target price --target tax --steps 300 --save a.playground"
    )
    assert result["test_accuracy"] is None
    run("predict a.playground shop.csv -o out.csv")
    train, test = split_rows(open_project("a.playground").document.data)
    rows = read(tmp_path / "out.csv")
    for error in result["errors"]:
        names = error["name"], f"prediction {error['name']}"
        actual, predicted = (np.array([float(row[name]) for row in rows]) for name in names)
        assert error["rmse"] == pytest.approx(
            np.sqrt(np.mean((predicted - actual)[test] ** 2)), 1e-4
        )
        assert error["baseline_rmse"] == pytest.approx(
            np.sqrt(np.mean((actual[test] - actual[train].mean()) ** 2)), 1e-4
        )
        assert error["rmse"] < error["baseline_rmse"] / 2


def test_predict_reproduces_the_apps_test_predictions_from_the_project_alone(run, tmp_path):
    result = run("train --data shop.csv --ignore price --ignore tax --steps 60 --save a.playground")
    (tmp_path / "shop.csv").unlink()
    shutil.rmtree(cache.user_cache_folder())
    project = open_project("a.playground")
    trainer, rows = Trainer(project.document, project.state), make_rows()
    test = [rows[i] for i in split_rows(project.document.data)[1]]
    assert result["baseline_accuracy"] == np.mean([row[-1] == "light" for row in test])
    write(tmp_path / "new.csv", [row[2::-1] for row in test], ["DAY", "colour ", "mass"])
    assert run("predict a.playground new.csv -o out.csv") == {
        "rows": len(test),
        "output": "out.csv",
        "notes": [],
    }
    written = read(tmp_path / "out.csv")
    probs = prediction.probabilities(
        trainer.plan, trainer.runtime.predict(trainer.data.test()["x"].numpy())
    )
    np.testing.assert_allclose(
        [float(row["probability light"]) for row in written], probs[:, 1], 0, 1e-6
    )
    correct = [
        row["prediction"].lstrip("'") == actual[-1]
        for row, actual in zip(written, test, strict=True)
    ]
    assert np.mean(correct) == result["test_accuracy"] > result["baseline_accuracy"]

    query = TypedRow(tuple(zip(HEADER[:3], map(str, test[0]), strict=False)))
    predicted = probe_result(trainer, PredictionProbe(query))
    assert dict(zip(predicted.names, predicted.values, strict=True))["light"] == pytest.approx(
        probs[0, 1]
    )


def test_predict_reports_what_it_cannot_use_and_writes_no_formula(run, tmp_path):
    run("train --data shop.csv --ignore price --ignore tax --steps 60 --save a.playground")
    rows = [[-90, "green", "2024-03-01", "@SUM(A1)"], [90, "red", "2024-03-01", "-2+3"]]
    write(tmp_path / "new.csv", rows, [*HEADER[:3], "=note"])
    (note,) = run("predict a.playground new.csv -o out.csv")["notes"]
    assert "colour: 'green' in row 1 was not seen in training" in note
    cells = [(row["mass"], row["'=note"], row["prediction"]) for row in read(tmp_path / "out.csv")]
    assert cells == [("-90", "'@SUM(A1)", "light"), ("90", "'-2+3", "'=heavy")]
    write(tmp_path / "new.csv", [[1, "red"], [2, "red"]], HEADER[:2])
    assert "no column called day" in run("predict a.playground new.csv -o out.csv", status=2)
    assert "would replace new.csv" in run("predict a.playground new.csv -o new.csv", status=2)


def test_a_cache_entry_that_does_not_match_its_table_is_refused(tmp_path):
    table = fit_table(write(tmp_path / "a.csv", make_rows()))
    for key in (
        "../../elsewhere",
        cache.put({"0": np.ones(3)}),
        cache.put_bytes(b"junk"),
    ):
        with pytest.raises(UserError, match="damaged"):
            replace(table, cache_key=key).load()
