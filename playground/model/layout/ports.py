"""The size of a node's card, and where its ports lie on it."""

from playground.layers import Layer

WIDTH, HEIGHT = 144.0, 126.0
"""The size of a card with up to four ports on each side."""

_SPACINGS = {2: 38.0, 3: 25.0}
_MIN_SPACING, _BOTTOM_MARGIN = 18.0, 9.0


def port_height(index: int, count: int) -> float:
    """How far below its card's top a port lies, if it is one of `count` on its side.

    The first is at the same height on every card, so that a chain's wires are straight.
    """
    return HEIGHT / 2 + index * _SPACINGS.get(count, _MIN_SPACING)


def card_height(layer: Layer) -> float:
    """The height that a layer's ports need. Hidden ones count, so showing one moves nothing."""
    count = max(len(layer.inputs), len(layer.outputs))
    return HEIGHT if count <= 4 else port_height(count - 1, count) + _BOTTOM_MARGIN
