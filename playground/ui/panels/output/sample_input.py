"""The base of the widgets that give the network one sample of the user's own."""

from PySide6.QtCore import Signal

from playground.model.planning.plan import Plan
from playground.training.records import Prediction, UserSample
from playground.ui.panels.output.bars import BarList
from playground.ui.panels.output.prediction_bars import placeholder_bars, prediction_bars
from playground.ui.panels.output.section import NotesLabel, TitledSection
from playground.ui.theme.schemes import Theme


class SampleInput(TitledSection):
    """Holds a `query` and shows its prediction. Subclasses lay out `bars` and `notes`."""

    query_changed = Signal()

    def __init__(self, title: str, theme: Theme) -> None:
        super().__init__(title, theme)
        self.query: UserSample | None = None
        self.bars = BarList("Prediction", theme)
        self.notes = NotesLabel()

    def set_query(self, query: UserSample | None) -> None:
        if query != self.query:
            self.query = query
            self.query_changed.emit()

    def show_prediction(self, plan: Plan, prediction: Prediction | None) -> None:
        # A frame that was in flight may still hold the prediction for a cleared query.
        prediction = prediction if self.query else None
        bars = prediction_bars(prediction) if prediction else []
        self.bars.show_bars(bars or placeholder_bars(_output_names(plan)))
        if self.query and plan.program is None:
            self.notes.show_notes(["The network is not finished, so it cannot predict."])
        else:
            self.notes.show_notes(prediction.notes if prediction else ())


def target_names(plan: Plan) -> tuple[str, ...]:
    """The names of the regression targets, if they have any."""
    return () if reconstructs(plan) else tuple(target.name for target in plan.data.target_scales)


def reconstructs(plan: Plan) -> bool:
    """Whether the network's target is its own input, as an autoencoder's is."""
    return plan.program is not None and plan.program.reconstructs


def _output_names(plan: Plan) -> tuple[str, ...]:
    return plan.data.classes if plan.is_classification else target_names(plan)
