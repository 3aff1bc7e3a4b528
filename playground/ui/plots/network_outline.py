"""A compact outline of a network, with one bar per layer."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from playground.layers import Family, Input, format_shape
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedNode, ValueRef
from playground.text import format_count
from playground.ui.plots.axes import Align, draw_rounded_rect, draw_text, text_width
from playground.ui.theme.schemes import Theme

# Output sizes differ by factors of thousands, and the smallest layer must stay visible.
_HEIGHT_EXPONENT = 0.3
_MAX_SPACING, _BAR_FRACTION, _ARC_RISE = 30, 0.6, 14
_CAPTION_HEIGHT = 26


@dataclass(frozen=True)
class LayerBar:
    """One layer of a `NetworkOutline`."""

    family: Family
    values: int
    """The number of values in the layer's output for one sample."""
    sources: tuple[int, ...]
    """The indices of the bars that feed this one."""


def layer_bars(plan: Plan) -> list[LayerBar]:
    """Return a bar per layer in execution order, with blocks and repeats expanded."""
    bars: list[LayerBar] = []

    def visit(nodes: Iterable[PlannedNode], indices: dict[ValueRef, int]) -> dict[ValueRef, int]:
        for planned in nodes:
            sources = outputs = [indices[ref] for ref in planned.sources if ref in indices]
            for body in planned.bodies:
                inside = visit(body.nodes, dict(zip(planned.ports, sources, strict=False)))
                outputs = [inside[ref] for ref in body.results]
                sources = outputs + sources[len(outputs) :]
            if not planned.bodies and not (isinstance(planned.layer, Input) and sources):
                size, outputs = prod(planned.output.shape), [len(bars)] * len(planned.outputs)
                bars.append(LayerBar(planned.layer.family, size, tuple(sources)))
            indices |= {(planned.node.id, port): bar for port, bar in enumerate(outputs)}
        return indices

    visit((planned for planned in plan.nodes.values() if len(planned.path) == 1), {})
    return bars


class NetworkOutline(QWidget):
    """Draws layers as bars, coloured by family and sized by output. Skip connections are arcs."""

    def __init__(self, plan: Plan, theme: Theme) -> None:
        super().__init__()
        self._plan, self._theme, self._bars = plan, theme, layer_bars(plan)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, rects = self._theme, self._bar_rects()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw_rounded_rect(painter, QRectF(self.rect()), theme.radius, theme.canvas)
            painter.strokePath(self._wires(rects), QPen(QColor(theme.wire), 1.2))
            for bar, rect in zip(self._bars, rects, strict=True):
                radius = min(rect.width() / 2, theme.radius / 2)
                draw_rounded_rect(painter, rect, radius, theme.family_colours[bar.family])
            self._paint_caption(painter)

    def _bar_rects(self) -> list[QRectF]:
        margin, count = self._theme.margin, len(self._bars)
        bounds = QRectF(self.rect()).adjusted(margin, margin + _ARC_RISE, -margin, -_CAPTION_HEIGHT)
        spacing = min(_MAX_SPACING, bounds.width() / max(count, 1))
        largest = max((bar.values for bar in self._bars), default=1)
        rects = []
        for index, bar in enumerate(self._bars):
            height = bounds.height() * (bar.values / largest) ** _HEIGHT_EXPONENT
            rect = QRectF(0, 0, spacing * _BAR_FRACTION, height)
            rect.moveCenter(bounds.center())
            rects.append(rect.translated((index - (count - 1) / 2) * spacing, 0))
        return rects

    def _wires(self, rects: list[QRectF]) -> QPainterPath:
        path = QPainterPath()
        for index, (bar, end) in enumerate(zip(self._bars, rects, strict=True)):
            for source in bar.sources:
                start = rects[source].center()
                if source == index - 1:
                    path.moveTo(start)
                    path.lineTo(end.center())
                    continue
                top = min(rect.top() for rect in rects[source : index + 1]) - _ARC_RISE
                path.moveTo(start.x(), rects[source].top())
                path.cubicTo(start.x(), top, end.center().x(), top, end.center().x(), end.top())
        return path

    def _paint_caption(self, painter: QPainter) -> None:
        theme, data = self._theme, self._plan.data
        line = QRectF(theme.gap + 2, self.height() - 20, self.width() - 2 * theme.gap - 4, 14)
        count = format_count(self._plan.cost.parameters, "parameter")
        painter.setFont(theme.font(theme.small))
        draw_text(painter, line, count, theme.muted, Align.AlignRight)
        line.adjust(0, 0, -text_width(painter, count) - theme.margin, 0)
        source = f"{data.title} · {format_shape(data.input_shape)}"
        draw_text(painter, line, source, theme.muted, Align.AlignLeft)
