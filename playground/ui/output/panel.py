"""The Output panel: how good the network is, and what it makes of the user's own samples."""

from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent

from playground.probes.sample import Answered
from playground.training.views import Query
from playground.ui.editor import Editor
from playground.ui.focus import Focus
from playground.ui.labels import rule
from playground.ui.output.drawing import DrawingTrial, takes_images
from playground.ui.output.predicting import FilePredictions
from playground.ui.output.row import RowTrial
from playground.ui.output.scores import ScoresView
from playground.ui.output.trial import Trial, targets
from playground.ui.output.writing import WritingView
from playground.ui.panels.fields import SidePage
from playground.ui.run import Run
from playground.ui.showing import Watch, WhileShown
from playground.ui.theme import Theme


class OutputPanel(SidePage):
    query_changed = Signal()

    def __init__(self, editor: Editor, run: Run, focus: Focus, theme: Theme) -> None:
        super().__init__("Output", theme)
        self._editor, self._run, self._focus = editor, run, focus
        self._trial: Trial | None = None
        self.scores = ScoresView(theme)
        self.drawing, self.row = DrawingTrial(theme), RowTrial(theme)
        self.writing = WritingView(editor, run, theme)
        self.files = FilePredictions(editor, run, theme)
        self._rule = rule()
        for widget in (self.scores, self._rule, self.drawing, self.row, self.writing):
            self.column.addWidget(widget)
        self.column.addWidget(rule())
        self.column.addWidget(self.files)
        self.column.addStretch(1)  # Or a view with a stretch of its own would share the room.
        for trial in (self.drawing, self.row):
            trial.query_changed.connect(self.query_changed)
            editor.loaded.connect(trial.clear)
        # Deferred until the layout has made room for the report.
        self.files.reported.connect(lambda: QTimer.singleShot(0, self, self._reveal_report))
        self.query_changed.connect(self._offer_query)
        self._answer = Watch(
            self, run, self._ask, lambda _: self._show_snapshot(), self.query_changed
        )
        WhileShown(self, self._follow_plan, editor.changed)
        WhileShown(self, self._show_snapshot, run.updated, self.query_changed)

    @property
    def query(self) -> Query | None:
        return self._trial.query if self._trial else None

    def offer_file(self, path: Path) -> None:
        """Predict an image on the spot, if the network takes images."""
        self._follow_plan()  # It may have been hidden until now.
        if self._trial is self.drawing:
            self.drawing.offer_file(path)
        else:
            self._editor.refused.emit(
                "This network does not take images. To train on images, drop a folder that holds "
                "a folder for each class."
            )

    def predict_file(self) -> None:
        """Ask for a file of new samples, and where to write their predictions."""
        self.files.choose_file()

    def showEvent(self, event: QShowEvent) -> None:
        self._offer_query()

    def hideEvent(self, event: QHideEvent) -> None:
        self._offer_query()

    def _offer_query(self) -> None:
        """The canvas follows the user's own sample for as long as that is in sight."""
        self._focus.set(query=self.query if self.isVisible() else None)

    def _ask(self) -> Answered | None:
        return Answered(self.query) if self.query else None

    def _follow_plan(self) -> None:
        plan, before = self._editor.plan, self.query
        typed = plan.document.data.input_names()
        self._trial = self.drawing if takes_images(plan) else self.row if typed else None
        for trial in (self.drawing, self.row):
            trial.follow(plan)
            trial.setVisible(trial is self._trial)
        self.writing.setVisible(plan.data.continues)
        self._rule.setVisible(plan.data.continues or self._trial is not None)
        self.files.follow(plan)
        self.scores.caveats.show_notes(plan.document.data.caveats(), "caption")
        if self.query != before:
            self.query_changed.emit()
        self._show_snapshot()

    def _show_snapshot(self) -> None:
        plan, snapshot = self._editor.plan, self._run.snapshot
        self.scores.show_scores(snapshot.scores, plan.classifies, targets(plan))
        if self._trial:
            self._trial.show_answer(plan, self._answer.value)

    def _reveal_report(self) -> None:
        self.ensureWidgetVisible(self.files, 0, 0)
