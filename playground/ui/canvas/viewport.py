"""The view onto the scene: panning, zooming, fitting and the background."""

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
from playground.model.layout.grid import COLUMNS, PITCH_X, PITCH_Y
from playground.model.layout.ports import HEIGHT, WIDTH
from playground.ui.canvas.scene import GraphScene
from playground.ui.theme.schemes import Theme

HINT = (
    "Press A and type a layer's name, or double-click layers in the palette.\n"
    "Begin with Input and end with a loss; they are wired as you go.\n"
    "Then press F5 to train.\n\n"
    "Or start from the Examples menu."
)

_EMPTY_RECT = QRectF(-20, 0, (COLUMNS - 1) * PITCH_X + WIDTH + 40, 2 * PITCH_Y + HEIGHT)
"""The scene rectangle that an empty canvas shows."""
_EXTENT = 100_000.0
_MARGIN = 12.0
_DOT_SPACING = 24
_ZOOM_STEP = 1.15
_MIN_ZOOM, _MIN_READABLE_ZOOM, _MAX_FIT_ZOOM, _MAX_ZOOM = 0.04, 0.55, 1.25, 3.0
_MAX_REFITS = 4
_CACHE_KB = 96 * 1024
"""The pixmap cache's size. Qt's default holds too few high-DPI cards to avoid redrawing them."""


class Viewport(QGraphicsView):
    """A pannable, zoomable view of a `GraphScene`. `Canvas` adds editing to it."""

    moved = Signal()
    """Emitted after the view was panned, zoomed or resized."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self.editor, self.theme = editor, theme
        self.graph = GraphScene(editor, theme, self, cached=True)
        self._background = _dotted_brush(theme)
        self._min_fit_zoom: float | None = None
        """The lowest zoom for fitting the content automatically. None after a pan or zoom."""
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
        # Otherwise the pixmaps of closed projects would stay until the cache is full.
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
        """Set the zoom, keeping the point `about` (by default the centre) fixed."""
        about = self.viewport().rect().center() if about is None else about
        anchor = self.mapToScene(about)
        self._set_scale(scale)
        self.pan(about - self.mapFromScene(anchor))

    def pan(self, pixels: QPoint) -> None:
        self._min_fit_zoom = None
        horizontal, vertical = self.horizontalScrollBar(), self.verticalScrollBar()
        horizontal.setValue(horizontal.value() - pixels.x())
        vertical.setValue(vertical.value() - pixels.y())
        self._notify_moved()

    def pan_to(self, point: QPointF) -> None:
        self.pan(self.viewport().rect().center() - self.mapFromScene(point))

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        # Drawn in the viewport's own pixels: tiling is several times faster without scaling.
        painter.save()
        painter.resetTransform()
        painter.setBrushOrigin(self.mapFromScene(0, 0))
        bounds = self.viewport().rect()
        painter.fillRect(bounds, self._background)
        if not (self.graph.nodes or self.graph.notes):
            painter.setPen(QColor(self.theme.muted))
            painter.setFont(self.theme.font(self.theme.heading))
            painter.drawText(bounds, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, HINT)
        painter.restore()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._min_fit_zoom:
            self._fit_content(self._min_fit_zoom)
        else:
            self._notify_moved()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel zooms. Two fingers on a touchpad scroll, as does a wheel with Shift."""
        delta, modifiers = event.angleDelta(), event.modifiers()
        touchpad = event.device().type() == QInputDevice.DeviceType.TouchPad
        has_shift = modifiers & Qt.KeyboardModifier.ShiftModifier
        if has_shift or (touchpad and not modifiers) or not delta.y():
            self.pan(delta / 2 if event.pixelDelta().isNull() else event.pixelDelta())
        else:
            self.zoom(delta.y() / 120, event.position().toPoint())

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

    def _fit_content(self, min_zoom: float) -> None:
        # Fonts grow as the view zooms out, and so do cards with a message: repeat until stable.
        content = self._content()
        for _ in range(_MAX_REFITS):
            self._set_scale(max(self._scale_for(content), min_zoom))
            if content.contains(grown := self._content()):
                break
            content |= grown
        self._min_fit_zoom = min_zoom
        # A file may put its nodes anywhere, and the view cannot scroll beyond this rectangle.
        self.setSceneRect(content.adjusted(-_EXTENT, -_EXTENT, _EXTENT, _EXTENT))
        self._set_scale(max(self._scale_for(content), min_zoom))
        self.centerOn((content & QRectF(content.topLeft(), self.visible_rect().size())).center())
        self._notify_moved()

    def _keep_messages_in_view(self) -> None:
        """Refit if an error message made a card grow past the edge, hiding its repair button."""
        if self._min_fit_zoom and self.editor.plan.problems:
            visible, items = self.visible_rect(), self.graph.nodes.values()
            cards = (item.scene_rect() for item in items if item.summary.message)
            cut_off = any(visible.intersects(card) and not visible.contains(card) for card in cards)
            if cut_off and self._scale_for(self._content()) >= self._min_fit_zoom:
                self._fit_content(self._min_fit_zoom)

    def _scale_for(self, region: QRectF) -> float:
        size = self.viewport().size()
        return min(size.width() / region.width(), size.height() / region.height(), _MAX_FIT_ZOOM)

    def _set_scale(self, scale: float) -> None:
        scale = min(max(scale, _MIN_ZOOM), _MAX_ZOOM)
        self.setTransform(QTransform.fromScale(scale, scale))
        self.graph.set_zoom(scale)

    def _notify_moved(self) -> None:
        self._redraw()
        self.moved.emit()

    def _redraw(self) -> None:
        """Repaint everything, since the scene does not track the hint on an empty canvas."""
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
