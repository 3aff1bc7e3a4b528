from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QSizeF, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from playground.app.editor import Editor
from playground.data.builtin.plane import MAX_PAINTED, PaintedPoint, Plane
from playground.model.document import Document
from playground.ui.panels.output.points import PointsView
from playground.ui.plots import dots
from playground.ui.theme import colours
from playground.ui.theme.schemes import DARK, LIGHT, Theme

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class Painter:
    def __init__(self, plane):
        self.editor, self.theme = Editor(), Theme()
        self.editor.load(Document(data=plane))
        self.view = PointsView(self.editor, self.theme)
        self.view.show()

    @property
    def plane(self):
        return self.editor.document.data

    def at(self, x, y):
        return self.view.plot.position_of(x, y).toPoint()

    def colour_at(self, x, y):
        return self.view.plot.grab().toImage().pixelColor(self.at(x, y)).name()

    def click(self, text):
        next(
            button for button in self.view.findChildren(QPushButton) if button.text() == text
        ).click()

    def stroke(self, start, end, button=LEFT, *, lift=True):
        QTest.mousePress(self.view.plot, button, pos=self.at(*start))
        QTest.mouseMove(self.view.plot, self.at(*end))
        if lift:
            self.lift(button)

    def lift(self, button=LEFT):
        QTest.mouseRelease(self.view.plot, button)


@pytest.fixture
def painter(themed, qtbot):
    def painter(plane):
        user = Painter(plane)
        qtbot.addWidget(user.view)
        return user

    return painter


def test_a_stroke_shows_while_it_is_drawn_and_is_one_undo_step(painter):
    user = painter(Plane())
    user.click("blue")
    user.stroke((-2.3, 2.3), (2.3, 2.3), lift=False)
    assert user.colour_at(-2.3, 2.3) == DARK.negative and user.plane == Plane()
    user.lift()
    x, y, value = np.array([(dot.x, dot.y, dot.value) for dot in user.plane.painted]).T
    assert len(x) > 10 and x.min() < -2.25 and x.max() > 2 and not value.any()
    np.testing.assert_allclose(y, 2.3, atol=0.02)
    user.theme.set_scheme(LIGHT)
    assert user.colour_at(-2.3, 2.3) == LIGHT.negative
    user.editor.undo()
    assert user.plane == Plane() and user.colour_at(-2.3, 2.3) == LIGHT.field


@pytest.mark.parametrize(("tool", "button"), [("Erase", LEFT), ("orange", RIGHT)])
def test_a_quick_stroke_erases_along_its_whole_path_and_can_be_restored(painter, tool, button):
    user = painter(Plane())
    user.click(tool)
    user.stroke((-2.5, 0), (2.5, 0), button)
    before, after = (np.abs(plane.points().coordinates[:, 1]) for plane in (Plane(), user.plane))
    assert before.min() < 0.2 < after.min() and (after > 0.35).sum() == (before > 0.35).sum()
    user.click("Restore Erased")
    assert user.plane == Plane()


def test_a_surface_is_painted_at_the_chosen_height(painter):
    user = painter(Plane("ripples"))
    user.click("−½")
    user.stroke((1, 1), (1, 1))
    assert [dot.value for dot in user.plane.painted] == [-0.5]
    user.click("Clear Painted")
    assert user.plane == Plane("ripples")


def test_painting_past_the_limit_keeps_what_fits_and_says_so(painter):
    user = painter(Plane(painted=(PaintedPoint(0, 0, 0),) * (MAX_PAINTED - 2)))
    refusals = []
    user.editor.refused.connect(refusals.append)
    user.stroke((-2, 2), (2, 2))
    assert refusals
    assert len(user.plane.painted) == MAX_PAINTED


def test_an_edit_during_a_stroke_is_not_overwritten_by_it(painter):
    user = painter(Plane())
    user.stroke((0, 0), (1, 1), lift=False)
    user.editor.commit(replace(user.editor.document, data=Plane("moons")))
    user.lift()
    assert user.plane == Plane("moons")


def test_training_points_are_discs_and_test_points_rings_with_up_positive():
    fills = colours.target_colours(np.array([1, -1]), 0, (-1, 1), DARK)
    fractions = np.array([[0.75, 0.75], [0.25, 0.25]])
    image = dots.render(fractions, fills, np.arange(2) > 0, 5, QSizeF(100, 100), 2)
    assert image.size().toTuple() == (200, 200)
    assert image.pixelColor(150, 50) == QColor(DARK.positive)
    assert image.pixelColor(50, 150).alpha() == 0
    assert image.pixelColor(58, 150) == QColor(DARK.negative)


def test_a_point_outside_the_square_is_not_drawn_at_its_edge():
    fills = colours.target_colours(np.zeros(1), 2, (0, 1), DARK)
    image = dots.render(np.array([[2, 0.5]]), fills, np.zeros(1, bool), 5, QSizeF(100, 100), 1)
    assert not any(image.constBits())
