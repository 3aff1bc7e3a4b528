"""The Data panel."""

from dataclasses import replace

import pytest
from PySide6.QtWidgets import QGraphicsView

from playground.data import BUILT_IN, ImageSource, Penguins, Plane
from playground.model.presets.starter import make_starter
from playground.ui.canvas.thumbnail import ThumbnailItem
from tests.playground.ui.importing import write_images
from tests.playground.ui.panels import start


@pytest.fixture
def penguins(user):
    start(user, make_starter(source := Penguins().fit()))
    user.press("Ctrl+9")
    return source


def wait_for_job(user):
    user.wait_until(lambda: not user.window.current_data.jobs.is_busy)
    return user.window.editor.document.data


def test_settings_reach_the_document_only_once_they_are_fitted(user, penguins):
    user.fill("Test fraction", 0.5)
    user.fill("Split seed", 7)
    assert user.window.editor.document.data == penguins and user.window.data.progress.isVisible()
    assert wait_for_job(user) == replace(penguins, test_fraction=0.5, seed=7).fit()
    assert "3 classes" in user.window.data.summary.text()
    assert not user.window.data.progress.isVisible()


def test_a_cancelled_or_invalid_change_is_reverted(user, penguins):
    user.fill("Test fraction", 0.5)
    user.window.current_data.jobs.cancel()
    assert user.field("Test fraction").text() == "0.2"
    user.choose("Task", "r")
    assert wait_for_job(user) == penguins
    assert "Regression predicts numbers" in user.window.data.problem.text()
    assert user.field("Task").currentText() == "classification"


def test_a_pending_change_is_not_applied_to_the_next_project(user, penguins):
    user.fill("Test fraction", 0.5)
    assert not user.window.data.points.isVisible()
    start(user, make_starter(Plane("moons")))
    assert wait_for_job(user) == Plane("moons")
    assert user.window.data.points.isVisible()


def test_a_starter_follows_the_horizon_and_the_task(user):
    start(user, make_starter(BUILT_IN["monthly-sales"].fit()))
    user.press("Ctrl+9")
    user.fill("Window", 13)
    user.fill("Horizon", 4)
    assert wait_for_job(user).describe().input_shape == (13, 1)
    assert "last 13 months → the next 4 months" in user.window.data.summary.text()
    assert user.window.editor.plan.head.loss.inputs[0].shape == (4,)
    user.choose("Task", "r")
    assert wait_for_job(user).task == "regression"
    assert user.window.editor.plan.problems == ()


def test_texts_have_a_length_limit_and_show_on_their_card(user):
    start(user, make_starter(BUILT_IN["reviews"].fit()))
    user.press("Ctrl+9")
    user.fill("Length limit", 5)
    source = wait_for_job(user)
    assert "Up to 5 words → 2 classes" in user.window.data.summary.text()
    words = [source.vocabulary[id] for id in source.load().x_test[0]]

    def shown():
        scenes = [view.scene() for view in user.window.findChildren(QGraphicsView)]
        items = (x for scene in scenes for x in scene.items() if isinstance(x, ThumbnailItem))
        return [item.content.split() for item in items if isinstance(item.content, str)]

    user.wait_until(lambda: shown() == [words])


def test_images_that_have_moved_can_be_located(user, tmp_path):
    images = ImageSource(path=str(write_images(tmp_path / "old"))).fit()
    (tmp_path / "old").rename(tmp_path / "new")
    start(user, make_starter(replace(images, cache_key="0" * len(images.cache_key))))
    panel = user.window.data
    user.wait_until(panel.problem.isVisible)
    assert "no longer in" in panel.problem.text()
    assert panel.problem.text().endswith("again with Data > Locate Images.")
    assert not panel.samples.isVisible()
    user.click_button("Locate Images…", within=panel)
    user.give_path(tmp_path / "new")
    assert wait_for_job(user).path == str(tmp_path / "new")
    user.train(2)
    assert not panel.problem.isVisible()
