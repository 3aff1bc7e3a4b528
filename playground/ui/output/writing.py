"""Text that the network writes, again and again as it learns."""

from dataclasses import dataclass, replace
from time import monotonic

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QGridLayout, QLineEdit, QPlainTextEdit

from playground.api.project import Project
from playground.api.results import GeneratedText
from playground.model.document import Document
from playground.training.views import Prompt
from playground.ui.editor import Editor
from playground.ui.forms import Choice
from playground.ui.labels import Label, button
from playground.ui.output.parts import Notes, Section
from playground.ui.run import BLANK, Run
from playground.ui.showing import WhileShown
from playground.ui.theme import Theme
from playground.worker.protocol import Failure

_SHARE = 0.1
"""Of the worker's time, while it trains."""
_LENGTH, _BOX_HEIGHT = 120, 132
_TEMPERATURES = (0.0, 0.3, 0.5, 0.7, 1.0, 1.3, 2.0)


@dataclass(frozen=True)
class _Occasion:
    """All that a sample depends on."""

    prompt: Prompt
    document: Document
    step: int


class Sampler(QObject):
    """Asks the worker for one sample at a time, and only for one that would be new.

    It needs no timer: a frame follows each sample, and frames keep coming during training.
    """

    written = Signal(str, str, int)
    """The prompt, what follows it, and the step."""
    failed = Signal(str)

    def __init__(self, editor: Editor, run: Run, parent: QObject) -> None:
        super().__init__(parent)
        self._editor, self._run = editor, run
        self._last: _Occasion | None = None
        self._asked_at: float | None = None
        self._rested_at = 0.0
        run.worker_lost.connect(lambda _: self._forget())

    def want(self, prompt: Prompt) -> None:
        run, last = self._run, self._last
        now = _Occasion(prompt, self._editor.document, run.snapshot.step)
        ready = self._editor.plan.program and run.snapshot is not BLANK and not run.opening
        if not ready or self._asked_at is not None or now == last:
            return
        # Someone who has just changed the prompt is waiting, and is not made to wait longer.
        if run.training and last and last.prompt == prompt and monotonic() < self._rested_at:
            return
        self._last, self._asked_at = now, monotonic()
        run.request(
            Project.generate_text, prompt, on_result=self._on_text, on_failure=self._on_failure
        )

    def _on_text(self, generated: GeneratedText) -> None:
        if self._last:
            self._last = replace(self._last, step=generated.step)
            self._rest()
            self.written.emit(self._last.prompt.text, generated.text, generated.step)

    def _on_failure(self, failure: Failure) -> None:
        self._rest()
        self.failed.emit(failure.message)

    def _rest(self) -> None:
        if (start := self._asked_at) is not None:
            self._asked_at, self._rested_at = None, start + (monotonic() - start) / _SHARE

    def _forget(self) -> None:
        self._last = self._asked_at = None


class WritingView(Section):
    def __init__(self, editor: Editor, run: Run, theme: Theme) -> None:
        super().__init__("Let it write", theme)
        self._editor, self._theme = editor, theme
        self._seed = 0
        self._shown = "", ""
        self._sampler = Sampler(editor, run, self)
        self.step = Label(role="caption")
        self.prompt = QLineEdit(placeholderText="How the text begins")
        self.temperature = Choice()
        self.temperature.addItems([f"{each:g}" for each in _TEMPERATURES])
        self.temperature.setCurrentIndex(_TEMPERATURES.index(Prompt.temperature))
        self.box = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.box.setAccessibleName("Written text")
        self.box.setFixedHeight(_BOX_HEIGHT)
        self.notes = Notes()
        self._lay_out()
        self._sampler.written.connect(self._show_written)
        self._sampler.failed.connect(lambda message: self.notes.show_notes([message], "error"))
        editor.loaded.connect(self._start_afresh)
        theme.changed.connect(self._fill_box)
        changes = self.prompt.textChanged, self.temperature.currentIndexChanged
        WhileShown(self, self._sample, run.updated, *changes)

    def _lay_out(self) -> None:
        self.add_beside_title(self.step, button("Another", "Draw another sample.", self._reseed))
        grid = QGridLayout()
        grid.setVerticalSpacing(3)
        grid.setColumnStretch(0, 1)
        named = ("Prompt", self.prompt), ("Temperature", self.temperature)
        for column, (name, widget) in enumerate(named):
            widget.setAccessibleName(name)
            grid.addWidget(Label(name, "caption"), 0, column)
            grid.addWidget(widget, 1, column)
        help = "At temperature 0 it always takes the likeliest character; higher is more daring."
        self.column.addLayout(grid)
        for part in (self.box, Label(help, "caption", wrap=True), self.notes):
            self.column.addWidget(part)

    def _sample(self) -> None:
        if self._editor.plan.data.continues:
            temperature = _TEMPERATURES[self.temperature.currentIndex()]
            self._sampler.want(Prompt(self.prompt.text(), _LENGTH, temperature, self._seed))

    def _reseed(self) -> None:
        self._seed += 1
        self._sample()

    def _start_afresh(self) -> None:
        self._seed += 1  # Other weights may come with the same document and step.
        self._shown = "", ""
        for each in (self.prompt, self.box, self.step):
            each.clear()
        self.notes.show_notes(())

    def _show_written(self, prompt: str, text: str, step: int) -> None:
        self._shown = prompt, text
        self._fill_box()
        self.step.setText(f"step {step:,}")
        unknown = " ".join(map(repr, sorted(set(prompt) - set(self._editor.plan.data.tokens))))
        self.notes.show_notes([f"Not in the text, and so skipped: {unknown}"] if unknown else ())

    def _fill_box(self) -> None:
        self.box.clear()
        cursor = QTextCursor(self.box.document())
        for text, colour in zip(self._shown, (self._theme.accent, self._theme.text), strict=True):
            lettering = QTextCharFormat()
            lettering.setForeground(QColor(colour))
            cursor.insertText(text, lettering)
