"""The shared objects that every live view is constructed with."""

from dataclasses import dataclass

from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.app.focus import Focus
from playground.layers import Loss
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.ui.theme.schemes import Theme


@dataclass(frozen=True)
class ViewContext:
    """The editor, the run, the shared focus and the theme of one window."""

    editor: Editor
    run: RunController
    focus: Focus
    theme: Theme

    @property
    def plan(self) -> Plan:
        return self.editor.plan

    @property
    def is_watching(self) -> bool:
        """Whether the run is a script's, which can be looked at and nothing more."""
        return self.editor.is_read_only

    @property
    def selected_layer(self) -> NodePath | None:
        node = self.editor.selected_node
        return (*self.editor.path, node.id) if node else None

    @property
    def inspected_layer(self) -> NodePath | None:
        """The selected layer if it has an output to show, and otherwise the network's last."""
        plan, path = self.plan, self.selected_layer
        if plan.program is None:
            return None
        planned = plan.nodes.get(path or ())
        has_output = planned and not isinstance(planned.layer, Loss)
        return path if has_output else plan.program.output_paths[0]

    def title_for_inspected_layer(self, title: str) -> str:
        """Append the inspected layer's name to a title, unless it is the selected layer."""
        path = self.inspected_layer
        if path is None or path == self.selected_layer:
            return title
        return f"{title} of {self.plan.qualified_name(path)}"
