"""Make `torch` and `torchvision` stand for the engine in every later import."""

import builtins
import sys
from collections.abc import Collection, Iterator, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import engine
from engine import naming

ALIASES = {"torchvision": "engine.vision", "torch": "engine"}


def engine_name(name: str) -> str | None:
    """The module that `name` stands for, such as "engine.nn" for "torch.nn"; or None."""
    package, dot, rest = name.partition(".")
    return ALIASES[package] + dot + rest if package in ALIASES else None


def torch_name(name: str) -> str | None:
    """The name by which a script knows one of the engine's modules; or None for any other."""
    for alias, package in ALIASES.items():
        if f"{name}.".startswith(f"{package}."):
            return alias + name.removeprefix(package)
    return None


class _AliasImporter(MetaPathFinder, Loader):
    """Answers an import with the engine's own module, so that no class is ever defined twice."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        name = engine_name(fullname)
        return ModuleSpec(fullname, self) if name and find_spec(name) else None

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """Answer `importlib.metadata.version("torch")`."""
        from importlib.metadata import PathDistribution

        class Alias(PathDistribution):
            def read_text(self, filename: Any) -> str | None:
                metadata = f"Name: {name}\nVersion: {sys.modules[name].__version__}\n"
                return metadata if filename == "METADATA" else None

        if (name := getattr(context, "name", "")) in ALIASES:
            yield Alias(Path(engine.__file__).parent)

    def exec_module(self, module: ModuleType) -> None:
        # An import returns whatever is in `sys.modules` once the module has run.
        sys.modules[module.__name__] = import_module(str(engine_name(module.__name__)))


def install() -> None:
    """From now on in this process, `import torch` gives the engine."""
    if naming.library == "torch":
        return
    naming.library = "torch"
    sys.meta_path.insert(0, _AliasImporter())
    for name in [name for name in sys.modules if engine_name(name)]:
        del sys.modules[name]
    for name in ALIASES:
        import_module(name)
    keep_own_engine(sys.path[0])


def keep_own_engine(folder: str, users: Collection[str] = ()) -> None:
    """Many programs have an `engine.py` of their own. Their imports of it must still find it.

    `users` names the packages whose imports of `engine` do mean this one.
    """
    if builtins.__import__.__name__ == "import_own":
        return
    found = PathFinder.find_spec("engine", [folder])
    if not (found and found.origin) or Path(found.origin).samefile(engine.__file__):
        return
    spec: Any = spec_from_file_location("own_engine", found.origin)
    usual_import = builtins.__import__

    def import_own(name: str, globals: Any = None, *args: Any, **kwargs: Any) -> ModuleType:
        level = args[2] if len(args) > 2 else kwargs.get("level", 0)
        importer = (globals or {}).get("__name__", "engine")
        is_ours = torch_name(importer) or importer.partition(".")[0] in users
        if torch_name(name) and not level and not is_ours:
            name = f"own_{name}"
            if spec.name not in sys.modules:
                module = sys.modules[spec.name] = module_from_spec(spec)
                spec.loader.exec_module(module)
        return usual_import(name, globals, *args, **kwargs)

    builtins.__import__ = import_own
