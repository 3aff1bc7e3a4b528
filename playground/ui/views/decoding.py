"""Greedy decoding: the token chosen at each step, with its rivals and the right answer."""

from itertools import pairwise
from math import isfinite

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QLineEdit

from playground.data.readers.predictions import Columns
from playground.errors import UserError
from playground.probes import decoding
from playground.probes.decoding import Decoding, DecodingProbe, DecodingStep
from playground.text import format_count
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text, text_width
from playground.ui.plots.input_preview import draw_input, show_newlines
from playground.ui.plots.key import KeyContent
from playground.ui.theme.colours import with_alpha
from playground.ui.views.base import ProbeView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label, with_accessible_name

_ROW_HEIGHT, _STEP_WIDTH, _TOKEN_WIDTH, _PICTURE_HEIGHT = 21, 30, 50, 56


class DecodingView(ProbeView[Decoding]):
    """Shows a row for each step of decoding the followed sample, or a typed sequence."""

    title = "Greedy decoding"
    help = "Each step takes the likeliest token, and reads those that it took before."

    def __init__(self, context: ViewContext) -> None:
        self.entry = with_accessible_name(QLineEdit(), "Sequence to decode")
        self.problem = Label(role="warning", wrap=True)
        super().__init__(context, self.entry.textChanged)
        self.entry.setClearButtonEnabled(True)
        self.add_row(self.entry)
        self.add_row(self.problem)
        context.editor.loaded.connect(self.entry.clear)

    def make_probe(self) -> DecodingProbe:
        """Ask for the typed sequence. Until that is a whole input, the test sample stays."""
        plan, typed, problem = self.context.plan, tuple[int, ...](), ""
        can_type = decoding.takes_typed_tokens(plan)
        if can_type and self.entry.text():
            try:
                typed = decoding.parse_tokens(plan.data, self.entry.text())
            except UserError as error:
                problem = str(error)
        self.entry.setVisible(can_type)
        count = format_count(plan.data.input_shape[0], "token")
        self.entry.setPlaceholderText(f"Type {count} of your own")
        self.problem.set_text_or_hide(problem)
        return DecodingProbe(self.focus.sample, typed)

    def refresh(self) -> None:
        if result := self.result:
            self.surface.setMinimumHeight(round(self.row_rect(result, len(result.steps)).top()))
        super().refresh()

    def key_content(self, result: Decoding) -> KeyContent:
        if not all(isfinite(step.candidates[0][1]) for step in result.steps):
            return "not finite"
        if result.steps[0].target is None:
            return "the answer is not known"
        mistakes = sum(step.is_wrong for step in result.steps)
        return format_count(mistakes, "mistake") if mistakes else "no mistakes"

    def row_rect(self, result: Decoding, step: int) -> QRectF:
        top = (_ROW_HEIGHT if result.preview.text else _PICTURE_HEIGHT) + LINE_HEIGHT + 2
        return QRectF(0, top + step * _ROW_HEIGHT, self.plot_rect.width(), _ROW_HEIGHT - 2)

    def paint(self, painter: QPainter, result: Decoding) -> None:
        theme, titles = self.theme, self.row_rect(result, -1).adjusted(0, 4, 0, 0)
        name = "Typed:" if result.index is None else f"Test sample {result.index}:"
        box = QRectF(0, 0, self.plot_rect.width(), titles.top())
        draw_text(painter, box, name, theme.muted, Align.AlignLeft)
        box.setLeft(text_width(painter, name) + theme.gap)
        for cell, title in zip(
            _cells(titles), ("step", "chosen", "probabilities", "answer"), strict=True
        ):
            draw_text(painter, cell, title, theme.muted)
        painter.setFont(theme.font(theme.body))
        draw_input(painter, box, result.preview, theme)
        for index, step in enumerate(result.steps):
            self._paint_step(painter, self.row_rect(result, index), index, step)

    def _paint_step(self, painter: QPainter, row: QRectF, index: int, step: DecodingStep) -> None:
        theme, (number, chosen, track, answer) = self.theme, _cells(row)
        token = show_newlines(step.candidates[0][0])
        colour = theme.error if step.is_wrong else theme.text
        painter.setFont(theme.font(theme.body, bold=True))
        draw_text(painter, chosen, f"{token} ✗" if step.is_wrong else token, colour)
        painter.setFont(theme.font(theme.body))
        draw_text(painter, answer, show_newlines(step.target or "?"), theme.text)
        painter.setFont(theme.font(theme.small))
        draw_text(painter, number, str(index), theme.muted)
        painter.fillRect(track, with_alpha(theme.canvas, 1))
        left = track.left()
        for rank, (token, probability) in enumerate(step.candidates):
            if not isfinite(probability):
                draw_text(painter, track, "not a number", theme.non_finite)
                break
            bar = QRectF(left, track.top(), probability * track.width(), track.height())
            fill = theme.wire if rank else theme.error if step.is_wrong else theme.accent
            painter.fillRect(bar.adjusted(0, 0, -min(1, bar.width()), 0), with_alpha(fill, 0.4))
            labels = f"{show_newlines(token)}: {probability:.0%}", show_newlines(token), ""
            label = next((x for x in labels if text_width(painter, x) + 3 < bar.width()), "")
            draw_text(painter, bar, label, theme.text)
            left = bar.right()

    def describe(self, result: Decoding, point: QPointF) -> str | None:
        for index, step in enumerate(result.steps):
            if self.row_rect(result, index).contains(point):
                shares = (f"{token!r} {probability:.1%}" for token, probability in step.candidates)
                return f"Step {index}: {', '.join(shares)}."
        return None

    def csv_columns(self, result: Decoding) -> Columns:
        chosen, probabilities = zip(*(step.candidates[0] for step in result.steps), strict=True)
        answers = [step.target or "" for step in result.steps]
        steps = list(range(len(chosen)))
        return {"step": steps, "chosen": chosen, "probability": probabilities, "answer": answers}


def _cells(row: QRectF) -> list[QRectF]:
    """Divide a row into the step, the chosen token, the probabilities and the answer."""
    edges = 0, _STEP_WIDTH, _STEP_WIDTH + _TOKEN_WIDTH, row.width() - _TOKEN_WIDTH, row.width()
    return [QRectF(a, row.top(), b - a, row.height()) for a, b in pairwise(edges)]
