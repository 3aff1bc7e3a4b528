"""A class has one colour in every view."""

from PySide6.QtGui import QColor

from playground.training.records import Prediction
from playground.ui.panels.output.bars import ROW_PITCH, BarList
from playground.ui.panels.output.sample_input import prediction_bars
from playground.ui.theme.schemes import Theme
from tests.playground.ui.test_views import open_page


def is_orange(colour: QColor):
    return colour.red() > colour.blue()


def test_a_predictions_bars_have_their_classes_colours(themed, qtbot):
    qtbot.addWidget(bars := BarList("Prediction", Theme()))
    bars.setFixedWidth(400)
    bars.show_bars(prediction_bars(Prediction(("blue", "orange"), (0.4, 0.6), True)))
    image = bars.grab().toImage()
    assert [is_orange(image.pixelColor(120, row * ROW_PITCH + 9)) for row in (0, 1)] == [
        False,
        True,
    ]


def test_each_classes_scores_have_its_colour(launch):
    user = launch("circle")
    user.train(400)
    view = open_page(user, "Results").classes
    user.wait_until(lambda: view.result)
    image, chart = view.surface.grab().toImage(), view.chart(view.result)
    points = (chart._cells(line)[2].topLeft().toPoint() for line in (1, 2))
    assert [is_orange(image.pixelColor(x.x() + 2, x.y() + 3)) for x in points] == [False, True]
