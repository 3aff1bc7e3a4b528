"""What the ways of giving the network one sample have in common."""

from PySide6.QtCore import Signal

from playground.model.plan import Plan
from playground.training.views import Answer, Query
from playground.ui.output.answer import answer_bars, waiting_bars
from playground.ui.output.bars import Bars
from playground.ui.output.parts import Notes, Section
from playground.ui.theme import Theme


class Trial(Section):
    """Makes a `query`, and shows its answer. A subclass lays out `bars` and `notes`."""

    query_changed = Signal()

    def __init__(self, title: str, theme: Theme) -> None:
        super().__init__(title, theme)
        self.query: Query | None = None
        self.bars = Bars("Prediction", theme)
        self.notes = Notes()

    def ask(self, query: Query | None) -> None:
        if query != self.query:
            self.query = query
            self.query_changed.emit()

    def show_answer(self, plan: Plan, answer: Answer | None) -> None:
        # A frame that was under way may still answer a query that has been taken back.
        answer = answer if self.query else None
        bars = answer_bars(answer) if answer else []
        self.bars.show_bars(bars or waiting_bars(_expected(plan)))
        if self.query and plan.program is None:
            self.notes.show_notes(["The network is not finished, so it cannot answer."])
        else:
            self.notes.show_notes(answer.notes if answer else ())


def targets(plan: Plan) -> tuple[str, ...]:
    """The names of the numbers that are predicted, if they have any."""
    return () if reconstructs(plan) else tuple(each.name for each in plan.data.quantities)


def reconstructs(plan: Plan) -> bool:
    return plan.program is not None and plan.program.reconstructs


def _expected(plan: Plan) -> tuple[str, ...]:
    return plan.data.classes if plan.classifies else targets(plan)
