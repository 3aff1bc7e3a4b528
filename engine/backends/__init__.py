"""Stand-ins for PyTorch's backends, which scripts query when they choose a device."""

from engine.backends import mps

__all__ = ["mps"]
