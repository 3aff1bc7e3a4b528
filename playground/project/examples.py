"""The examples in `assets/examples`: documents in the project file's own JSON."""

from importlib.resources import files

from playground.errors import UserError
from playground.model.document import Document
from playground.project import codec

_FOLDER = files("playground.assets") / "examples"
_FIRST = "lenet-fashion"


def names() -> list[str]:
    """List the examples: the one that the window opens on, and then the others alphabetically."""
    stems = (f.name.removesuffix(".json") for f in _FOLDER.iterdir() if f.name.endswith(".json"))
    return sorted(stems, key=lambda name: (name != _FIRST, name))


def load(name: str) -> Document:
    """Read an example's document."""
    if name not in names():
        raise UserError(f"There is no example called {name!r}. Examples: {', '.join(names())}.")
    return codec.decode((_FOLDER / f"{name}.json").read_bytes())
