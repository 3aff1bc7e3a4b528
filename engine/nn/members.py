"""A module's tables of parameters, buffers and children, as programs outside the engine see them.

Each member is in one table and is also a plain attribute of its module, which reads faster. Both
are kept in the module's `__dict__`. Programs written for PyTorch often swap a layer with
`net._modules[name] = layer`, so a write to a table must reach the attribute too.
"""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, MutableMapping, ValuesView
from typing import Any


class Members(MutableMapping[str, Any]):
    """A view of one table, which keeps the module's attributes in step with it."""

    def __init__(self, attributes: dict[str, Any], table: str) -> None:
        self._attributes = attributes
        self._table: dict[str, Any] = attributes[table]

    def __getitem__(self, name: str) -> Any:
        return self._table[name]

    def __setitem__(self, name: str, member: Any) -> None:
        self._table[name] = self._attributes[name] = member

    def __delitem__(self, name: str) -> None:
        del self._table[name], self._attributes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._table)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return repr(self._table)

    def keys(self) -> KeysView[str]:
        return self._table.keys()  # Unlike the inherited views, a dict's can be reversed.

    def values(self) -> ValuesView[Any]:
        return self._table.values()

    def items(self) -> ItemsView[str, Any]:
        return self._table.items()

    def copy(self) -> dict[str, Any]:
        return dict(self._table)


def member_table(table: str) -> Any:
    """Make the property through which a module shows one of its tables."""

    def replace(module: object, members: Mapping[str, Any]) -> None:
        view, new = Members(vars(module), table), dict(members)
        view.clear()
        view.update(new)

    return property(lambda module: Members(vars(module), table), replace)
