"""The status bar: what the run is doing, and the first thing that is wrong with the graph."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStatusBar

from playground.training.devices import CPU
from playground.ui.colours import chip
from playground.ui.editor import Editor
from playground.ui.labels import Label, Link, Ticker, button
from playground.ui.run import Run
from playground.ui.text import briefly, counted, number, tooltip
from playground.ui.theme import Theme
from playground.worker.server import Server


class StatusBar(QStatusBar):
    stop_wanted = Signal()

    def __init__(self, editor: Editor, run: Run, theme: Theme) -> None:
        super().__init__()
        self._editor, self._run, self._theme = editor, run, theme
        self._light = Label()
        self.progress = Ticker(role="muted")
        self.problems = Link(role="muted")
        self.problems.setAccessibleName("Problems summary")
        self.health = Link(role="warning")
        self.health.setAccessibleName("Health summary")
        self.health.setToolTip("Click for the evidence, and what to try.")
        self.cancel = button(
            "Cancel", "Stop the task that is under way.", lambda: run.request(Server.cancel)
        )
        self.stop = button(
            "Stop…", "End the training process, and start it again.", self.stop_wanted.emit
        )
        for each in (self.cancel, self.stop):
            each.setFixedHeight(self.fontMetrics().height())
        self.scores = Ticker(role="muted")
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
        self._show_plan()

    def _show_plan(self) -> None:
        plan, theme = self._editor.plan, self._theme
        problems = sorted(plan.problems, key=lambda problem: not problem.blocking)
        if not problems:
            text, role = "no problems", "muted"
        else:
            text = f"{counted(len(problems), 'problem')}: {problems[0].message}"
            role = "error" if problems[0].blocking else "warning"
        self.problems.setText(text)
        self.problems.set_role(role)
        self.problems.setToolTip(tooltip("Click to list the problems and their repairs."))
        colour = theme.accent if self._run.training else theme.good if plan.program else theme.error
        self._light.setPixmap(chip(colour, 8, 4))
        self._show_run()

    def _show_run(self) -> None:
        snapshot = self._run.snapshot
        parameters = counted(self._editor.plan.cost.parameters, "parameter")
        step = snapshot.place.moment.step + 1 if snapshot.place.stop else snapshot.step
        self.progress.setText(
            f"{self._state()} · step {step:,} · epoch {snapshot.epoch:,.1f} · "
            f"{parameters} · {'CPU' if snapshot.device == CPU else 'GPU'} ·"
        )
        self.health.setText(", ".join(dict.fromkeys(each.title for each in snapshot.findings)))
        self.health.setVisible(bool(snapshot.findings))
        self.problems.setVisible(bool(self._editor.plan.problems or not snapshot.findings))
        self.stop.setVisible(self._run.is_unresponsive)
        self.cancel.setVisible(snapshot.task is not None)
        scores = snapshot.scores
        self.scores.setText(
            f"test loss {number(scores.loss)} · {briefly(scores)}" if scores else ""
        )
        self.scores.setToolTip(tooltip("\n".join(scores.phrases())) if scores else "")
        self.scores.setVisible(self._editor.plan.program is not None)

    def _state(self) -> str:
        run = self._run
        if run.is_unresponsive:
            return "Busy"
        if run.opening:
            return "Opening"
        place, task = run.snapshot.place, run.snapshot.task
        if task and not run.training:
            return f"{task.title}, {task.share:.0%}"
        if place.stop and not run.running:
            return f"In the {place.stop.phase.value} phase"
        if place.rewound and not run.running:
            return "Rewound" if place.exact else "Rewound, approximately"
        if run.running:
            return "Training" if run.training else "Waiting"
        if run.snapshot.phase:
            return f"Paused after {run.snapshot.phase.value}"
        return "Ready" if self._editor.plan.program else "Unfinished"
