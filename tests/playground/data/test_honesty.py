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

from playground.data import BUILT_IN, ImageSource, Plane, cache, opening
from playground.data.readers.fields import GROUP, INPUT, UNUSED
from playground.model.presets.starter import make_starter
from playground.project import open_project, save_project
from playground.training.replay.log import SavedRun
from playground.training.replay.session import Session
from playground.training.work import run_to_end
from tests.playground.data.noise import NAMES, memorised, memoriser, noise, table, use
from tests.playground.project.test_version_1 import FOLDER


def assert_at_chance(session, story=""):
    """Within 3.5 standard errors, counting identical samples once."""
    count = len(np.unique(session.trainer.data.dataset.x_test, axis=0))
    assert session.trainer.evaluator.evaluate().accuracy < 0.5 + 1.75 / np.sqrt(count), story


def test_the_measure_would_see_a_leak(app):
    session = memorised(Session([SavedRun(memoriser(first := table(noise(400))))]))
    assert_at_chance(session)
    session.run.edit(Session([SavedRun(memoriser(replace(first, seed=1).fit()))]).trainer.plan)
    assert session.trainer.evaluator.evaluate().accuracy > 0.75


ROW_EDITS = {
    "append": lambda x, r: pd.concat(
        [x, noise(r.integers(1, 80), r.integers(1, 10**6))[x.columns]]
    ),
    "drop": lambda x, r: x.sample(frac=0.85, random_state=r).sort_index(),
    "shuffle": lambda x, r: x.sample(frac=1, random_state=r),
    "repeat": lambda x, r: pd.concat([x, x.sample(frac=0.5, random_state=r)]),
    "round": lambda x, r: x.round(r.integers(1, 3)),
    "rescale": lambda x, r: x.assign(**{name: x[name] * 1.01 for name in NAMES}),
    "convert": lambda x, r: x.assign(**{name: x[name] * 1.8 + 32 for name in NAMES}),
    "change a column": lambda x, r: x.assign(x3=x.x3 + 0.2 * np.sin(1000 * x.x4)),
    "swap columns": lambda x, r: x[[*r.permutation(NAMES), "label"]],
    "start over": lambda x, r: noise(400),
}
SETTINGS = {
    "seed": lambda r: {"seed": int(r.integers(3))},
    "share": lambda r: {"test_share": float(r.choice([0.15, 0.2, 0.4]))},
    "split": lambda r: {"split": str(r.choice(["random", "time"]))},
}


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_of_edits_to_a_table_lifts_the_score(app, seed):
    random, frame, story = np.random.default_rng(seed), noise(400), []
    session = memorised(Session([SavedRun(memoriser(table(frame)))]))
    for _ in range(6):
        source = session.trainer.plan.document.data
        story.append(
            edit := str(random.choice([*ROW_EDITS, *SETTINGS, "role", "reopen", "rewind"]))
        )
        if edit in ROW_EDITS:
            frame = ROW_EDITS[edit](frame, random)
            use(session, table(frame, source if random.random() < 0.5 else None))
        elif edit in SETTINGS:
            use(session, replace(source, **SETTINGS[edit](random)).fit())
        elif edit == "role":
            fields = list(opening.preview_table(source).source.fields)
            at = [each.name for each in fields].index("x5")
            fields[at] = replace(fields[at], role=INPUT if fields[at].role == UNUSED else UNUSED)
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
        assert_at_chance(session, story)
        if random.random() < 0.7:
            assert_at_chance(memorised(session), story)


@pytest.mark.parametrize("follows", [False, True])
def test_nor_does_a_change_of_units(app, follows):
    session = memorised(Session([SavedRun(memoriser(first := table(noise(400))))]))
    converted = ROW_EDITS["convert"](noise(400), None)
    assert "Run 1 is kept" in use(session, table(converted, first if follows else None))


def test_other_groups_start_a_new_run_even_if_no_trained_row_is_held_out(app):
    def visits(seed, group):
        frame = noise(200, seed).assign(patient=[f"p{at % 40}" for at in range(200)])
        found = table(frame[["patient", *NAMES, "label"]])
        fields = (replace(found.fields[0], role=group), *found.fields[1:])
        return replace(found, fields=fields).fit()

    session = memorised(Session([SavedRun(memoriser(visits(0, UNUSED)))]), 1)
    assert "Run 1 is kept" in use(session, visits(1, GROUP))
    assert use(memorised(session, 1), visits(2, GROUP)) is None


def make_noise_images(root, first, count, random):
    for at in range(first, first + count):
        (folder := Path(root, "ab"[at % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (4, 4), np.uint8)).save(folder / f"{at}.png")


@pytest.mark.parametrize("seed", range(4))
def test_nor_does_one_to_a_folder_of_images(app, seed):
    random, story = np.random.default_rng(seed), []
    make_noise_images("a", 0, 300, random)
    session = memorised(Session([SavedRun(memoriser(ImageSource(path="a").fit()))]))
    for turn in range(1, 5):
        source, files = session.trainer.plan.document.data, sorted(Path("a").glob("*/*"))
        story.append(
            edit := random.choice(["add", "rename", "remove", "copy", "save again", "seed"])
        )
        if edit == "add":
            make_noise_images("a", 1000 * turn, 10, random)
        for path in files if edit == "save again" else random.choice(files, 40, replace=False):
            if edit in ("rename", "copy"):
                move = shutil.move if edit == "rename" else shutil.copy
                move(path, path.with_stem(f"{random.integers(10**9)}"))
            elif edit == "remove":
                path.unlink()
            elif edit == "save again":
                Image.fromarray(np.asarray(Image.open(path)) ^ np.uint8(turn)).save(path)
        if random.random() < 0.3:
            shutil.rmtree(cache.user_cache_folder(), ignore_errors=True)
        use(session, replace(source, seed=turn).fit() if edit == "seed" else source.refresh())
        assert_at_chance(session, story)
        assert_at_chance(memorised(session), story)


def test_rows_that_are_added_or_wholly_new_leave_the_run_going(app):
    session = memorised(Session([SavedRun(memoriser(table(noise(300))))]), 3)
    for frame in (pd.concat([noise(300), noise(40, 1)]), noise(300)[:200], noise(300, 2)):
        assert use(session, table(frame, session.trainer.plan.document.data)) is None
        memorised(session, 1)
    assert [run.end.step for run in session.runs] == [6]


def test_a_new_split_starts_a_new_run_and_keeps_the_old(app):
    session = memorised(Session([SavedRun(memoriser(first := table(noise(200))))]), 3)
    scores = session.trainer.evaluator.evaluate()
    assert "Run 1 is kept in Runs" in use(session, replace(first, seed=1).fit())
    assert [(run.end.step, run.hidden, run.ended) for run in session.runs] == [
        (3, False, False),
        (0, False, False),
    ]
    assert session.find(1).trainer.evaluator.evaluate() == scores


def test_what_was_trained_on_is_remembered_after_its_data_has_left_the_file(app):
    session = memorised(Session([SavedRun(memoriser(table(noise(200))))]), 3)
    use(session, table(noise(200, 1)))
    save_project(Path("p.playground"), *memorised(session, 1).stored())
    again = Session(open_project("p.playground").runs)
    assert use(again, table(noise(200))) is None
    assert use(Session(open_project("p.playground").runs), table(noise(200), seed=1))


def test_a_seed_that_is_changed_in_the_file_starts_a_new_run_too(app):
    noise(200).to_csv("a.csv", index=False)
    app("train --data a.csv --steps 5 --save p.playground")
    with ZipFile("p.playground") as old, ZipFile("q.playground", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "document.json":
                (document := json.loads(content))["data"]["settings"]["seed"] = 1
                content = json.dumps(document)
            new.writestr(name, content)
    assert app("train q.playground --steps 1")["step"] == 1 and "a new run" in app.said
    assert [run.end.step for run in Session(open_project("q.playground").runs).runs] == [5, 0]


@pytest.mark.parametrize(
    ("first", "change", "restarts"),
    [
        (Plane(), {"test_share": 0.5}, True),
        (Plane(), {"test_share": 0.2, "noise": 0.3}, False),
        (Plane(), {"pattern": "xor"}, False),
        (BUILT_IN["penguins"], {"seed": 1}, True),
        (BUILT_IN["counting"], {"test_share": 0.3}, True),
        (BUILT_IN["counting"], {"context": 16}, False),
    ],
)
def test_built_in_data_is_guarded_too(first, change, restarts):
    session = memorised(Session([SavedRun(make_starter(first := first.fit()))]), 1)
    assert bool(use(session, replace(first, **change).fit())) == restarts


def test_a_project_of_version_1_keeps_its_split_until_its_rows_change(app):
    shutil.copy(FOLDER / "table.playground", "p.playground")
    known = open_project("p.playground").document.data
    frame = pd.DataFrame({x.name: [x.text(row) for row in range(len(x))] for x in known.columns()})
    before = app("train p.playground --steps 0")
    frame[frame.columns[::-1]].to_csv("a.csv", index=False)
    after = app("train p.playground --data a.csv --steps 0")
    assert (after["step"], after["test_loss"]) == (before["step"], before["test_loss"])
    frame[1:].to_csv("a.csv", index=False)
    after = app("train p.playground --data a.csv --steps 0")
    assert after["step"] == 0 and after["validation_loss"] > 0
