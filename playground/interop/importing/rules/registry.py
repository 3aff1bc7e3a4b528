"""The table of rules."""

from collections.abc import Callable
from typing import Any, TypeVar

from playground.interop.importing.cards import UnsupportedError

Rule = Callable[..., Any]
_R = TypeVar("_R", bound=Rule)
RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[_R], _R]:
    """Make a function the rule for these names, which are separated by spaces."""

    def register(function: _R) -> _R:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def find_rule(name: str) -> Rule | None:
    """The rule for a function, an operator such as `__iadd__`, or an in-place method."""
    plain = name.strip("_")
    if name.startswith("__") and plain not in RULES and plain[1:] in RULES:
        if plain[0] == "r":
            return lambda b, x, other: RULES[plain[1:]](b, other, x)
        return RULES[plain[1:]] if plain[0] == "i" else None
    return RULES.get(plain)


def require_defaults(**is_set: object) -> None:
    """Refuse any of these arguments that is set, because no card has it."""
    for name, value in is_set.items():
        if value is not None and value is not False:
            raise UnsupportedError(f"sets {name}, which its card lacks")
