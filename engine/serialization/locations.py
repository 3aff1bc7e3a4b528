"""`map_location`: which device a loaded tensor goes to."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from engine import backend
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.serialization.errors import LoadError

MapLocation: TypeAlias = DeviceLike | Mapping[str, str] | Callable[[Tensor, str], Tensor | None]


def restore_location(tensor: Tensor, location: str, map_location: MapLocation) -> Tensor:
    """Move a CPU tensor that was saved from the device `location` to where it is wanted."""
    if callable(map_location):
        if (placed := map_location(tensor, location)) is not None:
            return placed
    elif isinstance(map_location, Mapping):
        location = map_location.get(location, location)
    elif map_location is not None:
        return tensor.to(backend.device(map_location))
    try:
        backend.module_for(device := backend.device(location))
    except RuntimeError as error:
        raise LoadError(
            f"has tensors for {location!s:.40}. Load it with map_location='cpu'. {error!s:.300}"
        ) from None
    return tensor.to(device)


def stored_device(name: str) -> backend.device:
    """A device that a file holds as a value."""
    try:
        return backend.device(name)
    except RuntimeError:
        raise LoadError(
            f"holds the device {name!r:.40}, which is neither the CPU nor CUDA. Save it as text."
        ) from None
