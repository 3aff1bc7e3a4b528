"""Spelling values and statements as Python, in the layout that `ruff format` would give them."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Iterable

from playground.model.layers import Call
from playground.schema import Value

WIDTH = 88
INDENT = "    "


def literal(value: Value) -> str:
    return json.dumps(value) if isinstance(value, str) else repr(value)


def statement(code: str, depth: int) -> str:
    """One line. Only a very long name can make it too wide, and no break would help with that."""
    line = INDENT * depth + code
    return line if _fits(line) else f"{line}  # fmt: skip"


def construction(target: str, module: str, call: Call, depth: int, *first: str) -> str:
    """`target = module.Name(*first, ...)`, on one line if it fits, or else an argument a line."""
    keywords = (f"{name}={literal(value)}" for name, value in call.kwargs.items())
    arguments = [*first, *map(literal, call.args), *keywords]
    margin, opening = INDENT * depth, f"{target} = {module}.{call.name}("
    whole = f"{opening}{', '.join(arguments)})"
    if _fits(margin + whole) or not _fits(margin + opening) or not arguments:
        return statement(whole, depth)
    lines = (opening, *(f"{INDENT}{argument}," for argument in arguments), ")")
    return "\n".join(margin + line for line in lines)


def prose(paragraphs: Iterable[str]) -> str:
    """Any text, wrapped and escaped so that inside a docstring it is still only text."""
    wrapped = (textwrap.wrap(" ".join(paragraph.split()), WIDTH) for paragraph in paragraphs)
    return "\n\n".join("\n".join(map(_escape, lines)) for lines in wrapped if lines)


def _escape(line: str) -> str:
    spelt = (c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in line)
    return re.sub('"(?=")', r'"\\', "".join(spelt))


def _fits(line: str) -> bool:
    """Measured in columns, as the formatter does: East Asian characters take two."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line) <= WIDTH
