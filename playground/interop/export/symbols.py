"""Symbols that stand in for tensors and modules: computing with them generates source code."""

from collections.abc import Callable, Mapping

from playground.interop.export.syntax import WrappableCode, function_call, literal

_ARITHMETIC = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "and": "&", "or": "|", "xor": "^",
}  # fmt: skip
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


class Symbol:
    """An expression. Attribute access, calls, indexing and operators build longer expressions."""

    def __init__(self, code: WrappableCode, *, is_operation: bool = False) -> None:
        self._code = code
        self._operand = WrappableCode(f"({code})") if is_operation else code
        """The code as a part of a longer expression."""

    def __getattr__(self, name: str) -> "Symbol":
        return Symbol(self._operand.followed_by(f".{name}"))

    def __call__(self, *args: object, **kwargs: object) -> "Symbol":
        named = (f"{name}={_to_source(value)}" for name, value in kwargs.items())
        return Symbol(function_call(str(self._code), [*map(_to_source, args), *named]))

    def __getitem__(self, index: object) -> "Symbol":
        parts = index if isinstance(index, tuple) else (index,)
        return Symbol(self._operand.followed_by(f"[{', '.join(map(_to_source, parts))}]"))

    def __bool__(self) -> bool:
        raise TypeError("A layer's expression cannot branch on a tensor's values.")

    __iter__ = None  # Otherwise Python would iterate by indexing, for ever.


def _operation(template: str) -> Callable[..., Symbol]:
    """An operator method for `Symbol`. The template's {0} is the symbol, and {1} the argument."""

    def method(*values: object) -> Symbol:
        sources = (str(x._operand) if isinstance(x, Symbol) else _to_source(x) for x in values)
        operands = (f"({source})" if source.startswith("-") else source for source in sources)
        return Symbol(WrappableCode(template.format(*operands)), is_operation=True)

    return method


_TEMPLATES = {name: f"{{0}} {sign} {{1}}" for name, sign in (_ARITHMETIC | _COMPARISONS).items()}
_TEMPLATES |= {f"r{name}": f"{{1}} {sign} {{0}}" for name, sign in _ARITHMETIC.items()}
for _name, _template in (_TEMPLATES | {"neg": "-{0}", "invert": "~{0}", "abs": "abs({0})"}).items():
    setattr(Symbol, f"__{_name}__", _operation(_template))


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
    if isinstance(value, slice):
        bounds = value.start, value.stop, value.step
        return ":".join("" if x is None else _to_source(x) for x in bounds).removesuffix(":")
    if value is ...:
        return "..."
    if isinstance(value, list | tuple):
        inside = ", ".join(map(_to_source, value))
        if isinstance(value, list):
            return f"[{inside}]"
        return f"({inside},)" if len(value) == 1 else f"({inside})"
    assert value is None or isinstance(value, int | float | str)
    return literal(value)
