"""What the network makes of one sample of the user's own."""

from heapq import nlargest
from math import isfinite

from playground.training.records import Prediction
from playground.ui.panels.output.bars import ValueBar
from playground.ui.widgets.formatting import NO_VALUE, format_amount

MAX_CLASSES = 10
_MAX_VALUES = 50


def prediction_bars(answer: Prediction) -> list[ValueBar]:
    if not answer.are_probabilities:
        pairs = zip(answer.names[:_MAX_VALUES], answer.values, strict=False)
        bars = [ValueBar(name, format_amount(value), strong=True) for name, value in pairs]
        more = len(answer.names) - len(bars)
        return bars + [ValueBar(f"and {more:,} more", "")] * (more > 0)
    if not all(map(isfinite, answer.values)):
        return [ValueBar("Not a number", NO_VALUE)]
    names, chances = answer.names, answer.values
    likeliest = nlargest(MAX_CLASSES - 1, range(len(chances)), key=chances.__getitem__)
    # While all of the classes fit, each keeps its place, so that only the bars move.
    shown = range(len(chances)) if len(chances) <= MAX_CLASSES else likeliest
    bars = [_probability_bar(names[at], chances[at], at == likeliest[0]) for at in shown]
    if others := len(chances) - len(shown):
        rest = max(0, 1 - sum(chances[at] for at in shown))
        bars.append(_probability_bar(f"{others:,} others", rest, False))
    return bars


def placeholder_bars(names: tuple[str, ...]) -> list[ValueBar]:
    """The rows that an answer will fill, so that nothing jumps when it comes."""
    return [ValueBar(name, NO_VALUE) for name in names[:MAX_CLASSES]]


def _probability_bar(name: str, chance: float, strong: bool) -> ValueBar:
    return ValueBar(name, f"{chance:.1%}", chance, strong)
