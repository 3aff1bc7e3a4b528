import csv
import os
import signal
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from playground.api.project import Project
from playground.api.results import GeneratedText
from playground.data.readers.fields import TARGET, TableField
from playground.data.source import ValueScale
from playground.data.tables.source import TableSource
from playground.model.document import Document
from playground.probes.sample import PredictionProbe, ThumbnailsProbe
from playground.training.records import InputFile, Prediction, Scores, TargetRmse, TypedRow
from playground.ui.panels.output.blackboard import Blackboard
from playground.ui.panels.output.panel import OutputPanel
from playground.ui.panels.output.row import placeholder
from playground.ui.panels.output.sample_input import prediction_bars
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_amount
from tests.playground.ui.test_commands import is_control, spoken_name
from tests.playground.ui.test_docks import clipped
from tests.playground.ui.user import PLAIN, centre

RIGHT = Qt.MouseButton.RightButton


@pytest.fixture
def opened(launch):
    """An example in a small window, with the Output panel in front."""

    def opened(example):
        user = launch(example)
        user.window.resize(1280, 720)
        panel = user.window.findChild(OutputPanel)
        user.window.docks[panel].bring_forward()
        user.settle()
        return user, panel

    return opened


def bar_texts(bars):
    return {bar.name: bar.text for bar in bars.bars}


def likeliest(bars):
    return next((bar.name for bar in bars.bars if bar.strong), None)


def save_image(path, grey):
    image = QImage(40, 30, QImage.Format.Format_RGB32)
    image.fill(grey * 0x010101)
    assert image.save(str(path))
    return path


@pytest.mark.parametrize("example", ["lenet-mnist", "penguins", "ripples", "counting"])
def test_every_control_is_named_and_nothing_is_clipped(opened, example):
    user, panel = opened(example)
    assert [w for w in panel.findChildren(QWidget) if is_control(w) and not spoken_name(w)] == []
    assert clipped(panel) == clipped(user.window.status) == []
    assert panel.verticalScrollBar().maximum() == 0


def test_accuracy_is_shown_beside_the_most_common_class_baseline(opened):
    user, panel = opened("penguins")
    data = user.window.editor.document.data.load()
    baseline = f"{np.mean(data.y_test == np.bincount(data.y_train).argmax()):.1%}"
    assert bar_texts(panel.scores.bars)["Baseline: most common class"] == baseline
    assert user.window.status.scores.text().endswith(f"(baseline {baseline})")


def test_an_error_is_shown_beside_the_mean_baseline(opened):
    user, panel = opened("ripples")
    data = user.window.editor.document.data.load()
    baseline = np.sqrt(np.mean((data.y_test - data.y_train.mean()) ** 2))
    assert float(bar_texts(panel.scores.bars)["Baseline: the mean"]) == pytest.approx(
        baseline, 1e-3
    )
    assert panel.scores.title.text() == "Test error in height"


def test_many_targets_with_long_names_fit_the_status_bar(opened):
    user, panel = opened("ripples")
    run, status = user.window.run, user.window.status
    errors = tuple(
        TargetRmse("price of the house " * 5 + str(n), 1000.0 * n, 8000) for n in (1, 2, 4)
    )
    run.snapshot = replace(run.snapshot, step=10**6, scores=Scores(0, 1, None, None, errors))
    run.updated.emit()
    QTest.qWait(20)
    assert status.scores.text().endswith("error in 3 targets 0.12 to 0.50 times the baseline")
    assert clipped(status) == [] and user.window.width() == 1280
    plan, scales = user.window.editor.plan, tuple(ValueScale(error.name) for error in errors)
    program = replace(plan.program, heads=(replace(plan.head, scales=scales),))
    panel.scores.show_scores(run.snapshot.scores, replace(plan, program=program))
    assert bar_texts(panel.scores.bars)[errors[2].name] == "4,000 (baseline 8,000)"


def test_a_drawn_one_is_recognised_and_an_erased_board_is_not_predicted(opened):
    user, panel = opened("lenet-mnist")
    user.train(150)
    middle, reach = centre(panel.drawing.board), QPoint(0, 65)
    user.drag(middle - reach, middle + reach)
    user.settle()
    assert likeliest(panel.drawing.bars) == "1"
    assert user.snapshot.result_of(ThumbnailsProbe).label == 1
    handle, local = user.window.windowHandle(), user.window.mapFromGlobal
    QTest.mousePress(handle, RIGHT, PLAIN, local(middle - reach))
    user.hover(middle + reach)
    QTest.mouseRelease(handle, RIGHT, PLAIN, local(middle + reach))
    user.settle()
    assert (
        panel.query,
        user.snapshot.result_of(PredictionProbe),
        likeliest(panel.drawing.bars),
    ) == (None,) * 3


def test_ink_has_the_datas_size_and_strokes_as_thick_as_mnists(themed):
    board = Blackboard(Theme())
    board.set_image_size(28, 14)
    QTest.mousePress(board, Qt.MouseButton.LeftButton, pos=board.rect().center())
    assert len(board.ink()) == 28 * 14
    board.set_image_size(28, 28)
    QTest.mousePress(board, Qt.MouseButton.LeftButton, pos=QPoint(board.width() // 4, 20))
    QTest.mouseMove(board, QPoint(board.width() // 4, 180))
    row = np.frombuffer(board.ink(), np.uint8).reshape(28, 28)[14] / 255
    assert 2 < row[5:9].sum() == row.sum() < 3


def test_an_image_is_predicted_read_again_when_changed_and_refused_when_damaged(opened, tmp_path):
    user, panel = opened("lenet-mnist")
    predictions = []
    for grey in (0, 255):
        panel.predict_image(path := save_image(tmp_path / "mine.png", grey))
        user.settle()
        predictions.append(user.snapshot.result_of(PredictionProbe).values)
    assert (
        panel.query == InputFile(path)
        and len(predictions[0]) == 10
        and predictions[0] != predictions[1]
    )
    path.write_text("no picture")
    panel.predict_image(path)
    user.settle()
    assert "mine.png" in panel.drawing.notes.text() and likeliest(panel.drawing.bars) is None
    user.click_button("Clear", within=panel.drawing)
    assert panel.query is None and not panel.drawing.notes.isVisible()


def test_an_image_is_refused_by_a_network_that_takes_none(opened, tmp_path):
    user, panel = opened("spiral")
    panel.predict_image(save_image(tmp_path / "mine.png", 0))
    assert "does not take images" in user.toast()
    assert QApplication.activeModalWidget() is None


@pytest.mark.parametrize(
    ("example", "view"), [("lenet-mnist", "drawing"), ("counting", "generation")]
)
def test_a_tall_window_leaves_no_gaps_within_a_view(opened, example, view):
    user, panel = opened(example)
    user.window.resize(1280, 1200)
    user.settle()
    section = getattr(panel, view)
    assert section.height() == section.heightForWidth(section.width())


def test_a_typed_row_is_predicted_and_an_unseen_category_is_reported(opened):
    user, panel = opened("penguins")
    user.train(100)
    for name, text in {"flipper_length_mm": 225, "bill_depth_mm": 14, "body_mass_g": 5600}.items():
        user.fill(name, text, enter=False)
    user.fill("island", "Mars", enter=False)
    user.settle()
    assert likeliest(panel.row.bars) == "Gentoo"
    assert panel.row.notes.text() == "island: 'Mars' was not seen in training, and was ignored."
    user.window.files.load("ripples")
    assert panel.query is None and bar_texts(panel.row.bars) == {"height": "–"}


def test_a_thousand_inputs_are_paged_and_searched_and_keep_what_was_typed(opened):
    user, panel = opened("ripples")
    fields = [TableField(f"gene {n}", "number", mean=n) for n in range(1000)]
    table = TableSource("regression", fields=(*fields, TableField("y", "number", TARGET)))
    user.window.editor.load(Document(data=table))
    user.wait_until(lambda: sum(x.isVisible() for x in panel.row.findChildren(QLineEdit)) == 9)
    user.settle()
    user.fill("gene 0", 5, enter=False)
    user.click_button("Next", within=panel.row)
    assert panel.row.page_label.text() == "9–16 of 1,000"
    user.fill("Find a column", "999", enter=False)
    user.settle()
    assert user.field("gene 999").placeholderText() == "999.0"
    user.fill("gene 999", 7, enter=False)
    assert panel.query == TypedRow((("gene 0", "5"), ("gene 999", "7")))


def test_of_many_classes_the_likeliest_are_shown_and_the_rest_added_up():
    chances = (0.0005,) * 998 + (0.101, 0.4)
    bars = prediction_bars(Prediction(tuple(map(str, range(1000))), chances, True))
    assert [bar[:2] for bar in bars[:2]] == [("999", "40.0%"), ("998", "10.1%")]
    assert bars[-1].name == "991 others" and bars[-1].fraction == pytest.approx(991 * 0.0005)


def test_amounts_and_placeholders_read_as_people_write_them():
    assert [*map(format_amount, (254_300.4, 999.96, -0.5))] == ["254,300", "1,000", "-0.5000"]
    assert placeholder(TableField("mass", "number", mean=4201.7)) == "4202"
    assert placeholder(TableField("day", "date", mean=365.2)) == "1971-01-01"


@pytest.fixture
def generating(opened, monkeypatch):
    """The text example, with the time of each request on a clock where each takes a second."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("playground.ui.panels.output.generation.monotonic", lambda: clock.now)
    user, panel = opened("counting")
    user.wait_until(panel.generation.box.toPlainText)
    run, requested, received = user.window.run, [], []
    send = run.connection.transport.send

    def spy(command):
        if command.method is Project.generate_text:
            assert len(requested) == len(received)
            requested.append(clock.now)
            clock.now += 1
        send(command)

    monkeypatch.setattr(run.connection.transport, "send", spy)
    user.window.worker.received.connect(
        lambda reply: (
            isinstance(getattr(reply, "result", None), GeneratedText) and received.append(reply)
        )
    )
    return user, panel, requested, received, clock


def test_text_is_sampled_sparingly_in_training_once_on_pausing_and_never_when_idle(generating):
    user, panel, requested, received, clock = generating

    def train_further():
        user.settle()
        step = user.snapshot.step
        user.wait_until(lambda: user.snapshot.step > step)

    user.press("F5")
    user.wait_until(lambda: received)
    clock.now = 9.9
    train_further()
    clock.now = 10
    user.wait_until(lambda: len(received) == 2)
    train_further()
    user.press("F5")
    user.settle()
    user.wait_until(lambda: panel.generation.step.text() == f"step {user.snapshot.step:,}")
    user.settle()
    user.settle()
    assert requested == [0, 10, 11]


def test_a_hidden_panel_samples_nothing_and_a_prompt_is_continued(generating):
    user, panel, requested, *_ = generating
    user.window.docks[panel].close()
    user.train(2)
    assert requested == []
    user.window.docks[panel].bring_forward()
    QApplication.processEvents()
    user.fill("Prompt", "<b>one", enter=False)
    user.wait_until(lambda: panel.generation.box.toPlainText().startswith("<b>one"))
    assert "'<' '>'" in panel.generation.notes.text()


def test_sampling_continues_after_the_worker_dies(opened):
    user, panel = opened("counting")
    os.kill(user.window.worker.pid, signal.SIGKILL)
    panel.generation.prompt.setText("two")
    user.answer("OK")
    user.wait_until(lambda: panel.generation.box.toPlainText().startswith("two"))


def test_a_file_is_predicted_and_a_failure_is_reported_even_if_the_panel_is_closed(
    opened, tmp_path
):
    user, panel = opened("spiral")
    (tmp_path / "new.csv").write_text("y,x\n" + "1,2\n" * 30 + "0.5,what\n")
    user.click_button("File…", within=panel.files)
    user.give_path(tmp_path / "new.csv")
    user.give_path(tmp_path / "out.csv")
    user.wait_until(lambda: panel.files.outcome.text() == "Wrote 31 predictions to out.csv.")
    assert "'what' in row 31" in panel.files.notes.text()
    assert "has not been trained" in panel.files.notes.text()
    with (tmp_path / "out.csv").open() as file:
        assert {row["prediction"] for row in csv.DictReader(file)} <= {"blue", "orange"}

    (tmp_path / "new.csv").write_text("x,z\n1,2\n3,4\n")
    user.window.docks[panel].close()
    panel.predict_file()
    user.give_path(tmp_path / "new.csv")
    user.give_path(tmp_path / "other.csv")
    assert "no column called y" in user.answer("OK")
    assert user.toast() == ""
