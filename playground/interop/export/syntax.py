"""Spelling values and statements as Python, in the layout that `ruff format` would give them."""

import json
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
    """An expression. If it has `arguments`, they stand between the two texts, and may wrap."""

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
    keywords = (f"{name}={literal(value)}" for name, value in call.kwargs.items())
    return function_call(
        f"{call.module}.{call.name}", [*first, *map(literal, call.args), *keywords]
    )


def literal(value: Argument) -> str:
    match value:
        case str():
            return json.dumps(value)
        case tuple():
            return (
                f"({', '.join(map(literal, value))})"
                if len(value) > 1
                else f"[{literal(value[0])}]"
            )
        case ConstructorCall():
            return str(constructor_call(value))
        case SourceExpression():
            return value.source
    return repr(value)


def statement(code: str, depth: int) -> str:
    """One line. Only a very long name can make it too wide, and no break would help with that."""
    line = INDENT * depth + code
    return line if fits_line(line) else f"{line}  # fmt: skip"


def assignment(start: str, code: WrappableCode, depth: int, comment: str = "") -> str:
    """`start` and an expression, on one line if that fits, or else with an argument a line."""
    margin, whole = INDENT * depth, f"{start}{code}"
    if fits_line(margin + whole + comment):
        return margin + whole + comment
    lines = (
        start + code.head,
        *(f"{INDENT}{each}," for each in code.arguments),
        code.tail + comment,
    )
    if not code.arguments or not all(fits_line(margin + line) for line in lines):
        return statement(whole, depth)
    return "\n".join(margin + line for line in lines)


def docstring_text(paragraphs: Iterable[str]) -> str:
    """Any text, wrapped and escaped so that inside a docstring it is still only text."""
    wrapped = (textwrap.wrap(" ".join(paragraph.split()), WIDTH) for paragraph in paragraphs)
    return "\n\n".join("\n".join(map(_escape, lines)) for lines in wrapped if lines)


def _escape(line: str) -> str:
    spelt = (c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in line)
    return re.sub('"(?=")', r'"\\', "".join(spelt))


def fits_line(line: str) -> bool:
    """Measured in columns, as the formatter does: East Asian characters take two."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line) <= WIDTH
