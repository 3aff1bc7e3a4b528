"""The Runs panel: every branch of the project, with its score and how it differs."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QInputDialog,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from playground.api.project import Project
from playground.model.edits import MAX_NAME_LENGTH
from playground.probes.runs import RunSummariesProbe, RunSummary
from playground.ui.theme.colours import run_colour, swatch_pixmap
from playground.ui.widgets import dialogs
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import NO_VALUE, format_number, format_scores, tooltip
from playground.ui.widgets.labels import make_button, with_accessible_name
from playground.ui.widgets.visibility import ProbeWatcher

NAME, OPEN, STEPS, LOSS, SCORE, DIFFERENCE = range(6)
_HEADINGS = "Run", "", "Steps", "Test loss", "Score", "How it differs from the open run"


def _rows(runs: tuple[RunSummary, ...]) -> list[tuple[int, bool]]:
    """Each run's number, and whether it is the open one."""
    return [(each.number, not each.difference) for each in runs]


class RunsPanel(QWidget):
    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, theme = context, context.theme
        self._runs: tuple[RunSummary, ...] = ()
        self.list = with_accessible_name(QTreeWidget(), "Runs")
        self.list.setRootIsDecorated(False)
        self.list.setWordWrap(True)
        self.list.setFont(theme.font(theme.compact))
        self.list.setHeaderLabels(_HEADINGS)
        self.list.setToolTip("A ticked run is drawn in the plots, with dashes.")
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setSectionResizeMode(DIFFERENCE, QHeaderView.ResizeMode.Stretch)
        self.rename = make_button("Rename…", "Give this run a name.", self._rename, "small")
        self.delete = make_button("Delete…", "Forget this run.", self._delete, "small")
        buttons, row = QVBoxLayout(), QHBoxLayout(self)
        for each in (self.rename, self.delete):
            buttons.addWidget(each)
        buttons.addStretch()
        row.setContentsMargins(theme.margin, 0, theme.margin, 2)
        row.addWidget(self.list, 1)
        row.addLayout(buttons)
        self.list.itemActivated.connect(self._open_item)
        self.list.itemChanged.connect(self._on_check_changed)
        self.list.currentItemChanged.connect(self._update_buttons)
        ProbeWatcher(self, context.run, RunSummariesProbe, self._show)
        theme.changed.connect(lambda: self._show(self._runs))

    def _items(self) -> list[QTreeWidgetItem]:
        root = self.list.invisibleRootItem()
        return [item for at in range(root.childCount()) if (item := root.child(at))]

    @property
    def _selected(self) -> RunSummary | None:
        at = self.list.currentIndex().row()
        return self._runs[at] if 0 <= at < len(self._runs) else None

    def _show(self, runs: tuple[RunSummary, ...] | None) -> None:
        runs, theme = runs or (), self._context.theme
        self.list.blockSignals(True)
        if _rows(runs) != _rows(self._runs):
            self.list.clear()
            for run in runs:
                self.list.addTopLevelItem(item := QTreeWidgetItem())
                if run.difference:
                    tip, act = (
                        "Look at this run, and go on with it.",
                        partial(self._open, run.number),
                    )
                    self.list.setItemWidget(item, OPEN, link := make_button("Open", tip, act))
                    item.setSizeHint(OPEN, QSize(link.sizeHint().width() + 2 * theme.gap, 24))
        self._runs = runs
        for item, run in zip(self._items(), runs, strict=True):
            scores = (
                (format_number(run.scores.loss), format_scores(run.scores, baseline=False))
                if run.scores
                else (NO_VALUE,) * 2
            )
            texts = (
                run.name,
                "",
                f"{run.steps:,}",
                *scores,
                run.difference or "This is the open run.",
            )
            for column, text in enumerate(texts):
                item.setText(column, text)
            room = self.list.fontMetrics().horizontalAdvance(run.name) * 1.15 + 60
            item.setSizeHint(NAME, QSize(round(min(room, 260)), 24))
            item.setToolTip(DIFFERENCE, tooltip(run.difference.replace(". ", ".\n")))
            item.setFont(NAME, theme.font(theme.compact, bold=not run.difference))
            item.setIcon(
                NAME,
                swatch_pixmap(
                    run_colour(theme, run.number) if run.difference else theme.accent, 9, 3
                ),
            )
            shown = Qt.CheckState.Unchecked if run.hidden else Qt.CheckState.Checked
            item.setData(NAME, Qt.ItemDataRole.CheckStateRole, shown if run.difference else None)
            if not (run.difference or self._selected):
                self.list.setCurrentItem(item)
        self.list.blockSignals(False)
        self._update_buttons()

    def _update_buttons(self) -> None:
        chosen = self._selected
        self.rename.setEnabled(chosen is not None)
        self.delete.setEnabled(chosen is not None)

    def _on_check_changed(self, item: QTreeWidgetItem) -> None:
        run = self._runs[self.list.indexOfTopLevelItem(item)]
        hidden = item.checkState(NAME) != Qt.CheckState.Checked
        self._context.run.change(Project.hide_run, run.number, hidden)

    def _open_item(self, item: QTreeWidgetItem) -> None:
        self._open(self._runs[self.list.indexOfTopLevelItem(item)].number)

    def _open(self, number: int) -> None:
        self._context.run.change(Project.switch_run, number)

    def _rename(self) -> None:
        if run := self._selected:

            def rename(name: str) -> None:
                if name := name.strip()[:MAX_NAME_LENGTH]:
                    self._context.run.change(Project.rename_run, run.number, name)

            dialog = QInputDialog(self.window())
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.setWindowTitle("Rename the Run")
            dialog.setLabelText("Name")
            dialog.setTextValue(run.name)
            dialog.textValueSelected.connect(rename)
            dialog.open()

    def _delete(self) -> None:
        if run := self._selected:
            answers = {
                dialogs.Button.Yes: lambda: self._context.run.change(Project.delete_run, run.number)
            }
            dialogs.ask_question(
                self.window(),
                f"Delete {run.name}?",
                "Its weights and curves will be lost.",
                answers,
            )
