"""The picture beside an explanation: a receptive field, or the samples that counted most."""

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

_WIDTH, _ROW = 230, 2 * LINE_HEIGHT + 4
_DIMMED = 0.6


class EvidenceView(HoverWidget):
    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, self._theme = context, context.theme
        self._account = Derivation()
        self.setFixedWidth(_WIDTH)
        self.setFont(self._theme.font(self._theme.small))
        self.clicked.connect(self._on_click)
        self.hide()

    def show_account(self, account: Derivation) -> None:
        self._account = account
        self.setVisible(bool(account.receptive_field or account.contributions))
        self.update()

    def _cells(self, field: ReceptiveField) -> CellGrid:
        room, (rows, columns) = (
            QRectF(self.rect()).adjusted(1, LINE_HEIGHT + 2, -1, -1),
            field.picture.index.shape,
        )
        return CellGrid(
            field.picture,
            input_preview.fit_rect(QSizeF(columns, rows), room),
            self.devicePixelRatioF(),
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, field, top = (
            self._theme,
            self._account.receptive_field,
            QRectF(0, 0, self.width(), LINE_HEIGHT),
        )
        with QPainter(self) as painter:
            if field:
                draw_text(painter, top, f"Its window on {field.title}", theme.muted)
                self._paint_field(painter, field)
                return
            draw_text(painter, top, "The samples that counted most", theme.muted, Align.AlignLeft)
            for at, share in enumerate(self._account.contributions):
                box = QRectF(0, LINE_HEIGHT + at * _ROW, self.width(), _ROW - 2)
                if share.thumbnail.image is not None:
                    input_preview.draw_input(
                        painter, QRectF(0, box.top(), _ROW, box.height()), share.thumbnail, theme
                    )
                    box.setLeft(_ROW + 4)
                box.setHeight(LINE_HEIGHT)
                draw_text(
                    painter, box.adjusted(0, 0, -64, 0), share.label, theme.accent, Align.AlignLeft
                )
                draw_text(painter, box, format_plain(share.value, 3), theme.text, Align.AlignRight)
                words = input_preview.show_newlines(share.thumbnail.text)
                draw_text(
                    painter, box.translated(0, LINE_HEIGHT), words, theme.muted, Align.AlignLeft
                )

    def _paint_field(self, painter: QPainter, field: ReceptiveField) -> None:
        cells, theme = self._cells(field), self._theme
        boxes = [
            cells.cell_rect((row, column))
            for row, column in np.argwhere(np.isin(field.picture.index, field.highlighted))
        ]
        painter.setOpacity(1 - _DIMMED)
        cells.draw(painter, theme)
        painter.setOpacity(1)
        image, whole = cells.image(theme), QRectF()
        for box in boxes:
            painter.setClipRect(box)
            painter.drawImage(cells.area, image)
            whole |= box
        painter.setClipping(False)
        painter.setPen(QPen(QColor(theme.text), 1.5))
        painter.drawRect(whole)

    def _on_click(self) -> None:
        field, shares, point = (
            self._account.receptive_field,
            self._account.contributions,
            self.pointer,
        )
        if point is None:
            return
        if field and (found := self._cells(field).element_at(point, field.picture.shape)):
            self._context.focus.explain(element_of(field.subject, found[0]))
        elif 0 <= (at := int((point.y() - LINE_HEIGHT) // _ROW)) < len(shares):
            self._context.focus.explain(shares[at].link)
