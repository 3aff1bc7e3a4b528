"""Text that the network generates, refreshed as it learns."""

from time import monotonic
from typing import NamedTuple

from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from playground.api.project import Project
from playground.api.results import GeneratedText
from playground.app.controller import EMPTY_SNAPSHOT, RunController
from playground.app.editor import Editor
from playground.model.document import Document
from playground.training.prediction import writes_text
from playground.training.records import TextPrompt
from playground.ui.panels.output.section import NotesLabel, TitledSection
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.forms import ComboBox
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import add_items, make_grid
from playground.ui.widgets.visibility import RefreshWhenVisible
from playground.worker.protocol import Failure

_TIME_FRACTION = 0.1
"""The fraction of the worker's time that generating may take during training."""
_LENGTH, _BOX_HEIGHT = 120, 132
_TEMPERATURES = (0.0, 0.3, 0.5, 0.7, 1.0, 1.3, 2.0)


class _Request(NamedTuple):
    """Everything that a generated text depends on."""

    prompt: TextPrompt
    document: Document
    step: int


class GenerationView(TitledSection):
    """A prompt and a temperature, above the text that the network generates from them.

    Asking for texts needs no timer: a frame follows each text, and frames keep coming in training.
    """

    def __init__(self, editor: Editor, run: RunController, theme: Theme) -> None:
        super().__init__("Generate text", theme)
        self._editor, self._run, self._theme = editor, run, theme
        self._seed = 0
        self._prompt_and_text = "", ""
        self._last: _Request | None = None
        self._requested_at: float | None = None
        """When the text that the worker is generating was asked for, if there is one."""
        self._next_allowed_at = 0.0
        self.step = Label(role="caption")
        self.prompt = QLineEdit(placeholderText="How the text begins")
        self.temperature = ComboBox()
        self.temperature.addItems([f"{value:g}" for value in _TEMPERATURES])
        self.temperature.setCurrentIndex(_TEMPERATURES.index(TextPrompt.temperature))
        self.box = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.box.setAccessibleName("Generated text")
        self.box.setFixedHeight(_BOX_HEIGHT)
        self.notes = NotesLabel()
        self._lay_out()
        run.worker_lost.connect(self._on_worker_lost)
        editor.loaded.connect(self._reset)
        theme.changed.connect(self._fill_box)
        changes = self.prompt.textChanged, self.temperature.currentIndexChanged
        RefreshWhenVisible(self, self._sample, run.updated, *changes)

    def _lay_out(self) -> None:
        another = make_button("Another", "Generate another text.", self._reseed)
        self.add_beside_title(self.step, another)
        grid = make_grid(row_gap=3, stretches=[1])
        fields = ("Prompt", self.prompt), ("Temperature", self.temperature)
        for column, (name, widget) in enumerate(fields):
            widget.setAccessibleName(name)
            grid.addWidget(Label(name, "caption"), 0, column)
            grid.addWidget(widget, 1, column)
        help = "At temperature 0 it always takes the likeliest character; higher is more random."
        add_items(self.column, grid, self.box, Label(help, "caption", wrap=True), self.notes)

    def _sample(self) -> None:
        """Ask the worker for a text, if it is free and the text would be new."""
        plan, run, last = self._editor.plan, self._run, self._last
        is_ready = run.snapshot is not EMPTY_SNAPSHOT and not run.is_opening
        if not (writes_text(plan) and is_ready):
            return
        temperature = _TEMPERATURES[self.temperature.currentIndex()]
        prompt = TextPrompt(self.prompt.text(), _LENGTH, temperature, self._seed)
        request = _Request(prompt, self._editor.document, run.snapshot.step)
        if self._requested_at is not None or request == last:
            return
        # A changed prompt skips the rate limit, since the user is waiting for its text.
        is_same_prompt = last is not None and last.prompt == prompt
        if run.is_training and is_same_prompt and monotonic() < self._next_allowed_at:
            return
        self._last, self._requested_at = request, monotonic()
        run.request(
            Project.generate_text, prompt, on_result=self._on_text, on_failure=self._on_failure
        )

    def _on_text(self, generated: GeneratedText) -> None:
        if self._last:
            self._last = self._last._replace(step=generated.step)
            self._finish_request()
            self._show_generated(self._last.prompt.text, generated)

    def _on_failure(self, failure: Failure) -> None:
        self._finish_request()
        self.notes.show_notes([failure.message], "error")

    def _on_worker_lost(self, _exit: object) -> None:
        self._last = self._requested_at = None

    def _finish_request(self) -> None:
        if (start := self._requested_at) is not None:
            self._requested_at = None
            self._next_allowed_at = start + (monotonic() - start) / _TIME_FRACTION

    def _reseed(self) -> None:
        self._seed += 1
        self._sample()

    def _reset(self) -> None:
        self._seed += 1  # Other weights may come with the same document and step.
        self._prompt_and_text = "", ""
        for widget in (self.prompt, self.box, self.step):
            widget.clear()
        self.notes.show_notes(())

    def _show_generated(self, prompt: str, generated: GeneratedText) -> None:
        self._prompt_and_text = prompt, generated.text
        self._fill_box()
        self.step.setText(f"step {generated.step:,}")
        unknown = " ".join(map(repr, sorted(set(prompt) - set(self._editor.plan.data.tokens))))
        self.notes.show_notes([f"Not in the text, and so skipped: {unknown}"] if unknown else ())

    def _fill_box(self) -> None:
        self.box.clear()
        cursor = QTextCursor(self.box.document())
        colours = self._theme.accent, self._theme.text
        for text, colour in zip(self._prompt_and_text, colours, strict=True):
            char_format = QTextCharFormat()
            char_format.setForeground(QColor(colour))
            cursor.insertText(text, char_format)
