"""Symbols that stand in for tensors and modules: computing with them generates source code."""

from collections.abc import Mapping

from playground.interop.export.syntax import WrappableCode, function_call, literal


class Symbol:
    """An expression. Attribute access, calls, indexing and operators build longer expressions."""

    def __init__(self, code: WrappableCode) -> None:
        self._code = code

    def __getattr__(self, name: str) -> "Symbol":
        return Symbol(self._code.followed_by(f".{name}"))

    def __call__(self, *args: object, **kwargs: object) -> "Symbol":
        named = (f"{name}={_to_source(value)}" for name, value in kwargs.items())
        return Symbol(function_call(str(self._code), [*map(_to_source, args), *named]))

    def __getitem__(self, index: object) -> "Symbol":
        parts = index if isinstance(index, tuple) else (index,)
        inside = ", ".join(":" if part == slice(None) else _to_source(part) for part in parts)
        return Symbol(self._code.followed_by(f"[{inside}]"))

    def __add__(self, other: object) -> "Symbol":
        return Symbol(WrappableCode(f"{self._code} + {_to_source(other)}"))

    def __mul__(self, other: object) -> "Symbol":
        return Symbol(WrappableCode(f"{self._code} * {_to_source(other)}"))


def named(name: str) -> Symbol:
    return Symbol(WrappableCode(name))


class ScriptGlobals(Symbol):
    """A symbol for a script's globals, which adds each name that is looked up to `used`."""

    def __init__(self, used: set[str], aliases: Mapping[str, str]) -> None:
        self._used, self._aliases = used, aliases

    def __getattr__(self, name: str) -> Symbol:
        self._used.add(name)
        return named(self._aliases.get(name, name))


def code_of(symbol: Symbol) -> WrappableCode:
    return symbol._code


def _to_source(value: object) -> str:
    if isinstance(value, Symbol):
        return str(value._code)
    if isinstance(value, list | tuple):
        inside = ", ".join(map(_to_source, value))
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    assert value is None or isinstance(value, int | float | str)
    return literal(value)
