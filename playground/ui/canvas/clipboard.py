"""Copy and paste of layers. The clipboard holds project JSON, so any window can read it."""

from PySide6.QtGui import QGuiApplication

from playground.app.editor import Editor
from playground.errors import UserError
from playground.model.document import Document
from playground.model.fragments import Fragment
from playground.model.layout.grid import Point
from playground.project import codec


def copy(editor: Editor) -> None:
    fragment = editor.selected_fragment()
    text = codec.encode(Document(fragment.graph, fragment.blocks)).decode()
    QGuiApplication.clipboard().setText(text)


def cut(editor: Editor) -> None:
    copy(editor)
    editor.delete_selection()


def paste(editor: Editor, position: Point) -> None:
    try:
        document = codec.decode(QGuiApplication.clipboard().text().encode(errors="replace"))
    except codec.NewerFormatError:
        editor.refused.emit("These layers come from a newer release. Update Network Playground.")
    except UserError:
        editor.refused.emit("The clipboard holds no layers. Select some and copy them first.")
    else:
        editor.paste(Fragment(document.graph, document.blocks), position)
