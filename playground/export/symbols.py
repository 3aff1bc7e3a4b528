"""Names that stand in for tensors and modules. Computing with one spells out the computation."""

from collections.abc import Mapping

from playground.export.syntax import Code, called, literal


class Symbol:
    def __init__(self, code: Code) -> None:
        self._code = code

    def __getattr__(self, name: str) -> "Symbol":
        return Symbol(self._code.followed_by(f".{name}"))

    def __call__(self, *args: object, **kwargs: object) -> "Symbol":
        named = (f"{name}={_spelt(value)}" for name, value in kwargs.items())
        return Symbol(called(str(self._code), [*map(_spelt, args), *named]))

    def __getitem__(self, index: object) -> "Symbol":
        parts = index if isinstance(index, tuple) else (index,)
        inside = ", ".join(":" if part == slice(None) else _spelt(part) for part in parts)
        return Symbol(self._code.followed_by(f"[{inside}]"))

    def __add__(self, other: object) -> "Symbol":
        return Symbol(Code(f"{self._code} + {_spelt(other)}"))

    def __mul__(self, other: object) -> "Symbol":
        return Symbol(Code(f"{self._code} * {_spelt(other)}"))


def named(name: str) -> Symbol:
    return Symbol(Code(name))


class _Namespace(Symbol):
    def __init__(self, used: set[str], aliases: Mapping[str, str]) -> None:
        self._used, self._aliases = used, aliases

    def __getattr__(self, name: str) -> Symbol:
        self._used.add(name)
        return named(self._aliases.get(name, name))


def namespace(used: set[str], aliases: Mapping[str, str]) -> Symbol:
    """Stands for a script's globals, and notes in `used` which of them are asked for."""
    return _Namespace(used, aliases)


def code_of(symbol: Symbol) -> Code:
    return symbol._code


def _spelt(value: object) -> str:
    if isinstance(value, Symbol):
        return str(value._code)
    if isinstance(value, list | tuple):
        inside = ", ".join(map(_spelt, value))
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    assert value is None or isinstance(value, int | float | str)
    return literal(value)
