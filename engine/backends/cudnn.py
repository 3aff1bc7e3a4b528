"""cuDNN's switches. The engine does not use it, so setting them changes nothing."""

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "is_available", "version"]

enabled = allow_tf32 = True
benchmark = deterministic = False


def is_available() -> bool:
    """Return False: the engine has its own convolutions."""
    return False


def version() -> None:
    """Return None, as PyTorch does without cuDNN."""
