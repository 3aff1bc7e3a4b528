"""Other runs in the plots and in Runs, and what the Training panel says of a run's length."""

from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter

from playground.api.project import Project
from playground.data import validation
from playground.model.planning.planner import make_plan
from playground.model.schedules import CosineAnnealingLR
from playground.project import examples
from playground.ui.panels.training import describe_length
from tests.playground.ui.panels import rest, train_to
from tests.playground.ui.test_debugger import press
from tests.playground.ui.test_docks import clipped


@pytest.fixture
def two_runs(launch):
    user = launch("overfitting")
    user.window.resize(1366, 768)
    user.window.plots.with_accuracy.setChecked(True)
    train_to(user, 300)
    press(user, "Alt+Home")
    user.fill("Learning rate", 0.0001)
    train_to(user, 100)
    return user


def drawn(chart):
    return [name for name, line in chart.lines.items() if len(line.mean.getData()[0])]


def click_entry(user, legend, name):
    user.click(legend.mapToGlobal(legend.entry_rects()[name].center().toPoint()))


def test_another_runs_training_and_test_curves_have_the_styles_that_the_key_shows(two_runs):
    for chart in (two_runs.window.plots.loss, two_runs.window.plots.accuracy):
        assert drawn(chart) == ["train", "test", "Run 1, train", "Run 1, test"]
        train, test = (chart.lines[f"Run 1, {x}"].mean.opts["pen"] for x in ("train", "test"))
        assert train.style() is test.style() is Qt.PenStyle.CustomDashLine
        assert 3 * train.dashPattern()[0] < test.dashPattern()[0]
        samples = {name: list(dashes) for name, dashes in chart.key.styles.dashes.items()}
        assert samples == {"train": train.dashPattern(), "test": test.dashPattern()}
        assert train.color() == test.color() == chart.key.runs.colours["Run 1"]
        assert not any(x.is_compact for x in (chart.legend, chart.key.runs, chart.key.styles))


def test_a_click_in_the_key_hides_a_style_or_all_of_a_run(two_runs):
    chart = two_runs.window.plots.loss
    click_entry(two_runs, chart.key.styles, "train")
    assert drawn(chart) == ["train", "test", "Run 1, test"]
    click_entry(two_runs, chart.key.runs, "Run 1")
    assert drawn(chart) == ["train", "test"]


def test_runs_and_health_fit_their_column_and_a_run_can_be_taken_out_of_the_plots(two_runs):
    user, window = two_runs, two_runs.window
    window.run.change(Project.rename_run, 1, "a run with a long name " * 3)
    press(user, "Ctrl+Shift+R")
    assert clipped(window.runs) == []
    assert window.runs.widget().width() == window.runs.viewport().width()
    assert window.runs.cards[2].y() < window.runs.cards[1].y()
    user.click(window.runs.cards[1].plotted)
    rest(user)
    assert drawn(window.plots.loss) == ["train", "test"]
    assert not window.plots.loss.key.isVisible()
    user.click(window.runs.cards[1].open)
    press(user, "Ctrl+Shift+H")
    assert user.snapshot.findings
    assert clipped(window.health) == []
    assert window.health.widget().width() == window.health.viewport().width()


def test_the_epochs_are_edited_beside_a_true_account_of_when_training_stops(launch):
    user = launch("overfitting")
    user.window.docks[user.window.training].toggle()
    section = user.window.training.length
    user.window.training.ensureWidgetVisible(section)
    assert section.isAncestorOf(user.field("Epochs"))
    user.fill("Epochs", 20)
    assert section.note.text() == (
        "In this window, training goes on until you pause it. The command line, sweeps and "
        "exported scripts stop after 20 epochs (20 steps)."
    )
    train_to(user, 50)


def test_the_account_follows_early_stopping_and_the_schedule():
    document = examples.load("overfitting")
    stopping = replace(document, training=replace(document.training, early_stopping=True))
    validated = replace(stopping, data=validation.with_validation(document.data))
    scheduled = replace(document, schedule=CosineAnnealingLR())
    assert describe_length(make_plan(stopping)).endswith("because it needs a validation set.")
    assert "pauses a new run after 1,000 epochs" in describe_length(make_plan(validated))
    assert describe_length(make_plan(scheduled)).endswith("The schedule ends there too.")


def test_a_low_chart_labels_both_ends_of_its_scale(two_runs):
    axis, image = two_runs.window.plots.loss.plot.getAxis("left"), QImage(1, 1, QImage.Format_RGB32)
    with QPainter(image) as painter:
        *_, labels = axis.generateDrawSpecs(painter)
    assert [text for *_, text in labels] == [text for _, text in axis._tickLevels[0]]
