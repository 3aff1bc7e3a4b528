"""The ports of a node's card: where they are, which of them show, and their names."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QFontMetricsF, QPainter

from playground.layers import Layer
from playground.layers.shaping import MergeLayer
from playground.model.document import Port
from playground.model.editing.wire_checks import WireVerdict
from playground.model.layout.grid import Point
from playground.model.layout.ports import WIDTH, port_height
from playground.ui.canvas.fonts import CanvasFonts, draw_fitted_text
from playground.ui.plots.axes import draw_rounded_rect
from playground.ui.theme.colours import with_alpha

PORT_HIT_RADIUS = 13.0

_RADIUS = 4.5
_NAME_WIDTH, _NAME_HEIGHT, _NAME_GAP = 48.0, 14.0, 8.0
_UNNAMED = "input", "output"


class _PortName(NamedTuple):
    rect: QRectF
    is_inside: bool


class CardPorts:
    """The ports of one card, in its own coordinates.

    Names stand inside the card, clear of the wires. They stand outside where they come and go,
    where a message needs the room, and on a merge, whose two inputs are alike.
    """

    def __init__(
        self, id: int, layer: Layer, hidden: frozenset[str], fonts: CanvasFonts, *, is_full: bool
    ) -> None:
        self._fonts = fonts
        self.hidden = {Port(id, name) for name in hidden}
        """The rare ports that have no wire, which show only when they matter."""
        self.positions: dict[Port, Point] = {}
        self._names: dict[Port, _PortName] = {}
        is_outside = is_full or isinstance(layer, MergeLayer)
        for x, names in ((0.0, layer.inputs), (WIDTH, layer.outputs)):
            for index, name in enumerate(names):
                port, y = Port(id, name), port_height(index, len(names))
                self.positions[port] = x, y
                is_alone = len(names) - len(hidden.intersection(names)) == 1
                if name in hidden:
                    self._add_name(port, _NAME_GAP, y - _NAME_HEIGHT / 2)
                elif name in _UNNAMED or is_alone:
                    continue
                elif is_outside:  # Two names go between their wires, where no shape label can be.
                    self._add_name(port, 4, y - 19 if (index, len(names)) == (1, 2) else y + 4)
                else:
                    self._add_name(port, _NAME_GAP, y - _NAME_HEIGHT / 2, is_inside=True)

    def _add_name(self, port: Port, gap: float, top: float, *, is_inside: bool = False) -> None:
        x = self.positions[port][0]
        width = min(QFontMetricsF(self._fonts.port).horizontalAdvance(port.name) + 1, _NAME_WIDTH)
        left = x + gap if is_inside == (x == 0) else x - gap - width
        self._names[port] = _PortName(QRectF(left, top, width, _NAME_HEIGHT), is_inside)

    def free_part(self, body: QRectF) -> QRectF:
        """The part of the card's body that the names leave: beside them, or else above."""
        free, above = QRectF(body), QRectF(body)
        for port, (rect, is_inside) in self._names.items():
            if is_inside and self.positions[port][0]:
                free.setRight(min(free.right(), rect.left() - 3))
            elif is_inside:
                free.setLeft(max(free.left(), rect.right() + 3))
            if is_inside:
                above.setBottom(min(above.bottom(), rect.top()))
        return above if free.width() < body.width() / 4 and above.height() > 0 else free

    def name_rects(self) -> Iterator[QRectF]:
        return (name.rect for name in self._names.values())

    def paint(
        self, painter: QPainter, shown: Mapping[Port, WireVerdict | None], hovered: object
    ) -> None:
        """Draw some ports. A compatible one is large and filled, so colour is not the only cue."""
        theme = self._fonts.theme
        for port, verdict in shown.items():
            x, y = self.positions[port]
            fill, outline, radius = theme.canvas, theme.muted, _RADIUS
            if verdict is WireVerdict.FITS or port == hovered:
                fill = outline = theme.good if verdict is WireVerdict.FITS else theme.accent
                radius += 2
            elif verdict is WireVerdict.REFUSED:
                outline, radius = theme.disabled, radius - 1.5
            elif verdict is WireVerdict.SHAPE_ERROR:
                outline = theme.warning
            circle = QRectF(x - radius, y - radius, 2 * radius, 2 * radius)
            draw_rounded_rect(painter, circle, radius, fill, outline, 1.5)
            if name := self._names.get(port):
                if not name.is_inside:
                    painter.fillRect(name.rect, with_alpha(theme.canvas, 0.55))
                draw_fitted_text(painter, name.rect, port.name, self._fonts.port, theme.muted)
