"""How a layer says that it cannot take its input, and what would cure that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from playground.layers.tensor_spec import Shape

if TYPE_CHECKING:
    from playground.layers.base import Layer


@dataclass(frozen=True)
class InsertLayers:
    """Put these layers before one of the node's inputs."""

    layers: tuple[Layer, ...]
    port: int = 0


@dataclass(frozen=True)
class ReplaceLayer:
    """Give the node other settings, or make it another kind of layer."""

    layer: Layer
    label: str


@dataclass(frozen=True)
class MatchOutputShape:
    """Make whatever feeds the node give this shape."""

    shape: Shape


@dataclass(frozen=True)
class MatchBranches:
    """Give the node's two inputs one shape."""


@dataclass(frozen=True)
class RemoveProducer:
    """Take out the layer that made the node's input."""

    replacement: Layer | None = None


ShapeFix: TypeAlias = (
    InsertLayers | ReplaceLayer | MatchOutputShape | MatchBranches | RemoveProducer
)


class ShapeError(Exception):
    """The message follows the node's name in a sentence. `repairs.py` makes an edit of the fix."""

    def __init__(self, message: str, fix: ShapeFix | None = None) -> None:
        super().__init__(message)
        self.fix = fix
