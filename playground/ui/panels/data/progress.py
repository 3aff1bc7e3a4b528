"""A progress indicator for background jobs."""

from PySide6.QtWidgets import QProgressBar, QWidget

from playground.ui.widgets.jobs import JobRunner
from playground.ui.widgets.labels import ElidedLabel, make_button
from playground.ui.widgets.layouts import hbox

_STEPS = 1000
_STYLE = """
QProgressBar { background: palette(base); border: none; max-height: 4px; }
QProgressBar::chunk { background: palette(accent); }
"""


class ProgressLine(QWidget):
    """A label and a progress bar, shown only while a job runs."""

    def __init__(self, jobs: JobRunner, *, cancel: bool = False) -> None:
        super().__init__()
        self.label = ElidedLabel(role="muted")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        self.bar.setStyleSheet(_STYLE)
        row = hbox((self.label, 1), (self.bar, 1), parent=self)
        if cancel:
            row.addWidget(make_button("Cancel", "Keep the data as it was.", jobs.cancel))
        self.hide()
        jobs.progressed.connect(self._show)
        jobs.ended.connect(self.hide)

    def _show(self, activity: str, fraction: float) -> None:
        self.label.setText(f"{activity}…")
        # An empty range shows a busy indicator until the job reports progress.
        self.bar.setRange(0, _STEPS if fraction > 0 else 0)
        self.bar.setValue(round(fraction * _STEPS))
        self.show()
