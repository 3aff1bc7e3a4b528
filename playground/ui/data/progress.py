"""A line that shows how far a job has come, for as long as one runs."""

from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QWidget

from playground.ui.jobs import JobRunner
from playground.ui.labels import ElidedLabel, button

_STEPS = 1000
_STYLE = """
QProgressBar { background: palette(base); border: none; max-height: 4px; }
QProgressBar::chunk { background: palette(accent); }
"""


class ProgressLine(QWidget):
    def __init__(self, jobs: JobRunner, *, cancel: bool = False) -> None:
        super().__init__()
        self.doing = ElidedLabel(role="muted")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        self.bar.setStyleSheet(_STYLE)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.doing, 1)
        row.addWidget(self.bar, 1)
        if cancel:
            row.addWidget(button("Cancel", "Keep the data as it was.", jobs.cancel))
        self.hide()
        jobs.progressed.connect(self._show)
        jobs.ended.connect(self.hide)

    def _show(self, doing: str, share: float) -> None:
        self.doing.setText(f"{doing}…")
        # With no range the bar sweeps, which is honest until the job has said how far it is.
        self.bar.setRange(0, _STEPS if share > 0 else 0)
        self.bar.setValue(round(share * _STEPS))
        self.show()
