"""A node's card: its name, caption and ports, and its problem or else what it gives."""

from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QStaticText
from PySide6.QtWidgets import QStyleOptionGraphicsItem, QWidget

from playground.layers import Block, Layer, Shape, format_shape
from playground.model.document import Port
from playground.model.editing.wire_checks import WireVerdict
from playground.model.layout.placement import HEIGHT, WIDTH
from playground.model.layout.routing import WireEnd
from playground.ui.canvas.card import CardItem, ZOrder
from playground.ui.canvas.fonts import CanvasFonts, wrap_text
from playground.ui.canvas.thumbnail import ThumbnailContent, ThumbnailItem
from playground.ui.widgets.formatting import format_count, tooltip

PORT_HIT_RADIUS = 13.0

_PADDING = 10.0
_INNER_WIDTH = WIDTH - 2 * _PADDING
_BODY = QRectF(_PADDING, 43, _INNER_WIDTH, 75)
_CORNER_RADIUS = 9.0
_TAG_HEIGHT = 16.0
_PORT_RADIUS = 4.5
_PORT_SPACING = 38.0
_PORT_NAME_WIDTH = 48.0
_LEFT, _CENTRE = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter


class NodeSummary(NamedTuple):
    """All that a card says. While this stays the same, its cached picture is good."""

    name: str
    layer: Layer
    caption: str
    shape: Shape | None = None
    parameters: int = 0
    message: str = ""
    blocking: bool = False
    button: str = ""


class NodeItem(CardItem):
    """The card is cached as a picture; only its child, the thumbnail, is redrawn in training."""

    def __init__(self, id: int, face: NodeSummary, lettering: CanvasFonts) -> None:
        super().__init__(id, lettering)
        self.thumbnail = ThumbnailItem(_BODY, lettering, self)
        self.finding = self.phase = ""
        self.has_breakpoint = False
        self._compatibility: Mapping[Port, WireVerdict] = {}
        self._hovered: Port | QRectF | None = None
        self._lay_out(face)

    def set_summary(self, face: NodeSummary, lettering: CanvasFonts) -> None:
        if face != self.summary or lettering is not self.fonts:
            self.fonts = self.thumbnail.fonts = lettering
            self._lay_out(face)

    def set_thumbnail(self, content: ThumbnailContent, gradient: float | None) -> None:
        self.thumbnail.set_content(content, gradient)
        self._show_thumbnail()

    def show_tags(self, finding: str, way: str) -> None:
        """`way` is that of a walk that stands here."""
        if (finding, way) != (self.finding, self.phase):
            self.finding, self.phase = finding, way
            self.update()

    def show_breakpoint(self, breaks: bool) -> None:
        if breaks != self.has_breakpoint:
            self.has_breakpoint = breaks
            self.update()

    def wire_end(self, port: Port) -> WireEnd:
        x, y = self.ports[port]
        return WireEnd(self.box.left + x, self.box.top + y, self.box)

    def port_position(self, port: Port) -> QPointF:
        return QPointF(*self.wire_end(port)[:2])

    def distance(self, port: Port, point: QPointF) -> float:
        return QLineF(self.port_position(port), point).length()

    def port_at(self, point: QPointF) -> Port | None:
        return next((p for p in self.ports if self.distance(p, point) <= PORT_HIT_RADIUS), None)

    def is_output(self, port: Port) -> bool:
        return port.name in self.summary.layer.outputs

    def has_button_at(self, point: QPointF) -> bool:
        return self.button.contains(point - self.pos())

    def hover(self, point: QPointF | None) -> bool:
        """Light the port or button under the pointer. Returns whether there is one."""
        part: Port | QRectF | None = None
        if point is not None:
            part = self.port_at(point) or (self.button if self.has_button_at(point) else None)
        if part != self._hovered:
            self._hovered = part
            self.update()
        return part is not None

    def show_compatibility(self, fits: Mapping[Port, WireVerdict]) -> None:
        own = {port: fits[port] for port in self.ports if port in fits}
        if own != self._compatibility:
            self._compatibility = own
            self.update()

    def _lay_out(self, face: NodeSummary) -> None:
        self.summary, layer = face, face.layer
        self.message, self.button, bottom = QStaticText(), QRectF(), _BODY.top()
        if face.message:
            self.message = wrap_text(face.message, self.fonts.message, _INNER_WIDTH)
            bottom += self.message.size().height()
        if face.button:
            self._button_text = wrap_text(
                face.button, self.fonts.message, _INNER_WIDTH - 8, centred=True
            )
            height = self._button_text.size().height() + 7
            top = max(bottom + 5, _BODY.bottom() - height)
            self.button, bottom = QRectF(_PADDING, top, _INNER_WIDTH, height), top + height
        # The card grows downwards until the whole message fits.
        depth = ZOrder.PROBLEM if face.message else ZOrder.NODE
        self._resize(WIDTH, max(HEIGHT, bottom + HEIGHT - _BODY.bottom()), depth)
        left = _PORT_NAME_WIDTH + 4 if len(layer.inputs) > 1 else PORT_HIT_RADIUS
        self.setRect(self.card_rect.adjusted(-left, -_TAG_HEIGHT + 3, PORT_HIT_RADIUS, 2))
        # The first input is level with the output, so that a chain's wires are straight.
        self.ports = {
            Port(self.id, name): (x, HEIGHT / 2 + index * _PORT_SPACING)
            for x, names in ((0.0, layer.inputs), (WIDTH, layer.outputs))
            for index, name in enumerate(names)
        }
        about = "Double-click to open." if isinstance(layer, Block) else layer.help().summary
        self.setToolTip(tooltip(f"{face.name}\n{face.caption}\n{face.message or about}"))
        self._show_thumbnail()
        self.thumbnail.update()

    def _show_thumbnail(self) -> None:
        wanted = self.thumbnail.content is not None and not self.summary.message
        if wanted != self.thumbnail.isVisibleTo(self):
            self.thumbnail.setVisible(wanted)
            self.update()

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        theme, face = self.theme, self.summary
        alarm = theme.error if face.blocking else theme.warning if face.message else None
        painter.setBrush(QColor(theme.card))
        if isinstance(face.layer, Block):
            painter.setPen(QPen(QColor(theme.wire), 1))
            painter.drawRoundedRect(self.card_rect.adjusted(7, -5, -7, -20), 6, 6)
        edge = (
            theme.accent
            if self.selected
            else alarm or (theme.warning if self.finding else theme.border)
        )
        painter.setPen(QPen(QColor(edge), 2 if self.selected else 1))
        painter.drawRoundedRect(self.card_rect, _CORNER_RADIUS, _CORNER_RADIUS)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.family_colours[face.layer.family]))
        if not self.fonts.is_legible:
            painter.drawRoundedRect(QRectF(_PADDING, _PADDING, _INNER_WIDTH, 24), 6, 6)
            return
        painter.drawRoundedRect(QRectF(_PADDING, 11, 9, 9), 3, 3)
        title = QRectF(_PADDING + 14, 5, _INNER_WIDTH - 10, 20)
        _draw_fitted_text(painter, title, face.name, self.fonts.name, theme.text)
        caption = QRectF(_PADDING, 24, _INNER_WIDTH + 4, 17)
        _draw_fitted_text(painter, caption, face.caption, self.fonts.small, theme.muted)
        if alarm:
            self._paint_problem(painter, alarm)
        elif not self.thumbnail.isVisible():
            self._paint_shape_and_size(painter)
        self._paint_ports(painter)
        if self.phase or self.finding:
            self._paint_tag(
                painter, self.phase or self.finding, theme.accent if self.phase else theme.warning
            )
        if self.has_breakpoint:
            painter.setPen(QPen(QColor(theme.canvas), 1.5))
            painter.setBrush(QColor(theme.error))
            painter.drawEllipse(QPointF(-1, 12), 6, 6)

    def _paint_tag(self, painter: QPainter, text: str, colour: str) -> None:
        tag = QRectF(4, 4 - _TAG_HEIGHT, WIDTH - 8, _TAG_HEIGHT)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(tag, _TAG_HEIGHT / 2, _TAG_HEIGHT / 2)
        line = tag.adjusted(3, 0, -3, 0)
        _draw_fitted_text(painter, line, text, self.fonts.message, self.theme.panel, _CENTRE)

    def _paint_shape_and_size(self, painter: QPainter) -> None:
        face, theme, lettering = self.summary, self.theme, self.fonts
        line = QRectF(_PADDING, HEIGHT / 2, _INNER_WIDTH, 20)
        if face.shape:
            # Named, or a lone size would pass for the value that is shown here at other times.
            shape = f"shape {format_shape(face.shape)}"
            _draw_fitted_text(painter, line, shape, lettering.small, theme.muted, _CENTRE)
        if face.parameters:
            count = format_count(face.parameters, "parameter")
            _draw_fitted_text(
                painter, line.translated(0, 20), count, lettering.small, theme.muted, _CENTRE
            )

    def _paint_problem(self, painter: QPainter, colour: str) -> None:
        theme = self.theme
        painter.setFont(self.fonts.message)
        painter.setPen(QColor(colour))
        painter.drawStaticText(_BODY.topLeft(), self.message)
        if self.summary.button:
            lit = isinstance(self._hovered, QRectF)
            painter.setPen(QPen(QColor(theme.accent), 1))
            painter.setBrush(QColor(theme.accent if lit else theme.selection))
            painter.drawRoundedRect(self.button, theme.radius, theme.radius)
            painter.setPen(QColor(theme.on_accent if lit else theme.text))
            painter.drawStaticText(self.button.topLeft() + QPointF(4, 3.5), self._button_text)

    def _paint_ports(self, painter: QPainter) -> None:
        """A port that fits is large and filled, so colour is not the only sign of it."""
        theme = self.theme
        rings = {
            None: theme.muted,
            WireVerdict.SHAPE_ERROR: theme.warning,
            WireVerdict.REFUSED: theme.disabled,
        }
        for port, (x, y) in self.ports.items():
            fit = self._compatibility.get(port)
            lit = (
                theme.good
                if fit is WireVerdict.FITS
                else theme.accent
                if port == self._hovered
                else None
            )
            painter.setPen(QPen(QColor(lit or rings[fit]), 1.5))
            painter.setBrush(QColor(lit or theme.canvas))
            radius = _PORT_RADIUS + (2 if lit else -1.5 if fit is WireVerdict.REFUSED else 0)
            painter.drawEllipse(QPointF(x, y), radius, radius)
        if len(names := self.summary.layer.inputs) > 1:
            for index, name in enumerate(names):
                self._paint_port_name(painter, name, HEIGHT / 2 + 4 + index * 15)

    def _paint_port_name(self, painter: QPainter, name: str, top: float) -> None:
        """Both names lie between their two wires, where no label is."""
        font = self.theme.scalable_font(self.theme.small - 1 + min(self.fonts.extra_pixels, 2))
        width = min(QFontMetricsF(font).horizontalAdvance(name) + 1, _PORT_NAME_WIDTH)
        line = QRectF(-4 - width, top, width, 14)
        veil = QColor(self.theme.canvas)
        veil.setAlphaF(0.55)
        painter.fillRect(line, veil)
        _draw_fitted_text(painter, line, name, font, self.theme.muted)


def _draw_fitted_text(
    painter: QPainter,
    line: QRectF,
    text: str,
    font: QFont,
    colour: str,
    side: Qt.AlignmentFlag = _LEFT,
) -> None:
    """Text that is too long gets a little smaller, and only then loses its end."""
    excess = QFontMetricsF(font).horizontalAdvance(text) / line.width()
    if excess > 1:
        font = QFont(font)
        font.setPixelSize(max(int(font.pixelSize() / excess), font.pixelSize() - 3, 10))
    painter.setFont(font)
    painter.setPen(QColor(colour))
    text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideRight, line.width() + 1)
    painter.drawText(line, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, text)
