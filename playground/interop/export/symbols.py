"""Names that stand in for tensors and modules. Computing with one spells out the computation."""

from collections.abc import Mapping

from playground.interop.export.syntax import WrappableCode, function_call, literal


class Symbol:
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


class _Namespace(Symbol):
    def __init__(self, used: set[str], aliases: Mapping[str, str]) -> None:
        self._used, self._aliases = used, aliases

    def __getattr__(self, name: str) -> Symbol:
        self._used.add(name)
        return named(self._aliases.get(name, name))


def namespace(used: set[str], aliases: Mapping[str, str]) -> Symbol:
    """Stands for a script's globals, and notes in `used` which of them are asked for."""
    return _Namespace(used, aliases)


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
