"""The examples: documents in the project file's own JSON, which `course.toml` puts in order."""

from functools import cache
from importlib.resources import files
from typing import Literal, get_args

import msgspec

from playground.errors import UserError
from playground.model.document import Document
from playground.project import codec

_ASSETS = files("playground.assets")
FLAT_OUT = "flat out"
Page = Literal["Network", "Neurons", "Layers", "Weights", "Results", "Landscape"]
Panel = Literal[
    "Palette", "Plots", "Inspect", "Output", "Data", "Training", "Code", "Health", "Runs"
]
PAGES: tuple[str, ...] = get_args(Page)


class Stage(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the window shows for an example, or for a step of a lesson. None changes nothing."""

    page: Page | None = None
    panel: Panel | None = None
    speed: Literal[1, 3, 10, 30, 100, 300, "flat out"] | None = None
    """Training steps in a second."""
    plot_accuracy: bool | None = None
    race: bool | None = None
    """Whether optimizers race on the landscape of two weights."""
    select: str | None = None
    """The name of a layer."""


class Example(Stage, frozen=True, kw_only=True):
    """An example's place in the course."""

    name: str
    shows: str


class Chapter(msgspec.Struct, frozen=True):
    """Examples that belong together, the simplest first."""

    title: str
    examples: tuple[Example, ...]


@cache
def chapters() -> tuple[Chapter, ...]:
    text = (_ASSETS / "course.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, tuple[Chapter, ...]])["chapter"]


def catalogue() -> dict[str, Example]:
    return {example.name: example for chapter in chapters() for example in chapter.examples}


def names() -> list[str]:
    return list(catalogue())


def load(name: str) -> Document:
    """Read an example's document."""
    if name not in names():
        raise UserError(f"There is no example called {name!r}. Examples: {', '.join(names())}.")
    return codec.decode((_ASSETS / "examples" / f"{name}.json").read_bytes())
