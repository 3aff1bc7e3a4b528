"""On labels that are noise, the test score stays at chance whatever is done to the data."""

import calendar
import json
import shutil
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from playground.data import BUILT_IN, Images, Plane, holdings, opening, splitting, validation
from playground.data.readers.fields import GROUP, INPUT, UNUSED
from playground.debugging.experiments import Trials, best
from playground.debugging.session import Session
from playground.model import layers as L
from playground.model.document import Document, Training
from playground.model.optimizers import Adam
from playground.model.starter import starter
from playground.project import examples, open_project, save_project
from playground.training import history
from playground.training.health import Ailment
from playground.training.log import Stored
from playground.training.work import completed
from playground.worker import messages as m
from playground.worker.server import Server
from tests.playground.data.tables import write
from tests.playground.documents import chain
from tests.playground.project.test_version_1 import FOLDER

NAMES = [f"x{at}" for at in range(12)]


def noise(count, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, len(NAMES))).round(4), columns=NAMES)
    return frame.assign(label=random.choice(["a", "b"], count))


def table(frame, like=None, **settings):
    frame.to_csv("a.csv", index=False)
    found = opening.preview(opening.Request(Path("a.csv"), like=like, lenient=True))
    return replace(found.source, **settings).fitted()


def sides(frame, **settings):
    """The side of each row, by its label in the frame."""
    found = table(frame, **settings)
    split = found.split_rows({each.name: each for each in found.columns()})
    parts = {"train": split.train, "validation": split.validation, "test": split.test}
    return {frame.index[row]: side for side, rows in parts.items() for row in rows}


def memoriser(source):
    layers = L.Input(), L.Flatten(), L.Linear(256), L.ReLU(), L.Linear(2), L.CrossEntropyLoss()
    return Document(chain(*layers), data=source, optimizer=Adam(0.02), training=Training(512))


def memorised(session, steps=80):
    for _ in range(steps):
        session.step()
    return session


def use(session, source):
    return session.edit(replace(session.trainer.plan.document, data=source))


def assert_at_chance(session, story=""):
    """Within 3.5 standard errors, counting identical samples once."""
    count = len(np.unique(session.trainer.data.stored.x_test, axis=0))
    assert session.trainer.evaluate().accuracy < 0.5 + 1.75 / np.sqrt(count), story


def test_the_measure_would_see_a_leak(app):
    session = memorised(Session([Stored(memoriser(first := table(noise(400))))]))
    assert_at_chance(session)
    session.run.edit(Session([Stored(memoriser(replace(first, seed=1).fitted()))]).trainer.plan)
    assert session.trainer.evaluate().accuracy > 0.75


ROW_EDITS = {
    "append": lambda x, r: pd.concat(
        [x, noise(r.integers(1, 80), r.integers(1, 10**6))[x.columns]]
    ),
    "drop": lambda x, r: x.sample(frac=0.85, random_state=r).sort_index(),
    "shuffle": lambda x, r: x.sample(frac=1, random_state=r),
    "repeat": lambda x, r: pd.concat([x, x.sample(frac=0.5, random_state=r)]),
    "round": lambda x, r: x.round(r.integers(1, 3)),
    "rescale": lambda x, r: x.assign(**{name: x[name] * 1.01 for name in NAMES}),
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
    session = memorised(Session([Stored(memoriser(table(frame)))]))
    for _ in range(6):
        source = session.trainer.plan.document.data
        story.append(
            edit := str(random.choice([*ROW_EDITS, *SETTINGS, "role", "reopen", "rewind"]))
        )
        if edit in ROW_EDITS:
            frame = ROW_EDITS[edit](frame, random)
            use(session, table(frame, source if random.random() < 0.5 else None))
        elif edit in SETTINGS:
            use(session, replace(source, **SETTINGS[edit](random)).fitted())
        elif edit == "role":
            fields = list(opening.review(source).source.fields)
            at = [each.name for each in fields].index("x5")
            fields[at] = replace(fields[at], role=INPUT if fields[at].role == UNUSED else UNUSED)
            use(
                session,
                replace(opening.review(source).source, fields=tuple(fields), frozen=False).fitted(),
            )
        elif edit == "reopen":
            save_project(Path("p.playground"), *session.stored())
            session = Session(open_project("p.playground").runs)
        else:
            completed(session.seek(session.run.end.step - 5))
        assert_at_chance(session, story)
        if random.random() < 0.7:
            assert_at_chance(memorised(session), story)


def make_noise_images(root, first, count, random):
    for at in range(first, first + count):
        (folder := Path(root, "ab"[at % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (4, 4), np.uint8)).save(folder / f"{at}.png")


@pytest.mark.parametrize("seed", range(4))
def test_nor_does_one_to_a_folder_of_images(app, seed):
    random, story = np.random.default_rng(seed), []
    make_noise_images("a", 0, 300, random)
    session = memorised(Session([Stored(memoriser(Images(path="a").fitted()))]))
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
            shutil.rmtree(holdings.cache_folder(), ignore_errors=True)
        use(session, replace(source, seed=turn).fitted() if edit == "seed" else source.refreshed())
        assert_at_chance(session, story)
        assert_at_chance(memorised(session), story)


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


def test_rows_that_are_added_or_wholly_new_leave_the_run_going(app):
    session = memorised(Session([Stored(memoriser(table(noise(300))))]), 3)
    for frame in (pd.concat([noise(300), noise(40, 1)]), noise(300)[:200], noise(300, 2)):
        assert use(session, table(frame, session.trainer.plan.document.data)) is None
        memorised(session, 1)
    assert [run.end.step for run in session.runs] == [6]


def test_a_new_split_starts_a_new_run_and_keeps_the_old(app):
    session = memorised(Session([Stored(memoriser(first := table(noise(200))))]), 3)
    scores = session.trainer.evaluate()
    assert "Run 1 is kept in Runs" in use(session, replace(first, seed=1).fitted())
    assert [(run.end.step, run.hidden, run.ended) for run in session.runs] == [
        (3, False, False),
        (0, False, False),
    ]
    assert session.find(1).trainer.evaluate() == scores


def test_what_was_trained_on_is_remembered_after_its_data_has_left_the_file(app):
    session = memorised(Session([Stored(memoriser(table(noise(200))))]), 3)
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
    session = memorised(Session([Stored(starter(first := first.fitted()))]), 1)
    assert bool(use(session, replace(first, **change).fitted())) == restarts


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
        (lambda at: {"year": 1990 + at // 4 % 6, "quarter": at % 4}, "random"),
        (lambda at: {"year": 1990 + at // 12, "month": at // 6 % 2}, "random"),
    ],
)
def test_a_time_may_be_a_quarter_or_take_two_columns(app, clock, split):
    pd.DataFrame(map(clock, range(120))).join(noise(120)).to_csv("a.csv", index=False)
    assert app("data a.csv")["split"] == split


def test_a_split_whose_test_rows_are_all_copies_is_refused_as_that(app):
    pd.concat([noise(50)] * 2).to_csv("a.csv", index=False)
    assert "each of its test rows repeats" in app.refusal("train --data a.csv --split time")


@pytest.mark.parametrize("seed", range(20))
def test_a_rare_class_is_on_both_sides_or_is_said_not_to_be_tested(seed):
    labels = np.repeat(np.arange(5), [200, 1, 2, 3, 6])
    samples = splitting.Samples(splitting.mixed(np.arange(212)), labels, "abcde")
    split = splitting.split_samples(samples, 0.2, seed)
    assert (set(labels[split.train]), set(labels[split.test])) == ({0, 1, 2, 3, 4}, {0, 2, 3, 4})
    assert split.notes == ("No test sample is of b, so that is not tested.",)
    assert sorted([*split.train, *split.validation, *split.test]) == list(range(212))


def test_arrays_keep_their_own_validation_set_and_lose_copies_from_their_test_set(app):
    x, y = noise(100)[NAMES].to_numpy(), np.arange(100) % 2
    np.savez("a.npz", x_train=x[:60], y_train=y[:60], x_val=x[60:70], y_val=y[60:70],
             x_test=x[55:], y_test=y[55:])  # fmt: skip
    found = app("data a.npz")
    assert (found["split"], found["sizes"]) == (
        "given",
        {"train": 60, "validation": 10, "test": 30},
    )
    assert "15 of the 45 test samples are copies" in found["notes"][0]


@pytest.mark.parametrize("name", [x for x in BUILT_IN if x not in ("random-image", "one-example")])
def test_trials_get_validation_samples_that_are_neither_trained_nor_tested_on(name):
    source = BUILT_IN[name].fitted()
    whole, data = source.load(), validation.load(validation.validated(source))
    held, trained, tested = map(
        splitting.keys_of_samples, (data.x_validation, data.x_train, data.x_test)
    )
    assert len(held) == validation.describe(validation.validated(source)).validation_size > 0
    assert np.isin(held, [*trained, *tested]).mean() < (0.5 if name == "counting" else 0.01)
    assert np.array_equal(data.x_test, whole.x_test)
    assert np.array_equal(data.x_train, whole.x_train) == source.generates


def test_fixes_are_chosen_by_validation_loss_and_adopted_with_all_the_data():
    session = memorised(Session([Stored(examples.load("penguins"))]), 1)
    trials = session.experiment = Trials(session.trainer, Ailment.OVERFITTING)
    trials.steps = 20
    completed(trials.work())
    outcomes = trials.outcomes(10)
    rigged = tuple(
        replace(x, scores=replace(x.scores, loss=at, validation_loss=-at))
        for at, x in enumerate(outcomes)
    )
    assert best(rigged) == len(outcomes) - 1 > 0
    assert outcomes[0].loss.mean[-1] == outcomes[0].scores.validation_loss
    session.adopt(1)
    assert session.trainer.plan.document == outcomes[1].document
    assert session.trainer.plan.data == examples.load("penguins").data.describe()


@pytest.fixture
def noisy(app):
    frame = noise(280)
    blurred = frame.x0 + np.random.default_rng(1).normal(size=280)
    frame.assign(label=np.where(blurred > 0, "yes", "no")).to_csv("a.csv", index=False)


def test_with_no_length_given_a_starter_ends_at_its_best_validation_step(app, noisy):
    whole = app("train --data a.csv --epochs 150 --save whole.playground")
    curve = open_project("whole.playground").state.history[history.VALIDATION_LOSS][1:]
    found = app("train --data a.csv --save p.playground")
    assert found["step"] == curve[curve[:, 3].argmin(), 0] < whole["step"]
    assert found["test_loss"] < 0.75 < whole["test_loss"]
    assert app(f"train --data a.csv --steps {found['step']}")["test_loss"] == found["test_loss"]
    assert app("train p.playground")["test_loss"] == found["test_loss"]


def test_so_it_does_in_the_window_where_the_whole_run_is_kept(app, noisy):
    expected, server = app("train --data a.csv"), Server()
    server.handle(m.Start(starter(opening.preview(opening.Request(Path("a.csv"))).source.fitted())))
    server.handle(m.SetRunning(True))
    while (reply := server.work()) is None:
        pass
    whole, ended = server.session.runs
    assert f"Back at step {expected['step']}" in reply.reason
    assert (whole.end.step, ended.name) == (whole.trainer.plan.length, "Run 1, best")
    snapshot = server.handle(m.Look()).snapshot
    assert (snapshot.scores.loss, snapshot.place.best) == (expected["test_loss"], expected["step"])
    server.handle(m.SetRunning(True))
    assert not any(server.work() for _ in range(whole.end.step))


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
