"""A line that shows how far a job has come, for as long as one runs."""

from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QWidget

from playground.ui.widgets.jobs import JobRunner
from playground.ui.widgets.labels import ElidedLabel, make_button

_STEPS = 1000
_STYLE = """
QProgressBar { background: palette(base); border: none; max-height: 4px; }
QProgressBar::chunk { background: palette(accent); }
"""


class ProgressLine(QWidget):
    def __init__(self, jobs: JobRunner, *, cancel: bool = False) -> None:
        super().__init__()
        self.label = ElidedLabel(role="muted")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        self.bar.setStyleSheet(_STYLE)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.label, 1)
        row.addWidget(self.bar, 1)
        if cancel:
            row.addWidget(make_button("Cancel", "Keep the data as it was.", jobs.cancel))
        self.hide()
        jobs.progressed.connect(self._show)
        jobs.ended.connect(self.hide)

    def _show(self, doing: str, share: float) -> None:
        self.label.setText(f"{doing}…")
        # With no range the bar sweeps, which is honest until the job has said how far it is.
        self.bar.setRange(0, _STEPS if share > 0 else 0)
        self.bar.setValue(round(share * _STEPS))
        self.show()
