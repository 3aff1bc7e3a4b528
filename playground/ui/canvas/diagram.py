"""Exports a network diagram as PNG or SVG, without showing a window."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import sqrt
from pathlib import Path

from PySide6.QtCore import QBuffer, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator

from playground.app.editor import Editor
from playground.model import document as model
from playground.probes.snapshot import Snapshot
from playground.ui.canvas.scene import GraphScene
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.saving import encode_png, write_buffer

_MARGIN = 16
_PNG_SCALE = 2.0
_MAX_PIXELS, _MAX_SIDE = 50e6, 30e3


def save_diagram(file: Path, editor: Editor, snapshot: Snapshot, theme: Theme) -> None:
    """Save the open graph with its thumbnails: as SVG if the suffix is .svg, otherwise as PNG."""
    with _offscreen_scene(editor.document, editor.path, theme) as scene:
        scene.show_snapshot(snapshot)
        size = _bounds(scene).size()
        if file.suffix.lower() == ".svg":
            buffer = _svg(scene, size.toSize())
        else:
            area, longest_side = size.width() * size.height(), max(size.width(), size.height())
            scale = min(_PNG_SCALE, sqrt(_MAX_PIXELS / area), _MAX_SIDE / longest_side)
            pixels = (size * scale).toSize().expandedTo(QSize(1, 1))
            buffer = encode_png(_image(scene, pixels))
    write_buffer(file, buffer)


@contextmanager
def _offscreen_scene(
    document: model.Document, path: model.NodePath, theme: Theme
) -> Iterator[GraphScene]:
    """Build a separate scene, so that the export shows no selection or unfinished gesture."""
    editor = Editor()
    editor.load(document)
    editor.open_path(path)
    scene = GraphScene(editor, theme, None, cached=False)
    try:
        yield scene
    finally:
        theme.changed.disconnect(scene.restyle)


def _bounds(scene: GraphScene) -> QRectF:
    return scene.itemsBoundingRect().adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)


def _image(scene: GraphScene, size: QSize) -> QImage:
    image = QImage(size, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        _paint(scene, painter, size)
    return image


def _svg(scene: GraphScene, size: QSize) -> QBuffer:
    svg, buffer = QSvgGenerator(), QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    svg.setOutputDevice(buffer)
    svg.setSize(size)
    svg.setViewBox(QRect(0, 0, size.width(), size.height()))
    svg.setTitle("Network diagram")
    svg.setDescription("Drawn by Network Playground")
    with QPainter(svg) as painter:
        _paint(scene, painter, size)
    return buffer


def _paint(scene: GraphScene, painter: QPainter, size: QSize) -> None:
    page, bounds = QRectF(0, 0, size.width(), size.height()), _bounds(scene)
    target = QRectF(
        page.topLeft(), bounds.size().scaled(page.size(), Qt.AspectRatioMode.KeepAspectRatio)
    )
    target.moveCenter(page.center())
    painter.fillRect(page, QColor(scene.theme.canvas))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    scene.render(painter, target, bounds)
