from dataclasses import replace

import pytest

from playground.data import Images, Penguins, Plane
from playground.model.starter import starter
from tests.playground.ui.bringing import write_images
from tests.playground.ui.panels import start


@pytest.fixture
def penguins(user):
    start(user, starter(source := Penguins().fitted()))
    user.press("Ctrl+9")
    return source


def wait_for_job(user):
    user.wait_until(lambda: not user.window.current_data.jobs.busy)
    return user.window.editor.document.data


def test_settings_reach_the_document_only_once_they_are_fitted(user, penguins):
    user.fill("Test share", 0.5)
    user.fill("Split seed", 7)
    assert user.window.editor.document.data == penguins and user.window.data.progress.isVisible()
    assert wait_for_job(user) == replace(penguins, test_share=0.5, seed=7).fitted()
    assert "3 classes" in user.window.data.summary.text()
    assert not user.window.data.progress.isVisible()


def test_a_cancelled_or_impossible_change_is_taken_back(user, penguins):
    user.fill("Test share", 0.5)
    user.window.current_data.jobs.cancel()
    assert user.field("Test share").text() == "0.2"
    user.choose("Task", "r")
    assert wait_for_job(user) == penguins
    assert "Regression predicts numbers" in user.window.data.problem.text()
    assert user.field("Task").currentText() == "classification"


def test_a_change_under_way_does_not_land_in_the_next_project(user, penguins):
    user.fill("Test share", 0.5)
    assert not user.window.data.points.isVisible()
    start(user, starter(Plane("moons")))
    assert wait_for_job(user) == Plane("moons")
    assert user.window.data.points.isVisible()


def test_images_that_have_moved_can_be_located(user, tmp_path):
    images = Images(path=str(write_images(tmp_path / "old"))).fitted()
    (tmp_path / "old").rename(tmp_path / "new")
    start(user, starter(replace(images, holding="0" * len(images.holding))))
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
