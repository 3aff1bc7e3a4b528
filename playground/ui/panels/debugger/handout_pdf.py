"""A handout as a PDF file: worked, or as an exercise with its answer key."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from PySide6.QtCore import QBuffer, QLocale, QMarginsF, QRectF, Qt
from PySide6.QtGui import QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument
from PySide6.QtWidgets import QWidget

from playground.api.project import Project
from playground.errors import UserError
from playground.explain.handout import Handout, require_small
from playground.explain.notation import DIGITS, write_number
from playground.ui.panels.debugger.typesetting import Typesetter, markup
from playground.ui.theme.schemes import LIGHT
from playground.ui.widgets import dialogs
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.saving import write_buffer

_DPI, _MARGIN_MM, _TYPE_SIZE, _GAP, _FOOTER = 96, 18, 15, 6, 24
_GIVEN_COLUMNS = 3


def _heading(text: str, size: int) -> str:
    style = f"font-size: {size}px; font-weight: 600; margin: 8px 0 2px"
    return f'<div style="{style}">{escape(text)}</div>'


def _given(handout: Handout) -> str:
    cells = [f"<td>{markup(f'{x.label} = {write_number(x.value)}')}</td>" for x in handout.given]
    rows = (cells[i : i + _GIVEN_COLUMNS] for i in range(0, len(cells), _GIVEN_COLUMNS))
    table = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return (
        f"<p>Layers: {escape(handout.layers)}.<br>Optimizer: {escape(handout.optimizer)}.<br>"
        f"Indices start at 0, and a weight's are its output's and then its input's. "
        f"Numbers are shown to {DIGITS} digits.</p>"
        f'<table width="100%" cellpadding="2">{table}</table>'
    )


def _blocks(handout: Handout, title: str, width: float, *, blanks: bool) -> Iterator[str]:
    """The pieces of rich text that are each kept on one page."""
    typesetter = Typesetter(LIGHT, _TYPE_SIZE, width, blanks=blanks)
    yield _heading(title, 22) + _given(handout)
    for number, section in enumerate(handout.sections, 1):
        opening = _heading(f"{number}. {section.title}", 17)
        opening += f"<div>{escape(section.instruction)}</div>"
        for equation in section.equations:
            for line in typesetter.lines(equation):
                yield opening + line
                opening = ""


def render(handout: Handout, name: str, *, blanks: bool) -> QBuffer:
    """Make the PDF. With `blanks`, the answer key follows on pages of its own."""
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer, title = QPdfWriter(buffer), f"{name}: training step {handout.step:,}"
    is_metric = QLocale().measurementSystem() != QLocale.MeasurementSystem.ImperialUSSystem
    writer.setPageSize(QPageSize.PageSizeId.A4 if is_metric else QPageSize.PageSizeId.Letter)
    writer.setPageMargins(QMarginsF(*[_MARGIN_MM] * 4), QPageLayout.Unit.Millimeter)
    writer.setResolution(_DPI)
    writer.setTitle(title)
    parts = [(title, True), (f"{title}, answer key", False)] if blanks else [(title, False)]
    width, height, pages = writer.width(), writer.height() - _FOOTER, 0
    with QPainter(writer) as painter:
        for heading, is_blank in parts:
            top = float(height)
            for html in _blocks(handout, heading, width, blanks=is_blank):
                block = QTextDocument(documentMargin=0, textWidth=width)
                # Without a colour of its own, text would take that of the window's theme.
                block.setHtml(f'<body style="color: {LIGHT.text}">{html}</body>')
                if top + block.size().height() > height:
                    if pages:
                        writer.newPage()
                    pages, top = pages + 1, 0.0
                    footer = QRectF(0, height, width, _FOOTER)
                    painter.drawText(footer, Qt.AlignmentFlag.AlignCenter, str(pages))
                painter.translate(0, top)
                block.drawContents(painter)
                painter.translate(0, -top)
                top += block.size().height() + _GAP
    return buffer


def save_handout(window: QWidget, context: ViewContext, name: str, *, blanks: bool) -> None:
    """Work out the next step, and then ask where to save it. Training may go on meanwhile."""

    def refuse(message: str) -> None:
        dialogs.show_message(window, "The handout was not saved.", message)

    def write(handout: Handout, file: Path) -> None:
        try:
            write_buffer(file, render(handout, name, blanks=blanks))
        except UserError as error:
            refuse(str(error))

    def ask(handout: Handout) -> None:
        suggestion = Path.cwd() / f"{name}-{'exercise' if blanks else 'worked'}.pdf"
        dialogs.choose_new_file(
            window, "Save the Handout", suggestion, "PDF files", lambda file: write(handout, file)
        )

    if context.run.require_finished():
        try:
            require_small(context.plan)
        except UserError as error:
            refuse(str(error))
        else:
            context.run.request(Project.make_handout, context.focus.element, on_result=ask)
