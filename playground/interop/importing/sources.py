"""Finding the model that a user names. For Python that means running the user's code."""

import ast
import importlib
import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from engine.runner import aliases, missing
from playground.data.readers.files import Progress, ignore_progress
from playground.errors import UserError
from playground.interop.importing.conversion import import_module
from playground.interop.importing.observation import library_of
from playground.interop.importing.records import ImportedModel, ImportRefused, ImportRequest
from playground.interop.importing.user_code import describe_error
from playground.interop.weights import read_weights

_MAX_LISTED = 8


def import_source(request: ImportRequest, progress: Progress = ignore_progress) -> ImportedModel:
    """Import and check a model. Python runs in this process, and may leave it in any state."""
    if request.source.lower().endswith(".onnx"):
        from playground.interop.importing.onnx import import_onnx

        return import_onnx(request, progress)
    where, name = split_source(request.source)
    progress("Running the model's code", 0.05)
    module = load_model(where, name)
    if request.weights:
        _load_weights(module, request.weights)
    return import_module(module, request.inputs, progress=progress)


def split_source(source: str) -> tuple[str, str]:
    """Split "FILE.py:NAME" or "package.module:NAME". The file must exist."""
    where, _, name = (source, "", "") if source.endswith(".py") else source.rpartition(":")
    if where.endswith(".py"):
        names = list_models(Path(where))
        if not name:
            raise UserError(f"Say which model to take from the file: {where}:NAME.{_offer(names)}")
    elif not all(part.isidentifier() for part in where.split(".")):
        raise UserError(
            f"A model is FILE.py:NAME, package.module:NAME or an .onnx file, not {source!r:.80}."
        )
    return where, name


def _offer(names: list[str]) -> str:
    return f" It has {', '.join(names[:_MAX_LISTED])}." if names else ""


def list_models(path: Path) -> list[str]:
    """What a file defines that may be a model, or make one, the likeliest first. Runs nothing."""
    try:
        statements = ast.parse(path.read_bytes(), str(path)).body
    except OSError as error:
        raise UserError(f"Cannot read {path}. {error.strerror}.") from None
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UserError(f"{path.name} is not valid Python. {describe_error(error)}") from None
    makers: set[str] = set()
    found: list[str] = []
    for node in statements:
        if isinstance(node, ast.ClassDef):
            bases = {ast.unparse(base) for base in node.bases}
            if (
                bases & makers
                or any("Module" in x or "nn." in x for x in bases)
                or _method(node, "forward")
            ):
                makers.add(node.name)
                found += [node.name] if _needs_no_arguments(_method(node, "__init__"), 1) else []
        elif isinstance(node, ast.FunctionDef):
            returns = any(isinstance(x, ast.Return) and x.value for x in ast.walk(node))
            if returns and _makes_model(node, makers):
                makers.add(node.name)
                found += [node.name] if _needs_no_arguments(node, 0) else []
        elif isinstance(node, ast.Assign) and _makes_model(node.value, makers):
            found += [target.id for target in node.targets if isinstance(target, ast.Name)]
    return [name for name in dict.fromkeys(reversed(found)) if not name.startswith("_")]


def _method(node: ast.ClassDef, name: str) -> ast.FunctionDef | None:
    return next((x for x in node.body if isinstance(x, ast.FunctionDef) and x.name == name), None)


def _needs_no_arguments(function: ast.FunctionDef | None, given: int) -> bool:
    if function is None:
        return True
    args = function.args
    return len(args.posonlyargs + args.args) - len(args.defaults) <= given and all(args.kw_defaults)


def _makes_model(node: ast.AST, makers: set[str]) -> bool:
    called = (ast.unparse(x.func) for x in ast.walk(node) if isinstance(x, ast.Call))
    return any(x in makers or x.endswith("Sequential") or "models." in x for x in called)


def load_model(where: str, name: str) -> Any:
    """Run a file or import a module, and make the model: on PyTorch, or else on the engine."""
    if find_spec("torchvision" if where.startswith("torchvision.") else "torch") is None:
        aliases.install()
    try:
        found: Any = _run_file(Path(where)) if where.endswith(".py") else _import(where)
        for part in name.split("."):
            if not hasattr(found, part):
                names = list_models(Path(where)) if where.endswith(".py") else []
                raise UserError(f"{where} defines no {name!r:.80}.{_offer(names)}")
            found = getattr(found, part)
        if isinstance(found, type) or (callable(found) and not hasattr(found, "state_dict")):
            found = _call(found, name)
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        problem = missing.describe(error) or describe_error(error)
        raise ImportRefused(f"Running {where} failed. {problem}") from error
    library_of(found)
    return found


def _call(maker: Any, name: str) -> Any:
    try:
        return maker()
    except TypeError as error:
        if "required" not in str(error) or not describe_error(error).startswith("TypeError"):
            raise
        raise UserError(
            f"{name} needs arguments ({error}). Add a function without any that returns the "
            "model, and name that."
        ) from None


def _import(name: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    """Import a file, as a part of its package if it has one, with its folder on the path."""
    path, sys.argv = path.resolve(), [str(path)]
    root = path.parent.parent if _imports_from_its_folder(path) else path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root = root.parent
    sys.path[:0] = map(str, dict.fromkeys((root, path.parent, Path.cwd())))
    package = path.parent.relative_to(root).parts
    name = ".".join((*package, path.stem)) if package else f"imported_{path.stem}"
    spec: Any = spec_from_file_location(name.removesuffix(".__init__"), path)
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _imports_from_its_folder(path: Path) -> bool:
    """Whether a file takes its folder for a package, which needs no `__init__.py`."""
    folder = path.parent.name
    is_shadowed = (path.parent / f"{folder}.py").exists() or (path.parent / folder).is_dir()
    nodes = (x for x in ast.walk(ast.parse(path.read_bytes())) if isinstance(x, ast.ImportFrom))
    names = {"." if x.level else (x.module or "").partition(".")[0] for x in nodes}
    return folder.isidentifier() and not is_shadowed and not names.isdisjoint((".", folder))


def _load_weights(module: Any, path: Path) -> None:
    """Put a file's weights into the original, so that the check is made with them."""
    lib, state = library_of(module), module.state_dict()
    weights = read_weights(path, state).weights
    problems = [f"{name:.80} is not in the model" for name in weights if name not in state]
    shared = {state[name].data_ptr() for name in weights if name in state}
    for name, tensor in state.items():
        if name in weights and weights[name].shape != tuple(tensor.shape):
            problems.append(f"{name} is {weights[name].shape}, not {tuple(tensor.shape)}")
        elif tensor.data_ptr() not in shared and not name.endswith("num_batches_tracked"):
            problems.append(f"{name} is missing")
    if problems:
        more = f"; and {len(problems) - _MAX_LISTED:,} more" if problems[_MAX_LISTED:] else ""
        raise UserError(
            f"The weights in {path.name} do not fit: {'; '.join(problems[:_MAX_LISTED])}{more}. "
            "To take only what fits, import without them and then use Load Weights."
        )
    module.load_state_dict({name: lib.as_tensor(x) for name, x in weights.items()}, strict=False)
