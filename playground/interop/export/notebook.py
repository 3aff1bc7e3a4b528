"""A script as a Jupyter notebook."""

import json
import re
from dataclasses import replace

from playground.interop.export.classes import strip_marks
from playground.interop.export.options import ExportOptions
from playground.interop.export.script import TrainingScript
from playground.model.planning.plan import Plan

_RUN = """\
net = fit(epochs=0, trained=True)  # Score the weights that were exported."""
_TRAIN = """\
net = fit(epochs=EPOCHS, device="cpu")  # Train from scratch."""


def build_notebook(plan: Plan, options: ExportOptions) -> bytes:
    script = TrainingScript(plan, replace(options, distributed=False))
    # A backslash keeps any mark of punctuation from being Markdown or HTML.
    about = (re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", line.strip()) for line in script.description)
    cells = [("markdown", "\n\n".join(["# A network from Network Playground", *about]))]
    cells.append(("code", script.preamble("Path.cwd()")))
    for title, code in script.sections.items():
        cells += [("markdown", f"## {title}"), ("code", strip_marks(code))]
    cells += [("markdown", "## Running it"), ("code", _RUN), ("code", _TRAIN)]
    unrun: dict[str, object] = {"execution_count": None, "outputs": []}
    listed = [
        {"cell_type": kind, "id": f"cell-{at}", "metadata": {}, "source": text.splitlines(True)}
        | (unrun if kind == "code" else {})
        for at, (kind, text) in enumerate(cells)
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    return json.dumps(
        {"cells": listed, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=1
    ).encode()
