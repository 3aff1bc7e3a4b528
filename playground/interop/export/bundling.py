"""Joins the app's file readers into one module, which is exported beside a script."""

import ast
import importlib
import inspect
from collections import defaultdict
from functools import cache

_PACKAGE = "playground."
_HEADER = '''\
"""Reads new files for model.py, and writes its predictions.

This is the code with which Network Playground does both, so that the two give the same results.
"""'''


@cache
def bundle_modules(*roots: str) -> str:
    """The source of these modules and of the app's modules that they import, dependencies first."""
    bodies: dict[str, str] = {}
    imports: defaultdict[str, set[str]] = defaultdict(set)
    for root in roots:
        _gather(root, bodies, imports)
    plain = [f"import {name}" for name in sorted(imports.pop("", ()))]
    named = [
        f"from {module} import {', '.join(sorted(names))}"
        for module, names in sorted(imports.items())
    ]
    return "\n\n\n".join([_HEADER + "\n\n" + "\n".join([*plain, *named]), *bodies.values()]) + "\n"


def _gather(module: str, bodies: dict[str, str], imports: defaultdict[str, set[str]]) -> None:
    """Add a module's code to `bodies` and its outside imports to `imports`, recursively."""
    if module in bodies:
        return
    source = inspect.getsource(importlib.import_module(module))
    tree = ast.parse(source)
    end = tree.body[0].end_lineno
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_PACKAGE):
            _gather(node.module or "", bodies, imports)
        elif isinstance(node, ast.ImportFrom | ast.Import):
            origin = node.module if isinstance(node, ast.ImportFrom) else None
            imports[origin or ""].update(map(ast.unparse, node.names))
        else:
            continue
        end = node.end_lineno
    title = ["-" * 78, *(ast.get_docstring(tree) or "").splitlines()]
    heading = "\n".join(f"# {line}".rstrip() for line in title)
    bodies[module] = heading + "\n\n" + "\n".join(source.splitlines()[end:]).strip()
