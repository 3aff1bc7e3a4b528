"""`train PROJECT --data F` reads F as the project's own data was read."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from playground.project import open_project
from tests.playground.data.test_image_folders import make


def boxes(seed):
    rng = np.random.default_rng(seed)
    w, h = rng.uniform(1, 9, (2, 200)).round(2)
    size, spare = np.where(w > h, "flat", "tall"), rng.random(200)
    frame = pd.DataFrame({"size": size, "w": [f"{x} cm" for x in w], "h": h, "spare": spare})
    return frame[abs(w - h) > 1]


@pytest.fixture
def retrain(app):
    boxes(0).to_csv("a.csv", index=False)
    first = app("train --data a.csv --target size --ignore spare --steps 99 --save p.playground")
    assert first["test_accuracy"] == 1

    def retrain(frame, flags="", run=app):
        frame.to_csv("b.csv", index=False)
        return run(f"train p.playground --data b.csv --steps 0 --save q.playground {flags}")

    return retrain


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x[["h", "spare", "w", "size"]], "does not use: spare."),
        (lambda x: x.drop(columns="spare").assign(extra=1), "does not use: extra."),
        (lambda x: x.rename(columns=str.upper).replace("tall", "Tall"), ""),
        (lambda x: x.replace("flat", "wide"), "'wide' takes the place of 'flat'"),
        (lambda x: x.assign(size=x["size"].mask(x.h > 8, "huge")), "no output for 'huge'"),
        (lambda x: x[x.h > 5], ""),
    ],
)
def test_columns_and_classes_are_matched_by_name_and_keep_their_scales(
    app, retrain, change, message, seed
):
    result = retrain(change(boxes(seed)))
    assert (result["step"], result["test_accuracy"]) == (99, 1) and message in app.stderr
    old, new = (open_project(f"{x}.playground").document.data for x in "pq")
    assert new.fields_with_role("input") == old.fields_with_role("input")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: x.drop(columns="h"), "b.csv has no column called h"),
        (lambda x: x.assign(w=x.w.str.replace("cm", "in")), "in row 1 is in in, but"),
        (lambda x: x.replace({"flat": "z", "tall": "y"}), "'y', 'z' cannot be matched"),
    ],
)
def test_a_table_that_cannot_be_aligned_is_refused(app, retrain, change, cause):
    assert cause in retrain(change(boxes(1)), run=app.error)


def test_na_stays_a_class_if_it_was_one_in_the_project(app):
    first = pd.DataFrame({"x": np.arange(90) / 9, "y": np.repeat(["AS", "EU", "NA"], 30)})
    first.to_csv("a.csv", index=False), first[60:].to_csv("b.csv", index=False)
    app("train --data a.csv --steps 1 --save p.playground")
    app("train p.playground --data b.csv --steps 0 --save q.playground")
    data = open_project("q.playground").document.data
    assert data.train_size + data.validation_size + data.test_size == 30
    assert set(data.load().y_train) == {2}


def test_a_requested_split_replaces_the_projects_groups(app):
    boxes(0).assign(spare=lambda x: np.arange(len(x)) % 30).to_csv("a.csv", index=False)
    app("train --data a.csv --target size --group spare --steps 1 --save p.playground")
    flags = "--split random --steps 0 --keep-unused-data"
    app(f"train p.playground --data a.csv {flags} --save q.playground")
    assert not open_project("q.playground").document.data.fields_with_role("group")
    assert "Run 1 is kept" in app.stderr


def test_a_new_split_keeps_the_old_run_and_asks_before_saving_a_dropped_column(app, retrain):
    assert retrain(boxes(0), "--split time")["step"] == 0 and "Run 1 is kept" in app.stderr
    assert [x.state.position.step for x in open_project("q.playground").runs] == [0, 99]
    assert "--remove-unused-data to delete" in retrain(boxes(0), "--ignore h --force", app.error)
    retrain(boxes(0), "--ignore h --force --remove-unused-data")
    assert len(open_project("q.playground").runs) == 1


def test_images_keep_their_class_order_and_their_scale(app):
    app(f"train --data {make('a', count=20)} --steps 40 --save p.playground")
    (make("b", count=20) / "across").rename("b/zebra")
    result = app("train p.playground --data b --steps 0 --save q.playground")
    old, new = (open_project(f"{x}.playground").document.data for x in "pq")
    assert (result["step"], result["test_accuracy"]) == (40, 1)
    assert (new.classes, new.mean, new.std) == (("zebra", "down"), old.mean, old.std)


def test_added_images_count_as_a_change_but_renamed_ones_do_not(app):
    first = app(f"train --data {make('a', count=20)} --steps 5 --save p.playground")
    Path("a/down/3.png").rename("a/down/zz.png")
    assert app("train p.playground --steps 0")["test_loss"] == first["test_loss"] and not app.stderr
    shutil.copytree(make("more", count=10) / "down", "a/down/more")
    app("train p.playground --steps 0 --save p.playground")
    data = open_project("p.playground").document.data
    assert "have changed" in app.stderr
    assert data.train_size + data.validation_size + data.test_size == 50


def test_arrays_keep_their_classes_and_texts_their_alphabet(app):
    x = np.random.default_rng(0).normal(size=(300, 2))
    x[:, 0] += np.sign(x[:, 0])
    np.savez("a.npz", x=x[:150], y=np.where(x[:150, 0] > 0, "a", "b"))
    np.savez("b.npz", x=x[150:], y=np.where(x[150:, 0] > 0, "z", "b"))
    app("train --data a.npz --steps 60 --save p.playground")
    assert app("train p.playground --data b.npz --steps 0")["test_accuracy"] == 1
    Path("a.txt").write_text("abcd " * 60), Path("b.txt").write_text("bcd " * 60)
    app("train --data a.txt --steps 1 --save p.playground --force")
    app("train p.playground --data b.txt --steps 0 --save p.playground")
    assert open_project("p.playground").document.data.alphabet == " abcd"
