"""The canvas as a widget: panning, zooming, the backdrop, and layers arriving from the palette."""

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QMouseEvent,
    QPainter,
    QPixmap,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QFrame, QGraphicsView

from playground.model.building import Spot
from playground.model.fragments import Fragment
from playground.ui.canvas.node import FLOATING, HEIGHT, PITCH_X, PITCH_Y, WIDTH, NodeItem
from playground.ui.canvas.scene import GraphScene
from playground.ui.editor import Editor
from playground.ui.run import Run
from playground.ui.theme import Theme

HINT = (
    "Drag an Input here from the palette, then some layers, then a loss.\n"
    "Wire them by dragging from port to port, and press F5 to train.\n\n"
    "Or start from the Examples menu."
)

_COLUMNS, _ROWS = 5, 3
_EXTENT = 100_000.0
_MARGIN = 14.0
_WIRE_ROOM = 22.0
_DOT_PITCH = 24
_ZOOM_STEP = 1.15
_SMALLEST, _LARGEST, _LARGEST_FIT = 0.1, 3.0, 1.25


class Canvas(QGraphicsView):
    def __init__(self, editor: Editor, run: Run, theme: Theme) -> None:
        super().__init__()
        self.graph = GraphScene(editor, theme, self)
        self._editor, self._run, self._theme = editor, run, theme
        self._backdrop = _dotted(theme)
        self._ghost: NodeItem | None = None
        self._grip: QPoint | None = None
        self._framed: QRectF | None = None
        """What `fit` chose. It stays in view through resizes, until the user pans or zooms."""
        self.setScene(self.graph)
        self.setAccessibleName("Canvas")
        self.setSceneRect(-_EXTENT, -_EXTENT, 2 * _EXTENT, 2 * _EXTENT)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumSize(320, 200)
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        editor.loaded.connect(self.fit)
        editor.changed.connect(self._redraw)
        run.updated.connect(self._show_snapshot)
        self.fit()

    def fit(self) -> None:
        """Show the whole network, or on an empty canvas, room to build one."""
        room = QRectF(0, 0, (_COLUMNS - 1) * PITCH_X + WIDTH, (_ROWS - 1) * PITCH_Y + HEIGHT)
        room.adjust(-_WIRE_ROOM, 0, _WIRE_ROOM, 0)
        content = self.graph.itemsBoundingRect() if self.graph.nodes else room
        self._framed = content.adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)
        self._show_framed()

    def zoom(self, steps: float, about: QPoint | None = None) -> None:
        """The point `about`, or else the middle, stays where it is."""
        about = self.viewport().rect().center() if about is None else about
        anchor = self.mapToScene(about)
        self._set_scale(self.transform().m11() * _ZOOM_STEP**steps)
        self._pan(about - self.mapFromScene(anchor))

    def preview(self, fragment: Fragment, pointer: QPoint) -> None:
        """Show where a layer would land if it were dropped at this global position."""
        if self._ghost is None:
            self._ghost = NodeItem(fragment.graph.nodes[0], self._theme)
            self._ghost.setOpacity(0.7)
            self._ghost.setZValue(FLOATING)
            self.graph.addItem(self._ghost)
        corner = self._landing(pointer)
        self._ghost.setVisible(corner is not None)
        if corner is not None:
            self._ghost.setPos(corner)

    def drop(self, fragment: Fragment, pointer: QPoint) -> None:
        if self._ghost:
            self.graph.removeItem(self._ghost)
            self._ghost = None
        if (corner := self._landing(pointer)) is not None:
            self._editor.insert(fragment, Spot(), (corner.x(), corner.y()))
            self.setFocus()

    def place(self, fragment: Fragment) -> None:
        self._editor.append(fragment)

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        # Drawn in the viewport's own pixels: tiling is several times faster without scaling.
        painter.save()
        painter.resetTransform()
        painter.setBrushOrigin(self.mapFromScene(0, 0))
        whole = self.viewport().rect()
        painter.fillRect(whole, self._backdrop)
        if not self.graph.nodes:
            painter.setPen(QColor(self._theme.muted))
            painter.setFont(self._theme.font(self._theme.heading))
            painter.drawText(whole, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, HINT)
        painter.restore()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._show_framed()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(event.angleDelta().y() / 120, event.position().toPoint())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            super().mousePressEvent(event)
        if event.button() != Qt.MouseButton.LeftButton or not self.itemAt(_point(event)):
            self._grip = _point(event)
            self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip is None:
            super().mouseMoveEvent(event)
        else:
            self._pan(_point(event) - self._grip)
            self._grip = _point(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._grip is not None:
            self._grip = None
            self.viewport().unsetCursor()
        super().mouseReleaseEvent(event)

    def _landing(self, pointer: QPoint) -> QPointF | None:
        """The corner of a card that is centred on a global position, if that is on the canvas."""
        point = self.viewport().mapFromGlobal(pointer)
        if not self.viewport().rect().contains(point):
            return None
        return QPointF((self.mapToScene(point) - QPointF(WIDTH, HEIGHT) / 2).toPoint())

    def _pan(self, pixels: QPoint) -> None:
        self._framed = None
        across, down = self.horizontalScrollBar(), self.verticalScrollBar()
        across.setValue(across.value() - pixels.x())
        down.setValue(down.value() - pixels.y())
        self._redraw()

    def _set_scale(self, scale: float) -> None:
        scale = min(max(scale, _SMALLEST), _LARGEST)
        self.setTransform(QTransform.fromScale(scale, scale))

    def _show_framed(self) -> None:
        if self._framed is not None:
            room, framed = self.viewport(), self._framed
            across, down = room.width() / framed.width(), room.height() / framed.height()
            self._set_scale(min(across, down, _LARGEST_FIT))
            self.centerOn(framed.center())

    def _redraw(self) -> None:
        """The hint is no item, so the scene does not know when it moves, comes or goes."""
        self.viewport().update()

    def _show_snapshot(self) -> None:
        self.graph.show_snapshot(self._run.snapshot)


def _point(event: QMouseEvent) -> QPoint:
    return event.position().toPoint()


def _dotted(theme: Theme) -> QBrush:
    tile = QPixmap(_DOT_PITCH, _DOT_PITCH)
    tile.fill(QColor(theme.canvas))
    with QPainter(tile) as painter:
        painter.fillRect(0, 0, 1, 1, QColor(theme.border))
    return QBrush(tile)
