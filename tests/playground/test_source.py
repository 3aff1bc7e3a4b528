"""Rules that hold for all of the app's source."""

import ast
import unicodedata
from collections import Counter
from pathlib import Path

import playground

SOURCES = {path: path.read_text("utf-8") for path in Path(playground.__file__).parent.rglob("*.py")}


def test_no_text_has_a_combining_mark():
    """In DejaVu Sans, Qt draws one a line too high, which changes what a formula says."""
    marked = [path.name for path, text in SOURCES.items() if any(map(unicodedata.combining, text))]
    assert SOURCES and marked == []


def test_every_public_class_has_a_docstring_and_a_name_of_its_own():
    nodes = (node for text in SOURCES.values() for node in ast.parse(text).body)
    classes = [x for x in nodes if isinstance(x, ast.ClassDef) and not x.name.startswith("_")]
    assert classes and [node.name for node in classes if not ast.get_docstring(node)] == []
    assert [name for name, count in Counter(x.name for x in classes).items() if count > 1] == []
