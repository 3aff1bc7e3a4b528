"""The Runs panel: every branch of the project, with its score and how it differs."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QInputDialog

from playground.api.project import Project
from playground.app.dialogs import Question
from playground.model.edits import MAX_NAME_LENGTH
from playground.probes.runs import MAX_OVERLAYS, RunSummariesProbe, RunSummary
from playground.text import format_count
from playground.ui.theme.colours import run_colour, swatch_pixmap
from playground.ui.widgets import dialogs
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.formatting import format_number, format_scores, tooltip
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import STRETCH, add_items, hbox, vbox
from playground.ui.widgets.visibility import ProbeWatcher

_MAX_LINES = 8
_HINT = "Reset, or training on from an earlier step, starts another run to compare with this one."


def _describe_scores(run: RunSummary) -> str:
    parts = [format_count(run.steps, "step")]
    if scores := run.scores:
        parts += f"test loss {format_number(scores.loss)}", format_scores(scores, baseline=False)
    return " · ".join(parts)


def _shorten(difference: str) -> str:
    lines = difference.splitlines()
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [f"And {len(lines) - _MAX_LINES + 1:,} more lines."]
    return "\n".join(lines)


class RunCard(QFrame):
    """One run, which can be opened, hidden from the plots, renamed or deleted."""

    def __init__(self, context: ViewContext, run: RunSummary) -> None:
        super().__init__()
        self._context, self.run, theme = context, run, context.theme
        self.setProperty("role", "card")
        self._swatch, self.name = Label(), Label(role="title", wrap=True)
        self.plotted, self._open_mark = QCheckBox("Plot"), Label("The open run", "muted")
        self.plotted.setToolTip(f"Draw this run in the plots. The latest {MAX_OVERLAYS} are drawn.")
        self.plotted.clicked.connect(self._set_plotted)
        self.scores, self.difference = Label(wrap=True), Label(role="muted", wrap=True)
        self.open = make_button("Open", "Switch to this run.", self._open)
        self.rename = make_button("Rename…", "Give this run a name.", self._rename)
        self.delete = make_button("Delete…", "Delete this run.", self._delete)
        heading = hbox(
            self._swatch, (self.name, 1), self.plotted, self._open_mark, spacing=theme.gap
        )
        buttons = hbox(STRETCH, self.open, self.rename, self.delete, spacing=theme.gap)
        margins = theme.margin - 2, theme.gap, theme.margin - 2, 2
        rows = heading, self.scores, self.difference, buttons
        vbox(*rows, parent=self, margins=margins, spacing=3)

    def show_run(self, run: RunSummary) -> None:
        self.run, theme, is_open = run, self._context.theme, not run.difference
        colour = theme.accent if is_open else run_colour(theme, run.number)
        self._swatch.setPixmap(swatch_pixmap(colour, 9, 3))
        self.name.setText(run.name)
        self.name.setToolTip(tooltip(run.name))
        self.scores.setText(_describe_scores(run))
        self.difference.set_text_or_hide(_shorten(run.difference))
        self.difference.setToolTip(tooltip(run.difference))
        self.plotted.setChecked(not run.hidden)
        self._open_mark.setVisible(is_open)
        for control in (self.plotted, self.open):
            control.setVisible(not is_open)
        for control in (self.plotted, self.open, self.rename, self.delete):
            control.setAccessibleDescription(run.name)

    def _set_plotted(self, is_plotted: bool) -> None:
        self._context.run.change(Project.hide_run, self.run.number, not is_plotted)

    def _open(self) -> None:
        self._context.run.change(Project.switch_run, self.run.number)

    def _rename(self) -> None:
        controller, number = self._context.run, self.run.number

        def rename(name: str) -> None:
            if name := name.strip()[:MAX_NAME_LENGTH]:
                controller.change(Project.rename_run, number, name)

        dialog = QInputDialog(self.window())
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Rename the Run")
        dialog.setLabelText("Name")
        dialog.setTextValue(self.run.name)
        dialog.textValueSelected.connect(rename)
        dialog.open()

    def _delete(self) -> None:
        delete = partial(self._context.run.change, Project.delete_run, self.run.number)
        question, detail = f"Delete {self.run.name}?", "Its weights and curves will be lost."
        dialogs.ask_question(self.window(), Question(question, detail, {"Yes": delete}))


class RunsPanel(SidePage):
    """A card for each run, with the newest first."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Runs", context.theme)
        self._context = context
        self.cards: dict[int, RunCard] = {}
        """The card of each run, by its number."""
        self._list, self._hint = vbox(spacing=4), Label(_HINT, "muted", wrap=True)
        add_items(self.column, self._list, self._hint, STRETCH)
        watcher = ProbeWatcher(self, context.run, RunSummariesProbe, self._show)
        context.theme.changed.connect(lambda: self._show(watcher.value))

    def _show(self, runs: tuple[RunSummary, ...] | None) -> None:
        runs = runs or ()
        for number in self.cards.keys() - {run.number for run in runs}:
            self._list.removeWidget(card := self.cards.pop(number))
            card.hide()
            card.deleteLater()
        for index, run in enumerate(reversed(runs)):
            if run.number not in self.cards:
                self.cards[run.number] = RunCard(self._context, run)
                self._list.insertWidget(index, self.cards[run.number])
            self.cards[run.number].show_run(run)
        self._hint.setVisible(len(runs) < 2)
