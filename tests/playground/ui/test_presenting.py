"""Scaling the interface, and the presenter's view."""

import pytest
from PySide6.QtCore import QSize
from PySide6.QtGui import QScreen

from playground.ui.theme.scale import find_setter
from tests.playground.ui.panels import command, rest
from tests.playground.ui.test_docks import in_view


@pytest.fixture
def projector(launch, monkeypatch):
    """Opens windows on a screen of 1920×1080. That of the tests is too small to scale up."""

    def size(screen):
        return QSize(1920, 1080) / screen.devicePixelRatio()

    monkeypatch.setattr(QScreen, "size", size)
    monkeypatch.setattr(QScreen, "availableSize", size)
    users = []
    yield lambda **more: users.append(launch("xor", **more)) or users[-1]
    for user in users:
        user.window.hide()
        user.window.destroy()
    find_setter()(1)


def press(user, *keys):
    for each in keys:
        user.return_to_window()
        user.press(each)
    user.return_to_window()


def test_the_interface_scales_as_far_as_the_screen_holds_it_and_is_remembered(projector, stored):
    user = projector(preferences=stored())
    window = user.window
    user.train(3)
    step = user.snapshot.step
    press(user, "Ctrl+=", "Ctrl++")
    assert window.devicePixelRatioF() == 1.25
    assert window.grab().width() == round(1.25 * window.width())
    press(user, *["Ctrl+="] * 5)
    assert "would not fit" in user.toast()
    assert 1.5 <= window.presenter.scale <= 1920 / window.minimumSizeHint().width()
    press(user, "Ctrl+-")
    assert stored().get("window/scale") == str(window.presenter.scale)
    user.train(3)
    assert user.snapshot.step > step


def test_the_presenters_view_is_one_large_page_whose_keys_work_and_it_can_be_left(projector):
    user = projector()
    window, usual = user.window, in_view(user)
    press(user, "F11")
    assert (in_view(user), window.menuBar().height()) == (set(), 0)
    assert (window.isFullScreen(), window.devicePixelRatioF()) == (True, 1.85)
    press(user, "Alt+2", "F7")
    rest(user)
    assert (window.central.page_title, user.snapshot.phase.value) == ("Neurons", "forward")
    press(user, "Alt+1", "F11")
    assert (in_view(user), window.isFullScreen(), window.devicePixelRatioF()) == (usual, False, 1)


def test_a_lesson_and_the_presenters_view_can_end_in_either_order(projector, stored):
    user = projector(preferences=stored())
    window, usual = user.window, in_view(user)
    for ends_first in (window.lessons.close, window.presenter.toggle):
        command(user, "lessons backprop")
        press(user, "F11")
        assert (in_view(user), window.course.panel.isVisible()) == (set(), True)
        ends_first()
        assert in_view(user) == (set() if window.presenter.is_presenting else {"plots"})
        window.lessons.close()
        window.presenter.leave()
        assert (in_view(user), window.course.panel.isVisible()) == (usual, False)
        user.return_to_window()
    command(user, "lessons backprop")
    window.close()
    again = projector(preferences=stored())
    assert (in_view(again), again.window.course.panel.isVisible()) == (usual, False)


def test_the_scale_gives_way_when_a_panel_needs_the_room(projector, stored):
    user = projector(preferences=stored())
    window = user.window
    press(
        user, "Ctrl+3", "Ctrl+8", "Ctrl+8", "Ctrl+9", "Ctrl+9", "Ctrl+5", "Ctrl+5", *["Ctrl+="] * 6
    )
    chosen = window.presenter.scale
    command(user, "lessons convolution")
    window.lessons.next()
    user.wait_until(lambda: window.presenter.scale < chosen)
    assert window.minimumSizeHint().width() * window.presenter.scale <= 1920
    assert stored().get("window/scale") == str(chosen)
    press(user, "F11")
    alone = window.presenter.scale
    press(user, "Ctrl+2")
    user.wait_until(lambda: window.presenter.scale < alone)
    press(user, "Ctrl+2")
    user.wait_until(lambda: window.presenter.scale == alone)
