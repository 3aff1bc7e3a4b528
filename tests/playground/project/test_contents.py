"""A project file holds the data that its runs switch_data, and nothing else of the user's."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from playground.cli import main
from playground.data import ImageSource, Plane, cache, opening
from playground.data.readers.fields import INPUT, UNUSED
from playground.data.tables import edits
from playground.errors import UserError
from playground.model.optimizers import SGD
from playground.model.presets.starter import adapt_to_data, make_starter
from playground.project import codec, embedded_data, open_project, paths, read_project, save_project
from playground.training.replay.log import SavedRun
from playground.training.replay.session import Session
from playground.training.work import run_to_end
from tests.playground.data.test_images import make_folder
from tests.playground.project.test_version_1 import FOLDER
from tests.playground.training.sessions import started, state_bytes


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (home := tmp_path / "wilhelmina").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("NETWORK_PLAYGROUND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_in_memory", {})
    monkeypatch.chdir(home)
    return home


def write_table(name, who="client", encoding="utf-8", separator=","):
    lines = ["Exported for the-boss", "", "email,age,plan,region,churn"]
    ages = np.random.default_rng(len(who) + ord(who[0])).integers(18, 9000, 40)
    ages[1] = 25
    for n in range(40):
        region, churn = (
            ("unlabelled-region", "") if n == 5 else (f"{who}-r{n % 2}", "yn"[n % 3 > 0])
        )
        lines.append(f"{who}{n}@example.org,{ages[n]},{who}-p{n % 3},{region},{churn}")
    Path(name).write_text("\n".join(lines).replace(",", separator) + "\n", encoding)
    return opening.open_data(opening.OpenDataRequest(Path(name))).source.fit()


def with_role(table, name, role):
    preview = opening.preview_table(table)
    index = [item.name for item in table.fields].index(name)
    return edits.with_role(preview.source, preview.profiles, [index], role).fit()


def switch_data(session, data, steps=3):
    session.edit(adapt_to_data(replace(session.trainer.plan.document, data=data))[0])
    for _ in range(steps):
        session.step()


def saved_text(path="p.playground"):
    """All the members of a project file, as text to search."""
    with ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist())).decode("latin-1")


def reopened(session):
    """Save a session, and open it again as would a process that has only the file."""
    save_project(Path("p.playground"), *session.to_saved())
    cache._in_memory.clear()
    return Session(open_project("p.playground").runs)


def test_a_file_has_no_unused_column_row_or_line_and_trains_and_rewinds_the_same():
    session = started(make_starter(table := write_table("a.csv")), 4)
    data, at_step_2 = (
        vars(table.load()),
        state_bytes(session.run.trainer_at(session.run.log.after_update(2))),
    )
    Path("a.csv").unlink()
    restored = reopened(session)
    assert "client-p1" in saved_text()
    for secret in ("example.org", "unlabelled-region", "the-boss", "wilhelmina"):
        assert secret not in saved_text()
    np.testing.assert_equal(vars(restored.trainer.plan.document.data.load()), data)
    run_to_end(restored.seek(2))
    np.testing.assert_equal(state_bytes(restored.trainer), at_step_2)


def test_a_column_that_is_dropped_is_removed_with_its_categories():
    session = started(make_starter(table := write_table("a.csv")), 4)
    switch_data(session, with_role(table, "plan", UNUSED))
    assert (
        embedded_data.find_ended_run_data(session.to_saved()).description
        == "Run 1 uses a.csv (the column plan)"
    )
    session.remove(1)
    assert reopened(session).run.end.step == 3
    assert "client-r1" in saved_text() and "client-p1" not in saved_text()


def test_a_column_that_is_added_does_not_limit_rewinding():
    table = write_table("a.csv")
    switch_data(session := started(make_starter(with_role(table, "plan", UNUSED)), 4), table)
    early = state_bytes(session.find(1).trainer_at(session.find(1).log.after_update(2)))
    (restored := reopened(session)).switch(1)
    run_to_end(restored.seek(2))
    np.testing.assert_equal(state_bytes(restored.trainer), early)
    assert len([x for x in ZipFile("p.playground").namelist() if x.startswith("data/")]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("first", ["table", "text", "arrays"])
@pytest.mark.parametrize("second", ["table", "built-in"])
def test_replaced_data_is_removed_and_the_run_still_rewinds_to_where_that_happened(first, second):
    Path("old.txt").write_text("former words " * 20)
    np.savez("old.npz", x=np.arange(60.0).reshape(20, 3), y=np.array(["former", "x"] * 10))
    name = {"text": "old.txt", "arrays": "old.npz"}.get(first)
    old = opening.open_data(opening.OpenDataRequest(Path(name))).source.fit() if name else None
    session = started(make_starter(old or write_table("old.csv", "former")), 4)
    session.edit(make_starter(write_table("a.csv") if second == "table" else Plane("xor")))
    for _ in range(3):
        session.step()
    midway, curve = (
        state_bytes(session.run.trainer_at(session.run.log.after_update(5))),
        session.trainer.state().history,
    )
    for _ in range(2):
        session = reopened(session)
        assert "former" not in saved_text() and "old." not in saved_text()
        np.testing.assert_equal(session.trainer.state().history, curve)
        run_to_end(session.seek(0))
        assert session.position.step == 4
        run_to_end(session.seek(5))
        np.testing.assert_equal(state_bytes(session.trainer), midway)


def test_data_that_another_run_uses_stays_until_that_run_is_deleted():
    session = started(make_starter(write_table("old.csv", "former")), 4)
    run_to_end(session.seek(2))
    switch_data(session, write_table("a.csv"))
    session = reopened(session)
    assert session.run.start.step == 0
    assert session.find(1).trainer.evaluator.evaluate().step == 4
    session.remove(1)
    midway = state_bytes(session.run.trainer_at(session.run.log.after_update(3)))
    session = reopened(session)
    assert (session.run.start.step, session.run.end.step) == (2, 5)
    assert "former" not in saved_text()
    np.testing.assert_equal(
        state_bytes(session.run.trainer_at(session.run.log.after_update(3))), midway
    )


def test_a_recovered_run_still_rewinds_to_where_its_data_was_replaced():
    switch_data(
        session := started(make_starter(write_table("old.csv", "former")), 4), write_table("a.csv")
    )
    save_project(path := Path("auto.playground"), *session.to_saved(), autosave=True)
    assert reopened(Session(read_project(path, autosave=True).runs)).run.start.step == 4


@pytest.mark.slow
@pytest.mark.parametrize("choice", ["remove", "keep"])
@pytest.mark.parametrize(
    ("data", "words", "secret"),
    [
        ("old.csv --ignore plan", "Run 1 uses old.csv (the column plan).", "former-p1"),
        ("a.csv", "Run 1 uses old.csv.", "former"),
    ],
)
def test_a_run_that_reset_ended_has_its_data_saved_only_on_request(
    capsys, data, words, secret, choice
):
    (session := started(make_starter(write_table("old.csv", "former")), 4)).reset()
    save_project(Path("p.playground"), *session.to_saved())
    write_table("a.csv")
    line = f"train p.playground --data {data} --steps 1 --save q.playground"
    assert main(line.split()) == 2
    assert words in capsys.readouterr().err and not Path("q.playground").exists()
    assert main(f"{line} --{choice}-unused-data".split()) == 0
    assert (secret in saved_text("q.playground")) is (choice == "keep")
    assert main(["train", "q.playground", "--steps=1", "--save=q.playground"]) == 0
    assert len(open_project("q.playground").runs) == 1 + (choice == "keep")


def test_no_note_quotes_a_row_that_is_left_out():
    write_table("a.csv")
    with Path("a.csv").open("a") as file:
        file.write("x@example.org,withheld,client-p1,client-r1,\n")
    table = opening.open_data(opening.OpenDataRequest(Path("a.csv"))).source.fit()
    assert any("withheld" in item for item in table.notes)
    reopened(started(make_starter(table)))
    assert "withheld" not in saved_text()


def test_a_replaced_folder_of_images_is_removed_with_its_name_and_classes(home):
    first, second = (make_folder(home / name) for name in ("patients", "pets"))
    (first / "rot").rename(first / "diagnosed")
    session = started(make_starter(ImageSource(path=str(first)).fit()), 2)
    switch_data(session, ImageSource(path=str(second)).fit())
    assert reopened(session).run.start.step == 2
    assert "patients" not in saved_text() and "diagnosed" not in saved_text()


def test_images_that_have_moved_do_not_limit_rewinding(home):
    session = started(
        make_starter(images := ImageSource(path=str(make_folder(home / "pets"))).fit()), 2
    )
    session.edit(replace(session.trainer.plan.document, optimizer=SGD(0.01)))
    early = state_bytes(session.run.trainer_at(session.run.log.after_update(1)))
    (home / "new").mkdir()
    switch_data(session, images.relocate((home / "pets").rename(home / "new" / "pets")), 1)
    shutil.rmtree(cache.user_cache_folder())
    restored = reopened(session)
    np.testing.assert_equal(
        state_bytes(restored.run.trainer_at(restored.run.log.after_update(1))), early
    )


def test_the_command_line_drops_a_replaced_table_and_recognizes_the_same_one():
    write_table("old.csv", "former"), write_table("a.csv")
    for start in ("--data old.csv", "p.playground --data a.csv", "p.playground --data a.csv"):
        assert main(f"train {start} --steps 2 --save p.playground".split()) == 0
    assert "former" not in saved_text() and "example.org" not in saved_text()
    [run] = open_project("p.playground").runs
    assert (run.origin.position.step, run.log.events, run.state.position.step) == (2, (), 6)


@pytest.mark.parametrize("form", [("utf-8", ","), ("utf-8-sig", ";"), ("utf-16", "\t")])
def test_the_other_columns_are_read_from_the_file_again(form):
    table = write_table("a.csv", "client", *form)
    expected = vars(table.load())
    restored = reopened(started(make_starter(with_role(table, "plan", UNUSED))))
    preview = opening.preview_table(stored := restored.trainer.plan.document.data)
    assert preview.head[1][:3] == ("client1@example.org", "25", "client-p1")
    assert preview.source.identity() == stored.identity()
    np.testing.assert_equal(vars(with_role(stored, "plan", INPUT).load()), expected)


@pytest.mark.parametrize("why", ["cannot be found", "has changed"])
def test_without_the_file_only_the_columns_in_use_can_be_chosen(why):
    session = reopened(started(make_starter(with_role(write_table("a.csv"), "plan", UNUSED))))
    Path("a.csv").unlink()
    if why == "has changed":
        write_table("a.csv", "other")
    stored = session.trainer.plan.document.data
    assert f"a.csv {why}" in opening.preview_table(stored).source.notes[0]
    assert [item.missing for item in opening.preview_table(stored).profiles] == [0] * 5
    assert with_role(stored, "age", UNUSED).input_names() == ("region",)
    with pytest.raises(UserError, match="does not hold plan"):
        with_role(stored, "plan", INPUT)


@pytest.mark.parametrize("images", ["wilhelmina/work/pets", "media/wilhelmina/pets", "other/pets"])
@pytest.mark.parametrize("project", ["wilhelmina/work", "elsewhere"])
def test_a_path_does_not_name_the_user_and_still_leads_to_the_images(tmp_path, images, project):
    (make_folder(folder := tmp_path / images) / "rot" / "diary.txt").write_text("")
    (tmp_path / project).mkdir(parents=True, exist_ok=True)
    source = ImageSource(path=str(folder)).fit()
    assert "diary" in source.notes[0]
    save_project(path := tmp_path / project / "p.playground", SavedRun(make_starter(source)))
    assert not any(item in saved_text(path) for item in ("wilhelmina", "diary", tmp_path.name))
    assert open_project(str(path)).document.data == source


def test_a_path_resolves_when_the_project_moves_alone_or_with_its_data(home, tmp_path):
    (home / "work" / "pets").mkdir(parents=True)
    candidates = paths.encode(str(home / "work" / "pets"), home / "work")
    assert paths.decode(candidates, home / "a" / "b") == str(home / "work" / "pets")
    (home / "work").rename(tmp_path / "handed-in")
    assert paths.decode(candidates, tmp_path / "handed-in") == str(tmp_path / "handed-in" / "pets")


def test_a_download_that_has_left_the_cache_says_how_to_get_it_again():
    source = ImageSource(
        path=str(cache.user_cache_folder() / "downloads" / "cifar-10"), cache_key="0" * 64
    )
    with pytest.raises(UserError, match="--data cifar-10"):
        source.load()


def test_a_version_1_file_keeps_its_unused_data_until_told_to_remove_it(capsys):
    def train(more=""):
        assert main(f"train p.playground --steps 0 --save p.playground {more}".split()) == 0
        return capsys.readouterr().err

    def states():
        return [vars(run.state) for run in open_project("p.playground").runs]

    shutil.copy(FOLDER / "table.playground", "p.playground")
    before, data = states(), vars(open_project("p.playground").document.data.load())
    for _ in range(2):
        offer = train()
        assert "customers.csv (the column email, the rows without a target)" in offer
        assert "old.csv (replaced)" in offer and "--remove-unused-data" in offer
        assert "client3@example.org" in saved_text() and "former3@example.org" in saved_text()
    train("--remove-unused-data")
    assert "example.org" not in saved_text() and "former" not in saved_text()
    cache._in_memory.clear()
    np.testing.assert_equal(states(), before)
    np.testing.assert_equal(vars(open_project("p.playground").document.data.load()), data)
    assert train() == ""


@pytest.mark.parametrize("name", ["text", "arrays"])
def test_a_version_1_file_that_holds_nothing_unused_gets_no_offer(name):
    assert open_project(str(FOLDER / f"{name}.playground")).unused_data == ""


def test_a_version_1_file_gets_an_offer_for_the_path_of_its_images():
    project = open_project(str(FOLDER / "images.playground"))
    assert project.unused_data == "the full path of pets"
    save_project(Path("p.playground"), *project.runs)
    assert open_project("p.playground").unused_data == ""


def test_a_starter_of_version_1_stops_naming_the_data_that_it_was_made_for():
    with ZipFile(FOLDER / "table.playground") as archive:
        content = json.loads(archive.read("document.json"))
    for old, new in (("A starter network for old.csv.", "A starter network."), ("For a.csv.",) * 2):
        assert codec.decode(json.dumps(content | {"description": old}).encode()).description == new
