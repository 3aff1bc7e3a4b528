"""Saving a view as an animation of the run."""

import numpy as np
import pytest
from PIL import Image, ImageQt, ImageSequence
from PySide6.QtWidgets import QApplication

from playground.errors import UserError
from playground.ui.widgets.animation import MAX_FRAMES, AnimationDialog
from playground.ui.widgets.gif import write_gif
from tests.playground.ui.test_neurons import open_neurons


def frames_of(path):
    with Image.open(path) as image:
        return [np.asarray(x.convert("RGB"), int) for x in ImageSequence.Iterator(image)]


def picture(view):
    return np.asarray(ImageQt.fromqimage(view.grab().toImage()).convert("RGB"), int)


def animate(user, view, path):
    view.save.save_animation()
    user.give_path(path)
    user.wait_until(lambda: path.exists() and user.window.animator.recording is None)
    user.return_to_window()
    user.settle()
    return frames_of(path)


def take_steps(user, count):
    for _ in range(count):
        user.press("F6", "F8", "F9")
    user.settle()


def test_each_frame_is_the_view_at_its_step_and_the_saved_project_stays_saved(launch, tmp_path):
    user, view = open_neurons(launch)
    pictures = [picture(view.surface)]
    for _ in range(3):
        if len(pictures) == 2:
            view.commands.add_neuron(2)
        take_steps(user, 1)
        pictures.append(picture(view.surface))
    user.save_as(tmp_path / "run.playground")
    user.settle()
    before = user.snapshot.location, user.window.editor.document
    frames = animate(user, view, tmp_path / "neurons.gif")
    left, (height, width, _) = user.window.theme.margin, pictures[0].shape
    top = left + view.surface.y()
    errors = [
        [np.abs(x[top : top + height, left : left + width] - y).mean() for y in pictures]
        for x in frames
    ]
    assert (np.argmin(errors, 1) >= 2).tolist() == [False, False, True, True]
    assert np.diag(errors).max() < 3
    assert (user.snapshot.location, user.window.editor.document) == before
    assert not user.window.files.is_modified


def test_a_plot_grows_and_a_rewound_run_returns_to_its_step_and_node(launch, tmp_path):
    user = launch("circle")
    user.train(2 * MAX_FRAMES)
    user.window.run.seek(7)
    user.press("F10", "F10")
    user.settle()
    before, chart = user.snapshot.location, user.window.plots.loss
    assert before.stop is not None
    frames = animate(user, chart, tmp_path / "loss.gif")
    assert len(frames) == MAX_FRAMES
    orange = np.array(Image.new("RGB", (1, 1), user.window.theme.positive))
    plots = (frames[index][45 : chart.height()] for index in (10, 30, -1))
    reach = [np.nonzero(np.abs(x - orange).max(-1) < 40)[1].max() for x in plots]
    assert reach[0] < reach[1] < reach[2]
    assert user.snapshot.location == before


def test_cancelling_writes_nothing_and_goes_back(launch, tmp_path):
    user, view = open_neurons(launch)
    user.train(2 * MAX_FRAMES)
    before = user.snapshot.location
    user.window.animator.record(view.save.grab_frame, tmp_path / "a.gif")
    dialog = user.dialog(AnimationDialog)
    user.wait_until(lambda: dialog.progress.value() > 1)
    user.click_button("Cancel", within=dialog)
    user.settle()
    assert (user.snapshot.location, QApplication.activeModalWidget()) == (before, None)
    assert list(tmp_path.glob("*.gif")) == []


def test_an_untrained_run_and_an_unwritable_file_get_a_message(launch, tmp_path):
    user, view = open_neurons(launch)
    view.save.save_animation()
    assert "Train first." in user.answer("OK")
    take_steps(user, 1)
    (tmp_path / "file").write_text("kept")
    user.window.animator.record(view.save.grab_frame, tmp_path / "file" / "a.gif")
    assert "Cannot save a.gif" in user.answer("OK")
    user.settle()
    assert not user.snapshot.location.is_rewound


def test_a_gif_keeps_colours_that_only_early_frames_have_and_holds_the_last(tmp_path):
    colours = [(255, 0, 0), (0, 0, 255), (0, 255, 0)]
    write_gif(path := tmp_path / "a.gif", [Image.new("RGB", (4, 3), x) for x in colours], 50, 900)
    assert [tuple(frame[0, 0]) for frame in frames_of(path)] == colours
    with Image.open(path) as image:
        assert [x.info["duration"] for x in ImageSequence.Iterator(image)] == [50, 50, 900]
    with pytest.raises(UserError, match=r"Cannot save b\.gif"):
        write_gif(path / "b.gif", [Image.new("RGB", (4, 3))], 50)
