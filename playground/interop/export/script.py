"""A plan as a training script. One generator serves the engine and PyTorch, whose API is shared."""

import inspect
import re
from functools import cached_property

from playground.data.readers.new_rows import TableReader
from playground.interop.export import classes, predict_code, symbols, syntax, templates
from playground.interop.export.classes import NodeLocation
from playground.interop.export.options import (
    DATA_FILE,
    ENGINE,
    SCRIPT_FILE,
    WEIGHTS_FILE,
    ExportOptions,
)
from playground.layers import ForwardContext, helpers
from playground.model.planning.plan import Plan

_STANDARD_IMPORTS = {
    "import argparse": r"argparse\.",
    "import importlib": r"importlib\.",
    "import json": r"json\.",
    "import os": r"os\.environ",
    "import sys": r"sys\.path",
    "from collections.abc import Callable": r"Callable\[",
}
"""Each import, and a pattern that matches the code that needs it."""


class TrainingScript:
    """The source of model.py. Reads no data, and raises `UserError` if the graph is unfinished."""

    def __init__(self, plan: Plan, options: ExportOptions) -> None:
        self._plan, self._program, self._options = plan, plan.require_program(), options
        self._lib, self._used, self._owners = options.target, set[str](), classes.LineOwners()
        lib = symbols.ScriptGlobals(self._used, {ENGINE: self._lib})
        program, document = self._program, plan.document
        self._loss = ForwardContext(symbols.named("criterion"), lib, program.loss.inputs)
        self._scheduler = document.schedule.call(document.optimizer.lr, plan.schedule_length)
        self._network = classes.generate_classes(program.network, lib, self._owners)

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
        training = self._training_code()
        # Helpers are known only once everything that calls them has been generated.
        used = sorted(self._used - {ENGINE, "nn"})
        sources = (inspect.getsource(getattr(helpers, name)).rstrip() for name in used)
        functions = [source.replace(f"{ENGINE}.", f"{self._lib}.") for source in sources]
        parts = {
            "The network": [*functions, self._network],
            "Data and weights": [self._loading_code()],
            "Training": training,
            "Predicting": predict_code.predict_functions(self._plan, self._lib),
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
        if self._scheduler:
            steps = self._plan.schedule_length
            constants.append(f"SCHEDULE_STEPS = {steps}  # then the learning rate stays fixed")
        if distributed:
            constants.append('RANK = int(os.environ.get("RANK", "0"))  # torchrun sets these two')
            constants.append('PROCESSES = int(os.environ.get("WORLD_SIZE", "1"))')
        code = "\n".join([*constants, *self.sections.values(), main]).replace(self._network, "")
        standard = [line for line, pattern in _STANDARD_IMPORTS.items() if re.search(pattern, code)]
        modules = "distributed, nn, optim" if distributed else "nn, optim"
        library, submodules = f"import {self._lib}", f"from {self._lib} import {modules}"
        storage = "from safetensors.numpy import load_file, save_file"
        others = ["import numpy as np", library, storage, submodules]
        if self._lib == ENGINE:  # isort's order would depend on the script's folder.
            others = [others[0], storage, "", "# isort: split", library, submodules]
        return "\n".join([*standard, "from pathlib import Path", "", *others, "", *constants])

    def _loading_code(self) -> str:
        mean, std, lib = self._plan.data.mean, self._plan.data.std, self._lib
        dtype = self._program.network.input.output.dtype
        lines = [f"return {lib}.from_numpy(x.astype(np.{dtype}))"]
        if (mean, std) != (0, 1):
            # The same arithmetic as `DataDescription.prepare`, so that they agree to the last bit.
            scaled = f"return {lib}.from_numpy((x.astype(np.float32) - mean) / std)"
            lines = [f"mean, std = {mean!r}, {std!r}", scaled]
        targets = [f'{y} = {lib}.from_numpy(data["{y}"])' for y in ("y_train", "y_test")]
        if self._program.reconstructs:
            targets = ["y_train, y_test = x_train, x_test  # The target is the input itself."]
        return templates.LOADING.format(
            lib=lib,
            data=DATA_FILE,
            weights=WEIGHTS_FILE,
            prepare=_indent(lines, 1),
            targets=_indent(targets, 2),
        )

    def _loss_line(self, depth: int) -> str:
        outputs, targets = symbols.named("outputs"), symbols.named("targets")
        loss = self._program.criterion.forward(self._loss, outputs, targets)
        return self._mark_as_loss(syntax.assignment("loss = ", symbols.code_of(loss), depth))

    def _mark_as_loss(self, text: str) -> str:
        return self._owners.mark(text, (None, self._program.loss.node.id))

    def _training_code(self) -> list[str]:
        data, augment, train, fit = self._plan.data, "", templates.TRAIN, templates.FIT
        if self._options.distributed:
            train, fit = templates.TRAIN_DISTRIBUTED, templates.FIT_DISTRIBUTED
        if data.flip or data.shift:
            self._used.add(helpers.augment.__name__)
            assigned = "inputs = targets" if self._program.reconstructs else "inputs"
            line = f"{assigned} = augment(inputs, flip={data.flip}, shift={data.shift})"
            augment = "\n" + _indent([line], 2)
        train, fit = train.format(lib=self._lib, augment=augment), fit.format(lib=self._lib)
        return [self._set_up_code(), train, self._evaluate_code(), fit]

    def _set_up_code(self) -> str:
        assert self._program.loss.call is not None
        optimizer = self._plan.document.optimizer.call()
        calls = {
            "criterion": syntax.constructor_call(self._program.loss.call),
            "optimizer": syntax.constructor_call(optimizer, "net.parameters()"),
        }
        if self._scheduler:
            calls["scheduler"] = syntax.constructor_call(self._scheduler, "optimizer")
        first, *others = (syntax.assignment(f"{name} = ", code, 1) for name, code in calls.items())
        return templates.SET_UP.format(
            lib=self._lib,
            constructions="\n".join([self._mark_as_loss(first), *others]),
            scheduler="scheduler" if self._scheduler else None,
            scale=", scale=1" if self._options.distributed else "",
            step=f"{self._loss_line(1)}\n{_indent(self._step_lines(), 1)}",
        )

    def _step_lines(self) -> list[str]:
        training, lines = self._plan.document.training, []
        objective = "scale * loss" if self._options.distributed else "loss"
        if training.l1:
            penalty = "sum(p.abs().sum() for p in net.parameters() if p.requires_grad)"
            lines.append(f"penalty = {penalty}")
            objective += f" + {training.l1!r} * penalty"
        lines.append("loss.backward()" if objective == "loss" else f"({objective}).backward()")
        for name, limit in (("value", training.clip_value), ("norm", training.clip_norm)):
            if limit is not None:
                lines.append(f"nn.utils.clip_grad_{name}_(net.parameters(), {limit!r})")
        lines.append("optimizer.step()")
        if self._scheduler:
            lines += ["if scheduler.last_epoch + 1 < SCHEDULE_STEPS:", "    scheduler.step()"]
        return lines

    def _evaluate_code(self) -> str:
        symbol = self._program.criterion.predict_class(self._loss, symbols.named("outputs"))
        predicted = symbols.code_of(symbol)
        counting = {
            "start": "\n    correct = 0",
            "count": "\n" + _indent([f"correct += ({predicted} == targets).sum().item()"], 3),
            "accuracy": ", accuracy {correct / y.numel():.1%}",
        }
        parts = counting if self._plan.is_classification else dict.fromkeys(counting, "")
        return templates.EVALUATE.format(lib=self._lib, loss=self._loss_line(3), **parts)

    def _main_code(self) -> str:
        reader = predict_code.sample_reader(self._plan)
        option, branch = templates.PREDICT_OPTION, {"options": "", "arguments": ""}
        if isinstance(reader, TableReader):
            option += templates.READING_OPTIONS
            branch = {"options": templates.GATHER_OPTIONS, "arguments": ", **options"}
        return templates.MAIN.format(
            option=option if reader else "",
            predict=templates.PREDICT_BRANCH.format(**branch) if reader else "",
            first=" and RANK == 0" if self._options.distributed else "",
        )


def _indent(lines: list[str], depth: int) -> str:
    return "\n".join(syntax.statement(line, depth) for line in lines)
