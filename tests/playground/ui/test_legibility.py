"""Text in the views is legible: not clipped, and not overlapping its neighbours."""

from itertools import pairwise

import numpy as np
import pytest
from PySide6.QtGui import QColor, QPainter

from playground.probes.sample import SaliencyMap
from playground.ui.panels.parameter_table import SHAPE
from playground.ui.plots.legend import Legend
from playground.ui.theme.schemes import Theme
from tests.playground.ui.test_docks import clipped
from tests.playground.ui.test_views import open_page


@pytest.fixture
def drawn_texts(monkeypatch):
    """Paints a widget, and returns each text that it drew with its bounding rectangle."""

    def drawn_texts(widget):
        texts, draw = [], QPainter.drawText

        def record(painter, box, flags, text):
            texts.append((text, painter.boundingRect(box, int(flags), text)))
            draw(painter, box, flags, text)

        with monkeypatch.context() as patch:
            patch.setattr(QPainter, "drawText", record)
            widget.grab()
        return texts

    return drawn_texts


@pytest.fixture
def launch_small(launch):
    def launch_small(example):
        user = launch(example)
        user.window.resize(1280, 720)
        user.settle()
        return user

    return launch_small


def test_live_labels_do_not_overlap(launch_small):
    window = launch_small("circle").window
    assert clipped(window) == []
    status, detail = window.status, window.inspector.detail
    assert status.progress.geometry().right() < status.problems.x()
    assert status.rect().contains(status.scores.geometry())
    assert detail.rect().contains(detail.note.geometry())


def test_a_narrow_legend_keeps_its_count_whole(themed, qtbot, drawn_texts):
    qtbot.addWidget(legend := Legend(Theme()))
    legend.show_names({f"conv{index}": "red" for index in range(17)}, 17)
    legend.resize(legend.fontMetrics().horizontalAdvance("17 curves") + 36, 15)
    assert [text for text, _ in drawn_texts(legend)] == ["17 curves"]


def test_a_narrow_key_shows_both_ends_of_its_ramp(launch_small, drawn_texts):
    key = open_page(launch_small("ripples"), "Neurons").boundary.key
    assert {text for text, _ in drawn_texts(key)} == {key.content.low, key.content.high}


def test_the_value_table_draws_no_number_that_its_edge_would_clip(launch_small, drawn_texts):
    view = open_page(launch_small("lenet-fashion"), "Weights").table
    numbers = [box for text, box in drawn_texts(view.surface) if "." in text]
    assert numbers
    assert max(box.right() for box in numbers) <= view.surface.width()


def test_the_value_table_has_a_scroll_bar_only_where_it_overflows(launch_small):
    user = launch_small("spiral")
    view = open_page(user, "Weights").table
    assert (view.row_bar.isVisible(), view.column_bar.isVisible()) == (True, False)
    assert view.row_bar.geometry().right() == view.surface.rect().right()
    user.press("Ctrl+N")
    user.settle()
    assert not view.row_bar.isVisible()


def test_the_rows_of_a_long_sequence_keep_their_names(launch_small, drawn_texts):
    view = open_page(launch_small("counting"), "Results").examples
    assert {"input…", "target…", "predicted…"} <= {text for text, _ in drawn_texts(view.surface)}


def test_the_steps_under_saliency_bars_do_not_run_together(launch_small, drawn_texts):
    view = open_page(launch_small("lstm-adding"), "Results").saliency
    steps = [box for text, box in drawn_texts(view.surface) if text.isdigit()]
    assert len(steps) > 4
    assert min(b.left() - a.right() for a, b in pairwise(steps)) >= 6


@pytest.mark.parametrize(("magnitudes", "text"), [([0.5, 2], "longest bar 2.0"), ([0, 0], "all 0")])
def test_saliency_bars_are_scaled_by_length(user, magnitudes, text):
    result = SaliencyMap(None, np.array(magnitudes), ("x", "y"), "the output", is_sequence=False)
    assert user.window.central.results.saliency.key_content(result) == text


def test_the_names_of_a_confusion_matrix_stand_beside_their_rows(launch_small, drawn_texts):
    view = open_page(launch_small("transformer-reverse"), "Results").confusion
    left = view.area(view.result).left()
    names = [box for _, box in drawn_texts(view.surface) if box.right() < left]
    assert len(names) == 10
    assert min(box.right() for box in names) > left - 10


def test_attention_maps_are_framed(launch_small):
    user = launch_small("transformer-reverse")
    view = open_page(user, "Results").attention
    image, layout = view.surface.grab().toImage(), view.layout_of(view.result)
    for grid in (layout.grid, *(layout.tiles[head] for head in range(4))):
        edge = grid.area.toRect().adjusted(-2, 0, 0, 0)
        colours = [image.pixelColor(edge.left() + x, edge.center().y()) for x in range(3)]
        assert QColor(view.theme.disabled) in colours


def test_weight_and_gradient_lie_further_apart_than_their_kernels(launch_small):
    user = launch_small("lenet-fashion")
    weight, gradient = (
        user.window.inspector.detail.weight_column,
        user.window.inspector.detail.gradient_column,
    )
    between_kernels = weight.map.cells.cell_rect((0, 0)).width()
    assert gradient.map.x() - weight.map.geometry().right() > 1.3 * between_kernels


def test_shapes_show_wherever_the_listed_names_leave_room(launch_small, drawn_texts):
    user = launch_small("transformer-reverse")
    table = user.window.inspector.table
    shapes = {text for text, _ in drawn_texts(table.viewport())}
    assert "10×32" in shapes
    assert "96×32" not in shapes
    user.fill("Filter parameters", "fc1")
    assert not table.isColumnHidden(SHAPE)
    assert not any(text for text, _ in drawn_texts(table.viewport()))
