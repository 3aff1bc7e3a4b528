"""Looking at the scene: panning, zooming, fitting, and the backdrop."""

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QBrush,
    QColor,
    QInputDevice,
    QNativeGestureEvent,
    QPainter,
    QPixmap,
    QPixmapCache,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QFrame, QGraphicsView

from playground.app.editor import Editor
from playground.model.layout.placement import COLUMNS, HEIGHT, PITCH_X, PITCH_Y, WIDTH
from playground.ui.canvas.scene import GraphScene
from playground.ui.theme.schemes import Theme

HINT = (
    "Press A and type a layer's name, or double-click layers in the palette.\n"
    "Begin with Input and end with a loss; they are wired as you go.\n"
    "Then press F5 to train.\n\n"
    "Or start from the Examples menu."
)

_EMPTY_RECT = QRectF(-20, 0, (COLUMNS - 1) * PITCH_X + WIDTH + 40, 2 * PITCH_Y + HEIGHT)
"""What an empty canvas shows."""
_EXTENT = 100_000.0
_MARGIN = 12.0
_DOT_SPACING = 24
_ZOOM_STEP = 1.15
_MIN_ZOOM, _MIN_READABLE_ZOOM, _MAX_FIT_ZOOM, _MAX_ZOOM = 0.04, 0.55, 1.25, 3.0
_MAX_REFITS = 4
_CACHE_KB = 96 * 1024
"""Qt's default holds too few cards of a high-DPI screen, and each frame would redraw the rest."""


class Viewport(QGraphicsView):
    moved = Signal()
    """Another part of the scene is in view."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self.editor, self.theme = editor, theme
        self.graph = GraphScene(editor, theme, self, cached=True)
        self._background = _dotted_brush(theme)
        self._min_fit_zoom: float | None = None
        """The least scale at which to keep everything in view, until the user pans or zooms."""
        QPixmapCache.setCacheLimit(max(QPixmapCache.cacheLimit(), _CACHE_KB))
        self.setScene(self.graph)
        self.setSceneRect(-_EXTENT, -_EXTENT, 2 * _EXTENT, 2 * _EXTENT)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumSize(320, 200)
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        # Uniting hundreds of small regions takes longer than painting what lies between them.
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.SmartViewportUpdate)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        editor.changed.connect(self._redraw)
        editor.changed.connect(self._keep_messages_in_view)
        # Pictures of projects long closed would stay until the cache is full.
        editor.loaded.connect(QPixmapCache.clear)
        theme.changed.connect(self._restyle)

    @property
    def zoom_factor(self) -> float:
        return self.transform().m11()

    def visible_rect(self) -> QRectF:
        return self.mapToScene(self.viewport().rect()).boundingRect()

    def fit(self) -> None:
        """Show the whole network, however small that makes it."""
        self._fit_content(_MIN_ZOOM)

    def fit_readably(self) -> None:
        """Show the whole network if it can still be read, and otherwise its beginning."""
        self._fit_content(_MIN_READABLE_ZOOM)

    def bring_into_view(self, region: QRectF) -> None:
        if region.isEmpty() or self.visible_rect().contains(region):
            return
        if self._min_fit_zoom and self._scale_for(self._content()) >= self._min_fit_zoom:
            self._fit_content(self._min_fit_zoom)
        else:
            self._min_fit_zoom = None
            self.ensureVisible(region, 24, 24)
            self._notify_moved()

    def zoom(self, steps: float, about: QPoint | None = None) -> None:
        self.zoom_to(self.zoom_factor * _ZOOM_STEP**steps, about)

    def zoom_to(self, scale: float, about: QPoint | None = None) -> None:
        """The point `about`, or else the middle, stays where it is."""
        about = self.viewport().rect().center() if about is None else about
        anchor = self.mapToScene(about)
        self._set_scale(scale)
        self.pan(about - self.mapFromScene(anchor))

    def pan(self, pixels: QPoint) -> None:
        self._min_fit_zoom = None
        across, down = self.horizontalScrollBar(), self.verticalScrollBar()
        across.setValue(across.value() - pixels.x())
        down.setValue(down.value() - pixels.y())
        self._notify_moved()

    def pan_to(self, point: QPointF) -> None:
        self.pan(self.viewport().rect().center() - self.mapFromScene(point))

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        # Drawn in the viewport's own pixels: tiling is several times faster without scaling.
        painter.save()
        painter.resetTransform()
        painter.setBrushOrigin(self.mapFromScene(0, 0))
        whole = self.viewport().rect()
        painter.fillRect(whole, self._background)
        if not (self.graph.nodes or self.graph.notes):
            painter.setPen(QColor(self.theme.muted))
            painter.setFont(self.theme.font(self.theme.heading))
            painter.drawText(whole, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, HINT)
        painter.restore()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._min_fit_zoom:
            self._fit_content(self._min_fit_zoom)
        else:
            self._notify_moved()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel zooms. Two fingers on a touchpad scroll, as does a wheel with Shift."""
        turn, keys = event.angleDelta(), event.modifiers()
        touchpad = event.device().type() == QInputDevice.DeviceType.TouchPad
        if keys & Qt.KeyboardModifier.ShiftModifier or (touchpad and not keys) or not turn.y():
            self.pan(turn / 2 if event.pixelDelta().isNull() else event.pixelDelta())
        else:
            self.zoom(turn.y() / 120, event.position().toPoint())

    def viewportEvent(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self.zoom_to(self.zoom_factor * (1 + event.value()), event.position().toPoint())
            return True
        return super().viewportEvent(event)

    def _content(self) -> QRectF:
        content = self.graph.itemsBoundingRect()
        content = _EMPTY_RECT if content.isEmpty() else content
        return content.adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)

    def _fit_content(self, least: float) -> None:
        # Letters grow as the view shrinks, and with them the cards that hold a message.
        content = self._content()
        for _ in range(_MAX_REFITS):
            self._set_scale(max(self._scale_for(content), least))
            if content.contains(grown := self._content()):
                break
            content |= grown
        self._min_fit_zoom = least
        # A file may put its nodes anywhere, and the view cannot scroll beyond this rectangle.
        self.setSceneRect(content.adjusted(-_EXTENT, -_EXTENT, _EXTENT, _EXTENT))
        self._set_scale(max(self._scale_for(content), least))
        self.centerOn((content & QRectF(content.topLeft(), self.visible_rect().size())).center())
        self._notify_moved()

    def _keep_messages_in_view(self) -> None:
        """A card grows with its problem, and its repair is at the bottom."""
        if self._min_fit_zoom and self.editor.plan.problems:
            seen = self.visible_rect()
            cards = (
                item.scene_rect() for item in self.graph.nodes.values() if item.summary.message
            )
            cut_off = any(seen.intersects(card) and not seen.contains(card) for card in cards)
            if cut_off and self._scale_for(self._content()) >= self._min_fit_zoom:
                self._fit_content(self._min_fit_zoom)

    def _scale_for(self, region: QRectF) -> float:
        room = self.viewport()
        return min(room.width() / region.width(), room.height() / region.height(), _MAX_FIT_ZOOM)

    def _set_scale(self, scale: float) -> None:
        scale = min(max(scale, _MIN_ZOOM), _MAX_ZOOM)
        self.setTransform(QTransform.fromScale(scale, scale))
        self.graph.set_zoom(scale)

    def _notify_moved(self) -> None:
        self._redraw()
        self.moved.emit()

    def _redraw(self) -> None:
        """The hint is no item, so the scene does not know when it moves, comes or goes."""
        self.viewport().update()

    def _restyle(self) -> None:
        self._background = _dotted_brush(self.theme)
        self._redraw()


def _dotted_brush(theme: Theme) -> QBrush:
    tile = QPixmap(_DOT_SPACING, _DOT_SPACING)
    tile.fill(QColor(theme.canvas))
    with QPainter(tile) as painter:
        painter.fillRect(0, 0, 1, 1, QColor(theme.border))
    return QBrush(tile)
