"""Views of individual test samples, each with its target and the network's prediction."""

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
    """Lays test samples out: images as a grid of cards, and other inputs as rows."""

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
        area, cell = self.plot_rect, self._cell_size()
        columns = max(1, int(area.width() / cell.width()))
        rows, width = max(1, int(area.height() / cell.height())), area.width() / columns
        return [
            QRectF(column * width, row * cell.height(), width, cell.height())
            for row in range(rows)
            for column in range(columns)
        ]

    def key_content(self, result: SampleResults) -> KeyContent:
        shown = min(len(result.samples), len(self.sample_rects()))
        return (
            f"{shown} of {result.total:,}"
            if shown < result.total
            else format_count(shown, "sample")
        )

    def paint(self, painter: QPainter, result: SampleResults) -> None:
        if not result.samples:
            draw_text(painter, self.plot_rect, "There are none.", self.theme.muted)
        for case, box in zip(result.samples, self.sample_rects(), strict=False):
            if case.index == self.focus.pick:
                painter.fillRect(box, QColor(self.theme.selection))
            inner = box.adjusted(3, 3, -3, -2)
            if case.preview.image is not None:
                self._paint_card(painter, inner, case)
            elif len(case.actual) > 1 and case.is_classification:
                self._paint_sequence(painter, inner, case)
            else:
                self._paint_row(painter, inner, case)

    def _colour(self, case: SampleResult, is_correct: bool) -> str:
        return self.theme.text if is_correct or not case.is_classification else self.theme.error

    def _paint_card(self, painter: QPainter, box: QRectF, case: SampleResult) -> None:
        image_rect = QRectF(box.left(), box.top(), box.width(), _IMAGE_HEIGHT)
        input_preview.draw_input(painter, image_rect, case.preview, self.theme)
        if case.reconstruction:
            below = image_rect.translated(0, _IMAGE_HEIGHT + 2)
            input_preview.draw_input(painter, below, case.reconstruction, self.theme)
            return
        line = QRectF(box.left(), image_rect.bottom(), box.width(), LINE_HEIGHT)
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
            is_wrong = case.is_classification and case.actual != case.predicted
            colour = self.theme.error if is_wrong else self.theme.muted
            draw_text(
                painter,
                line.translated(0, LINE_HEIGHT),
                _describe_prediction(case),
                colour,
                Align.AlignLeft,
            )

    def _paint_sequence(self, painter: QPainter, box: QRectF, case: SampleResult) -> None:
        """Draw input, target and prediction. Wrong tokens are red and underlined.

        A sequence that is too long is cut at its start.
        """
        theme, metrics = self.theme, painter.fontMetrics()
        rows = {"input": case.preview.tokens, "true": case.actual, "answer": case.predicted}
        spacing = (
            max(
                metrics.horizontalAdvance(show_newlines(token))
                for row in rows.values()
                for token in row
            )
            + 3
        )
        margin = metrics.horizontalAdvance("answer…") + _GAP
        first = max(0, len(case.actual) - int((box.width() - margin) / spacing))
        for line, (name, tokens) in enumerate(rows.items()):
            cell = QRectF(box.left(), box.top() + line * (LINE_HEIGHT - 1), margin, LINE_HEIGHT)
            draw_text(painter, cell, name + "…" * bool(first), theme.muted, Align.AlignLeft)
            for index in range(first, len(tokens)):
                token_rect = QRectF(
                    cell.right() + (index - first) * spacing, cell.top(), spacing, LINE_HEIGHT
                )
                is_correct = tokens is not case.predicted or tokens[index] == case.actual[index]
                draw_text(
                    painter,
                    token_rect,
                    show_newlines(tokens[index]),
                    self._colour(case, is_correct),
                )
                if not is_correct:
                    painter.drawLine(
                        token_rect.bottomLeft(), token_rect.bottomRight() - QPointF(2, 0)
                    )

    def _case_at(self, result: SampleResults, point: QPointF) -> SampleResult | None:
        pairs = zip(result.samples, self.sample_rects(), strict=False)
        return next((case for case, box in pairs if box.contains(point)), None)

    def describe(self, result: SampleResults, point: QPointF) -> str | None:
        if (case := self._case_at(result, point)) is None:
            return None
        score = f"an error of {format_number(case.score)} standard deviations"
        if case.is_classification:
            score = f"{case.score:.2%} for the truth"
        summary = f" {_describe_prediction(case)};" if len(case.actual) == 1 else ""
        return f"Test sample {case.index}:{summary} {score}."

    def click(self, result: SampleResults, point: QPointF, *, double: bool) -> None:
        if case := self._case_at(result, point):
            self.focus.follow_sample(case.index)

    def csv_columns(self, result: SampleResults) -> Columns:
        cases = result.samples
        score = "probability of the truth" if cases and cases[0].is_classification else "error"
        return {
            "sample": [case.index for case in cases],
            "true": [" ".join(case.actual) for case in cases],
            "predicted": [" ".join(case.predicted) for case in cases],
            score: [case.score for case in cases],
        }


def _describe_prediction(case: SampleResult) -> str:
    return show_newlines(f"is {', '.join(case.actual)}, predicted {', '.join(case.predicted)}")


class MistakesView(_PredictionsView):
    """Shows the worst predictions, or the samples in the selected confusion matrix cell."""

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
        target, predicted = (
            prediction.class_names(self.context.plan)[index] for index in self._selected_cell
        )
        return show_newlines(f"{target} taken for {predicted}")


class ExamplesView(_PredictionsView):
    """Shows the first test samples with their predicted sequences or reconstructions."""

    title = "Predicted sequences"
    help = (
        "The first test samples, each above what the network makes of it. Click one to follow it."
    )

    def make_probe(self) -> FirstSamplesProbe:
        return FirstSamplesProbe(len(self.sample_rects()))

    def heading(self) -> str:
        return "Reconstructions" if self._reconstructs else self.title
