"""The Problems panel: what is wrong with the network, each with its repair if one is obvious."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QWidget

from playground.app.editor import Editor
from playground.model.planning.plan import Problem
from playground.text import format_count
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import STRETCH, add_items, hbox, vbox
from playground.ui.widgets.visibility import RefreshWhenVisible

_MAX_LISTED = 20


class ProblemCard(QFrame):
    """One problem, with buttons to repair it and to select its node.

    `beside_node` is for the inspector, which is narrow and already shows the node.
    """

    def __init__(self, editor: Editor, theme: Theme, *, beside_node: bool) -> None:
        super().__init__()
        self._editor, self._beside_node = editor, beside_node
        self._problem = Problem((), "")
        self.setProperty("role", "card")
        self.severity, self.message = Label(), Label(wrap=True)
        self.severity.setMinimumWidth(self.fontMetrics().horizontalAdvance("Warning") + 2)
        self.reveal = make_button("Show", "", self._reveal)
        self.repair = make_button("", "", self._repair, "repair")
        message = self.message, 0 if beside_node else 1
        items = self.severity, message, hbox(self.repair, self.reveal, STRETCH)
        margins = theme.margin - 2, theme.gap, theme.margin - 2, theme.gap
        make_layout = vbox if beside_node else hbox
        make_layout(*items, parent=self, margins=margins, spacing=theme.gap)
        self.severity.setVisible(not beside_node)

    def show_problem(self, problem: Problem) -> None:
        self._problem = problem
        role = "error" if problem.blocking else "warning"
        self.severity.setText(role.capitalize())
        (self.message if self._beside_node else self.severity).set_role(role)
        self.message.setText(problem.message)
        self.reveal.setVisible(bool(problem.path) and not self._beside_node)
        self.reveal.setAccessibleDescription(problem.message)
        label = problem.repair.label if problem.repair else "Repair"
        self.repair.setText(label.replace("&", "&&"))
        self.repair.setVisible(problem.repair is not None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._reveal()

    def _reveal(self) -> None:
        if self._problem.path:
            self._editor.reveal(self._problem.path)

    def _repair(self) -> None:
        if self._problem.repair:
            self._editor.repair(self._problem.repair)


class ProblemList(QWidget):
    """A column of problem cards. They are reused, so that none is deleted during its own click."""

    def __init__(self, editor: Editor, theme: Theme, *, beside_node: bool = False) -> None:
        super().__init__()
        self._make_card = partial(ProblemCard, editor, theme, beside_node=beside_node)
        self._cards: list[ProblemCard] = []
        self.overflow = Label(role="muted")
        self._column = vbox(self.overflow, parent=self, spacing=4)

    def show_problems(self, problems: Sequence[Problem]) -> None:
        listed = sorted(problems, key=lambda problem: not problem.blocking)[:_MAX_LISTED]
        while len(self._cards) < len(listed):
            card = self._make_card()
            self._column.insertWidget(len(self._cards), card)
            self._cards.append(card)
        for index, card in enumerate(self._cards):
            if index < len(listed):
                card.show_problem(listed[index])
            card.setVisible(index < len(listed))
        self.overflow.setText(f"And {format_count(len(problems) - len(listed), 'more problem')}.")
        self.overflow.setVisible(len(problems) > len(listed))
        self.setVisible(bool(problems))


class ProblemsPanel(SidePage):
    """Lists the plan's errors and warnings, errors first."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__("Problems", theme)
        self._editor = editor
        self.list = ProblemList(editor, theme)
        self.all_clear = Label("No problems. The network is ready to train.", "muted")
        add_items(self.column, self.list, self.all_clear, STRETCH)
        RefreshWhenVisible(self, self._refresh, editor.changed)

    def _refresh(self) -> None:
        self.list.show_problems(self._editor.plan.problems)
        self.all_clear.setVisible(not self._editor.plan.problems)
