"""Apple's GPUs, which the engine never uses."""

__all__ = ["is_available"]


def is_available() -> bool:
    """Return False: the engine does not run on Apple's GPUs."""
    return False
