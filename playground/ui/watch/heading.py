"""The top of the window on a script: its commands, its state, and what the user must be told."""

from collections.abc import Iterator
from textwrap import shorten

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QMenu, QToolBar, QWidget

from playground.app.captures import Captures
from playground.app.script import ScriptController, ScriptState
from playground.attach.library import ENGINE
from playground.ui.shell.toolbar import action_button, train_button
from playground.ui.theme.colours import swatch_pixmap
from playground.ui.theme.schemes import Theme
from playground.ui.theme.style import icon
from playground.ui.widgets.formatting import format_number, tooltip
from playground.ui.widgets.labels import ElidedLabel, Label, LiveLabel, make_button
from playground.ui.widgets.layouts import STRETCH, add_items, hbox, vbox
from playground.ui.widgets.menus import add_action
from playground.worker.protocol import Failure

_MAX_NOTE_LENGTH = 400


class _Note(Label):
    """A message of a few lines at most. Its tooltip has the whole of it."""

    def __init__(self, role: str) -> None:
        super().__init__(role=role, wrap=True)
        self._whole = ""
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hide()

    def show_note(self, text: str) -> None:
        if text != self._whole:
            self._whole = text
            self.set_text_or_hide(shorten(text, _MAX_NOTE_LENGTH, placeholder="…"))
            self.setToolTip(tooltip(text))
            self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        """A toolbar does not ask what height a width needs."""
        bounds = QRect(0, 0, self.width(), 0)
        lines = self.fontMetrics().boundingRect(bounds, Qt.TextFlag.TextWordWrap, self.text())
        self.setFixedHeight(lines.height())


class Heading(QToolBar):
    """Pause, Step and Capture, beside the script's name and state, above any notes."""

    def __init__(
        self, run: ScriptController, captures: Captures, menu: QMenu, theme: Theme
    ) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self._run, self._captures, self._theme = run, captures, theme
        self._add_actions(menu)
        self._buttons = {self.pause: train_button(self.pause, "Resume")}
        self._buttons |= {action: action_button(action) for action in (self.step, self.capture)}
        self._light, self.title = Label(), Label(f"Watching {run.title}", "title")
        self.state, self.progress = LiveLabel(), ElidedLabel(role="muted")
        self.outline, self.ending = _Note("muted"), _Note("error")
        self.nan = Label(role="error")
        tip = "Step through the pass that gave it, in a window of its own."
        self.open_nan = make_button("Open the Capture", tip, captures.open_offered, "repair")

        row = hbox(*self._buttons.values(), spacing=theme.gap)
        add_items(row, self.title, self._light, self.state, (self.progress, 1))
        offer = hbox(self.nan, self.open_nan, STRETCH, spacing=theme.gap)
        content, margins = QWidget(), (theme.margin - 2, 4, theme.margin - 2, theme.gap)
        vbox(row, self.ending, offer, self.outline, parent=content, margins=margins, spacing=4)
        self.addWidget(content)
        for signal in (run.updated, run.state_changed, captures.changed, theme.changed):
            signal.connect(self._refresh)
        self._look: object = None
        self._refresh()

    def _add_actions(self, menu: QMenu) -> None:
        run, captures = self._run, self._captures
        tip = "Hold the script between two steps, or let it go on."
        self.pause = add_action(menu, "&Pause", run.toggle, "F5", tip=tip)
        self.pause.setAutoRepeat(False)
        self.pause.setIconVisibleInMenu(False)
        tip = "Let the script take one more step, and hold it."
        self.step = add_action(menu, "One &Step", run.step, "F9", tip=tip)
        tip = "Open the weights, optimizer state and batch as a project, to step through."
        self.capture = add_action(menu, "&Capture", captures.capture, "F8", tip=tip)
        self._open_offered = add_action(menu, "&Open the First NaN", captures.open_offered)

    def _refresh(self) -> None:
        offered, state = self._captures.offered, self._run.script_state
        self._show_commands(state)
        self.state.setText(state.value)
        self.progress.setText(self._describe_progress())
        self.outline.show_note(self._describe_outline())
        self.ending.show_note(" ".join(self._failures()))
        nan = offered and f"The first NaN was captured, with the weights of step {offered.step:,}."
        self.nan.set_text_or_hide(nan or "")
        for offer in (self.open_nan, self._open_offered):
            offer.setVisible(offered is not None)

    def _show_commands(self, state: ScriptState) -> None:
        run, theme, is_capturing = self._run, self._theme, self._captures.is_capturing
        look = state, run.may_capture, is_capturing, theme.scheme
        if look == self._look:
            return
        self._look = look
        self.pause.setText("&Pause" if run.is_running else "&Resume")
        self.pause.setIcon(icon("pause" if run.is_running else "play", theme))
        self.capture.setText("Capturing…" if is_capturing else "&Capture")
        self.capture.setEnabled(not is_capturing)
        self._show(self.capture, run.may_capture)
        for action in (self.pause, self.step):
            self._show(action, not run.has_ended)
        colours = {ScriptState.RUNNING: theme.accent, ScriptState.ENDED: theme.muted}
        self._light.setPixmap(swatch_pixmap(colours.get(state, theme.warning), 8, 4))

    def _show(self, action: QAction, applies: bool) -> None:
        for each in (action, self._buttons[action]):
            each.setVisible(applies)

    def _describe_progress(self) -> str:
        run = self._run
        if run.frame is None:
            return ""
        parts = [f"step {run.snapshot.step:,}"]
        if run.snapshot.loss is not None:
            parts.append(f"loss {format_number(run.snapshot.loss)}")
        parts.append(f"on {'the engine' if run.frame.library == ENGINE else run.frame.library}")
        if run.is_unresponsive:
            parts.append("busy with something else since then")
        elif run.is_running or run.frame.activation_step < run.snapshot.step:
            parts.append(f"activations and updates of step {run.frame.activation_step:,}")
        return " · ".join(parts)

    def _describe_outline(self) -> str:
        if not ((frame := self._run.frame) and frame.refusal):
            return ""
        if frame.may_capture:
            return f"This is an outline of the modules that ran. {frame.refusal}"
        return f"The model cannot be imported, so this is an outline. {frame.refusal}"

    def _failures(self) -> Iterator[str]:
        run, frame, ending = self._run, self._run.frame, self._run.ending
        if run.has_ended and ending is None:
            yield "The script was killed, or it crashed, before it could make a last capture."
            if run.recording and run.recording.step < run.snapshot.step:
                yield f"Views that were closed show step {run.recording.step:,}."
        if ending and ending.outcome:
            yield ending.outcome
        if frame and frame.may_capture and ending and isinstance(ending.capture, Failure):
            yield ending.capture.message
        if frame and frame.may_capture and frame.why_not_captured:
            yield f"The first NaN could not be captured. {frame.why_not_captured}"
