"""On labels that are noise, the test score stays at chance whatever is done to the data."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from playground.api.project import Project
from playground.data import BUILT_IN, ImageSource, Plane, cache, opening
from playground.data.features import renumbers_inputs
from playground.data.readers.fields import GROUP, INPUT, TARGET, UNUSED
from playground.model.presets.starter import make_starter
from playground.project import open_project, save_project
from playground.training.replay.log import SavedRun
from playground.training.replay.session import Session
from playground.training.work import run_to_end
from tests.playground.data.noise import NAMES, noise, overfitter, table, train, use
from tests.playground.project.test_version_1 import FOLDER


def assert_at_chance(session, edits_made=""):
    """Check that accuracy is within 3.5 standard errors of 50%, counting duplicates once."""
    count = len(np.unique(session.trainer.data.dataset.x_test, axis=0))
    assert session.trainer.evaluator.evaluate().accuracy < 0.5 + 1.75 / np.sqrt(count), edits_made


def test_the_chance_level_check_detects_a_deliberate_leak(app):
    session = train(Session([SavedRun(overfitter(first := table(noise(400))))]))
    assert_at_chance(session)
    session.run.edit(Session([SavedRun(overfitter(replace(first, seed=1).fit()))]).trainer.plan)
    assert session.trainer.evaluator.evaluate().accuracy > 0.75


ROW_EDITS = {
    "append": lambda x, rng: pd.concat(
        [x, noise(rng.integers(1, 80), rng.integers(1, 10**6))[x.columns]]
    ),
    "drop": lambda x, rng: x.sample(frac=0.85, random_state=rng).sort_index(),
    "shuffle": lambda x, rng: x.sample(frac=1, random_state=rng),
    "repeat": lambda x, rng: pd.concat([x, x.sample(frac=0.5, random_state=rng)]),
    "round": lambda x, rng: x.round(rng.integers(1, 3)),
    "rescale": lambda x, rng: x.assign(**{name: x[name] * 1.01 for name in NAMES}),
    "convert": lambda x, rng: x.assign(**{name: x[name] * 1.8 + 32 for name in NAMES}),
    "change a column": lambda x, rng: x.assign(x3=x.x3 + 0.2 * np.sin(1000 * x.x4)),
    "swap columns": lambda x, rng: x[[*rng.permutation(NAMES), "label"]],
    "start over": lambda x, rng: noise(400),
}
SETTINGS = {
    "seed": lambda rng: {"seed": int(rng.integers(3))},
    "fraction": lambda rng: {"test_fraction": float(rng.choice([0.15, 0.2, 0.4]))},
    "split": lambda rng: {"split": str(rng.choice(["random", "time"]))},
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_of_edits_to_a_table_lifts_the_score(app, seed):
    rng, frame, edits_made = np.random.default_rng(seed), noise(400), []
    session = train(Session([SavedRun(overfitter(table(frame)))]))
    for _ in range(6):
        source = session.trainer.plan.document.data
        edits_made.append(
            edit := str(rng.choice([*ROW_EDITS, *SETTINGS, "role", "reopen", "rewind"]))
        )
        if edit in ROW_EDITS:
            frame = ROW_EDITS[edit](frame, rng)
            use(session, table(frame, source if rng.random() < 0.5 else None))
        elif edit in SETTINGS:
            use(session, replace(source, **SETTINGS[edit](rng)).fit())
        elif edit == "role":
            fields = list(opening.preview_table(source).source.fields)
            index = [field.name for field in fields].index("x5")
            fields[index] = replace(
                fields[index], role=INPUT if fields[index].role == UNUSED else UNUSED
            )
            use(
                session,
                replace(
                    opening.preview_table(source).source, fields=tuple(fields), frozen=False
                ).fit(),
            )
        elif edit == "reopen":
            save_project(Path("p.playground"), *session.to_saved())
            session = Session(open_project("p.playground").runs)
        else:
            run_to_end(session.seek(session.run.end.step - 5))
        assert_at_chance(session, edits_made)
        if rng.random() < 0.7:
            assert_at_chance(train(session), edits_made)


@pytest.mark.parametrize("aligned", [False, True])
def test_a_change_of_units_starts_a_new_run(app, aligned):
    session = train(Session([SavedRun(overfitter(first := table(noise(400))))]))
    converted = ROW_EDITS["convert"](noise(400), None)
    assert "Run 1 is kept" in use(session, table(converted, first if aligned else None))


def test_other_groups_start_a_new_run_even_if_no_trained_row_is_held_out(app):
    def visits(seed, group):
        frame = noise(200, seed).assign(patient=[f"p{i % 40}" for i in range(200)])
        result = table(frame[["patient", *NAMES, "label"]])
        fields = (replace(result.fields[0], role=group), *result.fields[1:])
        return replace(result, fields=fields).fit()

    session = train(Session([SavedRun(overfitter(visits(0, UNUSED)))]), 1)
    assert "Run 1 is kept" in use(session, visits(1, GROUP))
    assert use(train(session, 1), visits(2, GROUP)) is None


def make_noise_images(root, first, count, rng):
    for i in range(first, first + count):
        (folder := Path(root, "ab"[i % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (4, 4), np.uint8)).save(folder / f"{i}.png")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_edits_to_a_folder_of_images_lifts_the_score(app, seed):
    rng, edits_made = np.random.default_rng(seed), []
    make_noise_images("a", 0, 300, rng)
    session = train(Session([SavedRun(overfitter(ImageSource(path="a").fit()))]))
    for step in range(1, 5):
        source, files = session.trainer.plan.document.data, sorted(Path("a").glob("*/*"))
        edits_made.append(
            edit := rng.choice(["add", "rename", "remove", "copy", "save again", "seed"])
        )
        if edit == "add":
            make_noise_images("a", 1000 * step, 10, rng)
        for path in files if edit == "save again" else rng.choice(files, 40, replace=False):
            if edit in ("rename", "copy"):
                move = shutil.move if edit == "rename" else shutil.copy
                move(path, path.with_stem(f"{rng.integers(10**9)}"))
            elif edit == "remove":
                path.unlink()
            elif edit == "save again":
                Image.fromarray(np.asarray(Image.open(path)) ^ np.uint8(step)).save(path)
        if rng.random() < 0.3:
            shutil.rmtree(cache.user_cache_folder(), ignore_errors=True)
        use(session, replace(source, seed=step).fit() if edit == "seed" else source.refresh())
        assert_at_chance(session, edits_made)
        assert_at_chance(train(session), edits_made)


def test_rows_that_are_added_or_wholly_new_leave_the_run_going(app):
    session = train(Session([SavedRun(overfitter(table(noise(300))))]), 3)
    for frame in (pd.concat([noise(300), noise(40, 1)]), noise(300)[:200], noise(300, 2)):
        assert use(session, table(frame, session.trainer.plan.document.data)) is None
        train(session, 1)
    assert [run.end.step for run in session.runs] == [6]


def test_a_category_whose_new_values_move_the_inputs_starts_a_new_run(app):
    frame = noise(300).assign(kind=[f"a{n}" if n < 20 else "xyz"[n % 3] for n in range(300)])
    session = train(Session([SavedRun(overfitter(first := table(frame)))]), 3)
    refitted = replace(first, test_fraction=0.05).fit()
    assert len(refitted.fields[-1].levels) > len(first.fields[-1].levels)
    assert use(session, replace(refitted, fields=first.fields, frozen=True).fit()) is None
    assert "categories have changed" in use(session, refitted)
    assert [run.end.step for run in session.runs] == [3, 0]


def test_a_series_whose_category_gains_a_last_value_is_renumbered(app):
    def series(kinds):
        days = pd.date_range("2020-01-01", periods=120)
        frame = pd.DataFrame({"day": days, "sales": np.sin(np.arange(120)), "kind": kinds * 20})
        source = table(frame)
        roles = {"day": INPUT, "sales": TARGET, "kind": INPUT}
        fields = tuple(replace(x, role=roles[x.name]) for x in source.fields)
        return replace(source, task="forecast", fields=fields).fit()

    assert not renumbers_inputs(series([*"ababab"]), series([*"aaabbb"]))
    assert renumbers_inputs(series([*"ababab"]), series([*"abcabc"]))


def test_a_new_split_starts_a_new_run_and_keeps_the_old(app):
    session = train(Session([SavedRun(overfitter(first := table(noise(200))))]), 3)
    scores = session.trainer.evaluator.evaluate()
    assert "Run 1 is kept in Runs" in use(session, replace(first, seed=1).fit())
    assert [(run.end.step, run.hidden, run.ended) for run in session.runs] == [
        (3, False, False),
        (0, False, False),
    ]
    assert session.find(1).trainer.evaluator.evaluate() == scores


def test_trained_samples_are_remembered_after_their_data_is_dropped_from_the_file(app):
    session = train(Session([SavedRun(overfitter(table(noise(200))))]), 3)
    use(session, table(noise(200, 1)))
    save_project(Path("p.playground"), *train(session, 1).to_saved())
    again = Session(open_project("p.playground").runs)
    assert use(again, table(noise(200))) is None
    assert use(Session(open_project("p.playground").runs), table(noise(200), seed=1))


def test_editing_the_split_seed_in_the_file_starts_a_new_run(app):
    noise(200).to_csv("a.csv", index=False)
    app("train --data a.csv --steps 5 --save p.playground")
    with ZipFile("p.playground") as old, ZipFile("q.playground", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "document.json":
                (document := json.loads(content))["data"]["settings"]["seed"] = 1
                content = json.dumps(document)
            new.writestr(name, content)
    assert app("train q.playground --steps 1")["step"] == 1 and "a new run" in app.stderr
    assert [run.end.step for run in Project.open("q.playground").session.runs] == [5, 0]


@pytest.mark.parametrize(
    ("first", "change", "restarts"),
    [
        (Plane(), {"test_fraction": 0.5}, True),
        (Plane(), {"test_fraction": 0.2, "noise": 0.3}, False),
        (Plane(), {"pattern": "xor"}, False),
        (BUILT_IN["penguins"], {"seed": 1}, True),
        (BUILT_IN["counting"], {"test_fraction": 0.3}, True),
        (BUILT_IN["counting"], {"context": 16}, False),
    ],
)
def test_built_in_data_starts_a_new_run_only_if_a_change_would_leak(first, change, restarts):
    session = train(Session([SavedRun(make_starter(first := first.fit()))]), 1)
    assert bool(use(session, replace(first, **change).fit())) == restarts


def test_a_project_of_version_1_keeps_its_split_until_its_rows_change(app):
    shutil.copy(FOLDER / "table.playground", "p.playground")
    known = open_project("p.playground").document.data
    frame = pd.DataFrame(
        {
            column.name: [column.text(row) for row in range(len(column))]
            for column in known.columns()
        }
    )
    before = app("train p.playground --steps 0")
    frame[frame.columns[::-1]].to_csv("a.csv", index=False)
    after = app("train p.playground --data a.csv --steps 0")
    assert (after["step"], after["test_loss"]) == (before["step"], before["test_loss"])
    frame[1:].to_csv("a.csv", index=False)
    after = app("train p.playground --data a.csv --steps 0")
    assert after["step"] == 0 and after["validation_loss"] > 0
