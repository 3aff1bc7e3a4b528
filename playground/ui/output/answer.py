"""What the network makes of one sample of the user's own."""

from heapq import nlargest
from math import isfinite

from playground.training.views import Answer
from playground.ui.output.bars import Bar
from playground.ui.text import NOTHING, amount

MOST_CLASSES = 10
_MOST_VALUES = 50


def answer_bars(answer: Answer) -> list[Bar]:
    if not answer.are_probabilities:
        pairs = zip(answer.names[:_MOST_VALUES], answer.values, strict=False)
        bars = [Bar(name, amount(value), strong=True) for name, value in pairs]
        more = len(answer.names) - len(bars)
        return bars + [Bar(f"and {more:,} more", "")] * (more > 0)
    if not all(map(isfinite, answer.values)):
        return [Bar("Not a number", NOTHING)]
    names, chances = answer.names, answer.values
    likeliest = nlargest(MOST_CLASSES - 1, range(len(chances)), key=chances.__getitem__)
    # While all of the classes fit, each keeps its place, so that only the bars move.
    shown = range(len(chances)) if len(chances) <= MOST_CLASSES else likeliest
    bars = [_chance(names[at], chances[at], at == likeliest[0]) for at in shown]
    if others := len(chances) - len(shown):
        rest = max(0, 1 - sum(chances[at] for at in shown))
        bars.append(_chance(f"{others:,} others", rest, False))
    return bars


def waiting_bars(names: tuple[str, ...]) -> list[Bar]:
    """The rows that an answer will fill, so that nothing jumps when it comes."""
    return [Bar(name, NOTHING) for name in names[:MOST_CLASSES]]


def _chance(name: str, chance: float, strong: bool) -> Bar:
    return Bar(name, f"{chance:.1%}", chance, strong)
