"""The validation loss over two settings of a sweep, as a grid of cells."""

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen

from playground.experiments.sweeps import comparison
from playground.probes.experiments import SweepReport
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text, text_width
from playground.ui.plots.hover import HoverWidget
from playground.ui.theme.colours import blend
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number

MAX_SIDE = 12
_MAX_LABEL_WIDTH = 90


def grid_sides(report: SweepReport) -> tuple[list[str], list[str]] | None:
    """The values of the rows and of the columns, if two settings are varied over few values."""
    spec = report.spec
    if len(spec.varied_names) != 2:
        return None
    choices = sorted(range(len(spec.choices)), key=lambda i: _order(report, i, 0))
    rows = list(dict.fromkeys(spec.varied_values(i)[0] for i in choices))
    choices.sort(key=lambda i: _order(report, i, 1))
    columns = list(dict.fromkeys(spec.varied_values(i)[1] for i in choices))
    return (rows, columns) if max(len(rows), len(columns)) <= MAX_SIDE else None


def _order(report: SweepReport, choice: int, side: int) -> float:
    """Numbers go by size. Other values come before them, as they were given."""
    value = report.spec.settings(choice)[report.spec.varied_names[side]]
    return value if isinstance(value, int | float) else -float("inf")


class SweepGrid(HoverWidget):
    """A cell is stronger the better its choice ranks. A click selects it."""

    selected = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._report: SweepReport | None = None
        self.choice: int | None = None
        self.setAccessibleName("Grid")
        self.setFont(theme.font(theme.small))
        self.clicked.connect(self._select)

    def show_report(self, report: SweepReport) -> None:
        if self._report and self._report.spec != report.spec:
            self.choice = None
        self._report = report
        self.update()

    def cells(self) -> dict[int, QRectF]:
        """The rectangle of each choice."""
        if self._report is None or (sides := grid_sides(self._report)) is None:
            return {}
        (rows, columns), spec, area = sides, self._report.spec, self._area(sides[0])
        width, height, cells = area.width() / len(columns), area.height() / len(rows), {}
        for choice in range(len(spec.choices)):
            row, column = spec.varied_values(choice)
            cell = QRectF(columns.index(column) * width, rows.index(row) * height, width, height)
            cells[choice] = cell.translated(area.topLeft())
        return cells

    def _area(self, rows: list[str]) -> QRectF:
        left = LINE_HEIGHT + min(_MAX_LABEL_WIDTH, text_width(self, *rows)) + 2 * self._theme.gap
        return QRectF(self.rect()).adjusted(left, 2 * LINE_HEIGHT, -1, -1)

    def _select(self) -> None:
        cells = self.cells().items()
        self.choice = next((i for i, x in cells if self.pointer and x.contains(self.pointer)), None)
        self.selected.emit()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (report := self._report) is None or (sides := grid_sides(report)) is None:
            return
        with QPainter(self) as painter:
            self._paint_labels(painter, report.spec.short_names, *sides)
            self._paint_cells(painter, report)

    def _paint_labels(
        self, painter: QPainter, names: list[str], rows: list[str], columns: list[str]
    ) -> None:
        area, theme = self._area(rows), self._theme
        width, height = area.width() / len(columns), area.height() / len(rows)
        draw_text(painter, QRectF(area.left(), 0, area.width(), LINE_HEIGHT), names[1], theme.muted)
        for index, text in enumerate(columns):
            box = QRectF(area.left() + index * width, LINE_HEIGHT, width, LINE_HEIGHT)
            draw_text(painter, box, text, theme.text)
        for index, text in enumerate(rows):
            top, room = area.top() + index * height, area.left() - LINE_HEIGHT - theme.gap
            draw_text(
                painter, QRectF(LINE_HEIGHT, top, room, height), text, theme.text, Align.AlignRight
            )
        painter.save()
        painter.translate(0, area.bottom())
        painter.rotate(-90)
        draw_text(painter, QRectF(0, 0, area.height(), LINE_HEIGHT), names[0], theme.muted)
        painter.restore()

    def _paint_cells(self, painter: QPainter, report: SweepReport) -> None:
        theme, best = self._theme, comparison.best_choice(report.summaries)
        losses = sorted({x.loss for x in report.summaries if x.loss is not None})
        for choice, cell in self.cells().items():
            summary, box = report.summaries[choice], cell.adjusted(1, 1, -1, -1)
            strength, text = 0.0, summary.problem.rpartition(" ")[2]
            text, colour = (
                (text, theme.error)
                if text
                else (f"{summary.done} / {report.spec.seeds}", theme.muted)
            )
            if summary.loss is not None:
                strength = 0.55 - 0.5 * losses.index(summary.loss) / max(1, len(losses) - 1)
                text = format_number(summary.loss, 3 if box.width() > 50 else 2)
                colour = theme.text
            painter.fillRect(box, QColor(blend(theme.zero, theme.good, strength)))
            painter.setFont(theme.font(theme.small, bold=summary is best))
            draw_text(painter, box, text, colour)
            if choice == self.choice:
                painter.setPen(QPen(QColor(theme.accent), 2))
                painter.drawRect(box)
