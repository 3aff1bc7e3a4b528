"""Network Playground: a desktop app for seeing how a neural network learns.

The public interface is the `playground` command, and the names in `__all__`, which
`docs/python.md` describes. Every module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playground.errors import UserError
    from playground.scripting.functions import from_module, open
    from playground.scripting.handle import ProjectHandle
    from playground.scripting.watching import WatchHandle, watch

__all__ = ["ProjectHandle", "UserError", "WatchHandle", "from_module", "open", "watch"]

_MODULES = {
    "ProjectHandle": "playground.scripting.handle",
    "UserError": "playground.errors",
    "WatchHandle": "playground.scripting.watching",
    "from_module": "playground.scripting.functions",
    "open": "playground.scripting.functions",
    "watch": "playground.scripting.watching",
}

if not TYPE_CHECKING:  # A type checker would then accept any name.

    def __getattr__(name: str) -> object:
        """Import a name on first use, so that importing the package takes no time."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted(__all__)
