"""The card of a node: its name, caption and ports, and either its problem or its output."""

from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QStaticText

from playground.layers import Block, Layer, Shape, format_shape
from playground.model.document import Port
from playground.model.editing.wire_checks import WireVerdict
from playground.model.layout.placement import HEIGHT, WIDTH
from playground.model.layout.routing import WireEnd
from playground.text import format_count
from playground.ui.canvas.card import CardItem, ZOrder
from playground.ui.canvas.fonts import CanvasFonts, wrap_text
from playground.ui.canvas.thumbnail import ThumbnailContent, ThumbnailItem
from playground.ui.plots.axes import Align, draw_rounded_rect
from playground.ui.theme.colours import with_alpha
from playground.ui.widgets.formatting import tooltip

PORT_HIT_RADIUS = 13.0

_PADDING = 10.0
_INNER_WIDTH = WIDTH - 2 * _PADDING
_BODY = QRectF(_PADDING, 43, _INNER_WIDTH, 75)
_CORNER_RADIUS = 9.0
_TAG_HEIGHT = 16.0
_PORT_RADIUS = 4.5
_PORT_SPACING = 38.0
_PORT_NAME_WIDTH = 48.0


class NodeSummary(NamedTuple):
    """The text on a node's card. The card is only redrawn when this changes."""

    name: str
    layer: Layer
    caption: str
    shape: Shape | None = None
    parameters: int = 0
    message: str = ""
    blocking: bool = False
    button: str = ""


class NodeItem(CardItem):
    """A node's card. It is cached as a pixmap; training redraws only its child, the thumbnail."""

    def __init__(self, id: int, summary: NodeSummary, fonts: CanvasFonts) -> None:
        super().__init__(id, fonts)
        self.thumbnail = ThumbnailItem(_BODY, fonts, self)
        self.finding = self.phase = ""
        self.has_breakpoint = False
        self._compatibility: Mapping[Port, WireVerdict] = {}
        self._hovered: Port | QRectF | None = None
        self._lay_out(summary)

    def set_summary(self, summary: NodeSummary, fonts: CanvasFonts) -> None:
        if summary != self.summary or fonts is not self.fonts:
            self.fonts = self.thumbnail.fonts = fonts
            self._lay_out(summary)

    def set_thumbnail(self, content: ThumbnailContent, gradient: float | None) -> None:
        self.thumbnail.set_content(content, gradient)
        self._show_thumbnail()

    def show_tags(self, finding: str, phase: str) -> None:
        """Tag the card with a health finding, or with the phase in which stepping paused here."""
        if (finding, phase) != (self.finding, self.phase):
            self.finding, self.phase = finding, phase
            self.update()

    def show_breakpoint(self, has_breakpoint: bool) -> None:
        if has_breakpoint != self.has_breakpoint:
            self.has_breakpoint = has_breakpoint
            self.update()

    def wire_end(self, port: Port) -> WireEnd:
        x, y = self.ports[port]
        return WireEnd(self.box.left + x, self.box.top + y, self.box)

    def port_position(self, port: Port) -> QPointF:
        return QPointF(*self.wire_end(port)[:2])

    def distance(self, port: Port, point: QPointF) -> float:
        return QLineF(self.port_position(port), point).length()

    def port_at(self, point: QPointF) -> Port | None:
        near = (port for port in self.ports if self.distance(port, point) <= PORT_HIT_RADIUS)
        return next(near, None)

    def is_output(self, port: Port) -> bool:
        return port.name in self.summary.layer.outputs

    def has_button_at(self, point: QPointF) -> bool:
        return self.button.contains(point - self.pos())

    def hover(self, point: QPointF | None) -> bool:
        """Highlight the port or button at `point`, and return whether there is one."""
        hovered: Port | QRectF | None = None
        if point is not None:
            hovered = self.port_at(point) or (self.button if self.has_button_at(point) else None)
        if hovered != self._hovered:
            self._hovered = hovered
            self.update()
        return hovered is not None

    def show_compatibility(self, compatibility: Mapping[Port, WireVerdict]) -> None:
        own_ports = {port: compatibility[port] for port in self.ports if port in compatibility}
        if own_ports != self._compatibility:
            self._compatibility = own_ports
            self.update()

    def _lay_out(self, summary: NodeSummary) -> None:
        self.summary, layer, font = summary, summary.layer, self.fonts.message
        self.message, self.button, bottom = QStaticText(), QRectF(), _BODY.top()
        if summary.message:
            self.message = wrap_text(summary.message, font, _INNER_WIDTH)
            bottom += self.message.size().height()
        if summary.button:
            self._button_text = wrap_text(summary.button, font, _INNER_WIDTH - 8, centred=True)
            height = self._button_text.size().height() + 7
            top = max(bottom + 5, _BODY.bottom() - height)
            self.button, bottom = QRectF(_PADDING, top, _INNER_WIDTH, height), top + height
        # The card grows downwards until the whole message fits.
        z_order = ZOrder.PROBLEM if summary.message else ZOrder.NODE
        self._resize(WIDTH, max(HEIGHT, bottom + HEIGHT - _BODY.bottom()), z_order)
        left = _PORT_NAME_WIDTH + 4 if len(layer.inputs) > 1 else PORT_HIT_RADIUS
        self.setRect(self.card_rect.adjusted(-left, -_TAG_HEIGHT + 3, PORT_HIT_RADIUS, 2))
        # The first input is level with the output, so that a chain's wires are straight.
        self.ports = {
            Port(self.id, name): (x, HEIGHT / 2 + index * _PORT_SPACING)
            for x, names in ((0.0, layer.inputs), (WIDTH, layer.outputs))
            for index, name in enumerate(names)
        }
        description = "Double-click to open." if isinstance(layer, Block) else layer.help().summary
        lines = summary.name, summary.caption, summary.message or description
        self.setToolTip(tooltip("\n".join(lines)))
        self._show_thumbnail()
        self.thumbnail.update()

    def _show_thumbnail(self) -> None:
        is_visible = self.thumbnail.content is not None and not self.summary.message
        if is_visible != self.thumbnail.isVisibleTo(self):
            self.thumbnail.setVisible(is_visible)
            self.update()

    def paint(self, painter: QPainter, *args: object, **kwargs: object) -> None:
        theme, summary, card = self.theme, self.summary, self.card_rect
        problem_colour = theme.error if summary.blocking else theme.warning
        border = problem_colour if summary.message or self.finding else theme.border
        if isinstance(summary.layer, Block):
            draw_rounded_rect(painter, card.adjusted(7, -5, -7, -20), 6, theme.card, theme.wire)
        border, width = (theme.accent, 2) if self.selected else (border, 1)
        draw_rounded_rect(painter, card, _CORNER_RADIUS, theme.card, border, width)
        colour = theme.family_colours[summary.layer.family]
        if not self.fonts.is_legible:
            draw_rounded_rect(painter, QRectF(_PADDING, _PADDING, _INNER_WIDTH, 24), 6, colour)
            return
        draw_rounded_rect(painter, QRectF(_PADDING, 11, 9, 9), 3, colour)
        title = QRectF(_PADDING + 14, 5, _INNER_WIDTH - 10, 20)
        _draw_fitted_text(painter, title, summary.name, self.fonts.name, theme.text)
        caption = QRectF(_PADDING, 24, _INNER_WIDTH + 4, 17)
        _draw_fitted_text(painter, caption, summary.caption, self.fonts.small, theme.muted)
        if summary.message:
            self._paint_problem(painter, problem_colour)
        elif not self.thumbnail.isVisible():
            self._paint_shape_and_size(painter)
        self._paint_ports(painter)
        if self.phase or self.finding:
            self._paint_tag(painter)
        if self.has_breakpoint:
            draw_rounded_rect(painter, QRectF(-7, 6, 12, 12), 6, theme.error, theme.canvas, 1.5)

    def _paint_tag(self, painter: QPainter) -> None:
        theme, tag = self.theme, QRectF(4, 4 - _TAG_HEIGHT, WIDTH - 8, _TAG_HEIGHT)
        fill = theme.accent if self.phase else theme.warning
        draw_rounded_rect(painter, tag, _TAG_HEIGHT / 2, fill)
        line, text = tag.adjusted(3, 0, -3, 0), self.phase or self.finding
        _draw_fitted_text(painter, line, text, self.fonts.message, theme.panel, centred=True)

    def _paint_shape_and_size(self, painter: QPainter) -> None:
        summary, theme, fonts = self.summary, self.theme, self.fonts
        line = QRectF(_PADDING, HEIGHT / 2, _INNER_WIDTH, 20)
        if summary.shape:
            # Without the word "shape", a single size would look like an output value.
            shape = f"shape {format_shape(summary.shape)}"
            _draw_fitted_text(painter, line, shape, fonts.small, theme.muted, centred=True)
        if summary.parameters:
            count = format_count(summary.parameters, "parameter")
            line.translate(0, 20)
            _draw_fitted_text(painter, line, count, fonts.small, theme.muted, centred=True)

    def _paint_problem(self, painter: QPainter, colour: str) -> None:
        theme = self.theme
        painter.setFont(self.fonts.message)
        painter.setPen(QColor(colour))
        painter.drawStaticText(_BODY.topLeft(), self.message)
        if self.summary.button:
            is_hovered = isinstance(self._hovered, QRectF)
            fill = theme.accent if is_hovered else theme.selection
            draw_rounded_rect(painter, self.button, theme.radius, fill, theme.accent)
            painter.setPen(QColor(theme.on_accent if is_hovered else theme.text))
            painter.drawStaticText(self.button.topLeft() + QPointF(4, 3.5), self._button_text)

    def _paint_ports(self, painter: QPainter) -> None:
        """Draw the ports. A compatible one is large and filled, so colour is not the only cue."""
        theme = self.theme
        for port, (x, y) in self.ports.items():
            verdict = self._compatibility.get(port)
            fill, outline, radius = theme.canvas, theme.muted, _PORT_RADIUS
            if verdict is WireVerdict.FITS or port == self._hovered:
                fill = outline = theme.good if verdict is WireVerdict.FITS else theme.accent
                radius += 2
            elif verdict is WireVerdict.REFUSED:
                outline, radius = theme.disabled, radius - 1.5
            elif verdict is WireVerdict.SHAPE_ERROR:
                outline = theme.warning
            circle = QRectF(x - radius, y - radius, 2 * radius, 2 * radius)
            draw_rounded_rect(painter, circle, radius, fill, outline, 1.5)
        if len(names := self.summary.layer.inputs) > 1:
            for index, name in enumerate(names):
                self._paint_port_name(painter, name, HEIGHT / 2 + 4 + index * 15)

    def _paint_port_name(self, painter: QPainter, name: str, top: float) -> None:
        """Draw an input's name between the two input wires, where no shape label can be."""
        font = self.theme.scalable_font(self.theme.small - 1 + min(self.fonts.extra_pixels, 2))
        width = min(QFontMetricsF(font).horizontalAdvance(name) + 1, _PORT_NAME_WIDTH)
        line = QRectF(-4 - width, top, width, 14)
        painter.fillRect(line, with_alpha(self.theme.canvas, 0.55))
        _draw_fitted_text(painter, line, name, font, self.theme.muted)


def _draw_fitted_text(
    painter: QPainter, line: QRectF, text: str, font: QFont, colour: str, centred: bool = False
) -> None:
    """Draw one line of text. If it is too wide, shrink the font a little and then elide it."""
    overflow = QFontMetricsF(font).horizontalAdvance(text) / line.width()
    if overflow > 1:
        font = QFont(font)
        font.setPixelSize(max(int(font.pixelSize() / overflow), font.pixelSize() - 3, 10))
    painter.setFont(font)
    painter.setPen(QColor(colour))
    text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideRight, line.width() + 1)
    alignment = Align.AlignHCenter if centred else Align.AlignLeft
    painter.drawText(line, alignment | Align.AlignVCenter | Qt.TextFlag.TextDontClip, text)
