"""The live part of a card: what the node gave for one sample, and how large its gradient is."""

from collections import defaultdict
from dataclasses import dataclass
from math import hypot, isfinite

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter
from PySide6.QtWidgets import QGraphicsItem, QGraphicsRectItem, QStyleOptionGraphicsItem, QWidget

from playground.model.document import Path
from playground.model.plan import Plan
from playground.probes.parameters import Rows
from playground.probes.pictures import Picture
from playground.probes.sample import BatchLoss, Sample
from playground.probes.snapshot import Snapshot
from playground.training.views import Phase
from playground.ui.canvas.lettering import Lettering
from playground.ui.colours import colour_image, signed_image
from playground.ui.plots.cells import Cells
from playground.ui.text import number
from playground.ui.views.portraits import fitted

_BAR = 4.0
_CAPTION = 17.0
_FINE = 100.0
"""The canvas can be zoomed, so its pictures are never condensed."""


@dataclass(frozen=True)
class Probabilities:
    values: tuple[float, ...]
    label: int | None
    caption: str


@dataclass(frozen=True)
class Score:
    figure: str
    caption: str


@dataclass(frozen=True)
class Values:
    picture: Picture
    are_gradients: bool


@dataclass(frozen=True)
class Pending:
    """A node that a walk has yet to reach."""


Content = QImage | Values | Probabilities | Score | Pending | None


def contents(plan: Plan, opened: Path, sample: Sample | None) -> dict[int, Content]:
    """What each node of the graph at `opened` shows of a sample, by id."""
    if sample is None:
        return {}
    shown: dict[int, Content] = {
        path[-1]: Values(picture, sample.gradients or path in sample.backward)
        for path, picture in sample.pictures.items()
        if path[:-1] == opened and path in plan.steps
    }
    if sample.row is not None:
        return {path[-1]: Pending() for path in plan.steps if path[:-1] == opened} | shown
    if plan.program and not (opened or sample.gradients):
        network, classes = plan.program.network, plan.data.classes
        if sample.portrait and sample.portrait.image is not None:
            shown[network.input.node.id] = colour_image(sample.portrait.image)
        one_each = sample.label is not None and len(sample.result) == len(classes)
        if one_each and np.isfinite(sample.result).all():
            shown[network.output] = _probabilities(sample, classes)
    return shown


def gradient_shares(opened: Path, snapshot: Snapshot) -> dict[int, float]:
    """For each node with parameters, its gradient's norm as a share of the largest node's."""
    norms: dict[int, float] = defaultdict(float)
    for row in snapshot.answer(Rows) or ():
        around, within = row.spec.path[: len(opened)], row.spec.path[len(opened) :]
        if around == opened and within and (node := within[0]) > 0:
            norms[node] = hypot(norms[node], row.gradient_norm or 0.0)
    largest = max(filter(isfinite, norms.values()), default=0.0) or 1.0
    return {node: norm / largest for node, norm in norms.items()}


def _probabilities(sample: Sample, classes: tuple[str, ...]) -> Probabilities:
    best = int(sample.result.argmax())
    caption = f"{classes[best]} · {sample.result[best]:.0%}"
    return Probabilities(tuple(sample.result.tolist()), sample.label, caption)


def score(snapshot: Snapshot) -> Score | Pending:
    """`snapshot.loss` is from before the last update, so it serves only while training."""
    asked, scores = snapshot.seen.get(BatchLoss()), snapshot.scores
    if snapshot.place.stop:
        loss = snapshot.answer(BatchLoss)
        updating = snapshot.place.stop.phase is Phase.UPDATE
        caption = "before update" if updating else "this batch"
        return Pending() if loss is None else Score(number(loss), caption)
    figure = number(asked.value if asked else snapshot.loss)
    if scores is None:
        return Score(figure, "")
    test = number(scores.loss) if scores.accuracy is None else f"{scores.accuracy:.1%}"
    return Score(figure, f"test {test}")


class Thumbnail(QGraphicsRectItem):
    def __init__(self, area: QRectF, lettering: Lettering, parent: QGraphicsItem) -> None:
        super().__init__(area, parent)
        self.content: Content = None
        self.gradient: float | None = None
        self.lettering, self._theme = lettering, lettering.theme
        self.hide()

    def display(self, content: Content, gradient: float | None) -> None:
        if content is not self.content or gradient != self.gradient:
            self.content, self.gradient = content, gradient
            self.update()

    @property
    def _area(self) -> QRectF:
        return self.rect().adjusted(0, 0, 0, -2.5 * _BAR)

    def _cells(self, picture: Picture) -> Cells:
        """The pixels of an image stay square, and anything else fills the room."""
        rows, columns = picture.index.shape
        area = fitted(QSizeF(columns, rows), self._area) if len(picture.shape) == 3 else self._area
        return Cells(picture, area, _FINE)

    def index_at(self, point: QPointF) -> tuple[int, ...] | None:
        """Within one sample, of the number that is drawn at a point of the scene."""
        point, area = self.mapFromScene(point), self._area
        match self.content:
            case Values(picture) if found := self._cells(picture).element_at(point, picture.shape):
                return found[0]
            case Probabilities(values) if area.contains(point):
                return (
                    min(
                        len(values) - 1, int((point.x() - area.left()) / area.width() * len(values))
                    ),
                )
            case Score() if area.contains(point):
                return ()
        return None

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        area = self._area
        match self.content:
            case Values():
                self._paint_values(painter, self.content)
            case QImage():
                painter.drawImage(fitted(QSizeF(self.content.size()), area), self.content)
            case Probabilities():
                self._paint_bars(painter, area, self.content)
            case Score():
                self._paint_score(painter, area, self.content)
            case Pending():
                self._paint_caption(painter, area.translated(0, -area.height() / 3), "not run yet")
        if self.gradient is not None:
            self._paint_gradient(painter, self.gradient)

    def _paint_values(self, painter: QPainter, content: Values) -> None:
        cells, theme = self._cells(content.picture), self._theme
        painter.drawImage(cells.area, signed_image(content.picture, theme))
        if not self.lettering.legible:
            return
        painter.setFont(self.lettering.message)
        cells.write_values(painter, theme)
        if content.are_gradients:
            badge = QRectF(self._area.topLeft(), QSizeF(14, 14))
            painter.fillRect(badge, QColor(theme.card))
            painter.setPen(QColor(theme.text))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, "∂")

    def _paint_bars(self, painter: QPainter, area: QRectF, content: Probabilities) -> None:
        """The true class is the coloured one."""
        pitch, floor = area.width() / len(content.values), area.bottom() - _CAPTION
        for index, value in enumerate(content.values):
            height = max(1.0, value * (floor - area.top()))
            bar = QRectF(area.left() + (index + 0.1) * pitch, floor - height, 0.8 * pitch, height)
            colour = self._theme.good if index == content.label else self._theme.wire
            painter.fillRect(bar, QColor(colour))
        self._paint_caption(painter, area.translated(0, 2), content.caption)

    def _paint_score(self, painter: QPainter, area: QRectF, content: Score) -> None:
        painter.setFont(self.lettering.figure)
        painter.setPen(QColor(self._theme.text))
        above = area.adjusted(0, 0, 0, -_CAPTION)
        painter.drawText(above, Qt.AlignmentFlag.AlignCenter, content.figure)
        self._paint_caption(painter, area, content.caption)

    def _paint_caption(self, painter: QPainter, area: QRectF, text: str) -> None:
        painter.setFont(self.lettering.small)
        painter.setPen(QColor(self._theme.muted))
        metrics = QFontMetricsF(self.lettering.small)
        text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, area.width())
        painter.drawText(area, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, text)

    def _paint_gradient(self, painter: QPainter, share: float) -> None:
        theme, track = self._theme, self.rect()
        track.setTop(track.bottom() - _BAR)
        fill = (theme.positive, share) if isfinite(share) else (theme.non_finite, 1.0)
        painter.setPen(Qt.PenStyle.NoPen)
        for colour, length in ((theme.hover, 1.0), fill):
            painter.setBrush(QColor(colour))
            bar = QRectF(track.left(), track.top(), length * track.width(), _BAR)
            painter.drawRoundedRect(bar, _BAR / 2, _BAR / 2)
