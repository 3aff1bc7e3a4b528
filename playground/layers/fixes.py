"""The changes that a layer can suggest to clear a `ShapeError`.

A layer cannot see the graph, so it only describes the change. The planner's repairs make the edit.
"""

from dataclasses import dataclass, replace
from typing import Any

from playground.layers.base import Layer, ShapeFix
from playground.layers.shapes import Shape


@dataclass(frozen=True)
class InsertLayers(ShapeFix):
    """Put these layers before one of the node's inputs."""

    layers: tuple[Layer, ...]
    port: int = 0


@dataclass(frozen=True)
class ReplaceLayer(ShapeFix):
    """Give the node other settings, or make it another kind of layer."""

    layer: Layer
    label: str


@dataclass(frozen=True)
class MatchOutputShape(ShapeFix):
    """Make whatever feeds the node give this shape."""

    shape: Shape


@dataclass(frozen=True)
class MatchBranches(ShapeFix):
    """Give two of the node's inputs the same shape."""

    ports: tuple[int, int] = (0, 1)


@dataclass(frozen=True)
class RemoveProducer(ShapeFix):
    """Remove the layer that produced the node's input, or replace it with another."""

    replacement: Layer | None = None


def change_setting(layer: Layer, name: str, value: Any) -> ReplaceLayer:
    """The fix that changes one setting, labelled in the words of the layer's form."""
    label = next(setting.label for setting in layer.settings() if setting.name == name)
    return ReplaceLayer(replace(layer, **{name: value}), f"Set {label} to {value}")
