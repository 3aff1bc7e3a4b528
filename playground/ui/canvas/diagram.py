"""Exports a network diagram as PNG or SVG, without showing a window."""

from math import sqrt
from pathlib import Path

from PySide6.QtCore import QBuffer, QRect, QRectF, QSize
from PySide6.QtGui import QColor, QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator

from playground.app.editor import Editor
from playground.probes.flow import WireNumbersProbe
from playground.probes.snapshot import Snapshot
from playground.ui.canvas.numbers import shows_gradients
from playground.ui.canvas.scene import GraphScene
from playground.ui.plots.input_preview import fit_rect
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.saving import encode_png, write_buffer

_MARGIN = 16
_PNG_SCALE = 2.0
_MAX_PIXELS, _MAX_SIDE = 50e6, 30e3


def save_diagram(file: Path, editor: Editor, snapshot: Snapshot, theme: Theme) -> None:
    """Save the open graph with its thumbnails: as SVG if the suffix is .svg, otherwise as PNG."""
    # A separate editor and scene, so that the export shows no selection or unfinished gesture.
    copy = Editor()
    copy.load(editor.document)
    copy.open_path(editor.path)
    scene = GraphScene(copy, theme, None, cached=False)
    theme.changed.disconnect(scene.restyle)
    scene.show_snapshot(snapshot)
    scene.numbers.show(snapshot.result_of(WireNumbersProbe), shows_gradients(snapshot), None)
    bounds = scene.itemsBoundingRect().adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)
    write_buffer(file, (_svg if file.suffix.lower() == ".svg" else _png)(scene, bounds))


def _png(scene: GraphScene, bounds: QRectF) -> QBuffer:
    width, height = bounds.width(), bounds.height()
    scale = min(_PNG_SCALE, sqrt(_MAX_PIXELS / (width * height)), _MAX_SIDE / max(width, height))
    size = (bounds.size() * scale).toSize().expandedTo(QSize(1, 1))
    image = QImage(size, QImage.Format.Format_RGB32)
    _paint(scene, bounds, image)
    return encode_png(image)


def _svg(scene: GraphScene, bounds: QRectF) -> QBuffer:
    svg, buffer, size = QSvgGenerator(), QBuffer(), bounds.size().toSize()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    svg.setOutputDevice(buffer)
    svg.setSize(size)
    svg.setViewBox(QRect(0, 0, size.width(), size.height()))
    svg.setTitle("Network diagram")
    svg.setDescription("Drawn by Network Playground")
    _paint(scene, bounds, svg)
    return buffer


def _paint(scene: GraphScene, bounds: QRectF, device: QPaintDevice) -> None:
    page = QRectF(0, 0, device.width(), device.height())
    with QPainter(device) as painter:
        painter.fillRect(page, QColor(scene.theme.canvas))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        scene.render(painter, fit_rect(bounds.size(), page), bounds)
