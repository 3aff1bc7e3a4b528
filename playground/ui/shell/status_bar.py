"""The status bar: what the run is doing, and the first thing that is wrong with the graph."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStatusBar

from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.text import format_count
from playground.training.devices import CPU
from playground.ui.theme.colours import swatch_pixmap
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number, format_scores, tooltip
from playground.ui.widgets.labels import Label, LinkLabel, LiveLabel, make_button
from playground.worker.server import Server


class StatusBar(QStatusBar):
    """Shows the run's state and scores, with links to its problems and health findings."""

    stop_requested = Signal()

    def __init__(self, editor: Editor, run: RunController, theme: Theme) -> None:
        super().__init__()
        self._editor, self._run, self._theme = editor, run, theme
        self._light = Label()
        self.progress = LiveLabel(role="muted")
        self.problems = LinkLabel(role="muted")
        self.problems.setAccessibleName("Problems summary")
        self.health = LinkLabel(role="warning")
        self.health.setAccessibleName("Health summary")
        self.health.setToolTip("Click for the evidence, and what to try.")
        self.cancel = make_button(
            "Cancel", "Stop the task that is under way.", lambda: run.request(Server.cancel)
        )
        self.stop = make_button(
            "Stop…", "End the training process, and start it again.", self.stop_requested.emit
        )
        for each in (self.cancel, self.stop):
            each.setFixedHeight(self.fontMetrics().height())
        self.scores = LiveLabel(role="muted")
        self.setSizeGripEnabled(False)
        self.setContentsMargins(theme.margin, 2, theme.margin, 2)
        # Permanent, because hovering over a menu would otherwise hide them for its status tip.
        self.addPermanentWidget(self._light)
        self.addPermanentWidget(self.progress)
        self.addPermanentWidget(self.cancel)
        self.addPermanentWidget(self.stop)
        self.addPermanentWidget(self.problems, 1)
        self.addPermanentWidget(self.health, 1)
        self.addPermanentWidget(self.scores)
        for signal in (editor.changed, run.state_changed, theme.changed):
            signal.connect(self._show_plan)
        run.updated.connect(self._show_run)
        run.connection.compiling_changed.connect(self._show_run)
        self._show_plan()

    def _show_plan(self) -> None:
        plan, theme = self._editor.plan, self._theme
        problems = sorted(plan.problems, key=lambda problem: not problem.blocking)
        if not problems:
            text, role = "no problems", "muted"
        else:
            text = f"{format_count(len(problems), 'problem')}: {problems[0].message}"
            role = "error" if problems[0].blocking else "warning"
        self.problems.setText(text)
        self.problems.set_role(role)
        self.problems.setToolTip(tooltip("Click to list the problems and their repairs."))
        colour = (
            theme.accent if self._run.is_training else theme.good if plan.program else theme.error
        )
        self._light.setPixmap(swatch_pixmap(colour, 8, 4))
        self._show_run()

    def _show_run(self) -> None:
        snapshot = self._run.snapshot
        parameters = format_count(self._editor.plan.cost.parameters, "parameter")
        step = snapshot.location.position.step + 1 if snapshot.location.stop else snapshot.step
        self.progress.setText(
            f"{self._describe_state()} · step {step:,} · epoch {snapshot.epoch:,.1f} · "
            f"{parameters} · {'CPU' if snapshot.device == CPU else 'GPU'} ·"
        )
        self.health.setText(", ".join(dict.fromkeys(each.title for each in snapshot.findings)))
        self.health.setVisible(bool(snapshot.findings))
        self.problems.setVisible(bool(self._editor.plan.problems or not snapshot.findings))
        self.stop.setVisible(self._run.is_unresponsive)
        self.cancel.setVisible(snapshot.task is not None and snapshot.task.can_cancel)
        scores = snapshot.scores
        self.scores.setText(
            f"test loss {format_number(scores.loss)} · {format_scores(scores)}" if scores else ""
        )
        self.scores.setToolTip(tooltip("\n".join(scores.describe())) if scores else "")
        self.scores.setVisible(self._editor.plan.program is not None)

    def _describe_state(self) -> str:
        run = self._run
        if run.connection.is_compiling:
            return "Compiling faster kernels, only once"
        if run.is_unresponsive:
            return "Busy"
        if run.is_opening:
            return "Opening"
        location, task = run.snapshot.location, run.snapshot.task
        if task and not run.is_training:
            return f"{task.title}, {task.fraction:.0%}"
        if location.stop and not run.is_running:
            return f"In the {location.stop.phase.value} phase"
        if location.is_rewound and not run.is_running:
            return "Rewound" if location.is_exact else "Rewound, approximately"
        if run.is_running:
            return "Training" if run.is_training else "Waiting"
        if run.snapshot.phase:
            return f"Paused after {run.snapshot.phase.value}"
        return "Ready" if self._editor.plan.program else "Unfinished"
