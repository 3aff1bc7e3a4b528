"""Records whose fields describe themselves, so that forms, checks and files share a definition."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Self

from playground.errors import UserError

Value = bool | int | float | str | None

_MAX_LISTED = 16
_BOOLEANS = dict.fromkeys(("true", "on", "yes", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "off", "no", "0"), False)
_NUMBER = r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)(e-?\d)?"
ROW_PATTERN = rf"{_NUMBER}((\s*,\s*|\s+){_NUMBER}){{0,63}}", "up to 64 numbers, such as 1, -0.5"
MATRIX_PATTERN = (
    rf"{ROW_PATTERN[0]}(\s*;\s*{ROW_PATTERN[0]}){{0,63}}",
    "rows of numbers, such as 1, 0.5; -1, 0.25",
)
"""Patterns for settings that hold a row of numbers, or a matrix of them, as text."""
NAME_PATTERN = r"[^,\s]([^,]{0,78}[^,\s])?", "a name of up to 80 characters, without commas"
"""The pattern for the name of a field of the data, or of a block's port."""


def parse_matrix(text: str) -> list[list[float]]:
    """Parse text that matches `MATRIX_PATTERN` into rows of numbers."""
    return [[float(number) for number in row.replace(",", " ").split()] for row in text.split(";")]


def format_value(value: Value) -> str:
    """Write a setting's value so that `Setting.parse` reads it back."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Setting:
    """The description of one field that a user may edit.

    `automatic` is set where None is a valid value, and holds the text that a form shows for it.
    """

    name: str
    type: type
    default: Value
    label: str
    help: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    automatic: str | None = None
    pattern: tuple[str, str] | None = None
    """A regular expression that text must match, and a description of it for error messages."""
    is_rare: bool = False
    """Whether few people need it. A form then shows it on request, or once it has been changed."""

    def parse(self, text: str) -> Value:
        """Convert text to the setting's type. Invalid text stays text, for `check` to reject."""
        text = text.strip()
        word = text.lower()
        if choice := next((x for x in self.choices if x.lower() == word), None):
            return choice
        if self.automatic is not None and word in ("", "none", self.automatic.lower()):
            return None
        with suppress(ValueError, KeyError):
            if self.type is bool:
                return _BOOLEANS[word]
            if self.type in (int, float):
                return self.type(text)
        return text

    def check(self, value: object) -> None:
        """Raise a `UserError` that says what is expected, unless the value is valid."""
        if value is None and self.automatic is not None:
            return
        is_valid = type(value) is self.type or (self.type is float and type(value) is int)
        if is_valid and self.limits is not None:
            assert isinstance(value, int | float)
            is_valid = self.limits[0] <= value <= self.limits[1]
        if is_valid and self.pattern is not None:
            is_valid = re.fullmatch(self.pattern[0], str(value), re.ASCII) is not None
        if not is_valid or (self.choices and value not in self.choices):
            raise UserError(f"{self.label} must be {self.expected}, not {value!r:.40}.")

    @property
    def expected(self) -> str:
        """The valid values, in words."""
        if self.pattern:
            return self.pattern[1]
        if self.choices:
            rest = len(self.choices) - _MAX_LISTED
            listed = ", ".join(self.choices[:_MAX_LISTED])
            return f"one of {listed} and {rest} more" if rest > 0 else f"one of {listed}"
        kind = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        span = "" if self.limits is None else " from {:,} to {:,}".format(*self.limits)
        return kind[self.type] + span


def setting(
    default: Value,
    label: str,
    help: str,
    *,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    automatic: str | None = None,
    pattern: tuple[str, str] | None = None,
    last: bool = False,
    rare: bool = False,
) -> Any:
    """Declare a field of a `Record`. It has the type of its default or, for None, of its limits.

    With `last`, the field follows those of subclasses in forms, and is keyword-only. So does
    a `rare` one.
    """
    kind = str if pattern else type(limits[0] if default is None and limits else default)
    spec = Setting("", kind, default, label, help, limits, choices, automatic, pattern, rare)
    return field(default=default, kw_only=last or rare, metadata={"setting": spec})


@dataclass(frozen=True)
class Record:
    """An immutable group of settings that cannot be built with an invalid value."""

    def __post_init__(self) -> None:
        for spec in self.settings():
            spec.check(getattr(self, spec.name))

    @property
    def kind(self) -> str:
        """The name that identifies the record's class in project files."""
        return type(self).__name__

    @classmethod
    @cache
    def settings(cls) -> tuple[Setting, ...]:
        """The descriptions of the record's settings, in the order of its form."""
        ordered = sorted(fields(cls), key=lambda f: bool(f.kw_only))
        specs = (replace(f.metadata["setting"], name=f.name) for f in ordered if f.metadata)
        return tuple(sorted(specs, key=lambda spec: spec.is_rare))

    def values(self) -> dict[str, Value]:
        """The value of each setting, by name."""
        return {spec.name: getattr(self, spec.name) for spec in self.settings()}

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        """Build a record from values by name. Settings that are left out take their defaults."""
        if unknown := values.keys() - {spec.name for spec in cls.settings()}:
            raise UserError(f"{cls.__name__} has no setting called {min(unknown)!r:.40}.")
        return cls(**values)
