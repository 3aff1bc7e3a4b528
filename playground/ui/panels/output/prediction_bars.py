"""Turns the network's prediction for one sample into bars."""

from heapq import nlargest
from math import isfinite

from playground.training.records import Prediction
from playground.ui.panels.output.bars import ValueBar
from playground.ui.widgets.formatting import NO_VALUE, format_amount

MAX_CLASSES = 10
_MAX_VALUES = 50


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
    likeliest = nlargest(MAX_CLASSES - 1, range(len(values)), key=values.__getitem__)
    # While all of the classes fit, each keeps its row, so that only the bars move.
    shown = range(len(values)) if len(values) <= MAX_CLASSES else likeliest
    bars = [_probability_bar(names[i], values[i], i == likeliest[0]) for i in shown]
    if omitted := len(values) - len(shown):
        remainder = max(0, 1 - sum(values[i] for i in shown))
        bars.append(_probability_bar(f"{omitted:,} others", remainder, False))
    return bars


def placeholder_bars(names: tuple[str, ...]) -> list[ValueBar]:
    """The empty rows that a prediction will fill, so that nothing jumps when it arrives."""
    return [ValueBar(name, NO_VALUE) for name in names[:MAX_CLASSES]]


def _probability_bar(name: str, probability: float, strong: bool) -> ValueBar:
    return ValueBar(name, f"{probability:.1%}", probability, strong)
