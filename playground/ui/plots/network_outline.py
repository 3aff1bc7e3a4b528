"""A network's outline, small enough to be taken in at a glance: one bar for each layer."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from playground.layers import Family, format_shape
from playground.model.planning.plan import Plan, PlannedNode
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_count

# Sizes span thousands to one, and the smallest layer must still be seen.
_FLATTENING = 0.3
_WIDEST_PITCH, _BAR_SHARE, _ARC_RISE = 30, 0.6, 14
_CAPTION_HEIGHT = 26


@dataclass(frozen=True)
class LayerBar:
    family: Family
    values: int
    """In one sample's output."""
    sources: tuple[int, ...]
    """The places of the bars that feed it."""


def layer_bars(plan: Plan) -> list[LayerBar]:
    """In running order, with each block and each repeat opened up."""
    found: list[LayerBar] = []

    def follow(steps: Iterable[PlannedNode], places: dict[int, int]) -> dict[int, int]:
        for step in steps:
            sources = tuple(places[id] for id in step.sources)
            for body in step.bodies:
                sources = (follow(body.nodes, {body.input.node.id: sources[0]})[body.output],)
            if not step.bodies:
                found.append(LayerBar(step.layer.family, prod(step.output.shape), sources))
            places[step.node.id] = sources[0] if step.bodies else len(found) - 1
        return places

    follow((step for step in plan.nodes.values() if len(step.path) == 1), {})
    return found


class NetworkOutline(QWidget):
    """A bar has its family's colour, and is taller the more values it gives. Skips are arcs."""

    def __init__(self, plan: Plan, theme: Theme) -> None:
        super().__init__()
        self._plan, self._theme, self._bars = plan, theme, layer_bars(plan)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, places = self._theme, self._bar_rects()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.canvas))
            painter.drawRoundedRect(self.rect(), theme.radius, theme.radius)
            painter.strokePath(self._wires(places), QPen(QColor(theme.wire), 1.2))
            for bar, place in zip(self._bars, places, strict=True):
                painter.setBrush(QColor(theme.family_colours[bar.family]))
                radius = min(place.width() / 2, theme.radius / 2)
                painter.drawRoundedRect(place, radius, radius)
            self._paint_caption(painter)

    def _bar_rects(self) -> list[QRectF]:
        margin, count = self._theme.margin, len(self._bars)
        room = QRectF(self.rect()).adjusted(margin, margin + _ARC_RISE, -margin, -_CAPTION_HEIGHT)
        pitch = min(_WIDEST_PITCH, room.width() / max(count, 1))
        largest = max((bar.values for bar in self._bars), default=1)
        places = []
        for index, bar in enumerate(self._bars):
            height = room.height() * (bar.values / largest) ** _FLATTENING
            place = QRectF(0, 0, pitch * _BAR_SHARE, height)
            place.moveCenter(room.center())
            places.append(place.translated((index - (count - 1) / 2) * pitch, 0))
        return places

    def _wires(self, places: list[QRectF]) -> QPainterPath:
        path = QPainterPath()
        for index, (bar, end) in enumerate(zip(self._bars, places, strict=True)):
            for source in bar.sources:
                start = places[source].center()
                if source == index - 1:
                    path.moveTo(start)
                    path.lineTo(end.center())
                    continue
                top = min(place.top() for place in places[source : index + 1]) - _ARC_RISE
                path.moveTo(start.x(), places[source].top())
                path.cubicTo(start.x(), top, end.center().x(), top, end.center().x(), end.top())
        return path

    def _paint_caption(self, painter: QPainter) -> None:
        theme, data, align = self._theme, self._plan.data, Qt.AlignmentFlag
        line = self.rect().adjusted(theme.gap + 2, 0, -theme.gap - 2, -theme.gap)
        count = format_count(self._plan.cost.parameters, "parameter")
        painter.setPen(QColor(theme.muted))
        painter.setFont(theme.font(theme.small))
        painter.drawText(line, align.AlignRight | align.AlignBottom, count)
        metrics = painter.fontMetrics()
        room = line.width() - metrics.horizontalAdvance(count) - theme.margin
        source = f"{data.title} · {format_shape(data.input_shape)}"
        source = metrics.elidedText(source, Qt.TextElideMode.ElideRight, room)
        painter.drawText(line, align.AlignLeft | align.AlignBottom, source)
