"""The nodes of an import while they are still one flat graph, without names, ids or blocks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from playground.interop.importing.trace import Site
from playground.layers import Layer, Shape, TensorSpec


class UnsupportedError(Exception):
    """No card can do what a call does. The message follows the call's name in a sentence."""


@dataclass(eq=False)
class Card:
    """A layer with its inputs, and the place in the original that it comes from."""

    layer: Layer
    inputs: dict[str, "Value"]
    """The value on each wired port."""
    specs: tuple[TensorSpec, ...]
    site: Site
    owner: str = ""
    """What the names of its weights begin with in the `state_dict`. Cards with one are tied."""
    label: str = ""
    """A name for it, if it has no weights or if they go by another's name."""

    @property
    def output(self) -> "Value":
        return Value(self, 0)


class Value(NamedTuple):
    """One output of a card."""

    card: Card
    port: int

    @property
    def spec(self) -> TensorSpec:
        return self.card.specs[self.port]

    @property
    def shape(self) -> Shape:
        return self.spec.shape


def needed_by(ends: Sequence[Card], cards: Iterable[Card]) -> list[Card]:
    """Those of the cards that the ends depend on. Each card must come after its inputs."""
    wanted, needed = set(ends), []
    for card in reversed(list(cards)):
        if card in wanted:
            needed.append(card)
            wanted.update(value.card for value in card.inputs.values())
    return needed[::-1]


def count_uses(cards: Iterable[Card]) -> Counter[Value]:
    return Counter(value for card in cards for value in card.inputs.values())
