"""A network as a picture, drawn without a window."""

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QColor, QImage, QPainter

from playground.model.document import Document
from playground.ui.canvas.scene import GraphScene
from playground.ui.editor import Editor
from playground.ui.theme import Theme


def render_image(document: Document, theme: Theme, size: QSize) -> QImage:
    editor = Editor()
    scene = GraphScene(editor, theme, editor)
    editor.load(document)
    image = QImage(size, QImage.Format.Format_RGB32)
    image.fill(QColor(theme.canvas))
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        scene.render(painter, QRectF(image.rect()), scene.itemsBoundingRect())
    return image
