"""The Output panel: what the network makes, its test scores, and the user's own samples."""

from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent

from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.app.focus import Focus
from playground.data.new_samples import NO_IMAGES_MESSAGE
from playground.data.source import INPUT_FIELD
from playground.model.planning.plan import Plan
from playground.probes.generated import sampler_of
from playground.probes.sample import PredictedMaskProbe, PredictionProbe
from playground.probes.words import reads_texts
from playground.training.prediction import writes_text
from playground.training.records import UserSample
from playground.ui.panels.output.drawing import DrawingInput, takes_images
from playground.ui.panels.output.file_predictions import FilePredictions
from playground.ui.panels.output.generation import GenerationView
from playground.ui.panels.output.losses import LossesView
from playground.ui.panels.output.row import RowInput
from playground.ui.panels.output.sample_files import SampleFiles
from playground.ui.panels.output.sample_input import SampleInput
from playground.ui.panels.output.scores import ScoresView
from playground.ui.panels.output.sentence import SentenceInput
from playground.ui.panels.output.showcase import Showcase
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.labels import separator
from playground.ui.widgets.layouts import add_items
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible


class OutputPanel(SidePage):
    """Any samples and the test scores, above the input that suits: a drawing, a row or a text."""

    query_changed = Signal()
    showcase_opened = Signal()
    """Emitted on opening a project that makes its point in this panel."""

    def __init__(self, editor: Editor, run: RunController, focus: Focus, theme: Theme) -> None:
        super().__init__("Output", theme)
        self._editor, self._run, self._focus = editor, run, focus
        self._input: SampleInput | None = None
        context = ViewContext(editor, run, focus, theme)
        self.showcase, self.sentence = Showcase(context), SentenceInput(context)
        self.scores, self.losses = ScoresView(theme), LossesView(theme)
        self.drawing, self.row = DrawingInput(theme), RowInput(theme)
        self.generation = GenerationView(editor, run, theme)
        self.files = FilePredictions(editor, run, theme)
        self.sample_files = SampleFiles(editor, run, theme)
        self._separator, self._last_separator = separator(), separator()
        inputs = self.drawing, self.row, self.sentence, self.generation
        add_items(self.column, self.showcase, self.losses, self.scores, self._separator)
        add_items(self.column, *inputs, self._last_separator, self.sample_files, self.files)
        self.column.addStretch(1)  # Otherwise a section with its own stretch would grow.
        for sample_input in (self.drawing, self.row, self.sentence):
            sample_input.query_changed.connect(self.query_changed)
            editor.loaded.connect(sample_input.clear)
        # Deferred until the layout has made room for the report.
        self.files.reported.connect(lambda: QTimer.singleShot(0, self, self._reveal_report))
        self.query_changed.connect(self._publish_query)
        self._prediction = ProbeWatcher(
            self, run, self._make_probe, lambda _: self._show_snapshot(), self.query_changed
        )
        mask = self.drawing.predicted_mask
        ProbeWatcher(mask, run, self._make_mask_probe, mask.show_mask, self.query_changed)
        editor.loaded.connect(self._on_load)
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
        elif not self._editor.document.data.can_scale_images:
            self._editor.refused.emit(NO_IMAGES_MESSAGE)
        elif takes_images(self._editor.plan):
            self._editor.refused.emit("This network does not predict from one image alone.")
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

    def _make_mask_probe(self) -> PredictedMaskProbe | None:
        return PredictedMaskProbe(self.query) if self.query else None

    def _on_load(self) -> None:
        self.showcase.clear()
        self.showcase.show_plan(self._editor.plan)
        if self.showcase.views or reads_texts(self._editor.plan):
            self.showcase_opened.emit()

    def _show_plan(self) -> None:
        plan, before = self._editor.plan, self.query
        has_columns = plan.document.data.input_names()
        self._input = self.drawing if takes_images(plan) else self.row if has_columns else None
        if reads_texts(plan):
            self._input = self.sentence
        elif plan.data.has_texts or not _predicts_from_input(plan):
            self._input = None
        self.showcase.show_plan(plan)
        for sample_input in (self.drawing, self.row, self.sentence):
            sample_input.show_plan(plan)
            sample_input.setVisible(sample_input is self._input)
        has_prompt = writes_text(plan) if plan.program else plan.data.is_autoregressive
        self.generation.setVisible(has_prompt)
        self._separator.setVisible(has_prompt or self._input is not None)
        for widget in (self.scores, self.files):
            widget.setVisible(plan.program is None or plan.head is not None)
        self.sample_files.setVisible(sampler_of(plan) is not None)
        self.files.show_plan(plan)
        self.scores.caveats.show_notes(plan.document.data.caveats(), "caption")
        if self.query != before:
            self.query_changed.emit()
        self._show_snapshot()

    def _show_snapshot(self) -> None:
        plan, snapshot = self._editor.plan, self._run.snapshot
        self.losses.show_losses(plan, snapshot.scores)
        self.scores.show_scores(snapshot.scores, plan)
        if self._input:
            self._input.show_prediction(plan, self._prediction.value)

    def _reveal_report(self) -> None:
        self.ensureWidgetVisible(self.files, 0, 0)


def _predicts_from_input(plan: Plan) -> bool:
    """Whether one input is all that a prediction needs. An unfinished network may yet be so."""
    head = plan.head
    return plan.program is None or (head is not None and head.graph.fields == (INPUT_FIELD,))
