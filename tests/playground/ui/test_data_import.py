"""Dropping, opening, pasting and downloading data in the window."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from playground import layers as L
from playground.data import ImageSource, Mnist, Penguins, Plane, TableSource, TextSource
from playground.model.presets.starter import make_starter
from playground.project import examples
from playground.ui.widgets.jobs import JobRunner
from playground.worker.jobs import download
from tests.playground.ui.importing import drop, preview, use, write_images, write_table
from tests.playground.ui.panels import command, network, start


def pick(user, title):
    picker = user.window.toolbar.data
    picker.setCurrentText(title)
    picker.activated.emit(picker.currentIndex())


def own_network(user):
    start(
        user, network(L.Linear(5), L.Tanh(), L.Linear(3), L.CrossEntropyLoss(), data=Plane("blobs"))
    )
    user.window.files.name = "mine"
    return user.window.editor.document


def test_a_dropped_table_learns_after_two_clicks_and_counts_as_unsaved(user, tmp_path):
    event = drop(user, write_table(tmp_path / "pets.csv"))
    assert event.isAccepted() and event.dropAction() == Qt.DropAction.CopyAction
    assert use(user).classes == ("cat", "dog")
    assert (user.window.files.name, user.window.files.is_modified) == ("pets", True)
    assert user.window.toolbar.data.currentText() == "pets.csv"
    user.train(150)
    assert user.snapshot.scores.accuracy == 1


def test_a_text_field_and_a_floating_panel_pass_a_drop_on(user, tmp_path):
    window, path = user.window, write_table(tmp_path / "pets.csv")
    window.docks[window.costs].setFloating(True)
    window.docks[window.costs].show()
    for target in (user.field("Learning rate"), window.docks[window.costs]):
        drop(user, path, on=target)
        assert isinstance(preview(user).draft.ready, TableSource)
        user.press("Esc")
    assert "pets" not in user.field("Learning rate").text()
    assert window.editor.document == examples.load("lenet-fashion")


def test_the_users_network_is_repaired_in_one_undo_step(user, tmp_path):
    before = own_network(user)
    drop(user, write_table(tmp_path / "pets.csv"))
    choice = preview(user).network
    assert choice.chosen.repairs and choice.chosen.repairs[0] in choice.explanation.text()
    use(user)
    layers = [node.layer for node in user.graph.nodes]
    assert layers[1:4] == [L.Linear(5), L.Tanh(), L.Linear(2)]
    user.press("Ctrl+Z")
    assert user.window.editor.document == before


def test_a_starter_asks_about_unsaved_work_and_cancel_keeps_the_preview(user, tmp_path):
    user.fill("Batch size", 32)
    drop(user, write_table(tmp_path / "pets.csv"))
    dialog = preview(user)
    user.click(dialog.use)
    assert "Save the changes to lenet-fashion?" in user.answer("Cancel")
    assert dialog.isVisible() and user.window.files.name == "lenet-fashion"
    user.click(dialog.use)
    user.answer("Discard")
    assert user.window.editor.document == make_starter(user.window.editor.document.data)
    assert QApplication.activeModalWidget() is None


def test_the_window_has_the_keyboard_again_after_unsaved_work_is_discarded(user, tmp_path):
    user.fill("Batch size", 32)
    drop(user, write_table(tmp_path / "pets.csv"))
    user.click(preview(user).use)
    user.click_button("Discard", within=user.dialog())
    user.wait_until(lambda: QApplication.focusWindow() is user.window.windowHandle())


def test_cancelling_ends_the_reading_and_changes_nothing(user, tmp_path):
    drop(user, write_table(tmp_path / "pets.csv"))
    dialog = QApplication.activeModalWidget()
    assert dialog.progress.isVisible() and not dialog.use.isEnabled()
    jobs = dialog.draft.jobs
    dialog.reject()
    assert not jobs.is_busy
    assert not user.window.files.is_modified


def test_cells_are_pasted_from_a_spreadsheet(user, tmp_path):
    QApplication.clipboard().setText(" ")
    user.press("Ctrl+Shift+V")
    assert "no table to paste" in user.toast()
    QApplication.clipboard().setText(write_table(tmp_path / "cells", "\t").read_text("utf-8"))
    user.press("Ctrl+Shift+V")
    table = use(user)
    assert (table.title, table.input_names()) == ("Pasted table", ("weight", "größe", "price"))


def test_a_text_and_arrays_open_from_the_menu(user, tmp_path):
    (tmp_path / "song.txt").write_text("Row, row, row your boat\ngently down the stream.\n" * 20)
    np.savez(tmp_path / "points.npz", x=np.eye(20, 3), y=np.arange(20) % 2)
    user.press("Ctrl+Shift+O")
    user.give_path(tmp_path / "points.npz")
    assert "3 inputs → 2 classes" in preview(user).summary.text()
    user.press("Esc")
    user.return_to_window()
    user.press("Ctrl+Shift+O")
    user.give_path(tmp_path / "song.txt")
    preview(user)
    user.fill("Context", 8)
    text = use(user)
    assert isinstance(text, TextSource) and text.describe().input_shape == (8,)


def test_images_list_what_was_skipped_and_take_a_size(user, tmp_path):
    drop(user, write_images(tmp_path / "shades"))
    dialog = preview(user)
    assert "dark/broken.png" in dialog.remarks.note.text()
    user.fill("Image size", 8)
    user.click(dialog.use)  # While the images are still being read again.
    user.wait_until(lambda: isinstance(user.window.editor.document.data, ImageSource))
    assert user.window.editor.plan.data.input_shape == (1, 8, 8)


def test_a_download_arrives_as_images(user, tmp_path, monkeypatch):
    requested, images = [], ImageSource(path=str(write_images(tmp_path / "shades")))
    start = JobRunner.start

    def start_offline(runner, job, *args):
        if getattr(job, "func", None) is download:
            requested.extend(job.args)
            job = images.fit
        start(runner, job, *args)

    monkeypatch.setattr(JobRunner, "start", start_offline)
    command(user, "cifar-10 170 mb")
    assert use(user).classes == ("dark", "light")
    assert requested == ["cifar-10"]


def test_one_image_is_predicted_a_project_is_opened_and_several_things_are_refused(
    user, tmp_path, monkeypatch
):
    window, received = user.window, []
    image = write_images(tmp_path / "shades") / "dark" / "0.png"
    monkeypatch.setattr(window.output, "predict_image", received.append)
    drop(user, image, image.parent)
    assert "one thing at a time" in user.toast() and not received
    drop(user, image)
    assert received == [image] and window.output.isVisible()
    user.save_as(path := tmp_path / "kept.playground")
    user.press("Ctrl+N")
    drop(user, path)
    user.wait_until(lambda: window.files.path == path)


def test_built_in_data_asks_only_if_the_network_does_not_fit(user):
    window, before = user.window, user.window.editor.document
    pick(user, Mnist().describe().title)
    assert window.editor.document == replace(before, data=Mnist())
    user.press("Ctrl+Z")
    pick(user, "Spiral")
    preview(user)
    user.press("Esc")
    assert window.toolbar.data.currentText() == before.data.describe().title
    pick(user, "Penguins")
    penguins = use(user)
    assert isinstance(penguins, Penguins) and len(penguins.classes) == 3
    assert window.editor.plan.program is not None


def test_an_empty_canvas_gets_a_starter_at_once(user):
    user.press("Ctrl+N")
    pick(user, "Spiral")
    assert user.window.editor.document == make_starter(Plane("spiral"))
    assert not user.window.files.is_modified


_PREVIEW = """
import sys
from pathlib import Path
from playground.ui.shell.application import MainWindow, Theme, create_application
application = create_application()
window = MainWindow(Theme())
window.show()
for path in sys.argv[1:]:
    window.importer.open_paths([Path(path)])
    dialog = application.activeModalWidget()
    while dialog.draft.jobs.is_busy:
        application.processEvents()
    print(dialog.draft.ready.kind)
window.close()
print(*{"pandas", "PIL"} & sys.modules.keys(), end="")
"""


def test_the_windows_process_loads_neither_pandas_nor_pillow(tmp_path):
    paths = write_table(tmp_path / "pets.csv"), write_images(tmp_path / "shades")
    call = [sys.executable, "-c", _PREVIEW, *paths]
    assert subprocess.check_output(call, text=True, timeout=60) == "table\nimages\n"
