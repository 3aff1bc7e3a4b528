"""Forecasts and labelled texts in the window."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from playground.ui.plots import scales
from playground.ui.views.forecast import LATEST, TEST, WHOLE
from tests.playground.probes.test_series_and_texts import SALES, reviews_project, sales_project
from tests.playground.ui.test_class_scores import choose
from tests.playground.ui.test_views import global_position, open_page, visit_all_views


def test_a_forecast_is_plotted_beside_its_baselines_and_one_is_followed(launch, tmp_path):
    user = launch(str(sales_project(tmp_path, horizon=2)))
    user.train(5)
    names = [bar.name for bar in user.window.output.scores.bars.bars]
    assert names == ["This network", "Baseline: the last value", "Baseline: a season ago"]
    assert {"Forecast", "Predicted vs. actual", "Saliency"} <= set(visit_all_views(user))
    view = open_page(user, "Results").forecast
    choose(user, view.ahead, 2)
    for span in (LATEST, WHOLE, TEST):
        choose(user, view.span, span)
        view.grab()
    axes, result = view.axes(view.result), view.result
    last = QPointF(axes.x(result.series.times[-1]), axes.area.center().y())
    text = view.describe(result, last)
    assert text.startswith(f"2010-12-01: sales {SALES[-1]:.1f}, forecast ")
    assert text.endswith(f"last value {SALES[-3]:.1f}, season ago {SALES[-13]:.1f}.")
    user.click(global_position(view, last))
    assert user.window.focus.sample == user.window.editor.plan.data.test_size - 1


def test_a_typed_sentence_gets_its_answer_and_its_telling_word_is_orange(launch, tmp_path):
    user = launch(str(reviews_project(tmp_path)))
    user.train(150)
    sentence = user.window.output.sentence
    user.click(sentence.field)
    user.type("the zany plot was great")
    user.wait_until(lambda: sentence.words.result and len(sentence.words.result.words) == 5)
    user.settle()
    assert [bar.name for bar in sentence.bars.bars if bar.strong] == ["good"]
    view = sentence.words
    assert view.result.effects.argmax() == 4 and view.result.words[4] == "great"
    boxes, picture = view.word_rects(view.result), view.surface.grab().toImage()
    colour = picture.pixelColor((boxes[4].topLeft() + QPointF(4, 2)).toPoint())
    assert colour.red() > colour.green() > colour.blue()
    assert view.describe(view.result, boxes[1].center()).startswith("'zany' (unknown) adds")
    shown = set(visit_all_views(user))
    assert {"Words", "Classes", "Worst mistakes"} <= shown and "Saliency" not in shown


@pytest.mark.parametrize(
    ("first", "last", "labels"),
    [
        ("1949-03-01", "1953-02-01", ["1950", "1951", "1952", "1953"]),
        ("2020-11-15", "2021-02-02", ["2020-12", "2021-01", "2021-02"]),
        ("2021-05-03T08:30", "2021-05-03T10:10", ["09:00", "10:00"]),
    ],
)
def test_dates_have_ticks_on_whole_years_months_or_hours(first, last, labels):
    def days(text):
        return (np.datetime64(text, "m") - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")

    ticks = scales.dates(days(first), days(last), 4).ticks
    assert [label for _, label in ticks] == labels
    day = first[:11] if ":" in labels[0] else ""
    assert [value for value, _ in ticks] == pytest.approx([days(day + x) for x in labels], abs=1e-6)
