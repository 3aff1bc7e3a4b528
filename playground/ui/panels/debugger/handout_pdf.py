"""A handout as a PDF file: worked, or as an exercise with its answer key."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from pathlib import Path

from PySide6.QtCore import QBuffer, QLocale, QMarginsF, QRectF, Qt
from PySide6.QtGui import QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument
from PySide6.QtWidgets import QWidget

from playground.api.project import Project
from playground.errors import UserError
from playground.explain.derivation import Equation
from playground.explain.handout import Handout, require_small
from playground.explain.notation import DIGITS, write_number
from playground.ui.panels.debugger.typesetting import Typesetter, markup
from playground.ui.theme.schemes import LIGHT
from playground.ui.widgets import dialogs
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.saving import write_buffer

_DPI, _MARGIN_MM, _TYPE_SIZE, _GAP, _FOOTER = 96, 15, 14, 8, 24
_GIVEN_COLUMNS = 4


def _heading(text: str, size: int) -> str:
    style = f"font-size: {size}px; font-weight: 600; margin: 8px 0 2px"
    return f'<div style="{style}">{escape(text)}</div>'


def _table_rows(items: Sequence[str], columns: int) -> Iterator[str]:
    for start in range(0, len(items), columns):
        row = [*items[start : start + columns], *[""] * columns][:columns]
        cells = "".join(f'<td width="{100 // columns}%">{item}</td>' for item in row)
        yield f'<table width="100%" cellspacing="0"><tr>{cells}</tr></table>'


def _given(handout: Handout) -> str:
    numbers = [markup(f"{x.label} = {write_number(x.value)}") for x in handout.given]
    return (
        f"<p>Layers: {escape(handout.layers)}.<br>Optimizer: {escape(handout.optimizer)}.<br>"
        f"Indices start at 0, and a weight's are its output's and then its input's. "
        f"Numbers are shown to {DIGITS} digits.</p>"
    ) + "".join(_table_rows(numbers, _GIVEN_COLUMNS))


def _blocks(handout: Handout, title: str, width: float, *, blanks: bool) -> Iterator[str]:
    """The pieces of rich text that are each kept on one page."""
    whole, half = (
        Typesetter(LIGHT, _TYPE_SIZE, x, blanks=handout.known if blanks else None)
        for x in (width, width / 2 - _GAP)
    )
    yield _heading(title, 22) + _given(handout)
    for number, section in enumerate(handout.sections, 1):
        opening = _heading(f"{number}. {section.title}", 17)
        opening += f"<div>{escape(section.instruction)}</div>"
        for row in _rows(section.equations, whole, half):
            yield opening + row
            opening = ""


def _rows(equations: Sequence[Equation], whole: Typesetter, half: Typesetter) -> Iterator[str]:
    """Set short equations two to a row, and the others across the page."""
    for is_short, group in groupby(equations, lambda each: len(half.lines(each)) == 1):
        lines = [line for each in group for line in (half if is_short else whole).lines(each)]
        yield from _table_rows(lines, 2) if is_short else lines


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
