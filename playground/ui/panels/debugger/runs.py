"""The Runs panel: every branch of the project, with its score and how it differs."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QHeaderView, QInputDialog, QTreeWidget, QTreeWidgetItem, QWidget

from playground.api.project import Project
from playground.app.dialogs import Question
from playground.model.edits import MAX_NAME_LENGTH
from playground.probes.runs import RunSummariesProbe, RunSummary
from playground.ui.theme.colours import run_colour, swatch_pixmap
from playground.ui.widgets import dialogs
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import NO_VALUE, format_number, format_scores, tooltip
from playground.ui.widgets.labels import make_button, with_accessible_name
from playground.ui.widgets.layouts import STRETCH, hbox, vbox
from playground.ui.widgets.visibility import ProbeWatcher

NAME, OPEN, STEPS, LOSS, SCORE, DIFFERENCE = range(6)
_HEADINGS = "Run", "", "Steps", "Test loss", "Score", "How it differs from the open run"


def _row_keys(runs: tuple[RunSummary, ...]) -> list[tuple[int, bool]]:
    """Each run's number, and whether it is the open one."""
    return [(run.number, not run.difference) for run in runs]


class RunsPanel(QWidget):
    """A table of runs, each of which can be opened, hidden from the plots, renamed or deleted."""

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
        self.delete = make_button("Delete…", "Delete this run.", self._delete, "small")
        buttons = vbox(self.rename, self.delete, STRETCH)
        hbox((self.list, 1), buttons, parent=self, margins=(theme.margin, 0, theme.margin, 2))
        self.list.itemActivated.connect(self._open_item)
        self.list.itemChanged.connect(self._on_check_changed)
        self.list.currentItemChanged.connect(self._update_buttons)
        ProbeWatcher(self, context.run, RunSummariesProbe, self._show)
        theme.changed.connect(lambda: self._show(self._runs))

    @property
    def _selected(self) -> RunSummary | None:
        index = self.list.currentIndex().row()
        return self._runs[index] if 0 <= index < len(self._runs) else None

    def _show(self, runs: tuple[RunSummary, ...] | None) -> None:
        previous, self._runs = self._runs, runs or ()
        with QSignalBlocker(self.list):
            if _row_keys(self._runs) != _row_keys(previous):
                self.list.clear()
            for index, run in enumerate(self._runs):
                self._fill_row(self.list.topLevelItem(index) or self._add_row(run), run)
        self._update_buttons()

    def _add_row(self, run: RunSummary) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self.list)
        if run.difference:
            link = make_button("Open", "Switch to this run.", partial(self._open, run.number))
            self.list.setItemWidget(item, OPEN, link)
            item.setSizeHint(OPEN, QSize(link.sizeHint().width() + 2 * self._context.theme.gap, 24))
        return item

    def _fill_row(self, item: QTreeWidgetItem, run: RunSummary) -> None:
        theme, is_open = self._context.theme, not run.difference
        item.setText(NAME, run.name)
        item.setText(STEPS, f"{run.steps:,}")
        item.setText(LOSS, format_number(run.scores.loss) if run.scores else NO_VALUE)
        item.setText(SCORE, format_scores(run.scores, baseline=False) if run.scores else NO_VALUE)
        item.setText(DIFFERENCE, run.difference or "This is the open run.")
        name_width = self.list.fontMetrics().horizontalAdvance(run.name) * 1.15 + 60
        item.setSizeHint(NAME, QSize(round(min(name_width, 260)), 24))
        item.setToolTip(DIFFERENCE, tooltip(run.difference.replace(". ", ".\n")))
        item.setFont(NAME, theme.font(theme.compact, bold=is_open))
        colour = theme.accent if is_open else run_colour(theme, run.number)
        item.setIcon(NAME, swatch_pixmap(colour, 9, 3))
        check_state = Qt.CheckState.Unchecked if run.hidden else Qt.CheckState.Checked
        item.setData(NAME, Qt.ItemDataRole.CheckStateRole, None if is_open else check_state)
        if is_open and not self._selected:
            self.list.setCurrentItem(item)

    def _update_buttons(self) -> None:
        for button in (self.rename, self.delete):
            button.setEnabled(self._selected is not None)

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
            delete = partial(self._context.run.change, Project.delete_run, run.number)
            question, detail = f"Delete {run.name}?", "Its weights and curves will be lost."
            dialogs.ask_question(self.window(), Question(question, detail, {"Yes": delete}))
