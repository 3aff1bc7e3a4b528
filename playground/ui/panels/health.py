"""The Health panel: why the network is not learning, with the evidence and what to try."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtWidgets import QFrame, QWidget

from playground.api.project import Project
from playground.model import edits
from playground.text import format_count
from playground.training.diagnostics.health import Finding
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import STRETCH, add_items, hbox, vbox
from playground.ui.widgets.visibility import RefreshWhenVisible

_MAX_LISTED = 12
_ALL_CLEAR = (
    "Nothing has been found. While it trains, the run is checked for vanishing and exploding "
    "gradients, dead and saturated units, a learning rate that is too high or too low, "
)
_SCRIPT_CHECKS = (
    "and a stalled loss.\n\nThe loop is checked for a missing zero_grad, parameters that are never "
    "trained, training in eval() mode, and Softmax before cross-entropy."
)


class FindingCard(QFrame):
    """One health finding, with buttons to select its layer and to try fixes."""

    def __init__(self, context: ViewContext, *, compact: bool) -> None:
        super().__init__()
        self._context, theme = context, context.theme
        self.finding: Finding | None = None
        self.title = Label(role="warning", wrap=True)
        self.evidence = Label(role="small" if compact else "", wrap=True)
        self.advice = Label(role="caption" if compact else "muted", wrap=True)
        self.reveal = make_button("Show", "Select the layer.", self._reveal)
        tip = "Train the likely fixes side by side, and compare them."
        self.fix = make_button("Try Fixes", tip, self._try_fixes, "repair")
        self.setProperty("role", "card")
        tip = "Make every class count the same in the loss. Then Reset, and train again."
        self.balance = make_button("Use Class Weights", tip, self._repair, "repair")
        heading = hbox((self.title, 1), self.reveal, self.fix)
        margins = theme.margin - 2, theme.gap, theme.margin - 2, theme.gap
        rows = heading, self.evidence, self.advice, hbox(self.balance, STRETCH)
        vbox(*rows, parent=self, margins=margins, spacing=2 if compact else 4)

    def show_finding(self, finding: Finding) -> None:
        self.finding = finding
        self.title.setText(finding.title)
        self.evidence.setText(f"At step {finding.step:,}: {finding.evidence}")
        self.advice.setText(finding.advice)
        self.balance.setVisible(finding.repair is not None)
        self.fix.setVisible(finding.repair is None and not self._context.is_watching)

    def _repair(self) -> None:
        finding, editor = self.finding, self._context.editor
        if finding and finding.repair and finding.path in editor.plan.nodes:
            (id,), layer = finding.path, finding.repair
            editor.try_edit(lambda x: replace(x, graph=edits.set_layer(x.graph, id, layer)))

    def _try_fixes(self) -> None:
        if self.finding:
            self._context.run.start_experiment(Project.try_fixes, self.finding.diagnosis)

    def _reveal(self) -> None:
        if self.finding and self.finding.path in self._context.plan.nodes:
            self._context.editor.reveal(self.finding.path)


class FindingList(QWidget):
    """A column of finding cards. They are reused, so that none is deleted during its own click."""

    def __init__(self, context: ViewContext, *, beside_node: bool = False) -> None:
        super().__init__()
        count = 2 if beside_node else _MAX_LISTED
        self._cards = [FindingCard(context, compact=beside_node) for _ in range(count)]
        self._findings: Sequence[Finding] | None = None
        self.overflow = Label(role="muted")
        vbox(*self._cards, self.overflow, parent=self, spacing=4)
        for card in self._cards:
            card.reveal.setVisible(not beside_node)
        self.show_findings(())

    def show_findings(self, findings: Sequence[Finding]) -> None:
        if findings == self._findings:
            return
        self._findings, omitted = findings, len(findings) - len(self._cards)
        for index, card in enumerate(self._cards):
            if index < len(findings):
                card.show_finding(findings[index])
            card.setVisible(index < len(findings))
        self.overflow.setText(f"And {format_count(omitted, 'more finding')}.")
        self.overflow.setVisible(omitted > 0)


class HealthPanel(SidePage):
    """Lists the run's health findings, or says what is checked if there are none."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Health", context.theme)
        self._run = context.run
        self.list = FindingList(context)
        checks = (
            _SCRIPT_CHECKS
            if context.is_watching
            else "a stalled loss, overfitting, and rare classes that are ignored."
        )
        self.all_clear = Label(_ALL_CLEAR + checks, "muted", wrap=True)
        add_items(self.column, self.list, self.all_clear, STRETCH)
        RefreshWhenVisible(self, self._refresh, self._run.updated)

    def _refresh(self) -> None:
        self.list.show_findings(self._run.snapshot.findings)
        self.all_clear.setVisible(not self._run.snapshot.findings)
