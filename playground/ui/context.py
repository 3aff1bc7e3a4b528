"""What every live view is made with."""

from dataclasses import dataclass

from playground.model.document import Path
from playground.model.plan import Plan
from playground.ui.editor import Editor
from playground.ui.focus import Focus
from playground.ui.run import Run
from playground.ui.theme import Theme


@dataclass(frozen=True)
class Context:
    editor: Editor
    run: Run
    focus: Focus
    theme: Theme

    @property
    def plan(self) -> Plan:
        return self.editor.plan

    @property
    def selected_layer(self) -> Path | None:
        node = self.editor.current
        return (*self.editor.path, node.id) if node else None

    @property
    def watched_layer(self) -> Path | None:
        """The selected one if it gives values, and otherwise the network's last."""
        plan, path = self.plan, self.selected_layer
        if plan.program is None:
            return None
        gives = path in plan.steps and path != plan.program.loss.path
        return path if gives else (plan.program.network.output,)

    def about_watched_layer(self, title: str) -> str:
        """A title that names the layer, unless that is the selected one."""
        path = self.watched_layer
        return (
            f"{title} of {self.plan.name(path)}" if path and path != self.selected_layer else title
        )
