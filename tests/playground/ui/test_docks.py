import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QScrollArea,
    QWidget,
)

from playground import layers as L
from playground.ui.panels.parameter_table import NAME, SHAPE
from playground.ui.shell.docks import LEFT, RIGHT
from playground.ui.widgets.labels import ElidedLabel
from tests.playground.ui.panels import command, network, residual_network, select, start

PANELS = ("layers", "plots", "inspector", "code", "training", "costs", "problems")


def in_view(user):
    return {name for name in PANELS if getattr(user.window, name).isVisible()}


def clipped(root):
    """The widgets whose words do not fit them, or that reach out of the side of their panel."""
    for _ in range(3):  # Each layout tells the one around it by a posted event.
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
    tall = widget.height() >= widget.heightForWidth(widget.width())
    seen = widget.visibleRegion().boundingRect()
    return tall and widget.width() >= needed and (seen.isEmpty() or seen.width() == widget.width())


@pytest.fixture
def small(user):
    user.window.resize(1280, 720)
    QApplication.processEvents()
    assert user.window.size().toTuple() == (1280, 720)
    return user


def test_a_shortcut_brings_its_panel_forward_and_then_closes_it(user):
    assert in_view(user) == {"layers", "plots", "inspector"}
    user.press("Ctrl+5", "Ctrl+7", "Ctrl+1")
    assert in_view(user) == {"training", "problems"}
    user.press("Ctrl+7", "Ctrl+1")
    assert in_view(user) == {"layers", "plots", "training"}


def test_the_layout_is_remembered_and_can_be_reset(launch, stored):
    user = launch(preferences=stored())
    window, usual = user.window, user.window.canvas.size()
    window.addDockWidget(LEFT, window.docks[window.code])
    window.docks[window.costs].setFloating(True)
    user.return_to_window()
    user.press("Ctrl+2")
    window.close()

    user = launch(preferences=stored())
    window = user.window
    assert window.dockWidgetArea(window.docks[window.code]) == LEFT
    assert in_view(user) == {"layers", "code", "inspector", "costs"}
    command(user, "reset layout")
    user.wait_until(lambda: in_view(user) == {"layers", "plots", "inspector"})
    assert window.dockWidgetArea(window.docks[window.code]) == RIGHT
    user.wait_until(lambda: window.canvas.size() == usual)


def test_a_damaged_layout_gives_the_usual_one(launch, stored):
    stored().set("window/layout", "AAAA/wAAAAD9 größe")
    assert in_view(launch(preferences=stored())) == {"layers", "plots", "inspector"}


def test_a_window_without_a_store_leaves_no_settings(launch):
    user = launch()
    user.press("Ctrl+1")
    user.window.close()
    assert "layers" in in_view(launch())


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


def test_long_parameter_names_take_the_room_of_their_shapes(small):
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
    documents = [network(*[kind()] * bool(kind.inputs)) for kind in L.PALETTE]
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
