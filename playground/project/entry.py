"""Reading JSON that nobody vouches for, with errors that say where in it the fault lies."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self, TypeVar

from playground.errors import UserError

_T = TypeVar("_T")
_WORDS = {
    dict: "an object",
    list: "a list",
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
}


class CorruptFileError(UserError):
    """Something in a file breaks the format. The message is a sentence that says what."""


@dataclass(frozen=True)
class Entry:
    """A JSON value and its place: a file's name, and a trail such as "graph.nodes[3].id"."""

    value: object
    file: str
    trail: str = ""

    @classmethod
    def parse(cls, content: bytes, file: str) -> Self:
        try:
            value = json.loads(content, object_pairs_hook=_without_repeats)
            # JSON can spell half a surrogate pair, which could be neither shown nor saved.
            json.dumps(value, ensure_ascii=False).encode()
        except RecursionError:
            raise CorruptFileError(f"{file} is nested too deeply.") from None
        except ValueError as error:
            raise CorruptFileError(f"{file} is not valid JSON ({error}).") from None
        return cls(value, file)

    def damage(self, complaint: str) -> CorruptFileError:
        """An error whose sentence has this place as its subject."""
        place = f"In {self.file}, {self.trail}" if self.trail else self.file
        return CorruptFileError(f"{place} {complaint}")

    def __getitem__(self, key: str) -> "Entry":
        members = self._expect(dict)
        if key not in members:
            raise self.damage(f"has no {key!r}.")
        step = f".{key}" if key.isidentifier() else f"[{key!r:.40}]"
        return Entry(members[key], self.file, (self.trail + step).removeprefix("."))

    def get(self, key: str, default: object) -> "Entry":
        return self[key] if key in self._expect(dict) else Entry(default, self.file, self.trail)

    def only(self, *keys: str) -> None:
        """Refuse other keys: skipping a misspelt one would silently change the project."""
        if unknown := self._expect(dict).keys() - set(keys):
            raise self.damage(f"has an unknown key, {min(unknown)!r:.40}.")

    def mapping(self) -> dict[str, object]:
        return self._expect(dict)

    def elements(self) -> Iterator["Entry"]:
        for index, value in enumerate(self._expect(list)):
            yield Entry(value, self.file, f"{self.trail}[{index}]")

    def text(self) -> str:
        return self._expect(str)

    def flag(self) -> bool:
        return self._expect(bool)

    def choice(self, options: Mapping[str, _T]) -> _T:
        if (name := self.text()) not in options:
            raise self.damage(f"must be one of {', '.join(options)}, not {name!r:.40}.")
        return options[name]

    def integer(self, low: int, high: int = 2**53) -> int:
        return int(self._within(self._expect(int), low, high))

    def number(self, low: float, high: float) -> float:
        value = self.value if type(self.value) is int else self._expect(float)
        return float(self._within(value, low, high))

    def _within(self, value: float, low: float, high: float) -> float:
        if not low <= value <= high:
            raise self.damage(f"must be from {low:,} to {high:,}, not {value!r:.40}.")
        return value

    def _expect(self, kind: type[_T]) -> _T:
        # Not isinstance, which would take true for a number.
        if type(self.value) is not kind:
            raise self.damage(f"must be {_WORDS[kind]}, not {json.dumps(self.value):.40}.")
        return self.value


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members: dict[str, object] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r:.40} appears twice in one object")
        members[key] = value
    return members
