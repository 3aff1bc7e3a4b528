"""What scripts ask about while they choose a device."""

from engine.backends import mps

__all__ = ["mps"]
