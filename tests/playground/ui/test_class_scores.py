"""Rare classes in the window: the headline, the Classes view, and the offer of class weights."""

import re

import pytest
from PySide6.QtCore import QPointF
from sklearn import metrics

from playground.project import examples
from playground.ui.views.class_charts import ClassTable, PrecisionRecallChart, RocChart
from tests.playground.pytorch_reference import trained
from tests.playground.training.test_class_scores import probabilities_and_labels
from tests.playground.ui.test_views import global_position, open_page, visit_all_views


def choose(user, box, value):
    box.select(value)
    box.activated.emit(box.currentIndex())
    user.settle()


def test_one_click_in_health_gives_the_loss_class_weights(launch):
    user = launch("rare-class")
    user.train(20)
    user.press("Ctrl+Shift+H")
    status = user.window.statusBar()
    assert re.search(r"balanced accuracy [45]\d.\d% \(baseline 50.0%\)", status.scores.text())
    assert status.health.text() == "Rare class ignored"
    user.click_button("Use Class Weights", user.window.health)
    user.settle()
    assert user.graph.by_id[7].layer.weight == "balanced"
    user.train(60)
    assert user.snapshot.findings == () and user.snapshot.scores.classes.recall[1] > 0.8


@pytest.mark.parametrize("kind", [RocChart, PrecisionRecallChart])
def test_dragging_along_a_curve_shows_the_counts_at_that_threshold(launch, kind):
    user = launch("rare-class")
    user.train(60)
    page = open_page(user, "Results")
    choose(user, (view := page.classes).chooser, kind)
    view.grab()  # This lays out the controls that have appeared.
    page.ensureWidgetVisible(view)
    chart = view.chart(view.result)
    start, end = (
        global_position(view, QPointF(chart.axes.x(x), chart.axes.y(y)))
        for x, y in chart.points[[400, 60]]
    )
    user.drag(start, end)
    trainer = trained(examples.load("rare-class"), user.snapshot.step)
    probabilities, labels = probabilities_and_labels(trainer)
    said = probabilities[:, 1] >= view.threshold - 1e-6
    assert 40 < said.sum() < 80
    readout = view.chart(view.result).readout()
    names = "true negatives", "false alarms", "missed", "found"
    assert [int(readout[x]) for x in names] == metrics.confusion_matrix(
        labels, said
    ).ravel().tolist()
    assert readout["precision"] == f"{metrics.precision_score(labels, said):.3f}"
    assert readout["recall"] == f"{metrics.recall_score(labels, said):.3f}"


def test_every_chart_is_drawn_for_the_chosen_class(launch):
    user = launch("penguins")
    user.train(5)
    view = open_page(user, "Results").classes
    for index in range(view.chooser.count()):
        view.chooser.setCurrentIndex(index)
        choose(user, view.chooser, view.chooser.value)
        assert view.positive.isVisible() == (view.chooser.value is not ClassTable)
        assert "Classes" in visit_all_views(user)
        open_page(user, "Results")
    assert view.positive.currentText() == "Chinstrap"
    choose(user, view.positive, 2)
    assert view.result.counts.positives == user.snapshot.scores.classes.actual[2]


def test_a_regressions_fit_has_its_mae_and_r2(launch):
    user = launch("ripples")
    user.train(5)
    fit = open_page(user, "Results").fit
    actual, predicted = fit.result["height"].T
    mae, r2 = metrics.mean_absolute_error(actual, predicted), metrics.r2_score(actual, predicted)
    assert fit.scores.text() == f"MAE {mae:.4f} · R² {r2:.3f}"
