"""The Output panel: the network's test scores, and its predictions for the user's own samples."""

from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent

from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.app.focus import Focus
from playground.probes.sample import PredictionProbe
from playground.training.records import UserSample
from playground.ui.panels.output.drawing import DrawingInput, takes_images
from playground.ui.panels.output.file_predictions import FilePredictions
from playground.ui.panels.output.generation import GenerationView
from playground.ui.panels.output.row import RowInput
from playground.ui.panels.output.sample_input import SampleInput, target_names
from playground.ui.panels.output.scores import ScoresView
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.labels import separator
from playground.ui.widgets.layouts import add_items
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible


class OutputPanel(SidePage):
    """Test scores, above whichever input suits the data: a drawing, a typed row or a prompt."""

    query_changed = Signal()

    def __init__(self, editor: Editor, run: RunController, focus: Focus, theme: Theme) -> None:
        super().__init__("Output", theme)
        self._editor, self._run, self._focus = editor, run, focus
        self._input: SampleInput | None = None
        self.scores = ScoresView(theme)
        self.drawing, self.row = DrawingInput(theme), RowInput(theme)
        self.generation = GenerationView(editor, run, theme)
        self.files = FilePredictions(editor, run, theme)
        self._separator = separator()
        inputs = self.drawing, self.row, self.generation
        add_items(self.column, self.scores, self._separator, *inputs, separator(), self.files)
        self.column.addStretch(1)  # Otherwise a section with its own stretch would grow.
        for sample_input in (self.drawing, self.row):
            sample_input.query_changed.connect(self.query_changed)
            editor.loaded.connect(sample_input.clear)
        # Deferred until the layout has made room for the report.
        self.files.reported.connect(lambda: QTimer.singleShot(0, self, self._reveal_report))
        self.query_changed.connect(self._publish_query)
        self._prediction = ProbeWatcher(
            self, run, self._make_probe, lambda _: self._show_snapshot(), self.query_changed
        )
        RefreshWhenVisible(self, self._show_plan, editor.changed)
        RefreshWhenVisible(self, self._show_snapshot, run.updated, self.query_changed)

    @property
    def query(self) -> UserSample | None:
        return self._input.query if self._input else None

    def predict_image(self, path: Path) -> None:
        """Show the prediction for an image file, if the network takes images."""
        self._show_plan()  # The panel may have been hidden, and so out of date.
        if self._input is self.drawing:
            self.drawing.open_image(path)
        else:
            self._editor.refused.emit(
                "This network does not take images. To train on images, drop a folder that holds "
                "a folder for each class."
            )

    def predict_file(self) -> None:
        """Ask for a file of new samples, and where to write their predictions."""
        self.files.choose_file()

    def showEvent(self, event: QShowEvent) -> None:
        self._publish_query()

    def hideEvent(self, event: QHideEvent) -> None:
        self._publish_query()

    def _publish_query(self) -> None:
        """Make the canvas follow the user's own sample while this panel is visible."""
        self._focus.set(query=self.query if self.isVisible() else None)

    def _make_probe(self) -> PredictionProbe | None:
        return PredictionProbe(self.query) if self.query else None

    def _show_plan(self) -> None:
        plan, before = self._editor.plan, self.query
        has_columns = plan.document.data.input_names()
        self._input = self.drawing if takes_images(plan) else self.row if has_columns else None
        for sample_input in (self.drawing, self.row):
            sample_input.show_plan(plan)
            sample_input.setVisible(sample_input is self._input)
        self.generation.setVisible(plan.data.is_autoregressive)
        self._separator.setVisible(plan.data.is_autoregressive or self._input is not None)
        self.files.show_plan(plan)
        self.scores.caveats.show_notes(plan.document.data.caveats(), "caption")
        if self.query != before:
            self.query_changed.emit()
        self._show_snapshot()

    def _show_snapshot(self) -> None:
        plan, snapshot = self._editor.plan, self._run.snapshot
        self.scores.show_scores(snapshot.scores, plan.is_classification, target_names(plan))
        if self._input:
            self._input.show_prediction(plan, self._prediction.value)

    def _reveal_report(self) -> None:
        self.ensureWidgetVisible(self.files, 0, 0)
