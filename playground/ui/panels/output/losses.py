"""Each loss on the test set, for a network that has several, or no other score."""

from playground.model.planning.plan import Plan
from playground.model.planning.program import Program, criterion_of
from playground.training.records import Scores
from playground.ui.panels.output.bars import BarList, ValueBar
from playground.ui.panels.output.section import TitledSection
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import add_items


class LossesView(TitledSection):
    """A row for each loss, and one for their sum if a single objective lowers that."""

    def __init__(self, theme: Theme) -> None:
        super().__init__("", theme)
        self.step, self.help = Label(role="caption"), Label(role="caption", wrap=True)
        self.bars = BarList("Test losses", theme)
        self.add_beside_title(self.step)
        self.offer_saving(self.bars.csv_columns)
        add_items(self.column, self.bars, self.help)

    def show_losses(self, plan: Plan, scores: Scores | None) -> None:
        program = plan.program
        if program is None or (program.head and len(program.losses) == 1):
            self.hide()
            return
        self.title.setText("Test losses" if program.losses[1:] else "Test loss")
        self.step.setText(f"step {scores.step:,}" if scores else "")
        self.bars.show_bars(_rows(program, scores))
        take_turns = (
            "Objectives take turns, and may pull against each other: lower is not always better."
        )
        self.help.set_text_or_hide(take_turns if program.objectives[1:] else "")
        self.show()


def _rows(program: Program, scores: Scores | None) -> list[ValueBar]:
    rows, values = [], scores.losses if scores else {}
    for objective in program.objectives:
        for loss in objective.losses:
            name, weight = loss.node.name, criterion_of(loss).coefficient
            name = f"{objective.name}: {name}" if objective.name else name
            name = name if weight == 1 else f"{name} (weight {weight:g})"
            rows.append(ValueBar(name, format_number(values.get(loss.path), 4)))
    if rows[1:] and not program.objectives[1:]:
        rows.append(
            ValueBar("Total", format_number(scores.loss if scores else None, 4), strong=True)
        )
    return rows
