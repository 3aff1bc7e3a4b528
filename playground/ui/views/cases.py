"""Test samples, each with its truth and the network's answer."""

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.answers import Columns
from playground.probes.base import Probe
from playground.probes.results import Case, Confused, FirstCases, Gallery, Mistakes
from playground.training import prediction
from playground.ui.context import Context
from playground.ui.plots.axes import LINE, Align, write
from playground.ui.plots.key import Meaning
from playground.ui.text import counted, number
from playground.ui.views import portraits
from playground.ui.views.confusion import ConfusionView
from playground.ui.views.portraits import visible
from playground.ui.views.view import View

_PICTURE, _CARD, _GAP = 46, 70, 5


class _Cases(View[Gallery]):
    """Pictures are laid out as cards, and anything else as rows."""

    @property
    def _pictorial(self) -> bool:
        return len(self.context.plan.data.input_shape) == 3

    @property
    def _reconstructs(self) -> bool:
        plan = self.context.plan
        return bool(plan.program and plan.program.reconstructs and not plan.classifies)

    def _cell(self) -> QSizeF:
        plan = self.context.plan
        if self._pictorial:
            return QSizeF(
                _CARD, _PICTURE + _GAP + (_PICTURE + 2 if self._reconstructs else 2 * LINE)
            )
        lines = 3 if plan.classifies and (plan.data.target_shape or plan.data.tokens) else 2
        return QSizeF(self.room.width(), lines * LINE + _GAP)

    def boxes(self) -> list[QRectF]:
        room, cell = self.room, self._cell()
        across = max(1, int(room.width() / cell.width()))
        down, width = max(1, int(room.height() / cell.height())), room.width() / across
        return [
            QRectF(column * width, row * cell.height(), width, cell.height())
            for row in range(down)
            for column in range(across)
        ]

    def scale(self, answer: Gallery) -> Meaning:
        shown = min(len(answer.cases), len(self.boxes()))
        return f"{shown} of {answer.total:,}" if shown < answer.total else counted(shown, "sample")

    def paint(self, painter: QPainter, answer: Gallery) -> None:
        if not answer.cases:
            write(painter, self.room, "There are none.", self.theme.muted)
        for case, box in zip(answer.cases, self.boxes(), strict=False):
            if case.index == self.focus.pick:
                painter.fillRect(box, QColor(self.theme.selection))
            inner = box.adjusted(3, 3, -3, -2)
            if case.portrait.image is not None:
                self._paint_card(painter, inner, case)
            elif len(case.truth) > 1 and case.classified:
                self._paint_sequence(painter, inner, case)
            else:
                self._paint_row(painter, inner, case)

    def _colour(self, case: Case, right: bool) -> str:
        return self.theme.text if right or not case.classified else self.theme.error

    def _paint_card(self, painter: QPainter, box: QRectF, case: Case) -> None:
        picture = QRectF(box.left(), box.top(), box.width(), _PICTURE)
        portraits.draw(painter, picture, case.portrait, self.theme)
        if case.reconstruction:
            below = picture.translated(0, _PICTURE + 2)
            portraits.draw(painter, below, case.reconstruction, self.theme)
            return
        line = QRectF(box.left(), picture.bottom(), box.width(), LINE)
        write(painter, line, ", ".join(case.truth), self.theme.muted)
        colour = self._colour(case, case.truth == case.answer)
        write(painter, line.translated(0, LINE - 1), ", ".join(case.answer), colour)

    def _paint_row(self, painter: QPainter, box: QRectF, case: Case) -> None:
        line = QRectF(box.left(), box.top(), box.width(), LINE)
        portraits.draw(painter, line, case.portrait, self.theme)
        if case.reconstruction:
            portraits.draw(painter, line.translated(0, LINE), case.reconstruction, self.theme)
        else:
            wrong = case.classified and case.truth != case.answer
            colour = self.theme.error if wrong else self.theme.muted
            write(painter, line.translated(0, LINE), _verdict(case), colour, Align.AlignLeft)

    def _paint_sequence(self, painter: QPainter, box: QRectF, case: Case) -> None:
        """Wrong answers are underlined as well as red. A long sequence loses its start."""
        theme, metrics = self.theme, painter.fontMetrics()
        rows = {"input": case.portrait.words, "true": case.truth, "answer": case.answer}
        pitch = max(metrics.horizontalAdvance(visible(x)) for row in rows.values() for x in row) + 3
        margin = metrics.horizontalAdvance("answer…") + _GAP
        first = max(0, len(case.truth) - int((box.width() - margin) / pitch))
        for line, (name, words) in enumerate(rows.items()):
            cell = QRectF(box.left(), box.top() + line * (LINE - 1), margin, LINE)
            write(painter, cell, name + "…" * bool(first), theme.muted, Align.AlignLeft)
            for at in range(first, len(words)):
                place = QRectF(cell.right() + (at - first) * pitch, cell.top(), pitch, LINE)
                right = words is not case.answer or words[at] == case.truth[at]
                write(painter, place, visible(words[at]), self._colour(case, right))
                if not right:
                    painter.drawLine(place.bottomLeft(), place.bottomRight() - QPointF(2, 0))

    def _case_at(self, answer: Gallery, point: QPointF) -> Case | None:
        pairs = zip(answer.cases, self.boxes(), strict=False)
        return next((case for case, box in pairs if box.contains(point)), None)

    def describe(self, answer: Gallery, point: QPointF) -> str | None:
        if (case := self._case_at(answer, point)) is None:
            return None
        figure = f"an error of {number(case.figure)} standard deviations"
        if case.classified:
            figure = f"{case.figure:.2%} for the truth"
        verdict = f" {_verdict(case)};" if len(case.truth) == 1 else ""
        return f"Test sample {case.index}:{verdict} {figure}."

    def click(self, answer: Gallery, point: QPointF, *, double: bool) -> None:
        if case := self._case_at(answer, point):
            self.focus.follow(case.index)

    def numbers(self, answer: Gallery) -> Columns:
        cases = answer.cases
        figure = "probability of the truth" if cases and cases[0].classified else "error"
        return {
            "sample": [case.index for case in cases],
            "true": [" ".join(case.truth) for case in cases],
            "predicted": [" ".join(case.answer) for case in cases],
            figure: [case.figure for case in cases],
        }


def _verdict(case: Case) -> str:
    return visible(f"is {', '.join(case.truth)}, predicted {', '.join(case.answer)}")


class MistakesView(_Cases):
    title = "Worst mistakes"
    help = "Test samples, each with the truth and then the answer. Click one to follow it."
    sampled = True

    def __init__(self, context: Context, matrix: ConfusionView) -> None:
        self._matrix = matrix
        super().__init__(context, matrix.chosen)

    @property
    def _wanted(self) -> tuple[int, int] | None:
        plan, cell = self.context.plan, self._matrix.cell
        names = prediction.class_names(plan) if plan.program and plan.classifies else ()
        return cell if cell and max(cell) < len(names) else None

    def ask(self) -> Probe[Gallery]:
        count = len(self.boxes())
        return Confused(*self._wanted, count) if self._wanted else Mistakes(count)

    def heading(self) -> str:
        if self._wanted is None:
            return self.title
        truth, choice = (prediction.class_names(self.context.plan)[at] for at in self._wanted)
        return visible(f"{truth} taken for {choice}")


class ExamplesView(_Cases):
    title = "Predicted sequences"
    help = (
        "The first test samples, each above what the network makes of it. Click one to follow it."
    )

    def ask(self) -> FirstCases:
        return FirstCases(len(self.boxes()))

    def heading(self) -> str:
        return "Reconstructions" if self._reconstructs else self.title
