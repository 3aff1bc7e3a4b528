from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QScrollArea,
    QTabBar,
    QWidget,
)

from playground import layers as L
from playground.model.optimizers import OPTIMIZERS
from playground.model.schedules import SCHEDULES
from playground.ui.panels.parameter_table import NAME, SHAPE
from playground.ui.shell.docks import LEFT, RIGHT
from playground.ui.widgets.labels import ElidedLabel
from tests.playground.ui.panels import command, network, residual_network, select, start

PANELS = ("layer_palette", "plots", "inspector", "code", "training", "costs", "problems")


def in_view(user):
    return {name for name in PANELS if getattr(user.window, name).isVisible()}


def clipped(root):
    """The widgets whose text does not fit them, or that stick out of the side of their panel."""
    for _ in range(3):  # Each layout notifies its parent by a posted event.
        QApplication.processEvents()
    return [
        (widget, widget.accessibleName() or widget.text())
        for widget in root.findChildren(QWidget)
        if widget.isVisible() and not fits(widget)
    ]


def fits(widget):
    width = widget.fontMetrics().horizontalAdvance
    if isinstance(widget, QComboBox):
        needed = max(width(widget.itemText(index)) for index in range(widget.count())) + 28
    elif isinstance(widget, QLineEdit):
        needed = width(widget.text() or widget.placeholderText()) + 16
    elif isinstance(widget, QLabel | QAbstractButton) and not isinstance(widget, ElidedLabel):
        needed = widget.minimumSizeHint().width()
    else:
        return True
    is_tall_enough = widget.height() >= widget.heightForWidth(widget.width())
    visible = widget.visibleRegion().boundingRect()
    return (
        is_tall_enough
        and widget.width() >= needed
        and (visible.isEmpty() or visible.width() == widget.width())
    )


@pytest.fixture
def small(user):
    user.window.resize(1280, 720)
    QApplication.processEvents()
    assert user.window.size().toTuple() == (1280, 720)
    return user


def test_a_shortcut_brings_its_panel_forward_and_then_closes_it(user):
    assert in_view(user) == {"layer_palette", "plots", "inspector"}
    user.press("Ctrl+5", "Ctrl+7", "Ctrl+1")
    assert in_view(user) == {"training", "problems"}
    user.press("Ctrl+7", "Ctrl+1")
    assert in_view(user) == {"layer_palette", "plots", "training"}


def test_the_layout_is_remembered_and_can_be_reset(launch, stored):
    user = launch(preferences=stored())
    window, default_size = user.window, user.window.canvas.size()
    user.press("Ctrl+4", "Ctrl+6", "Ctrl+3")
    window.addDockWidget(LEFT, window.docks[window.code])
    window.docks[window.costs].setFloating(True)
    user.return_to_window()
    user.press("Ctrl+2")
    window.close()

    user = launch(preferences=stored())
    window = user.window
    assert window.dockWidgetArea(window.docks[window.code]) == LEFT
    assert in_view(user) == {"layer_palette", "code", "inspector", "costs"}
    command(user, "reset layout")
    user.wait_until(lambda: in_view(user) == {"layer_palette", "plots", "inspector"})
    assert window.dockWidgetArea(window.docks[window.code]) == RIGHT
    user.wait_until(lambda: window.canvas.size() == default_size)


def test_a_corrupt_layout_gives_the_default_one(launch, stored):
    stored().set("window/layout", "AAAA/wAAAAD9 größe")
    assert in_view(launch(preferences=stored())) == {"layer_palette", "plots", "inspector"}


def test_a_window_without_a_store_leaves_no_settings(launch):
    user = launch()
    user.press("Ctrl+1")
    user.window.close()
    assert "layer_palette" in in_view(launch())


def test_nothing_is_clipped_in_a_small_window(small):
    window = small.window
    select(small, "conv2")
    small.train(1)
    assert clipped(window) == []
    assert window.inspector.verticalScrollBar().maximum() == 0
    table = window.inspector.table
    assert table.columnWidth(NAME) > table.fontMetrics().horizontalAdvance("block1.0.conv1.weight")
    assert not table.isColumnHidden(SHAPE)
    for keys in ("Ctrl+4", "Ctrl+5", "Ctrl+6", "Ctrl+7", "Ctrl+8", "Ctrl+9"):
        small.press(keys)
        assert clipped(window) == []
    assert window.size().toTuple() == (1280, 720)
    network = window.canvas.mapFromScene(window.canvas.graph.itemsBoundingRect()).boundingRect()
    assert window.canvas.viewport().rect().contains(network)


@pytest.mark.parametrize("kinds", [OPTIMIZERS, SCHEDULES], ids=["optimizers", "schedules"])
def test_every_form_of_the_training_panel_fits(small, kinds):
    window, field = small.window, "optimizer" if kinds is OPTIMIZERS else "schedule"
    small.press("Ctrl+5")
    for kind in kinds.values():
        window.editor.commit(replace(window.editor.document, **{field: kind()}))
        assert clipped(window.training) == clipped(window.toolbar) == []


def test_long_parameter_names_hide_the_shape_column(small):
    small.window.files.load("transformer-reverse")
    small.settle()
    table = small.window.inspector.table
    assert table.isColumnHidden(SHAPE)
    tip = table.model().index(2, NAME).data(Qt.ItemDataRole.ToolTipRole)
    assert "encoder1.self_attn.in_proj_weight · 96×32" in tip


def test_every_layers_form_and_help_fit_the_narrowest_inspector(small):
    window = small.window
    window.resizeDocks([window.docks[window.inspector]], [1], Qt.Orientation.Horizontal)
    window.inspector.layer.help_button.setChecked(True)
    documents = [network(kind()) if kind.inputs else network() for kind in L.PALETTE]
    for document in documents:
        window.editor.commit(document)
        select(small, document.graph.nodes[-1].name)
        assert clipped(window.inspector) == []
    start(small, residual_network())
    select(small, "block1")
    assert clipped(window.inspector) == []
    assert all(
        page.horizontalScrollBar().maximum() == 0 for page in window.findChildren(QScrollArea)
    )


def test_no_tab_is_cut_short_however_many_panels_are_opened(small):
    for keys in ("Ctrl+4", "Ctrl+6", "Ctrl+Shift+H", "Ctrl+Shift+R", "Ctrl+Shift+T", "Ctrl+4"):
        small.press(keys)
        clipped(small.window)
        for bar in (x for x in small.window.children() if isinstance(x, QTabBar) and x.isVisible()):
            assert bar.sizeHint().width() <= bar.width(), keys
    assert in_view(small) == {"layer_palette", "plots", "code"}
    assert not small.window.docks[small.window.step].isHidden()
