"""Saving a view as an animation, by rewinding the run to each of some steps in turn."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QDialogButtonBox, QProgressBar, QWidget

from playground.api.project import Project
from playground.errors import UserError
from playground.training.replay.recorded_step import list_stops
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import dialogs
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import vbox
from playground.worker.protocol import Failure

MAX_FRAMES = 60
_FRAME_MS, _LAST_MS, _MIN_TOTAL_MS = 100, 1500, 3000
_MAX_WIDTH, _STRIP_HEIGHT, _BAR_HEIGHT = 1600, 28, 3
_FAILED = "The animation was not saved."


def _ignore(result: None) -> None:
    pass


class Animator(QObject):
    """A child of a window whose run can be rewound. Views find it through their parents."""

    def __init__(self, context: ViewContext, window: QWidget) -> None:
        super().__init__(window)
        self._context, self._window = context, window
        self.recording: AnimationDialog | None = None
        context.run.updated.connect(self._on_update)
        context.run.worker_lost.connect(lambda _: self._on_worker_lost())

    @staticmethod
    def of(widget: QWidget) -> "Animator | None":
        while parent := widget.parentWidget():  # A floating panel is a window of its own.
            widget = parent
        return widget.findChild(Animator)

    def require_steps(self) -> bool:
        """Whether the run has steps to replay. If not, a message says so."""
        first, last = self._context.run.snapshot.location.span
        if first == last:
            detail = "An animation replays a run, and this one has no steps to replay. Train first."
            dialogs.show_message(self._window, "There is nothing to animate.", detail)
        return first < last

    def record(self, grab: Callable[[], QImage], file: Path) -> None:
        """Pause the run, and write a GIF of a view from its first step to its last."""
        if self.recording is None:
            self.recording = AnimationDialog(self._context, grab, file, self._window)
            self.recording.finished.connect(self._forget)

    def _forget(self) -> None:
        self.recording = None

    def _on_update(self) -> None:
        if self.recording:  # Deferred, until the views have taken in the snapshot.
            QTimer.singleShot(0, self.recording, self.recording.advance)

    def _on_worker_lost(self) -> None:
        if self.recording:
            self.recording.end(restore=False)


class AnimationDialog(dialogs.DisposableDialog):
    """One animation in the making. It is modal, so that the run cannot change meanwhile."""

    def __init__(
        self, context: ViewContext, grab: Callable[[], QImage], file: Path, window: QWidget
    ) -> None:
        super().__init__(window, "Save Animation", QSize(340, 0))
        self._context, self._run, self._grab_view, self._file = context, context.run, grab, file
        self._window, self._is_over = window, False
        self._steps: list[int] = []
        self._frames: list[QImage] = []
        size = grab().deviceIndependentSize().toSize()
        self._size = size * min(1, _MAX_WIDTH / max(1, size.width()))
        """Every frame's picture is fitted to this, since an edit in the run may resize the view."""
        self._home, self._home_plan = self._run.snapshot.location, context.plan
        self.progress = QProgressBar(textVisible=False)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.rejected.connect(self.reject)
        margins = (context.theme.margin,) * 4
        vbox(Label("Replaying the run…"), self.progress, buttons, parent=self, margins=margins)
        self.setWindowModality(Qt.WindowModality.ApplicationModal)
        self.show()
        if self._run.is_running:
            self._run.toggle()
        QTimer.singleShot(0, self, self.advance)

    def advance(self) -> None:
        """Once the view shows the step that was asked for, take it and ask for the next."""
        if self._is_over or not self._run.is_settled:
            return
        snapshot = self._run.snapshot
        if not self._steps:
            self._home = snapshot.location
            steps = np.linspace(*self._home.span, MAX_FRAMES).round().astype(int)
            self._steps = np.unique(steps).tolist()
            self.progress.setMaximum(len(self._steps))
        elif snapshot.location.position.step == self._steps[len(self._frames)]:
            self._frames.append(self._grab(snapshot.location.position.step))
        else:
            self.end("Replaying was interrupted.")
            return
        if len(self._frames) < len(self._steps):
            step = self._steps[len(self._frames)]
            self._run.request(Project.seek, step, on_result=_ignore, on_failure=self._on_failure)
            self.progress.setValue(len(self._frames))
        else:
            self._write()

    def _on_failure(self, failure: Failure) -> None:
        self.end(failure.message)

    def _grab(self, step: int) -> QImage:
        picture = self._grab_view()
        picture.setDevicePixelRatio(1)
        return _with_step(picture, self._size, step, self._home.span, self._context.theme)

    def _write(self) -> None:
        from PIL import ImageQt  # The window starts without Pillow.

        from playground.ui.widgets.gif import write_gif

        frames = [ImageQt.fromqimage(frame) for frame in self._frames]
        try:
            write_gif(self._file, frames, max(_FRAME_MS, _MIN_TOTAL_MS // len(frames)), _LAST_MS)
        except UserError as error:
            self.end(str(error))
        else:
            self.end()

    def end(self, problem: str = "", *, restore: bool = True) -> None:
        if self._is_over:
            return
        self._is_over = True
        if restore and self._steps:
            self._go_home()
        self.accept()
        if problem:
            dialogs.show_message(self._window, _FAILED, problem)

    def reject(self) -> None:
        self.end()

    def _go_home(self) -> None:
        """Seek to the step that was shown, and if need be step on to the node that was."""
        run, home = self._run, self._home
        run.seek(home.position.step)
        for _ in range(list_stops(self._home_plan).index(home.stop) + 1 if home.stop else 0):
            run.request(Project.step_node, True, on_result=_ignore)


def _with_step(
    picture: QImage, size: QSize, step: int, span: tuple[int, int], theme: Theme
) -> QImage:
    """Fit a picture to a size, over a strip that says how far the run has come."""
    frame = QImage(
        size + QSize(2 * theme.margin, theme.margin + _STRIP_HEIGHT), QImage.Format.Format_RGB32
    )
    frame.fill(QColor(theme.panel))
    if picture.size() != size:
        keep, smooth = (
            Qt.AspectRatioMode.KeepAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )
        picture = picture.scaled(size, keep, smooth)
    with QPainter(frame) as painter:
        painter.drawImage(theme.margin, theme.margin, picture)
        bar = QRect(0, frame.height() - _BAR_HEIGHT, frame.width(), _BAR_HEIGHT)
        painter.fillRect(bar, QColor(theme.border))
        bar.setWidth(round(frame.width() * (step - span[0]) / (span[1] - span[0])))
        painter.fillRect(bar, QColor(theme.accent))
        painter.setFont(theme.font(theme.heading, bold=True))
        painter.setPen(QColor(theme.text))
        line = QRect(
            theme.margin, frame.height() - _STRIP_HEIGHT, size.width(), _STRIP_HEIGHT - _BAR_HEIGHT
        )
        painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, f"Step {step:,} of {span[1]:,}")
    return frame
