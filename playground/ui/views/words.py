"""The view of which words of a text moved the answer."""

from math import isfinite

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.probes.words import WordEffects, WordEffectsProbe
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_rounded_rect, draw_text, text_width
from playground.ui.plots.input_preview import show_newlines
from playground.ui.plots.key import KeyContent, signed_ramp
from playground.ui.theme.colours import with_alpha
from playground.ui.views.base import ProbeView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_amount, format_number

_ROW_HEIGHT, _PADDING, _GAP = 21, 3, 2
_MAX_ALPHA = 0.6
"""A stronger colour would hide the word on it."""


class WordsView(ProbeView[WordEffects]):
    """Writes the followed text, with each word coloured by what leaving it out would change."""

    title = "Words"

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context)
        self.surface.setFont(self.theme.font(self.theme.compact))

    def make_probe(self) -> WordEffectsProbe:
        return WordEffectsProbe(self.focus.sample_choice)

    def help_text(self) -> str:
        if self.context.plan.is_classification:
            return "Orange words speak for the answer, blue ones against. Dotted ones are unknown."
        return "Orange words raise the answer, and blue ones lower it. Dotted ones are unknown."

    def key_content(self, result: WordEffects) -> KeyContent:
        return signed_ramp(scales.max_abs(result.effects), self.theme, result.effects)

    def word_rects(self, result: WordEffects) -> list[QRectF]:
        """Lay out as many words as fit, in lines, below the line for the answer."""
        area, left, top, rects = self.plot_rect, 0.0, LINE_HEIGHT + 4.0, []
        for word in result.words:
            width = min(area.width(), text_width(self.surface, word) + 2 * _PADDING)
            if left + width > area.width():
                left, top = 0, top + _ROW_HEIGHT
            if top + _ROW_HEIGHT - _GAP > area.height():
                break
            rects.append(QRectF(left, top, width, _ROW_HEIGHT - _GAP))
            left += width + _GAP
        return rects

    def paint(self, painter: QPainter, result: WordEffects) -> None:
        theme, rects, limit = self.theme, self.word_rects(result), scales.max_abs(result.effects)
        subject = "Your text" if result.sample is None else f"Test sample {result.sample}"
        cut = (
            f", {len(rects)} of {result.word_count:,} words"
            if len(rects) < result.word_count
            else ""
        )
        answer = show_newlines(f"{subject}{cut}: {result.answer} {_format(result, result.value)}")
        line = QRectF(0, 0, self.plot_rect.width(), LINE_HEIGHT)
        draw_text(painter, line, answer, theme.muted, Align.AlignLeft)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for index, box in enumerate(rects):
            effect, fill = result.effects[index], with_alpha(theme.non_finite, _MAX_ALPHA)
            if isfinite(effect):
                colour = theme.positive if effect > 0 else theme.negative
                fill = with_alpha(colour, _MAX_ALPHA * abs(effect) / (limit or 1))
            draw_rounded_rect(painter, box, 3, fill)
            draw_text(painter, box, result.words[index], theme.text)
            if not result.is_known[index]:
                painter.setPen(QPen(QColor(theme.text), 1.5, Qt.PenStyle.DotLine))
                under = box.adjusted(_PADDING, 0, -_PADDING, -1.5)
                painter.drawLine(QLineF(under.bottomLeft(), under.bottomRight()))

    def describe(self, result: WordEffects, point: QPointF) -> str | None:
        for index, box in enumerate(self.word_rects(result)):
            if box.contains(point):
                word = f"{result.words[index]!r:.30}" + (
                    "" if result.is_known[index] else " (unknown)"
                )
                effect = format_number(result.effects[index], signed=True)
                unit = " to the log-odds" if result.is_classification else ""
                without = _format(result, result.without[index])
                return f"{word} adds {effect}{unit}. Without it: {without}."
        return None

    def csv_columns(self, result: WordEffects) -> Columns:
        return {
            "word": list(result.words),
            "known": result.is_known.tolist(),
            "effect": result.effects.tolist(),
            "without it": result.without.tolist(),
        }


def _format(result: WordEffects, value: float) -> str:
    return f"{value:.1%}" if result.is_classification else format_amount(value)
