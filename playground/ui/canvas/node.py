"""The card of a node: its name, caption and ports, and either its problem or its output."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QStaticText

from playground.layers import Block, Layer, Loss, Shape, format_shape
from playground.model.document import Port
from playground.model.editing.wire_checks import WireVerdict
from playground.model.layout.ports import HEIGHT, WIDTH, card_height
from playground.model.layout.routing import WireEnd
from playground.text import format_count
from playground.training.records import Phase
from playground.ui.canvas.card import CardItem, ZOrder
from playground.ui.canvas.fonts import CanvasFonts, draw_fitted_text, split_to_fit, wrap_text
from playground.ui.canvas.ports import PORT_HIT_RADIUS, CardPorts
from playground.ui.canvas.thumbnail import ThumbnailContent, ThumbnailItem
from playground.ui.plots.axes import draw_rounded_rect
from playground.ui.theme.colours import phase_colour
from playground.ui.widgets.formatting import PHASE_TITLES, tooltip

_PADDING = 10.0
_INNER_WIDTH = WIDTH - 2 * _PADDING
_BODY = QRectF(_PADDING, 43, _INNER_WIDTH, 75)
_CAPTION, _CAPTION_PITCH = QRectF(_PADDING, 24, _INNER_WIDTH + 4, 17), 15
_CORNER_RADIUS = 9.0
_TAG_HEIGHT = 16.0
_MARKS: dict[Phase | None, str] = {Phase.BACKWARD: "has gradients", Phase.UPDATE: "weights moved"}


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
    hidden_ports: frozenset[str] = frozenset()
    """The rare ports that have no wire."""
    owner: str = ""
    """The name of the node that owns the weights, if they are tied."""
    objective: tuple[int, str] | None = None
    """The index and the name of the node's objective, if there are several."""
    title: str = ""
    """What the card is headed with, if not its name."""


class NodeItem(CardItem):
    """A node's card. It is cached as a pixmap; training redraws only its child, the thumbnail."""

    def __init__(self, id: int, summary: NodeSummary, fonts: CanvasFonts) -> None:
        super().__init__(id, fonts)
        self.thumbnail = ThumbnailItem(_BODY, fonts, self)
        self.finding = ""
        self._stop: Phase | None = None
        self.mark: Phase | None = None
        """The phase that has just given the node's weights a gradient, or moved them."""
        self.has_breakpoint = self.is_tied_to_selection = False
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

    def show_tags(self, finding: str, stop: Phase | None) -> None:
        """Tag the card with a health finding, or with the phase in which stepping paused here."""
        if (finding, stop) != (self.finding, self._stop):
            self.finding, self._stop = finding, stop
            self.update()

    def show_mark(self, mark: Phase | None) -> None:
        if mark is not self.mark:
            self.mark = mark
            self.update()

    @property
    def phase(self) -> str:
        """The tag that says in which phase stepping has paused here, or what a phase has done."""
        return PHASE_TITLES[self._stop] if self._stop else _MARKS.get(self.mark, "")

    def show_breakpoint(self, has_breakpoint: bool) -> None:
        if has_breakpoint != self.has_breakpoint:
            self.has_breakpoint = has_breakpoint
            self.update()

    def show_tie(self, is_tied_to_selection: bool) -> None:
        self.is_tied_to_selection = is_tied_to_selection
        self.update()

    def shown_ports(self) -> list[Port]:
        """The ports that are drawn: a rare one if wired, selected, or open to a dragged wire."""
        hidden = set() if self.selected else self._ports.hidden - self._compatibility.keys()
        return [port for port in self.ports if port not in hidden]

    def wire_end(self, port: Port) -> WireEnd:
        (x, y), box = self.ports[port], self.box
        return WireEnd(box.left + x, box.top + y, box)

    def port_position(self, port: Port) -> QPointF:
        return QPointF(*self.wire_end(port)[:2])

    def distance(self, port: Port, point: QPointF) -> float:
        return QLineF(self.port_position(port), point).length()

    def port_at(self, point: QPointF) -> Port | None:
        near = (
            port for port in self.shown_ports() if self.distance(port, point) <= PORT_HIT_RADIUS
        )
        return min(near, key=lambda port: self.distance(port, point), default=None)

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
        self.caption_lines: tuple[str, ...] = (summary.caption,)
        if not summary.message:
            self.caption_lines = split_to_fit(summary.caption, self.fonts.small, _CAPTION.width())
        body = _BODY.adjusted(0, _CAPTION_PITCH * (len(self.caption_lines) - 1), 0, 0)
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
        self._resize(WIDTH, max(card_height(layer), bottom + HEIGHT - _BODY.bottom()), z_order)
        self._ports = CardPorts(
            self.id, layer, summary.hidden_ports, self.fonts, is_full=bool(summary.message)
        )
        self.ports = self._ports.positions
        below = _TAG_HEIGHT - 4 if summary.owner else 2
        bounds = self.card_rect.adjusted(-PORT_HIT_RADIUS, 3 - _TAG_HEIGHT, PORT_HIT_RADIUS, below)
        self.setRect(reduce(QRectF.united, self._ports.name_rects(), bounds))
        self.thumbnail.setRect(self._ports.free_part(body))
        description = "Double-click to open." if isinstance(layer, Block) else layer.help().summary
        lines = [summary.title or summary.name, summary.caption, summary.message or description]
        if len(self.ports) > 2:
            lines.append(f"Ports: {', '.join(port.name for port in self.ports)}")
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
        if self.is_tied_to_selection:
            painter.setPen(QPen(QColor(theme.accent), 2, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(card, _CORNER_RADIUS, _CORNER_RADIUS)
        colour = theme.family_colours[summary.layer.family]
        if not self.fonts.is_legible:
            draw_rounded_rect(painter, QRectF(_PADDING, _PADDING, _INNER_WIDTH, 24), 6, colour)
            return
        draw_rounded_rect(painter, QRectF(_PADDING, 11, 9, 9), 3, colour)
        title = QRectF(_PADDING + 14, 5, _INNER_WIDTH - 10, 20)
        # Names such as transformer.wte and transformer.wpe differ at their ends.
        name = summary.title or summary.name
        elide = Qt.TextElideMode.ElideLeft if "." in name else Qt.TextElideMode.ElideMiddle
        draw_fitted_text(painter, title, name, self.fonts.name, theme.text, elide=elide)
        for index, line in enumerate(self.caption_lines):
            caption = _CAPTION.translated(0, index * _CAPTION_PITCH)
            draw_fitted_text(painter, caption, line, self.fonts.small, theme.muted)
        if summary.message:
            self._paint_problem(painter, problem_colour)
        elif not self.thumbnail.isVisible():
            self._paint_shape_and_size(painter)
        shown = {port: self._compatibility.get(port) for port in self.shown_ports()}
        self._ports.paint(painter, shown, self._hovered)
        if self.phase or self.finding:
            self._paint_tag(painter)
        elif summary.objective:
            index, name = summary.objective
            text = name if isinstance(summary.layer, Loss) else f"trained by {name}"
            self._paint_note(
                painter, 4 - _TAG_HEIGHT, text, theme.series[index % len(theme.series)]
            )
        if summary.owner:
            is_lit = self.selected or self.is_tied_to_selection
            text = f"weights of {summary.owner}"
            self._paint_note(
                painter, card.bottom() - 5, text, theme.accent if is_lit else theme.muted
            )
        if self.has_breakpoint:
            draw_rounded_rect(painter, QRectF(-7, 6, 12, 12), 6, theme.error, theme.canvas, 1.5)

    def _paint_tag(self, painter: QPainter) -> None:
        theme, tag = self.theme, QRectF(4, 4 - _TAG_HEIGHT, WIDTH - 8, _TAG_HEIGHT)
        phase = self._stop or self.mark
        fill = phase_colour(theme, phase) if phase else theme.warning
        draw_rounded_rect(painter, tag, _TAG_HEIGHT / 2, fill)
        line, text = tag.adjusted(3, 0, -3, 0), self.phase or self.finding
        draw_fitted_text(painter, line, text, self.fonts.message, theme.panel, centred=True)

    def _paint_note(self, painter: QPainter, top: float, text: str, colour: str) -> None:
        """Draw an outlined tag, as wide as its text, across the card's top or bottom edge."""
        font = self.fonts.message
        width = min(QFontMetricsF(font).horizontalAdvance(text) + 14, WIDTH + 16)
        tag = QRectF((WIDTH - width) / 2, top, width, _TAG_HEIGHT)
        draw_rounded_rect(painter, tag, _TAG_HEIGHT / 2, self.theme.card, colour)
        draw_fitted_text(painter, tag.adjusted(4, 0, -4, 0), text, font, colour, centred=True)

    def _paint_shape_and_size(self, painter: QPainter) -> None:
        summary, theme, fonts = self.summary, self.theme, self.fonts
        body = self.thumbnail.rect()
        line = QRectF(body.left(), HEIGHT / 2, body.width(), 20)
        if summary.shape:
            # Without the word "shape", a single size would look like an output value.
            shape = f"shape {format_shape(summary.shape)}"
            draw_fitted_text(painter, line, shape, fonts.small, theme.muted, centred=True)
        if summary.parameters:
            count = format_count(summary.parameters, "parameter")
            line.translate(0, 20)
            draw_fitted_text(painter, line, count, fonts.small, theme.muted, centred=True)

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
