"""The picture beside an explanation: a receptive field, or the samples that counted most."""

import numpy as np
from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen

from playground.explain.subjects import element_of
from playground.explain.workings import Account, Field
from playground.ui.context import Context
from playground.ui.plots.axes import LINE, Align, write
from playground.ui.plots.cells import Cells
from playground.ui.plots.pointing import PointedAt
from playground.ui.text import plain
from playground.ui.views import portraits

_WIDTH, _ROW = 230, 2 * LINE + 4
_DIMMED = 0.6


class Evidence(PointedAt):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._theme = context, context.theme
        self._account = Account()
        self.setFixedWidth(_WIDTH)
        self.setFont(self._theme.font(self._theme.small))
        self.clicked.connect(self._follow)
        self.hide()

    def show_account(self, account: Account) -> None:
        self._account = account
        self.setVisible(bool(account.field or account.shares))
        self.update()

    def _cells(self, field: Field) -> Cells:
        room, (rows, columns) = (
            QRectF(self.rect()).adjusted(1, LINE + 2, -1, -1),
            field.picture.index.shape,
        )
        return Cells(
            field.picture, portraits.fitted(QSizeF(columns, rows), room), self.devicePixelRatioF()
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, field, top = self._theme, self._account.field, QRectF(0, 0, self.width(), LINE)
        with QPainter(self) as painter:
            if field:
                write(painter, top, f"Its window on {field.title}", theme.muted)
                self._paint_field(painter, field)
                return
            write(painter, top, "The samples that counted most", theme.muted, Align.AlignLeft)
            for at, share in enumerate(self._account.shares):
                box = QRectF(0, LINE + at * _ROW, self.width(), _ROW - 2)
                if share.portrait.image is not None:
                    portraits.draw(
                        painter, QRectF(0, box.top(), _ROW, box.height()), share.portrait, theme
                    )
                    box.setLeft(_ROW + 4)
                box.setHeight(LINE)
                write(
                    painter, box.adjusted(0, 0, -64, 0), share.label, theme.accent, Align.AlignLeft
                )
                write(painter, box, plain(share.value, 3), theme.text, Align.AlignRight)
                words = portraits.visible(share.portrait.text)
                write(painter, box.translated(0, LINE), words, theme.muted, Align.AlignLeft)

    def _paint_field(self, painter: QPainter, field: Field) -> None:
        cells, theme = self._cells(field), self._theme
        boxes = [
            cells.rectangle((row, column))
            for row, column in np.argwhere(np.isin(field.picture.index, field.lit))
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

    def _follow(self) -> None:
        field, shares, point = self._account.field, self._account.shares, self.pointer
        if point is None:
            return
        if field and (found := self._cells(field).element_at(point, field.picture.shape)):
            self._context.focus.explain(element_of(field.whole, found[0]))
        elif 0 <= (at := int((point.y() - LINE) // _ROW)) < len(shares):
            self._context.focus.explain(shares[at].link)
