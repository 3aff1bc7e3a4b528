"""The formulas that users type: parsing, shapes, tensor ops and typesetting, all from one tree.

The text is parsed by `ast` and never compiled or evaluated, and the tree holds only the operations
that are listed here. So a formula from someone else's project can do nothing but arithmetic.
"""

import ast
import keyword
import math
import operator
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from playground.errors import TextError
from playground.layers.base import ShapeError, TensorSpec
from playground.layers.fixes import MatchBranches
from playground.layers.shapes import Shape, format_shape

MAX_LENGTH, MAX_DEPTH = 300, 40
MAX_NUMBER = 3.4e38
"""About the largest float32."""


@dataclass(frozen=True)
class Operation:
    """An operator or a function, applied to its arguments. At least one of them holds a name."""

    name: str
    arguments: tuple["Expression", ...]


Expression: TypeAlias = Operation | str | float
"""An operation, a name or a number."""


class _Function(NamedTuple):
    arity: int
    on_numbers: Callable[..., float]
    typeset: str = ""
    """How it is written, if not as a call of its name."""


FUNCTIONS = {
    "exp": _Function(1, math.exp),
    "log": _Function(1, math.log, "ln({})"),
    "sqrt": _Function(1, math.sqrt, "√({})"),
    "abs": _Function(1, abs, "|{}|"),
    "sign": _Function(1, lambda x: (x > 0) - (x < 0)),
    "sin": _Function(1, math.sin),
    "cos": _Function(1, math.cos),
    "erf": _Function(1, math.erf),
    "tanh": _Function(1, math.tanh),
    "sigmoid": _Function(1, lambda x: (1 + math.tanh(x / 2)) / 2, "σ({})"),
    "relu": _Function(1, lambda x: max(x, 0)),
    "softplus": _Function(1, lambda x: max(x, 0) + math.log1p(math.exp(-abs(x)))),
    "min": _Function(2, min),
    "max": _Function(2, max),
    "where": _Function(3, lambda test, a, b: a if test else b, "({1} if {0}, else {2})"),
    "sum": _Function(1, float),
    "mean": _Function(1, float),
}
REDUCTIONS = "sum", "mean"
"""The functions that make one value of all of a sample's."""

_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "**": math.pow, "neg": operator.neg,
}  # fmt: skip
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_COMPARISONS = {
    ast.Lt: ("lt", "gt"),
    ast.Gt: ("gt", "lt"),
    ast.LtE: ("le", "ge"),
    ast.GtE: ("ge", "le"),
}
"""The tensor method for each comparison, and the one with its two sides swapped."""
_SPELLINGS = {"^": "**", "²": "**2", "−": "-", "·": "*", "×": "*"}
"""Other ways in which people write the operators."""
SYNONYMS = {"ln": "log", "σ": "sigmoid", "minimum": "min", "maximum": "max"}


@lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    """Parse a formula, or raise a `TextError` that says where the first mistake is."""
    if len(text) > MAX_LENGTH:
        raise TextError(f"A formula has at most {MAX_LENGTH} characters.", (MAX_LENGTH, len(text)))
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        parts = [" " if c.isspace() else _SPELLINGS.get(c, c) for c in text]
        indent = len(text) - len(text.lstrip())
        self._text, self._source = text, "".join(parts[indent:])
        self._offsets = [i for i in range(indent, len(text)) for _ in parts[i]] + [len(text)]
        """Where each character of the source stands in the text that was typed."""

    def parse(self) -> Expression:
        if odd := [i for i, c in enumerate(self._source) if c == "#" or not c.isprintable()]:
            raise self._error_at(odd[0], odd[0] + 1, "is no part of a formula")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self._source, mode="eval")
        except SyntaxError as error:
            for word in re.finditer(r"\w+", self._source):
                if keyword.iskeyword(word[0]):
                    raise self._error_at(*word.span(), "is reserved. Choose another name") from None
            start = (error.offset or 0) - 1
            if not 0 <= start < len(self._source.rstrip()):
                end = len(self._text.rstrip())
                raise TextError("The formula is not finished.", (max(0, end - 1), end)) from None
            what = "is never closed" if "never closed" in error.msg else "does not belong there"
            raise self._error_at(start, start + 1, what) from None
        return self._convert(tree.body, 0)

    def _error_at(self, start: int, end: int, complaint: str) -> TextError:
        span = self._offsets[start], self._offsets[end - 1] + 1
        quoted = f"{self._text[slice(*span)]!r:.40}"
        return TextError(f"{quoted}, at character {span[0] + 1}, {complaint}.", span)

    def _error(self, node: ast.expr, complaint: str) -> TextError:
        encoded = self._source.encode()  # A node's offsets count bytes.
        start, end = (len(encoded[:n].decode()) for n in (node.col_offset, node.end_col_offset))
        return self._error_at(start, end, complaint)

    def _convert(self, node: ast.expr, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise self._error(node, f"is more than {MAX_DEPTH} operations deep")
        match node:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                return self._number(node, float, value)
            case ast.Name("pi" | "π"):
                return math.pi
            case ast.Name(name) if name in FUNCTIONS:
                raise self._error(node, f"is a function. Write {name}(…)")
            case ast.Name(name):
                return name
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._convert(operand, depth + 1)
            case ast.UnaryOp(ast.USub(), operand):
                return self._apply(node, "neg", self._convert(operand, depth + 1))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                operands = (self._convert(side, depth + 1) for side in (left, right))
                return self._apply(node, _ARITHMETIC[type(op)], *operands)
            case ast.Call(ast.Name() as function, arguments, []):
                return self._call(node, function, arguments, depth + 1)
            case ast.Call(ast.Attribute(attr=name) as function):
                raise self._error(function, f"has a dot. Write {name}(…) on its own")
            case ast.Compare() | ast.IfExp():
                raise self._error(node, "must be written as where(a < b, then, otherwise)")
        raise self._error(node, "is not arithmetic. Use numbers, names, + - * / ** and functions")

    def _call(
        self, node: ast.expr, function: ast.Name, arguments: list[ast.expr], depth: int
    ) -> Expression:
        if (name := SYNONYMS.get(function.id, function.id)) not in FUNCTIONS:
            near = get_close_matches(name, FUNCTIONS, 1) or FUNCTIONS
            raise self._error(function, f"is no function here. Try {', '.join(near)}")
        if len(arguments) != (arity := FUNCTIONS[name].arity):
            raise self._error(node, f"needs {arity} {'argument' if arity == 1 else 'arguments'}")
        test = [self._comparison(arguments[0], depth)] if name == "where" else []
        others = (self._convert(argument, depth) for argument in arguments[len(test) :])
        return self._apply(node, name, *test, *others)

    def _comparison(self, node: ast.expr, depth: int) -> Expression:
        match node:
            case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
                a, b = (self._convert(side, depth + 1) for side in (left, right))
                for name, sides in zip(_COMPARISONS[type(op)], ((a, b), (b, a)), strict=True):
                    if not isinstance(sides[0], float):
                        return Operation(name, sides)
        raise self._error(node, "must compare a name with <, >, <= or >=")

    def _apply(self, node: ast.expr, name: str, *arguments: Expression) -> Expression:
        """Make an operation, or work it out now if all its arguments are numbers."""
        if name == "/" and arguments[1] == 0:
            raise self._error(node, "divides by zero")
        if not all(isinstance(argument, float) for argument in arguments):
            return Operation(name, arguments)
        return self._number(node, _OPERATORS.get(name) or FUNCTIONS[name].on_numbers, *arguments)

    def _number(self, node: ast.expr, function: Callable[..., float], *arguments: Any) -> float:
        try:
            value = float(function(*arguments))
        except OverflowError:
            value = math.inf
        except ValueError:
            raise self._error(node, "has no value") from None
        if abs(value) > MAX_NUMBER:
            raise self._error(node, "is too large a number")
        return value


def walk(expression: Expression) -> Iterator[Expression]:
    """Yield an expression and all that is in it, from left to right."""
    yield expression
    for argument in expression.arguments if isinstance(expression, Operation) else ():
        yield from walk(argument)


def names_in(expression: Expression) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part for part in walk(expression) if isinstance(part, str)))


def bind(expression: Expression, inputs: Mapping[str, TensorSpec]) -> tuple[Expression, Shape]:
    """Add the casts and reshapes that these inputs need. Returns that, and one sample's shape.

    Any other name is a learned scalar. Like a number, it has the shape (), and no batch axis.
    """
    if isinstance(expression, float) or (expression not in inputs and isinstance(expression, str)):
        return expression, ()
    if isinstance(expression, str):
        return _bind_input(expression, inputs)
    bound = [bind(argument, inputs) for argument in expression.arguments]
    if expression.name in REDUCTIONS:
        ((argument, shape),) = bound
        argument = Operation("flatten", (argument,)) if len(shape) > 1 else argument
        return (Operation(expression.name, (argument,)), (1,)) if shape else (argument, ())
    shape = _broadcast(expression, [shape for _, shape in bound], list(inputs))
    arguments = (
        Operation("reshape", (argument, float(len(shape))))
        if 0 < len(own) < len(shape)
        else argument
        for argument, own in bound
    )
    return Operation(expression.name, tuple(arguments)), shape


def _bind_input(name: str, inputs: Mapping[str, TensorSpec]) -> tuple[Expression, Shape]:
    if not (spec := inputs[name]).vocab_size:
        return name, spec.shape
    if (like := next((key for key, x in inputs.items() if not x.vocab_size), None)) is None:
        raise ShapeError(f"needs numbers but gets only ids, from {spec.origin}. Insert Embedding.")
    number = Operation("cast", (name, like))
    return (number, spec.shape) if spec.shape else (Operation("reshape", (number, 1.0)), (1,))


def _broadcast(operation: Operation, shapes: list[Shape], ports: list[str]) -> Shape:
    """Sizes of 1 stretch, and a single value goes with any shape."""
    rank = max(map(len, shapes))
    large = {i: shape for i, shape in enumerate(shapes) if math.prod(shape) > 1}
    sizes = [set(axis) - {1} for axis in zip(*large.values(), strict=False)]
    if all(len(shape) == rank for shape in large.values()) and all(len(x) < 2 for x in sizes):
        return tuple(max(axis, default=1) for axis in sizes) or (1,) * rank
    (first, a), *others = large.items()
    second, b = next(((i, shape) for i, shape in others if shape != a), (first, (1,) * rank))
    parts = [operation.arguments[i] for i in (first, second)]
    left, right = (ports.index(next(x for x in names_in(p) if x in ports)) for p in parts)
    raise ShapeError(
        f"cannot combine {typeset(parts[0]):.40}, which is {format_shape(a)}, with "
        f"{typeset(parts[1]):.40}, which is {format_shape(b)}.",
        MatchBranches((left, right)) if left != right else None,
    )


def evaluate(expression: Expression, values: Mapping[str, Any], lib: Any) -> Any:
    """Compute a bound expression, with tensors or with an export's symbols."""
    if isinstance(expression, float):
        return int(expression) if expression.is_integer() and abs(expression) < 1e6 else expression
    if isinstance(expression, str):
        return values[expression]
    name, parts = expression.name, expression.arguments
    x, *others = arguments = [evaluate(part, values, lib) for part in parts]
    numbers = [isinstance(part, float) for part in parts]
    match name:
        case "**":
            return lib.engine.pow(x, *others) if numbers[0] else x.pow(*others)
        case "min" | "max" if any(numbers):
            tensor, limit = arguments[::-1] if numbers[0] else arguments
            return tensor.clamp(**{"max" if name == "min" else "min": limit})
        case "min" | "max":
            return getattr(lib.engine, f"{name}imum")(*arguments)
        case "where" if all(numbers[1:]):  # Two plain numbers would not give the inputs' dtype.
            *_, last = (x for x in walk(parts[0]) if isinstance(x, str))  # It is never of ids.
            like = lib.engine.full_like(values[last].flatten()[:1], others[0])
            return lib.engine.where(x, like, others[1])
        case "lt" | "gt" | "le" | "ge":
            return getattr(x, name)(*others)
        case "sum" | "mean":
            return getattr(x, name)(dim=1, keepdim=True)
        case "softplus":
            return lib.nn.functional.softplus(x)
        case "flatten":
            return x.flatten(1)
        case "reshape":
            return x.reshape(-1, *[1] * others[0])
        case "cast":
            return x.to(others[0].dtype)
    return (_OPERATORS.get(name) or getattr(lib.engine, name))(*arguments)


_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 2, "**": 3}
_SIGNS = {"-": "−", "*": "·", "lt": "<", "gt": ">", "le": "≤", "ge": "≥"}


def typeset(expression: Expression, symbols: Mapping[str, str] | None = None) -> str:
    """Write an expression in the notation of Note [Formulas], with any `symbols` for its names."""

    def write(part: Expression, minimum: int = 0) -> str:
        """Write a part, in brackets unless its operator has at least this precedence."""
        if isinstance(part, str):
            return (symbols or {}).get(part, part)
        if isinstance(part, float):
            number = f"{part:.7g}"
            return (
                f"(−{number[1:]})"
                if part < 0 and minimum > 2
                else number.replace("-", "−", part < 0)
            )
        name, (x, *others) = part.name, part.arguments
        if function := FUNCTIONS.get(name):
            template = function.typeset or f"{name}({', '.join(['{}'] * function.arity)})"
            return template.format(*map(write, part.arguments))
        level = _PRECEDENCE.get(name, 0)
        if name == "neg":
            text = f"−{write(x, level + 1)}"
        elif name == "**":
            text = write(x, level + 1) + (
                "²" if others == [2] else f"^{write(others[0], level + 1)}"
            )
        else:
            text = f"{write(x, level)} {_SIGNS.get(name, name)} {write(others[0], level + 1)}"
        return f"({text})" if level < minimum else text

    return write(expression)
