"""Test samples, each with its truth and the network's answer."""

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes.base import Probe
from playground.probes.results import (
    ConfusionCellProbe,
    FirstSamplesProbe,
    MistakesProbe,
    SampleResult,
    SampleResults,
)
from playground.training import prediction
from playground.ui.plots import input_preview
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.plots.input_preview import show_newlines
from playground.ui.plots.key import KeyContent
from playground.ui.views.base import ProbeView
from playground.ui.views.confusion import ConfusionView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_count, format_number

_IMAGE_HEIGHT, _CARD_WIDTH, _GAP = 46, 70, 5


class _PredictionsView(ProbeView[SampleResults]):
    """Pictures are laid out as cards, and anything else as rows."""

    @property
    def _has_images(self) -> bool:
        return len(self.context.plan.data.input_shape) == 3

    @property
    def _reconstructs(self) -> bool:
        plan = self.context.plan
        return bool(plan.program and plan.program.reconstructs and not plan.is_classification)

    def _cell_size(self) -> QSizeF:
        plan = self.context.plan
        if self._has_images:
            return QSizeF(
                _CARD_WIDTH,
                _IMAGE_HEIGHT
                + _GAP
                + (_IMAGE_HEIGHT + 2 if self._reconstructs else 2 * LINE_HEIGHT),
            )
        lines = 3 if plan.is_classification and (plan.data.target_shape or plan.data.tokens) else 2
        return QSizeF(self.plot_rect.width(), lines * LINE_HEIGHT + _GAP)

    def sample_rects(self) -> list[QRectF]:
        room, cell = self.plot_rect, self._cell_size()
        across = max(1, int(room.width() / cell.width()))
        down, width = max(1, int(room.height() / cell.height())), room.width() / across
        return [
            QRectF(column * width, row * cell.height(), width, cell.height())
            for row in range(down)
            for column in range(across)
        ]

    def key_content(self, answer: SampleResults) -> KeyContent:
        shown = min(len(answer.samples), len(self.sample_rects()))
        return (
            f"{shown} of {answer.total:,}"
            if shown < answer.total
            else format_count(shown, "sample")
        )

    def paint(self, painter: QPainter, answer: SampleResults) -> None:
        if not answer.samples:
            draw_text(painter, self.plot_rect, "There are none.", self.theme.muted)
        for case, box in zip(answer.samples, self.sample_rects(), strict=False):
            if case.index == self.focus.pick:
                painter.fillRect(box, QColor(self.theme.selection))
            inner = box.adjusted(3, 3, -3, -2)
            if case.preview.image is not None:
                self._paint_card(painter, inner, case)
            elif len(case.actual) > 1 and case.is_classification:
                self._paint_sequence(painter, inner, case)
            else:
                self._paint_row(painter, inner, case)

    def _colour(self, case: SampleResult, right: bool) -> str:
        return self.theme.text if right or not case.is_classification else self.theme.error

    def _paint_card(self, painter: QPainter, box: QRectF, case: SampleResult) -> None:
        picture = QRectF(box.left(), box.top(), box.width(), _IMAGE_HEIGHT)
        input_preview.draw_input(painter, picture, case.preview, self.theme)
        if case.reconstruction:
            below = picture.translated(0, _IMAGE_HEIGHT + 2)
            input_preview.draw_input(painter, below, case.reconstruction, self.theme)
            return
        line = QRectF(box.left(), picture.bottom(), box.width(), LINE_HEIGHT)
        draw_text(painter, line, ", ".join(case.actual), self.theme.muted)
        colour = self._colour(case, case.actual == case.predicted)
        draw_text(painter, line.translated(0, LINE_HEIGHT - 1), ", ".join(case.predicted), colour)

    def _paint_row(self, painter: QPainter, box: QRectF, case: SampleResult) -> None:
        line = QRectF(box.left(), box.top(), box.width(), LINE_HEIGHT)
        input_preview.draw_input(painter, line, case.preview, self.theme)
        if case.reconstruction:
            input_preview.draw_input(
                painter, line.translated(0, LINE_HEIGHT), case.reconstruction, self.theme
            )
        else:
            wrong = case.is_classification and case.actual != case.predicted
            colour = self.theme.error if wrong else self.theme.muted
            draw_text(
                painter,
                line.translated(0, LINE_HEIGHT),
                _describe_prediction(case),
                colour,
                Align.AlignLeft,
            )

    def _paint_sequence(self, painter: QPainter, box: QRectF, case: SampleResult) -> None:
        """Wrong answers are underlined as well as red. A long sequence loses its start."""
        theme, metrics = self.theme, painter.fontMetrics()
        rows = {"input": case.preview.tokens, "true": case.actual, "answer": case.predicted}
        pitch = (
            max(metrics.horizontalAdvance(show_newlines(x)) for row in rows.values() for x in row)
            + 3
        )
        margin = metrics.horizontalAdvance("answer…") + _GAP
        first = max(0, len(case.actual) - int((box.width() - margin) / pitch))
        for line, (name, words) in enumerate(rows.items()):
            cell = QRectF(box.left(), box.top() + line * (LINE_HEIGHT - 1), margin, LINE_HEIGHT)
            draw_text(painter, cell, name + "…" * bool(first), theme.muted, Align.AlignLeft)
            for at in range(first, len(words)):
                place = QRectF(cell.right() + (at - first) * pitch, cell.top(), pitch, LINE_HEIGHT)
                right = words is not case.predicted or words[at] == case.actual[at]
                draw_text(painter, place, show_newlines(words[at]), self._colour(case, right))
                if not right:
                    painter.drawLine(place.bottomLeft(), place.bottomRight() - QPointF(2, 0))

    def _case_at(self, answer: SampleResults, point: QPointF) -> SampleResult | None:
        pairs = zip(answer.samples, self.sample_rects(), strict=False)
        return next((case for case, box in pairs if box.contains(point)), None)

    def describe(self, answer: SampleResults, point: QPointF) -> str | None:
        if (case := self._case_at(answer, point)) is None:
            return None
        figure = f"an error of {format_number(case.score)} standard deviations"
        if case.is_classification:
            figure = f"{case.score:.2%} for the truth"
        verdict = f" {_describe_prediction(case)};" if len(case.actual) == 1 else ""
        return f"Test sample {case.index}:{verdict} {figure}."

    def click(self, answer: SampleResults, point: QPointF, *, double: bool) -> None:
        if case := self._case_at(answer, point):
            self.focus.follow_sample(case.index)

    def csv_columns(self, answer: SampleResults) -> Columns:
        cases = answer.samples
        figure = "probability of the truth" if cases and cases[0].is_classification else "error"
        return {
            "sample": [case.index for case in cases],
            "true": [" ".join(case.actual) for case in cases],
            "predicted": [" ".join(case.predicted) for case in cases],
            figure: [case.score for case in cases],
        }


def _describe_prediction(case: SampleResult) -> str:
    return show_newlines(f"is {', '.join(case.actual)}, predicted {', '.join(case.predicted)}")


class MistakesView(_PredictionsView):
    title = "Worst mistakes"
    help = "Test samples, each with the truth and then the answer. Click one to follow it."
    uses_test_subset = True

    def __init__(self, context: ViewContext, matrix: ConfusionView) -> None:
        self._matrix = matrix
        super().__init__(context, matrix.cell_selected)

    @property
    def _selected_cell(self) -> tuple[int, int] | None:
        plan, cell = self.context.plan, self._matrix.cell
        names = prediction.class_names(plan) if plan.program and plan.is_classification else ()
        return cell if cell and max(cell) < len(names) else None

    def make_probe(self) -> Probe[SampleResults]:
        count = len(self.sample_rects())
        return (
            ConfusionCellProbe(*self._selected_cell, count)
            if self._selected_cell
            else MistakesProbe(count)
        )

    def heading(self) -> str:
        if self._selected_cell is None:
            return self.title
        truth, choice = (
            prediction.class_names(self.context.plan)[at] for at in self._selected_cell
        )
        return show_newlines(f"{truth} taken for {choice}")


class ExamplesView(_PredictionsView):
    title = "Predicted sequences"
    help = (
        "The first test samples, each above what the network makes of it. Click one to follow it."
    )

    def make_probe(self) -> FirstSamplesProbe:
        return FirstSamplesProbe(len(self.sample_rects()))

    def heading(self) -> str:
        return "Reconstructions" if self._reconstructs else self.title
