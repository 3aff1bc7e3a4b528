"""The base of the widgets that give the network one sample of the user's own."""

from heapq import nlargest
from math import isfinite

from PySide6.QtCore import Signal

from playground.model.planning.plan import Plan
from playground.training.prediction import class_names
from playground.training.records import Prediction, UserSample
from playground.ui.panels.output.bars import BarList, ValueBar
from playground.ui.panels.output.section import NotesLabel, TitledSection
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import NO_VALUE, format_amount

_MAX_CLASSES, _MAX_VALUES = 10, 50


class SampleInput(TitledSection):
    """Holds a `query` and shows its prediction. Subclasses lay out `bars` and `notes`."""

    query_changed = Signal()

    def __init__(self, title: str, theme: Theme) -> None:
        super().__init__(title, theme)
        self.query: UserSample | None = None
        self.bars = BarList("Prediction", theme)
        self.notes = NotesLabel()
        self.offer_saving(self.bars.csv_columns)

    def set_query(self, query: UserSample | None) -> None:
        if query != self.query:
            self.query = query
            self.query_changed.emit()

    def show_prediction(self, plan: Plan, prediction: Prediction | None) -> None:
        # A frame that was in flight may still hold the prediction for a cleared query.
        prediction = prediction if self.query else None
        bars = prediction_bars(prediction) if prediction else []
        names = class_names(plan) if plan.is_classification else target_names(plan)
        if plan.head and plan.is_classification and plan.head.target.shape:
            names = ()  # A mask or a sequence has no one class.
        # Empty rows hold the place of a prediction, so that nothing jumps when it arrives.
        self.bars.show_bars(bars or [ValueBar(name, NO_VALUE) for name in names[:_MAX_CLASSES]])
        if self.query and plan.program is None:
            self.notes.show_notes(["The network is not finished, so it cannot predict."])
        else:
            self.notes.show_notes(prediction.notes if prediction else ())


def target_names(plan: Plan) -> tuple[str, ...]:
    """The names of the regression targets, if they have any."""
    scales = plan.head.scales if plan.head else plan.data.target_scales
    return tuple(target.name for target in scales)


def prediction_bars(prediction: Prediction) -> list[ValueBar]:
    """A bar for each predicted value, or for each of the likeliest classes."""
    names, values = prediction.names, prediction.values
    if not prediction.are_probabilities:
        pairs = zip(names[:_MAX_VALUES], values, strict=False)
        bars = [ValueBar(name, format_amount(value), strong=True) for name, value in pairs]
        omitted = len(names) - len(bars)
        return [*bars, ValueBar(f"and {omitted:,} more", "")] if omitted else bars
    if not all(map(isfinite, values)):
        return [ValueBar("Not a number", NO_VALUE)]
    likeliest = nlargest(_MAX_CLASSES - 1, range(len(values)), key=values.__getitem__)
    # While all of the classes fit, each keeps its row, so that only the bars move.
    shown = range(len(values)) if len(values) <= _MAX_CLASSES else likeliest
    bars = [_probability_bar(names[i], values[i], i == likeliest[0], i) for i in shown]
    if omitted := len(values) - len(shown):
        remainder = max(0, 1 - sum(values[i] for i in shown))
        bars.append(_probability_bar(f"{omitted:,} others", remainder, False, None))
    return bars


def _probability_bar(name: str, probability: float, strong: bool, index: int | None) -> ValueBar:
    return ValueBar(name, f"{probability:.1%}", probability, strong, index)
