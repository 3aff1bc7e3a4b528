"""Constructors in the engine, as data. The runner calls them, and exports print them."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias

from engine import nn, optim
from playground.schema import Value

Argument: TypeAlias = "Value | tuple[Value, ...] | ConstructorCall | SourceExpression"

_MODULES = {"nn": nn, "optim": optim, "optim.lr_scheduler": optim.lr_scheduler}


@dataclass(frozen=True)
class SourceExpression:
    """An argument that has no literal: how a script spells it, and what that comes to."""

    source: str
    value: object = field(compare=False)


@dataclass(frozen=True)
class ConstructorCall:
    name: str
    args: tuple[Argument, ...] = ()
    kwargs: Mapping[str, Argument] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, /, *args: Argument, **kwargs: Argument) -> "ConstructorCall":
        """Leaves out the keywords that have the constructor's own default."""
        defaults = _defaults(name)
        return cls(name, args, {k: v for k, v in kwargs.items() if v != defaults.get(k, ...)})

    @property
    def module(self) -> str:
        """Where the constructor is: "nn", "optim" or "optim.lr_scheduler"."""
        return _home(self.name)

    def build(self, *first: object, library: Any = None) -> Any:
        """Call the engine's constructor, or that of a library with the same API."""
        home: Any = _MODULES[self.module]
        if library is not None:
            home = library
            for part in self.module.split("."):
                home = getattr(home, part)
        args = (
            x.build(library=library) if isinstance(x, ConstructorCall) else x for x in self.args
        )
        args = (x.value if isinstance(x, SourceExpression) else x for x in args)
        return getattr(home, self.name)(*first, *args, **self.kwargs)


@cache
def _home(name: str) -> str:
    return next(path for path, module in _MODULES.items() if name in module.__all__)


@cache
def _defaults(name: str) -> dict[str, object]:
    """Those of the bases count too, since a constructor may pass its keywords on."""
    kinds = reversed(getattr(_MODULES[_home(name)], name).__mro__)
    return {
        each.name: each.default
        for kind in kinds
        for each in inspect.signature(kind.__init__).parameters.values()
    }
