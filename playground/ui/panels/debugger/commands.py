"""The debugger's part of the Run menu."""

from functools import partial

from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMenu

from playground.api.project import Project
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.training.records import Phase
from playground.training.replay.checkpoints import DEFAULT_BUDGET
from playground.training.replay.recorded_step import NodeStop, list_stops
from playground.ui.preferences import Preferences
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.menus import add_action
from playground.worker.server import Server

_BUDGETS = {f"{size:,} MB": size * 2**20 for size in (64, 256, 1024, 4096)}
_BUDGET_KEY = "run/rewind memory"


class DebugCommands:
    """Adds the commands for stepping, the timeline and experiments to the Run menu."""

    def __init__(self, menu: QMenu, context: ViewContext, preferences: Preferences) -> None:
        self._context, self._preferences, run = context, preferences, context.run
        menu.addSeparator()
        tip = "Go through a training step one node at a time."
        self.step_node = add_action(
            menu, "Step &node", partial(run.step_node, forward=True), "F10", tip=tip
        )
        add_action(menu, "Step Bac&k", partial(run.step_node, forward=False), "Ctrl+F10")
        add_action(menu, "Break at La&yer", self._break_at_layer, "Ctrl+B")
        timeline = menu.addMenu("T&imeline")
        add_action(timeline, "One Step Earlier", partial(run.skip, -1), "Alt+Left")
        add_action(timeline, "One Step Later", partial(run.skip, 1), "Alt+Right")
        add_action(timeline, "To the First Step", lambda: run.seek(0), "Alt+Home")
        add_action(timeline, "To the Last Step", self._seek_last_step, "Alt+End")
        add_action(timeline, "Branch Here", lambda: run.change(Project.branch))
        self._fill_budgets(timeline.addMenu("Memory for Rewinding"))
        menu.addSeparator()
        add_action(menu, "Try Fi&xes", self._try_fixes)
        test_lrs = partial(run.start_experiment, Project.test_learning_rates)
        add_action(menu, "T&est Learning Rates", test_lrs)
        self.cancel = add_action(menu, "&Cancel the Task", lambda: run.request(Server.cancel))

    def _seek_last_step(self) -> None:
        self._context.run.seek(self._context.run.snapshot.location.span[1])

    def _fill_budgets(self, menu: QMenu) -> None:
        group = QActionGroup(menu)
        chosen = _BUDGETS.get(self._preferences.get(_BUDGET_KEY), DEFAULT_BUDGET)
        self._context.run.configure(Server.set_checkpoint_budget, chosen)
        for title, size in _BUDGETS.items():
            action = add_action(menu, title, partial(self._set_budget, title))
            action.setCheckable(True)
            action.setChecked(size == chosen)
            group.addAction(action)

    def _set_budget(self, title: str) -> None:
        self._preferences.set(_BUDGET_KEY, title)
        self._context.run.configure(Server.set_checkpoint_budget, _BUDGETS[title])

    def _break_at_layer(self) -> None:
        plan, path = self._context.plan, self._context.selected_layer
        if path in plan.nodes and plan.program and not _is_reached(plan, path or ()):
            name = plan.qualified_name(path or ())
            self._context.editor.refused.emit(f"A training step does not run {name}.")
        elif path in plan.nodes:
            self._context.focus.toggle_breakpoint(NodeStop(Phase.FORWARD, path or ()))
        else:
            self._context.editor.refused.emit("Select the layer to pause at.")

    def _try_fixes(self) -> None:
        run = self._context.run
        if findings := run.snapshot.findings:
            run.start_experiment(Project.try_fixes, findings[0].diagnosis)
        else:
            run.refused.emit("There is no health finding to fix.")


def _is_reached(plan: Plan, path: NodePath) -> bool:
    """Whether a step stops at a node, or at one inside it."""
    return any(stop.path[: len(path)] == path for stop in list_stops(plan))
