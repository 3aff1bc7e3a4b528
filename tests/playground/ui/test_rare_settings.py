"""What imported models need stays out of a beginner's way, and large values stay whole."""

import numpy as np
from PySide6.QtWidgets import QApplication

from playground import layers as L
from playground.ui.panels.layer_settings import LayerSettings
from playground.ui.widgets.forms import TextField
from tests.playground.documents import classifier
from tests.playground.general_cases import document
from tests.playground.layer_cases import SEQUENCES
from tests.playground.ui.panels import select, start


def test_a_rare_setting_shows_on_request_or_once_it_is_changed(user):
    start(user, classifier(L.Conv2d()))
    select(user, "conv1")
    panel = user.window.findChild(LayerSettings)

    def shown():
        return {
            field.accessibleName()
            for field in panel.fields.findChildren(TextField)
            if field.isVisible()
        }

    assert "Kernel width" not in shown()
    user.click(panel.more_button)
    user.settle()
    user.fill("Kernel width", 5)
    user.click(panel.more_button)
    assert user.window.editor.selected_node.layer == L.Conv2d(kernel_width=5)
    assert "Kernel width" in shown()
    assert "Width stride" not in shown()


def test_many_numbers_are_shown_in_part_and_never_cut_off(user):
    table = L.ConstantTensor.of(np.random.default_rng(0).random((2, 4000)))
    nodes = {"x": L.Input(), "table": table, "product": (L.MatMul(), "x", "table")}
    start(user, document(SEQUENCES, **nodes, fc=L.Linear(2), loss=L.MSELoss("input")))
    select(user, "table")
    user.click(user.field("Values"))
    user.type("1")
    user.press("Return")
    assert user.window.editor.selected_node.layer == table
    user.press("Ctrl+4")
    user.wait_until(lambda: "FixedTensor" in user.window.code.text.toPlainText())
    assert table.numbers not in user.window.code.text.toPlainText()
    user.click(user.window.code.copy)
    assert table.numbers in QApplication.clipboard().text()
