"""The live part of a card: the node's output for one sample, and the size of its gradient."""

from collections import defaultdict
from dataclasses import dataclass
from math import hypot, isfinite

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsRectItem

from playground.data.source import INPUT_FIELD
from playground.layers import Input
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.probes.parameters import ParameterRowsProbe
from playground.probes.sample import BatchLossProbe, SampleActivations
from playground.probes.snapshot import Snapshot
from playground.probes.tensor_images import TensorImage
from playground.training.records import Phase
from playground.ui.canvas.fonts import CanvasFonts, shrink_to_fit
from playground.ui.plots.axes import draw_bars, draw_rounded_rect, draw_text
from playground.ui.plots.cells import CellGrid, grid_cell_at
from playground.ui.plots.input_preview import fit_rect
from playground.ui.theme.colours import class_colours, phase_colour, rgb_image, signed_image
from playground.ui.widgets.formatting import format_number

_BAR_HEIGHT = 4.0
_CAPTION_HEIGHT = 17.0
_MIN_FIGURE = 12
_MAX_BARS, _LIKELIEST_BARS = 100, 10
_PIXEL_RATIO = 100.0
"""A ratio so high that thumbnails are never downsampled, since the canvas can be zoomed in."""


@dataclass(frozen=True)
class ProbabilityBars:
    """Thumbnail content: a bar for each of `classes`' probability. `label` is the true class."""

    classes: tuple[int, ...]
    values: tuple[float, ...]
    label: int | None
    """None for a user's own sample, whose class is not known."""
    caption: str
    class_count: int
    """If `classes` are only a few of these, the likeliest has the full height."""


@dataclass(frozen=True)
class LossReadout:
    """Thumbnail content: the loss as a large number, above a caption."""

    value: str
    caption: str


@dataclass(frozen=True)
class TensorHeatmap:
    """Thumbnail content: a heatmap of a node's activations or their gradients."""

    image: TensorImage
    are_gradients: bool


@dataclass(frozen=True)
class NotRunYet:
    """Thumbnail content for a node that stepping has not reached yet."""


ThumbnailContent = QImage | str | TensorHeatmap | ProbabilityBars | LossReadout | NotRunYet | None


def thumbnail_contents(
    plan: Plan, open_path: NodePath, sample: SampleActivations | None
) -> dict[int, ThumbnailContent]:
    """Return the thumbnail content of each node in the graph at `open_path`, by node id."""
    if sample is None:
        return {}
    contents: dict[int, ThumbnailContent] = {
        path[-1]: TensorHeatmap(image, sample.gradients or path in sample.backward)
        for path, image in sample.images.items()
        if path[:-1] == open_path and path in plan.nodes
    }
    if sample.row is not None:
        return {path[-1]: NotRunYet() for path in plan.nodes if path[:-1] == open_path} | contents
    if plan.program and not (open_path or sample.gradients):
        head, classes = plan.head, plan.head.classes if plan.head else ()
        for planned in plan.program.network.nodes:
            # The Input of a watched script's outline reads no field.
            field = next(iter(planned.sources), "") if isinstance(planned.layer, Input) else ""
            if field in sample.pictures:
                contents[planned.node.id] = rgb_image(sample.pictures[field])
            elif field == INPUT_FIELD and sample.text:
                contents[planned.node.id] = sample.text
        is_classified = sample.label is not None and len(sample.result) == len(classes)
        if head and is_classified and np.isfinite(sample.result).all():
            contents[head.port[0][0]] = _probabilities(sample, classes)
    return contents


def relative_gradient_norms(
    plan: Plan, open_path: NodePath, snapshot: Snapshot
) -> dict[int, float]:
    """Return each node's parameter gradient norm as a fraction of the largest, by node id."""
    shared: dict[NodePath, float] = defaultdict(float)
    for row in snapshot.result_of(ParameterRowsProbe) or ():
        key = row.spec.weights_path[: len(open_path) + 1]
        shared[key] = hypot(shared[key], row.gradient_norm or 0.0)
    norms = {
        path[-1]: shared[planned.weights_path]
        for path, planned in plan.nodes.items()
        if planned.weights_path in shared and path[:-1] == open_path
    }
    largest = max(filter(isfinite, norms.values()), default=0.0) or 1.0
    return {node: norm / largest for node, norm in norms.items()}


def _probabilities(sample: SampleActivations, classes: tuple[str, ...]) -> ProbabilityBars:
    best = int(sample.result.argmax())
    caption = f"{classes[best]} · {sample.result[best]:.0%}"
    shown = np.arange(len(classes))
    if len(classes) > _MAX_BARS:  # The likeliest, and then the true class if it is not among them.
        shown = np.argsort(-sample.result, kind="stable")[:_LIKELIEST_BARS]
        if sample.label is not None and sample.label not in shown:
            shown[-1] = sample.label
    label = None if sample.index is None else sample.label
    values = tuple(sample.result[shown].tolist())
    return ProbabilityBars(tuple(shown.tolist()), values, label, caption, len(classes))


def loss_readout(plan: Plan, path: NodePath, snapshot: Snapshot) -> LossReadout | NotRunYet:
    """Return the content of a loss's card.

    `snapshot.losses` date from before the last update, so they are only used while training.
    """
    probed, scores = snapshot.result_of(BatchLossProbe), snapshot.scores
    if stop := snapshot.location.stop:
        loss = probed.get(path) if probed else None
        caption = "before update" if stop.phase is Phase.UPDATE else "this batch"
        return NotRunYet() if loss is None else LossReadout(format_number(loss), caption)
    value = format_number((probed or snapshot.losses).get(path))
    if scores is None:
        return LossReadout(value, "")
    if scores.accuracy is not None and plan.head and plan.head.loss.path == path:
        return LossReadout(
            value,
            f"{'balanced' if scores.is_lopsided else 'test'} {scores.accuracies[0].value:.1%}",
        )
    return LossReadout(value, f"test {format_number(scores.losses.get(path))}")


class ThumbnailItem(QGraphicsRectItem):
    """Draws a node's thumbnail, above a bar for the relative norm of its gradient."""

    def __init__(self, area: QRectF, fonts: CanvasFonts, parent: QGraphicsItem) -> None:
        super().__init__(area, parent)
        self.content: ThumbnailContent = None
        self.gradient: float | None = None
        self.fonts, self._theme = fonts, fonts.theme
        self.hide()

    def set_content(self, content: ThumbnailContent, gradient: float | None) -> None:
        if content is not self.content or gradient != self.gradient:
            self.content, self.gradient = content, gradient
            self.update()

    @property
    def _area(self) -> QRectF:
        return self.rect().adjusted(0, 0, 0, -2.5 * _BAR_HEIGHT)

    def _cells(self, image: TensorImage) -> CellGrid:
        """Place a heatmap. An image keeps square pixels; any other tensor fills the area."""
        (rows, columns), area = image.index.shape, self._area
        area = fit_rect(QSizeF(columns, rows), area) if len(image.shape) == 3 else area
        return CellGrid(image, area, _PIXEL_RATIO)

    def index_at(self, point: QPointF) -> tuple[int, ...] | None:
        """Return the index, within one sample, of the value drawn at a scene point."""
        point, area = self.mapFromScene(point), self._area
        match self.content:
            case TensorHeatmap(image):
                element = self._cells(image).element_at(point, image.shape)
                return element[0] if element else None
            case ProbabilityBars(classes) if cell := grid_cell_at(area, (1, len(classes)), point):
                return (classes[cell[1]],)
            case LossReadout() if area.contains(point):
                return ()
        return None

    def paint(self, painter: QPainter, *args: object, **kwargs: object) -> None:
        area = self._area
        match self.content:
            case TensorHeatmap():
                self._paint_values(painter, self.content)
            case QImage():
                painter.drawImage(fit_rect(QSizeF(self.content.size()), area), self.content)
            case str(text) if self.fonts.is_legible:
                self._paint_text(painter, area, text)
            case ProbabilityBars():
                self._paint_bars(painter, area, self.content)
            case LossReadout():
                self._paint_loss(painter, area, self.content)
            case NotRunYet():
                self._paint_caption(painter, area.translated(0, -area.height() / 3), "not run yet")
        if self.gradient is not None:
            self._paint_gradient(painter, self.gradient)

    def _paint_values(self, painter: QPainter, content: TensorHeatmap) -> None:
        cells, theme = self._cells(content.image), self._theme
        painter.drawImage(cells.area, signed_image(content.image, theme))
        if not self.fonts.is_legible:
            return
        painter.setFont(self.fonts.message)
        cells.draw_values(painter, theme)
        if content.are_gradients:
            badge = QRectF(self._area.topLeft(), QSizeF(14, 14))
            painter.fillRect(badge, QColor(theme.card))
            draw_text(painter, badge, "∂", theme.text)

    def _paint_text(self, painter: QPainter, area: QRectF, text: str) -> None:
        """Draw the start of a text, in as many whole lines as fit."""
        painter.setFont(self.fonts.small)
        painter.setPen(QColor(self._theme.text))
        metrics = QFontMetricsF(self.fonts.small)
        lines = max(1, area.height() // metrics.lineSpacing())
        room = 0.8 * lines * area.width()  # Wrapping leaves the ends of lines empty.
        shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
        area = QRectF(area.topLeft(), QSizeF(area.width(), lines * metrics.lineSpacing()))
        painter.drawText(area, Qt.TextFlag.TextWordWrap, shown)

    def _paint_bars(self, painter: QPainter, area: QRectF, content: ProbabilityBars) -> None:
        """Draw a bar in each class's colour. The true class has a frame, which it should fill."""
        theme, bars = self._theme, area.adjusted(0, 0, 0, -_CAPTION_HEIGHT)
        colours = class_colours(theme, content.class_count)
        top = max(content.values) if len(content.classes) < content.class_count else 1
        heights = [max(value / top, 1e-3) for value in content.values]  # Every class stays visible.
        draw_bars(painter, bars, heights, [colours[index] for index in content.classes])
        caption, colour = content.caption, theme.muted
        if content.label in content.classes:
            place, width = content.classes.index(content.label), bars.width() / len(heights)
            painter.setPen(QPen(QColor(theme.text), 1.2, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            left = bars.left() + place * width
            painter.drawRect(QRectF(left + 0.6, bars.top() + 0.6, width - 1.2, bars.height()))
            is_right = place == int(np.argmax(content.values))
            mark, colour = ("✓", theme.good) if is_right else ("✗", theme.error)
            caption = f"{mark} {caption}"
        self._paint_caption(painter, area.translated(0, 2), caption, colour)

    def _paint_loss(self, painter: QPainter, area: QRectF, content: LossReadout) -> None:
        painter.setFont(shrink_to_fit(self.fonts.figure, content.value, area.width(), _MIN_FIGURE))
        painter.setPen(QColor(self._theme.text))
        above = area.adjusted(0, 0, 0, -_CAPTION_HEIGHT)
        painter.drawText(above, Qt.AlignmentFlag.AlignCenter, content.value)
        self._paint_caption(painter, area, content.caption)

    def _paint_caption(self, painter: QPainter, area: QRectF, text: str, colour: str = "") -> None:
        painter.setFont(font := shrink_to_fit(self.fonts.small, text, area.width()))
        painter.setPen(QColor(colour or self._theme.muted))
        metrics = QFontMetricsF(font)
        text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, area.width())
        painter.drawText(area, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, text)

    def _paint_gradient(self, painter: QPainter, fraction: float) -> None:
        theme, track = self._theme, self.rect()
        track.setTop(track.bottom() - _BAR_HEIGHT)
        backward = phase_colour(theme, Phase.BACKWARD)
        fill = (backward, fraction) if isfinite(fraction) else (theme.non_finite, 1.0)
        for colour, length in ((theme.hover, 1.0), fill):
            bar = QRectF(track.left(), track.top(), length * track.width(), _BAR_HEIGHT)
            draw_rounded_rect(painter, bar, _BAR_HEIGHT / 2, colour)
