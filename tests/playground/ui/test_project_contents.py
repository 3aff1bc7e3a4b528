"""What the window saves with a project, and what it leaves out."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from playground.cli import main
from playground.model.presets.starter import make_starter
from playground.project import examples, open_project, save_project
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay.breakpoints import (
    FindingBreakpoint,
    StepBreakpoint,
    ThresholdBreakpoint,
    WatchedQuantity,
)
from playground.training.replay.recorded_step import NodeStop
from playground.training.replay.session import MAX_SHORT_RUNS
from playground.ui.panels.data.column_table import ColumnAttribute
from tests.playground.project.test_contents import saved_text, write_table
from tests.playground.project.test_version_1 import FOLDER
from tests.playground.training.sessions import started, train_and_reset
from tests.playground.ui.importing import preview, use
from tests.playground.ui.panels import command
from tests.playground.ui.test_data_preview import set_role, shown


def test_pins_and_breakpoints_come_back_also_after_the_command_line(launch, tmp_path):
    user, pin = launch("xor"), Pin("2.weight", (1, 0))
    points = (
        StepBreakpoint(5),
        StepBreakpoint(9),
        ThresholdBreakpoint(WatchedQuantity.GRADIENT, True, 1e9, (2,)),
        FindingBreakpoint(),
    )
    user.save_as(path := tmp_path / "p.playground")
    user.window.focus.toggle_pin(pin)
    assert user.window.isWindowModified()
    for point in points:
        user.window.focus.toggle_breakpoint(point)
    user.press("F5")
    user.wait_until(lambda: user.snapshot.step == 5 and not user.window.run.is_running)
    user.window.focus.toggle_breakpoint(stop := NodeStop(Phase.BACKWARD, (2,)))
    user.press("Ctrl+S")
    user.wait_until(lambda: not user.window.isWindowModified())
    assert main(["train", str(path), "--steps=2", f"--save={path}"]) == 0
    run = open_project(str(path)).runs[0]
    np.testing.assert_equal(run.pins[pin][0][:, 0], np.arange(1, 8))
    assert run.pins[pin][0][-1, 3] == run.state.weights["2.weight"][1, 0]

    user = launch(str(path))
    user.wait_until(lambda: user.snapshot.step == 7 and user.window.pinned.isVisible())
    assert (user.window.focus.pins, user.window.focus.breakpoints) == ((pin,), (*points, stop))
    assert not user.window.isWindowModified()
    user.press("F5")
    user.wait_until(lambda: user.snapshot.location.stop == stop)


def test_edit_columns_reads_what_the_project_left_out(launch, tmp_path):
    write_table(tmp_path / "a.csv")
    assert main(["train", "--data=a.csv", "--ignore=plan", "--steps=2", "--save=p.playground"]) == 0
    user = launch("p.playground")
    user.wait_until(lambda: user.snapshot.step == 2)
    for name in user.window.recovery.autosave.data_folder.iterdir():
        if name.stem != user.window.editor.document.data.cache_key:
            name.unlink()  # The command ran in this process, and so left the whole table.
    command(user, "edit columns")
    dialog = preview(user)
    assert shown(dialog, ColumnAttribute.VALUES)[2].startswith("client-p0 · client-p1")
    set_role(user, dialog.columns.table, 2, "input")
    assert use(user).input_names() == ("age", "plan", "region")


def test_a_version_1_file_keeps_what_it_holds_until_the_offer_is_taken(launch):
    shutil.copy(FOLDER / "table.playground", "p.playground")
    said = (user := launch("p.playground")).answer("Not Now")
    assert "the column email" in said and "old.csv (replaced)" in said
    user.train(1)
    user.press("Ctrl+S")
    user.wait_until(lambda: not user.window.isWindowModified())
    assert "client3@example.org" in saved_text() and "former3@example.org" in saved_text()
    step, scores = user.snapshot.step, user.snapshot.scores

    (user := launch("p.playground")).answer("Remove and Save")
    user.wait_until(lambda: not user.window.run.is_opening and user.snapshot.scores == scores)
    assert "example.org" not in saved_text()
    assert (user.snapshot.step, user.window.isWindowModified()) == (step, False)


@pytest.mark.parametrize(("answer", "runs"), [("Delete 1 Run and Save", 1), ("Save Everything", 2)])
def test_saving_asks_once_about_data_that_only_an_ended_run_uses(launch, answer, runs):
    save_project(
        path := Path("p.playground"),
        *started(make_starter(write_table("old.csv", "former")), 4).to_saved(),
    )
    (user := launch("p.playground")).wait_until(lambda: user.snapshot.step == 4)
    user.press("Shift+F5")
    command(user, "edit columns")
    set_role(user, preview(user).columns.table, 2, "unused")
    use(user)
    before = path.read_bytes()
    user.press("Ctrl+S")
    assert "Run 1 uses old.csv (the column plan)" in user.answer("Cancel")
    assert path.read_bytes() == before and user.window.isWindowModified()
    user.press("Ctrl+S")
    user.answer(answer)
    user.wait_until(lambda: not user.window.isWindowModified())
    assert ("former-p1" in saved_text()) is (runs == 2)
    user.train(1)
    user.press("Ctrl+S")
    user.wait_until(lambda: not user.window.isWindowModified())

    (user := launch("p.playground")).wait_until(lambda: user.snapshot.location.run_count == runs)
    user.wait_until(lambda: user.snapshot.step > 0)
    assert user.window.docks[user.window.runs].isVisible() is (runs == 2)


def test_reset_says_when_a_short_run_has_made_room(launch):
    session = started(examples.load("xor"))
    for _ in range(MAX_SHORT_RUNS):
        train_and_reset(session, 1)
    session.step()
    save_project(Path("p.playground"), *session.to_saved())
    (user := launch("p.playground")).wait_until(lambda: user.snapshot.step == 1)
    user.press("Shift+F5")
    user.wait_until(lambda: user.toast().endswith("kept in Runs, in place of 1 short run."))
