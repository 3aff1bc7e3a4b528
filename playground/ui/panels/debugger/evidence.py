"""The picture beside an explanation: a receptive field, or the samples that contributed most."""

import numpy as np
from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen

from playground.explain.derivation import Derivation, ReceptiveField
from playground.explain.subjects import element_of
from playground.ui.plots import input_preview
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.plots.cells import CellGrid
from playground.ui.plots.hover import HoverWidget
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_plain

_WIDTH, _ROW_HEIGHT = 230, 2 * LINE_HEIGHT + 4
_DIMMED_OPACITY = 0.4


class EvidenceView(HoverWidget):
    """Draws a derivation's receptive field or its top samples. A click explains one of them."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, self._theme = context, context.theme
        self._derivation = Derivation()
        self.setFixedWidth(_WIDTH)
        self.setFont(self._theme.font(self._theme.small))
        self.clicked.connect(self._on_click)
        self.hide()

    def show_derivation(self, derivation: Derivation) -> None:
        self._derivation = derivation
        self.setVisible(bool(derivation.receptive_field or derivation.contributions))
        self.update()

    def _cells(self, field: ReceptiveField) -> CellGrid:
        rows, columns = field.image.index.shape
        bounds = QRectF(self.rect()).adjusted(1, LINE_HEIGHT + 2, -1, -1)
        area = input_preview.fit_rect(QSizeF(columns, rows), bounds)
        return CellGrid(field.image, area, self.devicePixelRatioF())

    def paintEvent(self, event: QPaintEvent) -> None:
        top, muted = QRectF(0, 0, self.width(), LINE_HEIGHT), self._theme.muted
        with QPainter(self) as painter:
            if field := self._derivation.receptive_field:
                draw_text(painter, top, f"Receptive field in {field.title}", muted)
                self._paint_field(painter, field)
            else:
                draw_text(painter, top, "The samples that contributed most", muted, Align.AlignLeft)
                self._paint_samples(painter)

    def _paint_samples(self, painter: QPainter) -> None:
        theme, left = self._theme, Align.AlignLeft
        for index, sample in enumerate(self._derivation.contributions):
            box = QRectF(0, LINE_HEIGHT + index * _ROW_HEIGHT, self.width(), LINE_HEIGHT)
            if sample.thumbnail.image is not None:
                image_box = QRectF(0, box.top(), _ROW_HEIGHT, _ROW_HEIGHT - 2)
                input_preview.draw_input(painter, image_box, sample.thumbnail, theme)
                box.setLeft(_ROW_HEIGHT + 4)
            draw_text(painter, box.adjusted(0, 0, -64, 0), sample.label, theme.accent, left)
            draw_text(painter, box, format_plain(sample.value, 3), theme.text, Align.AlignRight)
            text = input_preview.show_newlines(sample.thumbnail.text)
            draw_text(painter, box.translated(0, LINE_HEIGHT), text, theme.muted, left)

    def _paint_field(self, painter: QPainter, field: ReceptiveField) -> None:
        cells, theme = self._cells(field), self._theme
        highlighted = np.argwhere(np.isin(field.image.index, field.highlighted))
        boxes = [cells.cell_rect((row, column)) for row, column in highlighted]
        painter.setOpacity(_DIMMED_OPACITY)
        cells.draw(painter, theme)
        painter.setOpacity(1)
        image, bounds = cells.image(theme), QRectF()
        for box in boxes:
            painter.setClipRect(box)
            painter.drawImage(cells.area, image)
            bounds |= box
        painter.setClipping(False)
        painter.setPen(QPen(QColor(theme.text), 1.5))
        painter.drawRect(bounds)

    def _on_click(self) -> None:
        field, samples = self._derivation.receptive_field, self._derivation.contributions
        if (point := self.pointer) is None:
            return
        if field and (element := self._cells(field).element_at(point, field.image.shape)):
            self._context.focus.explain(element_of(field.subject, element[0]))
        elif 0 <= (row := int((point.y() - LINE_HEIGHT) // _ROW_HEIGHT)) < len(samples):
            self._context.focus.explain(samples[row].link)
