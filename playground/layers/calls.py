"""Calls of the engine's constructors, as data. Training makes them, and exports print them."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self, TypeAlias

from engine import nn, optim
from playground.layers import helpers
from playground.schema import Value

Argument: TypeAlias = "Value | tuple[Value, ...] | ConstructorCall | SourceExpression"

_MODULES = {"nn": nn, "optim": optim, "optim.lr_scheduler": optim.lr_scheduler, "": helpers}


@dataclass(frozen=True)
class SourceExpression:
    """An argument that has no literal: its source code in a script, and its value."""

    source: str
    value: object = field(compare=False)


@dataclass(frozen=True)
class ConstructorCall:
    """The name of a module, optimizer or schedule class, and the arguments to build it with."""

    name: str
    args: tuple[Argument, ...] = ()
    kwargs: Mapping[str, Argument] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, /, *args: Argument, **kwargs: Argument) -> Self:
        """A call that leaves out each keyword whose value is the constructor's own default."""
        defaults = _defaults(name)
        return cls(name, args, {k: v for k, v in kwargs.items() if v != defaults.get(k, ...)})

    @classmethod
    def with_settings(
        cls, name: str, args: tuple[Argument, ...], settings: Mapping[str, Argument]
    ) -> Self:
        """A call that passes, after `args`, each setting that the constructor has a keyword for."""
        keywords = list(_defaults(name))[len(args) :]
        return cls.of(name, *args, **{key: settings[key] for key in keywords if key in settings})

    @property
    def module(self) -> str:
        """The module that has the constructor: "nn", "optim" and so on, or "" for a helper."""
        return _module_path(self.name)

    def build(self, *first: object) -> Any:
        """Call the engine's constructor, with the arguments in `first` before the call's own."""
        args = (x.build() if isinstance(x, ConstructorCall) else x for x in self.args)
        args = (x.value if isinstance(x, SourceExpression) else x for x in args)
        return getattr(_MODULES[self.module], self.name)(*first, *args, **self.kwargs)


@cache
def _module_path(name: str) -> str:
    return next(path for path, module in _MODULES.items() if not path or name in module.__all__)


@cache
def _defaults(name: str) -> dict[str, object]:
    """A constructor's parameters in order, with their defaults.

    The parameters of base classes follow, since a constructor may pass its keywords on.
    """
    defaults: dict[str, object] = {}
    for base in getattr(_MODULES[_module_path(name)], name).__mro__:
        for parameter in list(inspect.signature(base.__init__).parameters.values())[1:]:
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                defaults.setdefault(parameter.name, parameter.default)
    return defaults
