"""Splits, the best step and leakage in the window. See also data/test_leakage.py."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from playground.data import ImageSource, Penguins
from playground.model.presets.starter import make_starter
from playground.ui.widgets.jobs import JobRunner
from tests.playground.data.noise import noise
from tests.playground.ui.importing import drop, preview, use, write_images
from tests.playground.ui.panels import start


def import_frame(user, frame, path):
    frame.to_csv(path, index=False)
    drop(user, path)
    return use(user)


def test_a_starter_ends_at_its_best_step_and_one_click_returns_there(user, tmp_path):
    timeline = user.window.central.timeline
    assert not timeline.best.isVisible()
    import_frame(user, noise(200), tmp_path / "a.csv")
    user.press("F5")
    user.wait_until(
        lambda: user.snapshot.location.run_count == 2 and "Back at step" in user.toast()
    )
    best = user.snapshot.step
    assert 0 < best == timeline.slider.best < user.window.editor.plan.total_steps
    user.train(100)
    user.click(timeline.best)
    user.wait_until(lambda: user.snapshot.step == best)


def test_a_new_seed_for_the_split_starts_a_new_run_and_says_so(user):
    start(user, make_starter(Penguins().fit()))
    user.train(5)
    user.press("Ctrl+9")
    user.fill("Split seed", 7)
    user.wait_until(lambda: "Run 1 is kept in Runs" in user.toast())
    assert (user.snapshot.step, user.snapshot.location.run_count) == (0, 2)


@pytest.mark.parametrize("choices", [[], ["kept"], ["kept", "starter"]])
def test_a_second_file_is_aligned_with_the_first_only_if_the_network_is_kept(
    user, tmp_path, choices
):
    first = import_frame(user, noise(200).assign(town=["Bath", "Ely"] * 100), tmp_path / "a.csv")
    user.train(5)
    steps, frame = user.snapshot.step, noise(200, 1).assign(town=["Ely", "York"] * 100)
    frame[frame.columns[::-1]].to_csv(tmp_path / "b.csv", index=False)
    drop(user, tmp_path / "b.csv")
    for choice in choices:
        title = "This one, unchanged" if choice == "kept" else "A starter network"
        user.click_button(title, within=preview(user))
    if choices == ["kept"]:
        second = use(user)
        user.settle()
        assert (second.title, second.fields, user.snapshot.step) == ("b.csv", first.fields, steps)
    else:
        user.click(preview(user).use)
        user.answer("Discard")
        assert user.window.editor.document.data.fields[0].levels == ("Ely", "York")


@pytest.mark.parametrize("earlier_check", ["has ended", "is under way"])
def test_a_folder_that_has_changed_is_read_again_when_training_starts(
    user, tmp_path, monkeypatch, earlier_check
):
    document = make_starter(ImageSource(path=str(write_images(tmp_path / "shades"))).fit())
    start(user, replace(document, training=replace(document.training, early_stopping=False)))
    checks, withheld = user.window.current_data.findChildren(JobRunner), []
    user.wait_until(lambda: not any(check.is_busy for check in checks))
    if earlier_check == "has ended":
        user.train(2)
        user.wait_until(lambda: not any(check.is_busy for check in checks))
    else:  # It has looked at the folder, but the window has yet to hear from it.
        with monkeypatch.context() as patch:
            patch.setattr(JobRunner, "_on_reply", lambda _, reply: withheld.append(reply))
            user.train(2)
            user.wait_until(lambda: withheld)
    Image.fromarray(np.full((12, 12), 9, np.uint8)).save(tmp_path / "shades/dark/new.png")
    user.press("F5")
    user.wait_until(lambda: user.window.editor.document.data.digest != document.data.digest)
    data = user.window.editor.plan.data
    assert data.train_size + data.validation_size + data.test_size == 13


def test_a_class_that_is_not_tested_is_named_in_the_preview_and_under_the_score(user, tmp_path):
    frame = noise(100)
    frame.loc[0, "label"] = "rare"
    frame.to_csv(tmp_path / "a.csv", index=False)
    drop(user, tmp_path / "a.csv")
    assert "No test sample is of rare" in preview(user).remarks.note.text()
    use(user)
    user.press("Ctrl+8")
    user.wait_until(user.window.output.scores.caveats.isVisible)
    assert "No test sample is of rare" in user.window.output.scores.caveats.text()
