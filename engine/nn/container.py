"""Modules that hold other modules or parameters. A plain list or dict would not register them."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import groupby
from typing import Any, ClassVar, Self

from engine._tensor import Tensor
from engine.naming import type_name
from engine.nn.module import Module
from engine.nn.parameter import Parameter


class _List(Module):
    """The base of list-like containers. A member is named by its position, unless it has a name."""

    @property
    def _members(self) -> dict[str, Any]:
        return self.__dict__["_modules"]  # type: ignore[no-any-return]

    def _set_member(self, name: str, member: Any) -> None:
        self.add_module(name, member)

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(
                f"Index {index} is out of range for a {type(self).__name__} of {len(self)}."
            )
        return list(self._members)[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members.values())

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._slice(index)
        return self._members[self._name_at(index)]

    def _slice(self, index: slice) -> Self:
        return type(self)().extend(list(self)[index])

    def __setitem__(self, index: int, member: Any) -> None:
        self._set_member(self._name_at(index), member)

    def append(self, module: Any) -> Self:
        """Add a member at the end, and return the container."""
        self._set_member(str(len(self)), module)
        return self

    def extend(self, modules: Iterable[Any]) -> Self:
        """Add several members at the end, and return the container."""
        for member in list(modules):
            self.append(member)
        return self

    __iadd__ = extend


class _ModuleSequence(_List):
    """A list of modules. Inserting or deleting one renumbers them all."""

    def _renumber(self, modules: Iterable[Module]) -> Self:
        checked = ModuleList(modules)
        for name in list(self._modules):
            delattr(self, name)
        return self.extend(checked)

    def insert(self, index: int, module: Module) -> Self:
        """Insert a module before position `index`, and return the container."""
        modules = list(self)
        modules.insert(index, module)
        return self._renumber(modules)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def pop(self, key: int | slice) -> Any:
        """Remove and return the module at a position, or the modules in a slice."""
        popped = self[key]
        del self[key]
        return popped


class Sequential(_ModuleSequence):
    """Runs layers one after another, each on the output of the one before.

    Args:
        layers: The modules in order, or one OrderedDict that also names them.
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        named = len(layers) == 1 and isinstance(layers[0], OrderedDict)
        for name, layer in layers[0].items() if named else enumerate(layers):
            self.add_module(str(name), layer)

    def forward(self, input: Any) -> Any:
        for layer in self:
            input = layer(input)
        return input

    def _slice(self, index: slice) -> Self:
        return type(self)(OrderedDict(list(self._modules.items())[index]))

    def __add__(self, other: Sequential) -> Sequential:
        return Sequential(*self, *other)

    def __mul__(self, count: int) -> Sequential:
        """Repeat the layers `count` times. The repeats share their weights."""
        if count < 1:
            raise ValueError(f"A Sequential can be repeated 1 or more times, not {count}.")
        return Sequential(*list(self) * count)

    __rmul__ = __mul__

    def __imul__(self, count: int) -> Self:
        return self.extend((self * count)[len(self) :])


class ModuleList(_ModuleSequence):
    """A list that registers its modules. It has no `forward`: its owner calls them.

    Args:
        modules: The initial members.
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _child_lines(self) -> list[str]:
        """The lines of the repr. Consecutive modules with the same repr share one line."""
        lines, first = [], 0
        for text, group in groupby(map(repr, self)):
            count = len(list(group))
            label = f"({first}-{first + count - 1}): {count} x" if count > 1 else f"({first}):"
            lines.append(f"{label} {text}")
            first += count
        return lines


def _as_parameter(container: Module, member: Any) -> Parameter:
    if not isinstance(member, Tensor):
        raise TypeError(f"{type(container).__name__} holds tensors, not {type_name(member)}.")
    return member if isinstance(member, Parameter) else Parameter(member)


class ParameterList(_List):
    """A list that registers its parameters. A plain tensor becomes a `Parameter` when added.

    Args:
        values: The initial members.
    """

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        if isinstance(values, Tensor):
            raise TypeError("ParameterList needs a list of tensors, not one tensor.")
        self.extend(() if values is None else values)

    @property
    def _members(self) -> dict[str, Any]:
        return self.__dict__["_parameters"]  # type: ignore[no-any-return]

    def _set_member(self, name: str, member: Any) -> None:
        setattr(self, name, _as_parameter(self, member))

    def _child_lines(self) -> list[str]:
        return [_parameter_line(i, value.dtype, value) for i, value in enumerate(self)]


def _parameter_line(key: object, kind: object, parameter: Tensor) -> str:
    size = "x".join(map(str, parameter.shape))
    return f"  ({key}): Parameter containing: [{kind} of size {size}]"


class _Dict(Module):
    """The base of dict-like containers. A member is registered under its key."""

    _table: ClassVar[str]

    @property
    def _members(self) -> dict[str, Any]:
        return self.__dict__[self._table]  # type: ignore[no-any-return]

    def __getitem__(self, key: str) -> Any:
        return self._members[key]

    def __setitem__(self, key: str, member: Any) -> None:
        raise NotImplementedError

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def keys(self) -> KeysView[str]:
        """The names of the members."""
        return self._members.keys()

    def values(self) -> ValuesView[Any]:
        """The members, in insertion order."""
        return self._members.values()

    def items(self) -> ItemsView[str, Any]:
        """The (name, member) pairs."""
        return self._members.items()

    def pop(self, key: str) -> Any:
        """Remove and return the member named `key`."""
        member = self[key]
        delattr(self, key)
        return member

    def clear(self) -> None:
        """Remove all members."""
        for key in list(self):
            del self[key]


class ModuleDict(_Dict):
    """A dict that registers its modules under their keys, in insertion order.

    Args:
        modules: The initial members, as a mapping or as (name, module) pairs.
    """

    _table = "_modules"

    def __init__(self, modules: Mapping[str, Module] | Iterable[Any] | None = None) -> None:
        super().__init__()
        self.update(() if modules is None else modules)

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def update(self, modules: Mapping[str, Module] | Iterable[Any]) -> None:
        """Add or replace modules, from a mapping or from (name, module) pairs."""
        for key, module in dict(modules).items():
            self[key] = module


class ParameterDict(_Dict):
    """A dict that registers its parameters. A plain tensor becomes a `Parameter` when added.

    Args:
        parameters: The initial members, as a mapping or as (name, tensor) pairs.
    """

    _table = "_parameters"

    def __init__(self, parameters: Mapping[str, Tensor] | Iterable[Any] | None = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

    def __setitem__(self, key: str, value: Tensor) -> None:
        self.register_parameter(key, _as_parameter(self, value))

    def get(self, key: str, default: Any = None) -> Any:
        """Return the parameter named `key`, or `default` if there is none."""
        return self._members.get(key, default)

    def update(self, parameters: Mapping[str, Tensor] | Iterable[Any]) -> None:
        """Add or replace parameters. As in PyTorch, a plain dict's are added in sorted order."""
        given = dict(parameters)
        for key in sorted(given) if type(parameters) is dict else given:
            self[key] = given[key]

    def _child_lines(self) -> list[str]:
        return [_parameter_line(key, value.type(), value) for key, value in self.items()]
