"""Training in several processes, which the engine does not do. Scripts import this to ask."""

from typing import Any, NoReturn

__all__ = ["destroy_process_group", "init_process_group", "is_available", "is_initialized"]


def is_available() -> bool:
    """Return False: the engine trains in one process."""
    return False


def init_process_group(*args: Any, **kwargs: Any) -> NoReturn:
    """Raise an error: the engine trains in one process."""
    raise NotImplementedError(
        "The engine trains in one process. Start the script without torchrun."
    )


is_initialized, destroy_process_group = is_available, init_process_group
