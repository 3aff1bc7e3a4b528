"""Formats values and statements as Python, in the layout that `ruff format` would give them."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from playground.layers.calls import Argument, ConstructorCall, SourceExpression

WIDTH = 88
INDENT = "    "


@dataclass(frozen=True)
class WrappableCode:
    """An expression as `head`, `arguments` and `tail`. Lines may break between the arguments."""

    head: str
    arguments: tuple[str, ...] = ()
    tail: str = ""

    def followed_by(self, text: str) -> "WrappableCode":
        return replace(self, tail=self.tail + text)

    def __str__(self) -> str:
        return self.head + ", ".join(self.arguments) + self.tail


def function_call(function: str, arguments: Sequence[str]) -> WrappableCode:
    return WrappableCode(f"{function}(", tuple(arguments), ")")


def constructor_call(call: ConstructorCall, *first: str) -> WrappableCode:
    """The code of a constructor call, with the arguments in `first` placed before its own."""
    keywords = (f"{name}={literal(value)}" for name, value in call.kwargs.items())
    arguments = [*first, *map(literal, call.args), *keywords]
    return function_call(f"{call.module}.{call.name}".lstrip("."), arguments)


def literal(value: Argument) -> str:
    match value:
        case str():
            return '"' + value.encode("unicode_escape").decode().replace('"', r"\"") + '"'
        case tuple():
            items = ", ".join(map(literal, value))
            return f"({items})" if len(value) > 1 else f"[{items}]"
        case ConstructorCall():
            return str(constructor_call(value))
        case SourceExpression():
            return value.source
    return repr(value)


def statement(code: str, depth: int) -> str:
    """An indented line. One that a very long name makes too wide is hidden from the formatter."""
    line = INDENT * depth + code
    return line if fits_line(line) else f"{line}  # fmt: skip"


def assignment(start: str, code: WrappableCode, depth: int, comment: str = "") -> str:
    """`start` and an expression, on one line if that fits, or else with an argument a line."""
    margin, whole = INDENT * depth, f"{start}{code}"
    if fits_line(margin + whole + comment):
        return margin + whole + comment
    arguments = (f"{INDENT}{argument}," for argument in code.arguments)
    lines = start + code.head, *arguments, code.tail + comment
    if not code.arguments or not all(fits_line(margin + line) for line in lines):
        return statement(whole, depth)
    return "\n".join(margin + line for line in lines)


def docstring_text(paragraphs: Iterable[str]) -> str:
    """Wrap and escape any text, so that it cannot end the docstring that it is put in."""
    wrapped = (textwrap.wrap(" ".join(paragraph.split()), WIDTH) for paragraph in paragraphs)
    return "\n\n".join("\n".join(map(_escape, lines)) for lines in wrapped if lines)


def _escape(line: str) -> str:
    escaped = (c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in line)
    return re.sub('"(?=")', r'"\\', "".join(escaped))


def fits_line(line: str) -> bool:
    """Whether a line fits in `WIDTH` columns. As in ruff, East Asian characters take two."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line) <= WIDTH


def indent(lines: Iterable[str], depth: int) -> str:
    return "\n".join(statement(line, depth) for line in lines)
