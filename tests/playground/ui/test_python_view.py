import subprocess
import sys

import pytest
from PySide6.QtWidgets import QApplication

from playground.ui.theme.schemes import DARK, LIGHT, Theme
from playground.ui.widgets.python_view import PythonView

SOURCE = '''\
def f(x):
    """First line.

    return 1 # not code
    """
    text = \'\'\'if
    else\'\'\' + "#" if x in y else 2.5e-3  # a """ comment
    name = "🙂" or bn2
'''


def colour_of(view, text):
    """The one colour that all of the first occurrence of `text` has, or None if it has none."""
    cursor = view.document().find(text)
    start = cursor.selectionStart() - cursor.block().position()
    colours = {
        index: span.format.foreground().color().name()
        for span in cursor.block().layout().formats()
        for index in range(span.start, span.start + span.length)
    }
    (colour,) = {colours.get(index) for index in range(start, start + len(text))}
    return colour


@pytest.fixture
def shown(themed, qtbot):
    view = PythonView(theme := Theme(DARK))
    qtbot.addWidget(view)
    view.setPlainText(SOURCE)
    view.show()
    QApplication.processEvents()
    return view, theme


@pytest.mark.parametrize("scheme", [DARK, LIGHT], ids=["dark", "light"])
def test_python_is_highlighted_in_the_themes_colours_across_multi_line_strings(shown, scheme):
    view, theme = shown
    theme.set_scheme(scheme)
    expected = {
        "def": scheme.accent,
        "return 1 # not code": scheme.good,
        "text": None,
        "else'''": scheme.good,
        '"#"': scheme.good,
        "2.5e-3": scheme.warning,
        '# a """ comment': scheme.muted,
        "name": None,
        "or": scheme.accent,
        "bn2": None,
    }
    assert {text: colour_of(view, text) for text in expected} == expected


def test_pygments_is_imported_only_when_there_is_code_to_show():
    script = """
import sys
from PySide6.QtWidgets import QApplication
import playground.ui.shell.window
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.python_view import PythonView
application = QApplication([])
view = PythonView(Theme())
view.show()
application.processEvents()
assert "pygments" not in sys.modules
view.setPlainText("pass")
assert "pygments" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
