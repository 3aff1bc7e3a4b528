"""The debugger's part of the Run menu."""

from functools import partial

from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu

from playground.api.project import Project
from playground.debugging.record import Stop
from playground.training.checkpoints import BUDGET
from playground.training.views import Phase
from playground.ui.context import Context
from playground.ui.menus import add
from playground.ui.preferences import Preferences
from playground.worker.server import Server

_BUDGETS = {f"{size:,} MB": size * 2**20 for size in (64, 256, 1024, 4096)}
_BUDGET = "run/rewind memory"


class DebugCommands:
    def __init__(self, menu: QMenu, context: Context, preferences: Preferences) -> None:
        self._context, self._preferences, run = context, preferences, context.run
        menu.addSeparator()
        tip = "Walk through a training step, one node at a time."
        self.step_node: QAction = add(
            menu, "Step &node", partial(run.step_node, forward=True), "F10", tip=tip
        )
        add(menu, "Step Bac&k", partial(run.step_node, forward=False), "Ctrl+F10")
        add(menu, "Break at La&yer", self._break_at_layer, "Ctrl+B")
        timeline = menu.addMenu("T&imeline")
        add(timeline, "One Step Earlier", partial(run.skip, -1), "Alt+Left")
        add(timeline, "One Step Later", partial(run.skip, 1), "Alt+Right")
        add(timeline, "To the First Step", lambda: run.seek(0), "Alt+Home")
        add(
            timeline,
            "To the Last Step",
            lambda: run.seek(run.snapshot.place.span[1]),
            "Alt+End",
        )
        add(timeline, "Branch Here", lambda: run.change(Project.branch))
        self._fill_budgets(timeline.addMenu("Memory for Rewinding"))
        menu.addSeparator()
        add(menu, "Try Fi&xes", self._try_fixes)
        add(menu, "T&est Learning Rates", lambda: run.start_experiment(Project.test_learning_rates))
        add(menu, "&Cancel the Task", lambda: run.request(Server.cancel))

    def _fill_budgets(self, menu: QMenu) -> None:
        group, chosen = QActionGroup(menu), _BUDGETS.get(self._preferences.get(_BUDGET), BUDGET)
        self._context.run.configure(Server.set_checkpoint_budget, chosen)
        for title, size in _BUDGETS.items():
            action = add(menu, title, partial(self._set_budget, title))
            action.setCheckable(True)
            action.setChecked(size == chosen)
            group.addAction(action)

    def _set_budget(self, title: str) -> None:
        self._preferences.set(_BUDGET, title)
        self._context.run.configure(Server.set_checkpoint_budget, _BUDGETS[title])

    def _break_at_layer(self) -> None:
        if (path := self._context.selected_layer) in self._context.plan.steps:
            self._context.focus.toggle_breakpoint(Stop(Phase.FORWARD, path or ()))
        else:
            self._context.editor.refused.emit("Select the layer to pause at.")

    def _try_fixes(self) -> None:
        run = self._context.run
        if findings := run.snapshot.findings:
            run.start_experiment(Project.try_fixes, findings[0].ailment)
        else:
            run.refused.emit("There is no health finding to fix.")
