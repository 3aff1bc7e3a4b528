"""Apple's GPUs, which the engine never uses."""

__all__ = ["is_available"]


def is_available() -> bool:
    return False
