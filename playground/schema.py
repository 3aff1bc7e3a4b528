"""Records whose fields describe themselves, so that forms, checks and files share a definition."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Self

from playground.errors import UserError

Value = bool | int | float | str | None

_NUMBER = r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)(e-?\d)?"
ROW_PATTERN = rf"{_NUMBER}((\s*,\s*|\s+){_NUMBER}){{0,63}}", "up to 64 numbers, such as 1, -0.5"
MATRIX_PATTERN = (
    rf"{ROW_PATTERN[0]}(\s*;\s*{ROW_PATTERN[0]}){{0,63}}",
    "rows of numbers, such as 1, 0.5; -1, 0.25",
)
"""Patterns for settings."""


def parse_matrix(text: str) -> list[list[float]]:
    return [[float(each) for each in row.replace(",", " ").split()] for row in text.split(";")]


@dataclass(frozen=True)
class Setting:
    """One field that a user may edit.

    `automatic` is set where None is a legal value, and holds the words that a form shows for it.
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
    """For text: a regular expression, and what it asks for in words."""

    def check(self, value: object) -> None:
        if value is None and self.automatic is not None:
            return
        legal = type(value) is self.type or (self.type is float and type(value) is int)
        if legal and self.limits is not None:
            assert isinstance(value, int | float)
            legal = self.limits[0] <= value <= self.limits[1]
        if legal and self.pattern is not None:
            legal = re.fullmatch(self.pattern[0], str(value), re.ASCII) is not None
        if not legal or (self.choices and value not in self.choices):
            raise UserError(f"{self.label} must be {self._expected()}, not {value!r:.40}.")

    def _expected(self) -> str:
        if self.pattern:
            return self.pattern[1]
        if self.choices:
            return "one of " + ", ".join(self.choices)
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
) -> Any:
    """Declare a field of a `Record`. It has the type of its default, or of its limits for None.

    A `last` one follows those of subclasses in forms, and is given only by keyword.
    """
    kind = str if pattern else type(limits[0] if default is None and limits else default)
    described = {"type": kind, "default": default, "label": label, "help": help}
    legal = {"limits": limits, "choices": choices, "automatic": automatic, "pattern": pattern}
    return field(default=default, kw_only=last, metadata={"setting": described | legal})


@dataclass(frozen=True)
class Record:
    """An immutable group of settings that cannot be built with an illegal value."""

    def __post_init__(self) -> None:
        for each in self.settings():
            each.check(getattr(self, each.name))

    @classmethod
    @cache
    def settings(cls) -> tuple[Setting, ...]:
        ordered = sorted(fields(cls), key=lambda each: bool(each.kw_only))
        return tuple(Setting(f.name, **f.metadata["setting"]) for f in ordered if f.metadata)

    def values(self) -> dict[str, Value]:
        return {each.name: getattr(self, each.name) for each in self.settings()}

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        """The inverse of `values`. Settings that are left out take their defaults."""
        if unknown := values.keys() - {each.name for each in cls.settings()}:
            raise UserError(f"{cls.__name__} has no setting called {min(unknown)!r:.40}.")
        return cls(**values)
