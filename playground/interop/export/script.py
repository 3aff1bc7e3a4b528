"""A plan as a training script. One generator serves the engine and PyTorch, whose API is shared."""

import inspect
import re
from collections.abc import Collection
from functools import cached_property

from playground.data.readers.new_rows import TableReader
from playground.interop.export import classes, predict_code, symbols, syntax, templates
from playground.interop.export.classes import NodeLocation
from playground.interop.export.objectives_loop import ObjectivesLoop
from playground.interop.export.options import (
    ENGINE,
    SCRIPT_FILE,
    ExportOptions,
)
from playground.interop.export.plain_loop import PlainLoop
from playground.layers import helpers
from playground.model.planning.plan import Plan

_STANDARD_IMPORTS = {
    "import argparse": r"argparse\.",
    "import importlib": r"importlib\.",
    "import json": r"json\.",
    "import os": r"os\.environ",
    "import sys": r"sys\.path",
}
"""Each import, and a pattern that matches the code that needs it."""


class TrainingScript:
    """The source of model.py. Reads no data, and raises `UserError` if the graph is unfinished."""

    def __init__(self, plan: Plan, options: ExportOptions) -> None:
        self._plan, self._program, self._options = plan, plan.require_program(), options
        self._lib, self._used, self._owners = options.target, set[str](), classes.LineOwners()
        lib = symbols.ScriptGlobals(self._used, {ENGINE: self._lib})
        self._loop = loop = (PlainLoop if self._program.is_plain else ObjectivesLoop)(
            plan, options, lib, self._owners
        )
        self._network = classes.generate_classes(
            loop.modules, loop.methods(), plan.extra_state, lib, self._owners
        )

    @property
    def text(self) -> str:
        return classes.strip_marks(self._marked_text)

    @property
    def owners(self) -> dict[int, NodeLocation]:
        """The node that each line belongs to, if any. Lines count from 0."""
        return self._owners.by_line(self._marked_text)

    @cached_property
    def _marked_text(self) -> str:
        main = self._main_code()
        start = f"{self._header()}\n\n{self.preamble('Path(__file__).resolve().parent', main)}"
        return "\n\n\n".join([start, *self.sections.values(), main]) + "\n"

    @cached_property
    def sections(self) -> dict[str, str]:
        """The script's classes and functions, by the title that they have in a notebook."""
        training, sampling = self._loop.training(), self._loop.sampling()
        predicting = predict_code.predict_functions(self._plan, self._lib)
        # Helpers are known only once everything that calls them has been generated.
        sources = _helper_sources(self._used - {ENGINE, "nn"})
        functions = [source.replace(f"{ENGINE}.", f"{self._lib}.") for source in sources]
        parts = {
            "The network": [*functions, self._network],
            "Data and weights": [self._loop.loading()],
            "Training": training,
            "Predicting": predicting,
            "Generating": sampling,
        }
        return {title: "\n\n\n".join(code) for title, code in parts.items() if code}

    @property
    def description(self) -> list[str]:
        return [*self._plan.document.description.splitlines(), f"Data: {self._plan.data.credit}"]

    def _header(self) -> str:
        usage = ""
        if self._options.distributed:
            usage += f"\n    torchrun --standalone --nproc-per-node 2 {SCRIPT_FILE}"
        if reader := predict_code.sample_reader(self._plan):
            file = "new.csv" if isinstance(reader, TableReader) else "new.png"
            usage += f"\n    python {SCRIPT_FILE} --predict {file}"
        if self._program.sampler:
            usage += f"\n    python {SCRIPT_FILE} --trained --epochs 0 --samples new.npz"
        return templates.HEADER.format(
            description=syntax.docstring_text(self.description), script=SCRIPT_FILE, usage=usage
        )

    def preamble(self, here: str, main: str = "") -> str:
        """The imports and constants that the sections and `main` need. `here` finds the folder."""
        training, distributed = self._plan.document.training, self._options.distributed
        constants = [
            f"HERE = {here}",
            f"SEED = {training.seed}",
            f"BATCH_SIZE = {training.batch_size}",
            f"EPOCHS = {training.epochs}",
        ]
        if self._loop.has_scheduler:
            steps = self._plan.schedule_length
            constants.append(f"SCHEDULE_STEPS = {steps}  # then the learning rate stays fixed")
        if distributed:
            constants.append('RANK = int(os.environ.get("RANK", "0"))  # torchrun sets these two')
            constants.append('PROCESSES = int(os.environ.get("WORLD_SIZE", "1"))')
        code = "\n".join([*constants, *self.sections.values(), main]).replace(self._network, "")
        standard = [line for line, pattern in _STANDARD_IMPORTS.items() if re.search(pattern, code)]
        if abstract := [
            name
            for name in ("Callable", "Iterable", "Iterator")
            if re.search(rf"(:|->) {name}\b", code)
        ]:
            standard.append(f"from collections.abc import {', '.join(abstract)}")
        standard.append("from pathlib import Path")
        if re.search(r"(:|->) Any\b", code):
            standard.append("from typing import Any")
        modules = "distributed, nn, optim" if distributed else "nn, optim"
        library, submodules = f"import {self._lib}", f"from {self._lib} import {modules}"
        numpy, saving = "import numpy as np", "from safetensors.numpy import save_file"
        if self._lib == ENGINE:  # isort's order would depend on the script's folder.
            others = [numpy, saving, "", "# isort: split", library, submodules]
        else:
            error = "from safetensors import SafetensorError"
            loading = "from safetensors.torch import load_file"
            others = [numpy, library, error, saving, loading, submodules]
        return "\n".join([*standard, "", *others, "", *constants])

    def _main_code(self) -> str:
        reader = predict_code.sample_reader(self._plan)
        option, branch = templates.PREDICT_OPTION, {"options": "", "arguments": ""}
        if isinstance(reader, TableReader):
            option += templates.READING_OPTIONS
            branch = {"options": templates.GATHER_OPTIONS, "arguments": ", **options"}
        first = " and RANK == 0" if self._options.distributed else ""
        generates = self._program.sampler is not None
        return templates.MAIN.format(
            option=(option if reader else "") + (templates.SAMPLES_OPTION if generates else ""),
            check=templates.SAMPLES_CHECK if generates else "",
            samples=templates.SAMPLES_BRANCH.format(first=first) if generates else "",
            predict=templates.PREDICT_BRANCH.format(**branch) if reader else "",
            first=first,
        )


def _helper_sources(names: Collection[str]) -> list[str]:
    """The source of some helpers, and of the helpers that they call."""
    sources = {name: inspect.getsource(getattr(helpers, name)).rstrip() for name in names}
    called = set(re.findall(r"(?<![.\w])(\w+)\(", "".join(sources.values())))
    if more := (called & vars(helpers).keys()) - set(names):
        return _helper_sources({*names, *more})
    return [sources[name] for name in sorted(sources)]
