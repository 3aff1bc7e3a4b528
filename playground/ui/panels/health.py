"""Why the network is not learning: each finding, with its evidence and what to try."""

from collections.abc import Sequence

from PySide6.QtWidgets import QFrame, QHBoxLayout, QVBoxLayout, QWidget

from playground.api.project import Project
from playground.training.diagnostics.health import Finding
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.formatting import format_count
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.visibility import RefreshWhenVisible

_MAX_LISTED = 12


class FindingCard(QFrame):
    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, theme = context, context.theme
        self.finding: Finding | None = None
        self.title = Label(role="warning")
        self.evidence, self.advice = (
            Label(role="small", wrap=True),
            Label(role="caption", wrap=True),
        )
        self.reveal = make_button("Show", "Select the layer.", self._reveal)
        tip = "Train the likely remedies side by side, and compare them."
        self.fix = make_button("Try Fixes", tip, self._try_fixes, "repair")
        self.setProperty("role", "card")
        self.heading = QHBoxLayout()
        self.heading.addWidget(self.title, 1)
        self.heading.addWidget(self.reveal)
        self.heading.addWidget(self.fix)
        column = QVBoxLayout(self)
        column.setContentsMargins(theme.margin - 2, theme.gap, theme.margin - 2, theme.gap)
        column.setSpacing(2)
        column.addLayout(self.heading)
        column.addWidget(self.evidence)
        column.addWidget(self.advice)

    def show_finding(self, finding: Finding) -> None:
        self.finding = finding
        self.title.setText(finding.title)
        self.evidence.setText(f"At step {finding.step:,}: {finding.evidence}")
        self.advice.setText(finding.advice)

    def _try_fixes(self) -> None:
        if self.finding:
            self._context.run.start_experiment(Project.try_fixes, self.finding.diagnosis)

    def _reveal(self) -> None:
        if self.finding and self.finding.path in self._context.plan.nodes:
            self._context.editor.reveal(self.finding.path)


class FindingList(QWidget):
    """Cards are reused, so that none is deleted in the middle of its own click."""

    def __init__(self, context: ViewContext, *, beside_node: bool = False) -> None:
        super().__init__()
        self._cards = [FindingCard(context) for _ in range(2 if beside_node else _MAX_LISTED)]
        self._findings: Sequence[Finding] | None = None
        self.overflow = Label(role="muted")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        for card in self._cards:
            column.addWidget(card)
            card.reveal.setVisible(not beside_node)
        column.addWidget(self.overflow)
        self.show_findings(())

    @property
    def cards(self) -> list[FindingCard]:
        return [card for card in self._cards if not card.isHidden()]

    def show_findings(self, findings: Sequence[Finding]) -> None:
        if findings == self._findings:
            return
        self._findings, more = findings, len(findings) - len(self._cards)
        for card, finding in zip(self._cards, findings, strict=False):
            card.show_finding(finding)
        for at, card in enumerate(self._cards):
            card.setVisible(at < len(findings))
        self.overflow.setText(f"And {format_count(more, 'more finding')}.")
        self.overflow.setVisible(more > 0)


class HealthPanel(SidePage):
    def __init__(self, context: ViewContext) -> None:
        super().__init__("Health", context.theme)
        self._run = context.run
        self.list = FindingList(context)
        self.all_clear = Label(
            "Nothing has been found. While it trains, the run is checked for vanishing and "
            "exploding gradients, dead and saturated units, a rate that is too high or too low, a "
            "stalled loss and overfitting.",
            "muted",
            wrap=True,
        )
        self.column.addWidget(self.list)
        self.column.addWidget(self.all_clear)
        self.column.addStretch()
        RefreshWhenVisible(self, self._refresh, self._run.updated)

    def _refresh(self) -> None:
        self.list.show_findings(self._run.snapshot.findings)
        self.all_clear.setVisible(not self._run.snapshot.findings)
