"""A sweep's results as a sortable table: of its choices, or of every trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from playground.data.readers.predictions import Columns
from playground.experiments.sweeps import comparison
from playground.experiments.trials import Status, format_score
from playground.probes.experiments import SweepReport
from playground.schema import Value
from playground.ui.theme.colours import swatch_pixmap
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number, tooltip

Cell = tuple[str, Value]
"""A cell's text, and the value that it is sorted and saved by."""
_MISSING = 2, 0.0
_SWATCH = 9


@dataclass(frozen=True)
class SweepRow:
    """One row of a table: a choice or a trial."""

    choice: int
    trial: int
    """The trial that the row opens. For a choice, that is its best seed's."""
    cells: Sequence[Cell]
    note: str = ""


def _number(value: float | None) -> Cell:
    return "" if value is None else format_number(value), value


def _setting_cells(report: SweepReport, choice: int) -> list[Cell]:
    spec = report.spec
    values = (spec.settings(choice)[name] for name in spec.varied_names)
    return list(zip(spec.varied_values(choice), values, strict=True))


def choice_rows(report: SweepReport) -> list[SweepRow]:
    rows, name = [], comparison.score_name(report.results)
    for each in report.summaries:
        loss = each.describe_loss(3) or f"{each.done} of {report.spec.seeds} done", each.loss
        scores = loss, _number(each.test_loss), (format_score(name, each.score), each.score)
        rows.append(
            SweepRow(each.index, each.trial, [*_setting_cells(report, each.index), *scores])
        )
    return rows


def trial_rows(report: SweepReport) -> list[SweepRow]:
    rows, name = [], comparison.score_name(report.results)
    for trial, (seed, result) in enumerate(zip(report.seeds, report.results, strict=True)):
        choice = trial % len(report.summaries)
        if result.status is Status.FINISHED:
            score = format_score(name, result.score), result.score
            scores = [_number(result.ranking_loss), _number(result.test_loss), score]
        else:
            state = f"at step {result.step:,}" if result.step else "waiting"
            scores = [(result.status.value if result.error else state, None), *[("", None)] * 2]
        cells = [*_setting_cells(report, choice), (str(seed), seed), *scores]
        rows.append(SweepRow(choice, trial, cells, result.error))
    return rows


def headings(report: SweepReport, *, with_seeds: bool) -> list[str]:
    score = comparison.score_name(report.results) or "score"
    seeds = ["seed"] if with_seeds else []
    return [*report.spec.short_names, *seeds, "validation loss", "test loss", f"test {score}"]


def csv_columns(report: SweepReport) -> Columns:
    rows, names = trial_rows(report), headings(report, with_seeds=True)
    names[: len(report.spec.varied_names)] = report.spec.varied_names
    cells = {name: [row.cells[i][1] for row in rows] for i, name in enumerate(names)}
    return cells | {"status": [result.status.value for result in report.results]}


class _Item(QTreeWidgetItem):
    """Sorts numbers by size, then text, and last whatever has no value."""

    row: SweepRow

    def _key(self) -> tuple[object, ...]:
        value = self.row.cells[self.treeWidget().sortColumn()][1]
        if value is None:
            return *_MISSING, self.row.choice, self.row.trial
        return int(isinstance(value, str)), value, self.row.choice, self.row.trial

    def __lt__(self, other: QTreeWidgetItem) -> bool:
        assert isinstance(other, _Item)
        return self._key() < other._key()


class SweepTable(QTreeWidget):
    """A click on a heading sorts by it. The selected row stays selected as results come in."""

    selected = Signal()

    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__()
        self._items: list[_Item] = []
        self._headings: Sequence[str] = ()
        self.setAccessibleName(name)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setFont(theme.font(theme.compact))
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.setIconSize(QSize(_SWATCH, _SWATCH))
        self.header().setResizeContentsPrecision(50)
        self.header().setMinimumSectionSize(20)
        self.header().setSectionsClickable(True)
        self.header().sortIndicatorChanged.connect(self._sort)
        self.itemSelectionChanged.connect(self.selected)

    @property
    def selected_row(self) -> SweepRow | None:
        return next((x.row for x in self.selectedItems() if isinstance(x, _Item)), None)

    def show_rows(
        self, names: Sequence[str], rows: Sequence[SweepRow], colours: Mapping[int, str]
    ) -> None:
        """`colours` has those of the choices that the chart shows."""
        is_new = (names[:-1], len(rows)) != (self._headings[:-1], len(self._items))
        with QSignalBlocker(self):
            if is_new:
                self.clear()
                self.setColumnCount(len(names))
                self._items = [_Item(self) for _ in rows]
                with QSignalBlocker(self.header()):
                    self.header().setSortIndicator(len(names) - 3, Qt.SortOrder.AscendingOrder)
            self._headings = names
            for item, row in zip(self._items, rows, strict=True):
                item.row = row
                item.setIcon(0, swatch_pixmap(colours.get(row.choice, "transparent"), _SWATCH, 3))
                for column, (text, _) in enumerate(row.cells):
                    item.setText(column, text)
                    item.setToolTip(column, tooltip(row.note) if row.note else "")
            self._sort()

    def _sort(self) -> None:
        """Sort, and say so in the heading. Qt's own arrow would take room in every column."""
        column, order = self.sortColumn(), self.header().sortIndicatorOrder()
        arrow = " ↑" if order == Qt.SortOrder.AscendingOrder else " ↓"
        names = [name.replace(" ", "\n", 1) for name in self._headings]
        self.setHeaderLabels([x + arrow * (i == column) for i, x in enumerate(names)])
        self.sortItems(column, order)
