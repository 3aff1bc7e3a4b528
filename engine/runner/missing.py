"""The message for a script that stops at a name which the engine lacks."""

import re
import sys
import traceback
from pathlib import Path
from types import ModuleType

import engine
from engine.runner.aliases import engine_name, torch_name


def describe(error: BaseException) -> str | None:
    """Say where the script used which missing name. For any other error, return None."""
    owner, name = _owner_and_name(error)
    prefix, frame = _public_name(owner), traceback.extract_tb(error.__traceback__)
    ours = str(Path(engine.__file__).parent)
    theirs = [x for x in frame if not x.filename.startswith(("<frozen", ours))]
    if not (prefix and name and theirs):
        return None
    # The engine failing to find an attribute for itself is another kind of fault.
    if frame[-1].filename.startswith(ours) and frame[-1].name not in ("load", "__getattr__"):
        return None
    # Only another spelling is suggested. A name that is merely near, as eigh is to eig, misleads.
    near = [known for known in dir(owner) if known.lower() == name.lower() and known != name]
    advice = f"Did you mean {near[0]}?" if near else "Check the spelling, or see docs/engine.md."
    where = theirs[-1]
    return (
        f"{where.filename}, line {where.lineno}: {where.line}\n"
        f"The engine has no {prefix}.{name}. {advice}"
    )


def _owner_and_name(error: BaseException) -> tuple[object, str | None]:
    if isinstance(error, AttributeError):
        return error.obj, error.name
    if isinstance(error, ModuleNotFoundError) and (module := engine_name(error.name or "")):
        package, _, name = module.rpartition(".")
        return sys.modules.get(package), name
    if isinstance(error, ImportError) and (
        found := re.match(r"cannot import name '(\w+)", error.msg)
    ):
        return sys.modules.get(error.name or ""), found[1]
    return None, None


def _public_name(owner: object) -> str | None:
    """The name of one of the engine's modules or classes, or of the class of one of its objects."""
    if isinstance(owner, ModuleType):
        return torch_name(owner.__name__)
    if isinstance(owner, engine.nn.Module):  # Most of its attributes are the script's own.
        return None
    kind = owner if isinstance(owner, type) else type(owner)
    return kind.__name__ if torch_name(kind.__module__) else None
