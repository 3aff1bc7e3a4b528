"""A script as a Jupyter notebook."""

import json
import re
from dataclasses import replace

from playground.interop.export.classes import strip_marks
from playground.interop.export.options import ExportOptions
from playground.interop.export.script import TrainingScript
from playground.model.planning.plan import Plan

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_RUN = "net = fit(epochs=0, trained=True)  # Score the weights that were exported."
_TRAIN = 'net = fit(epochs=EPOCHS, device="cpu")  # Train from scratch.'


def build_notebook(plan: Plan, options: ExportOptions) -> bytes:
    """The contents of model.ipynb: the script's sections as cells, and cells that run them."""
    script = TrainingScript(plan, replace(options, distributed=False))
    # A backslash keeps any mark of punctuation from being Markdown or HTML.
    description = (_PUNCTUATION.sub(r"\\\g<0>", line.strip()) for line in script.description)
    cells = [("markdown", "\n\n".join(["# A network from Network Playground", *description]))]
    cells.append(("code", script.preamble("Path.cwd()")))
    for title, code in script.sections.items():
        cells += [("markdown", f"## {title}"), ("code", strip_marks(code))]
    cells += [("markdown", "## Running it"), ("code", _RUN), ("code", _TRAIN)]
    no_outputs: dict[str, object] = {"execution_count": None, "outputs": []}
    cell_records = [
        {"cell_type": kind, "id": f"cell-{index}", "metadata": {}, "source": text.splitlines(True)}
        | (no_outputs if kind == "code" else {})
        for index, (kind, text) in enumerate(cells)
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    return json.dumps(
        {"cells": cell_records, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=1
    ).encode()
