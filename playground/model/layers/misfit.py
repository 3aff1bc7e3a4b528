"""How a layer says that it cannot take its input, and what would cure that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from playground.model.layers.signal import Shape

if TYPE_CHECKING:
    from playground.model.layers.base import Layer


@dataclass(frozen=True)
class Insert:
    """Put these layers before one of the node's inputs."""

    layers: tuple[Layer, ...]
    port: int = 0


@dataclass(frozen=True)
class Become:
    """Give the node other settings, or make it another kind of layer."""

    layer: Layer
    label: str


@dataclass(frozen=True)
class EndWith:
    """Make whatever feeds the node give this shape."""

    shape: Shape


@dataclass(frozen=True)
class MatchBranches:
    """Give the node's two inputs one shape."""


@dataclass(frozen=True)
class RemoveMaker:
    """Take out the layer that made the node's input."""

    replacement: Layer | None = None


Fix: TypeAlias = Insert | Become | EndWith | MatchBranches | RemoveMaker


class Misfit(Exception):
    """The message follows the node's name in a sentence. `repairs.py` makes an edit of the fix."""

    def __init__(self, message: str, fix: Fix | None = None) -> None:
        super().__init__(message)
        self.fix = fix
