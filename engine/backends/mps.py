"""GPUs that the engine never uses: Apple's, and as `engine.xpu`, Intel's."""

__all__ = ["is_available", "is_built"]


def is_available() -> bool:
    """Return False: the engine runs only on NVIDIA's GPUs."""
    return False


is_built = is_available
