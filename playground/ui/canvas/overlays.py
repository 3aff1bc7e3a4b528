"""Small widgets that float over the canvas: a hint callout, the breadcrumb and the minimap."""

from collections import defaultdict
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QTransform
from PySide6.QtWidgets import QToolButton, QWidget

from playground.layers import Block
from playground.model import blocks
from playground.model.document import NodePath
from playground.text import format_count
from playground.ui.canvas.viewport import Viewport
from playground.ui.plots.axes import draw_rounded_rect
from playground.ui.widgets.labels import ElidedLabel, Label
from playground.ui.widgets.layouts import hbox

_CALLOUT_WIDTH = 300
_CRUMB_WIDTH = 140
_MAX_CRUMBS = 4
_MINIMAP_SIZE = QSize(150, 100)


def to_view_rect(view: Viewport, region: QRectF) -> QRect:
    """Map a scene rectangle to the view's coordinates, in which its child widgets are placed."""
    return view.mapFromScene(region).boundingRect().translated(view.viewport().pos())


def show_at(widget: QWidget, view: Viewport, corner: QPoint) -> None:
    """Show a widget at `corner`, moved as little as needed to keep it inside the view."""
    available = view.viewport().geometry().adjusted(4, 4, -4, -4)
    x = max(available.left(), min(corner.x(), available.right() - widget.width()))
    y = max(available.top(), min(corner.y(), available.bottom() - widget.height()))
    widget.move(x, y)
    widget.show()
    widget.raise_()


def show_beside(widget: QWidget, view: Viewport, region: QRectF) -> None:
    """Show a widget below a scene rectangle, or else above it, or else to one side."""
    anchor = to_view_rect(view, region).adjusted(-8, -8, 8, 8)
    available = view.viewport().geometry()
    corner = QPoint(anchor.center().x() - widget.width() // 2, anchor.bottom())
    if anchor.bottom() + widget.height() > available.bottom():
        corner.setY(anchor.top() - widget.height())
    if corner.y() < available.top():
        fits_right = anchor.right() + widget.width() < available.right()
        left = anchor.right() if fits_right else anchor.left() - widget.width()
        corner = QPoint(left, anchor.top())
    show_at(widget, view, corner)


class Callout(Label):
    """A hint during a drag, which says what releasing the mouse button would do."""

    def __init__(self, view: Viewport) -> None:
        super().__init__(role="toast", wrap=True)
        self._view = view
        self.setParent(view)
        self.setAccessibleName("Hint")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def show_text(self, text: str, near: QRectF) -> None:
        self.setText(text)
        self.setWordWrap(False)
        width = min(self.sizeHint().width(), _CALLOUT_WIDTH)
        self.setWordWrap(True)
        self.resize(width, self.heightForWidth(width))
        show_beside(self, self._view, near)


class Breadcrumb(QWidget):
    """A bar at the top of the canvas while a block is open, with a button per enclosing graph."""

    def __init__(self, view: Viewport) -> None:
        super().__init__(view)
        self._view, self._editor = view, view.editor
        self._trail: list[tuple[str, NodePath]] = []
        self._title, self._description = Label(role="title"), ElidedLabel(role="muted")
        self._crumbs = [self._make_crumb(index) for index in range(_MAX_CRUMBS)]
        crumbs = [widget for crumb in self._crumbs for widget in crumb]
        hbox(*crumbs, self._title, (self._description, 1), parent=self, margins=(8, 4, 8, 4))
        self.setAccessibleName("Open block")
        self.setAutoFillBackground(True)
        self.hide()
        for signal in (self._editor.scope_changed, self._editor.changed):
            signal.connect(self._refresh)
        view.moved.connect(self._fit_to_view)

    def _make_crumb(self, index: int) -> tuple[QToolButton, Label]:
        button, arrow = QToolButton(), Label("›", "muted")
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.clicked.connect(partial(self._leave, index))
        return button, arrow

    def _leave(self, index: int) -> None:
        self._editor.reveal(self._trail[index][1])
        self._view.setFocus()

    def _refresh(self) -> None:
        if self._editor.path:
            self._describe()
        if bool(self._editor.path) == self.isHidden():
            self.setVisible(bool(self._editor.path))
            self._view.setViewportMargins(0, 0 if self.isHidden() else self._fit_to_view(), 0, 0)

    def _describe(self) -> None:
        document, path = self._editor.document, self._editor.path
        *outer, name = "Network", *blocks.block_names(document, path)
        paths = (path[: depth + 1] for depth, id in enumerate(path) if id > 0)
        trail = list(zip(outer, paths, strict=True))
        self._trail = trail[:1] + trail[1:][1 - _MAX_CRUMBS :]
        for index, (button, arrow) in enumerate(self._crumbs):
            for widget in (button, arrow):
                widget.setVisible(index < len(self._trail))
            if index < len(self._trail):
                button.setText(self._elide(self._trail[index][0]).replace("&", "&&"))
                button.setAccessibleName(f"Back to {self._trail[index][0]}")
        uses = sum(
            node.layer.repeat
            for graph in (document.graph, *document.blocks.values())
            for node in graph.nodes
            if isinstance(node.layer, Block) and node.layer.definition == self._editor.scope
        )
        is_shared = uses > 1 and not self._editor.is_read_only
        shared = f" · edits here change all {format_count(uses, 'use')}" if is_shared else ""
        self._title.setText(self._elide(name))
        self._description.setText(f"{self._editor.scope}{shared} · Esc closes")

    def _elide(self, name: str) -> str:
        return self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _CRUMB_WIDTH)

    def _fit_to_view(self) -> int:
        self.setGeometry(0, 0, self._view.width(), self.sizeHint().height())
        return self.height()


class Minimap(QWidget):
    """An overview of the graph, shown while part of it is out of view. Clicking it pans there."""

    def __init__(self, view: Viewport) -> None:
        super().__init__(view)
        self._view = view
        self._always = False
        self._bounds = QRectF()
        self._pixmap: QPixmap | None = None
        self.setAccessibleName("Minimap")
        self.setFixedSize(_MINIMAP_SIZE)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()
        view.graph.rearranged.connect(self._update_bounds)
        view.moved.connect(self._refresh)

    def set_always_visible(self, always: bool) -> None:
        self._always = always
        self._refresh()

    def _update_bounds(self) -> None:
        scene = self._view.graph
        self._bounds, self._pixmap = scene.bounds_of([*scene.nodes, *scene.notes]), None
        self._refresh()

    def _refresh(self) -> None:
        view = self._view
        # A card that only slightly overlaps the edge still counts as visible.
        shows_all = view.visible_rect().adjusted(-24, -24, 24, 24).contains(self._bounds)
        self.setVisible(not self._bounds.isEmpty() and (self._always or not shows_all))
        self.move(view.width() - self.width() - 8, view.height() - self.height() - 8)
        self.update()

    def _scene_transform(self) -> QTransform:
        available, bounds = QRectF(self.rect()).adjusted(8, 8, -8, -8), self._bounds
        scale = min(available.width() / bounds.width(), available.height() / bounds.height())
        shift = available.center() - bounds.center() * scale
        return QTransform(scale, 0, 0, scale, shift.x(), shift.y())

    def _draw(self) -> QPixmap:
        theme, ratio = self._view.theme, self.devicePixelRatioF()
        pixmap = QPixmap(self.size() * ratio)
        pixmap.setDevicePixelRatio(ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            frame = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
            draw_rounded_rect(painter, frame, 6, theme.panel, theme.border)
            painter.setTransform(self._scene_transform())
            scene, rects = self._view.graph, defaultdict(list)
            for item in scene.nodes.values():
                rects[theme.error if item.summary.blocking else theme.disabled].append(
                    item.scene_rect()
                )
            rects[theme.warning] += [note.scene_rect() for note in scene.notes.values()]
            painter.setPen(Qt.PenStyle.NoPen)
            for colour in filter(rects.get, rects):
                painter.setBrush(QColor(colour))
                painter.drawRects(rects[colour])
        return pixmap

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DevicePixelRatioChange:
            self._pixmap = None
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        self._pixmap = self._pixmap or self._draw()
        visible = self._scene_transform().mapRect(self._view.visible_rect())
        with QPainter(self) as painter:
            painter.drawPixmap(QPointF(), self._pixmap)
            painter.setPen(QColor(self._view.theme.accent))
            painter.drawRect(visible & QRectF(self.rect()).adjusted(2, 2, -3, -3))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._view.pan_to(self._scene_transform().inverted()[0].map(event.position()))
