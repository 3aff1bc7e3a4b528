"""Stand-ins for PyTorch's backends, which scripts query and set in passing."""

from engine.backends import cuda, cudnn, mps

__all__ = ["cuda", "cudnn", "mps"]
