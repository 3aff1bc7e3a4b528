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
"""Each with what shows that it is needed."""


class TrainingScript:
    """Raises `UserError` if the graph is unfinished. It reads no data."""

    def __init__(self, plan: Plan, options: ExportOptions) -> None:
        self._plan, self._program, self._options = plan, plan.require_program(), options
        self._lib, self._used, self._owners = options.target, set[str](), classes.LineOwners()
        self._namespace = symbols.namespace(self._used, {ENGINE: self._lib})
        self._loss = ForwardContext(
            symbols.named("criterion"), self._namespace, self._program.loss.inputs
        )
        self._scheduler = plan.document.schedule.call(
            plan.document.optimizer.lr, plan.schedule_length
        )
        self._network = classes.generate_classes(
            self._program.network, self._namespace, self._owners
        )

    @property
    def text(self) -> str:
        return classes.strip_marks(self._marked)

    @property
    def owners(self) -> dict[int, NodeLocation]:
        """The node that each line belongs to, if any. Lines count from 0."""
        return self._owners.by_line(self._marked)

    @cached_property
    def _marked(self) -> str:
        main = self._main()
        start = f"{self._header()}\n\n{self.preamble('Path(__file__).resolve().parent', main)}"
        return "\n\n\n".join([start, *self.sections.values(), main]) + "\n"

    @cached_property
    def sections(self) -> dict[str, str]:
        """The definitions, by title."""
        training = self._training()
        # Helpers are known only once everything that calls them has been spelt.
        sources = (
            inspect.getsource(getattr(helpers, x)) for x in sorted(self._used - {ENGINE, "nn"})
        )
        network = [
            *(x.rstrip().replace(f"{ENGINE}.", f"{self._lib}.") for x in sources),
            self._network,
        ]
        parts = {
            "The network": network,
            "Its data and weights": [self._loading()],
            "Training": training,
            "Predicting": predict_code.predict_functions(self._plan, self._lib),
        }
        return {title: "\n\n\n".join(each) for title, each in parts.items() if each}

    @property
    def description(self) -> list[str]:
        return [*self._plan.document.description.splitlines(), f"Data: {self._plan.data.credit}"]

    def _header(self) -> str:
        usage = (
            f"\n    torchrun --standalone --nproc-per-node 2 {SCRIPT_FILE}"
            * self._options.distributed
        )
        if reader := predict_code.sample_reader(self._plan):
            file = "new.csv" if isinstance(reader, TableReader) else "new.png"
            usage += f"\n    python {SCRIPT_FILE} --predict {file}"
        return templates.HEADER.format(
            about=syntax.docstring_text(self.description), script=SCRIPT_FILE, usage=usage
        )

    def preamble(self, here: str, main: str = "") -> str:
        """Imports and constants, for the sections and for `main`."""
        training, distributed = self._plan.document.training, self._options.distributed
        constants = [
            f"HERE = {here}",
            f"SEED = {training.seed}",
            f"BATCH_SIZE = {training.batch_size}",
            f"EPOCHS = {training.epochs}",
        ]
        if self._scheduler:
            constants.append(
                f"SCHEDULE_STEPS = {self._plan.schedule_length}  # after these, the last rate holds"
            )
        if distributed:
            constants.append('RANK = int(os.environ.get("RANK", "0"))  # torchrun sets these two')
            constants.append('PROCESSES = int(os.environ.get("WORLD_SIZE", "1"))')
        code = "\n".join([*constants, *self.sections.values(), main]).replace(self._network, "")
        standard = [line for line, sign in _STANDARD_IMPORTS.items() if re.search(sign, code)]
        own = (
            f"import {self._lib}",
            f"from {self._lib} import {'distributed, ' * distributed}nn, optim",
        )
        files = "from safetensors.numpy import load_file, save_file"
        others = ["import numpy as np", own[0], files, own[1]]
        if self._lib == ENGINE:  # Where it is sorted would depend on where the script lies.
            others = [others[0], files, "", "# isort: split", *own]
        return "\n".join([*standard, "from pathlib import Path", "", *others, "", *constants])

    def _loading(self) -> str:
        mean, std, lib = self._plan.data.mean, self._plan.data.std, self._lib
        lines = [
            f"return {lib}.from_numpy(x.astype(np.{self._program.network.input.output.dtype}))"
        ]
        if (mean, std) != (0, 1):
            # The same arithmetic as `Description.prepare`, so that they agree to the last bit.
            scaled = f"return {lib}.from_numpy((x.astype(np.float32) - mean) / std)"
            lines = [f"mean, std = {mean!r}, {std!r}", scaled]
        targets = [f'{y} = {lib}.from_numpy(data["{y}"])' for y in ("y_train", "y_test")]
        if self._program.reconstructs:
            targets = ["y_train, y_test = x_train, x_test  # The target is the input itself."]
        return templates.LOADING.format(
            lib=lib,
            data=DATA_FILE,
            weights=WEIGHTS_FILE,
            prepare=_block(lines, 1),
            targets=_block(targets, 2),
        )

    def _loss_line(self, depth: int) -> str:
        loss = self._program.criterion.forward(
            self._loss, *map(symbols.named, ("outputs", "targets"))
        )
        return self._of_loss(syntax.assignment("loss = ", symbols.code_of(loss), depth))

    def _of_loss(self, text: str) -> str:
        return self._owners.mark(text, (None, self._program.loss.node.id))

    def _training(self) -> list[str]:
        data, distributed, vary = self._plan.data, self._options.distributed, ""
        if data.flip or data.shift:
            self._used.add("vary")
            varied = "inputs = targets" if self._program.reconstructs else "inputs"
            vary = "\n" + _block(
                [f"{varied} = vary(inputs, flip={data.flip}, shift={data.shift})"], 2
            )
        train, fit = (
            (templates.TRAIN_DISTRIBUTED, templates.FIT_DISTRIBUTED)
            if distributed
            else (templates.TRAIN, templates.FIT)
        )
        return [
            self._set_up(),
            train.format(lib=self._lib, vary=vary),
            self._evaluate(),
            fit.format(lib=self._lib),
        ]

    def _set_up(self) -> str:
        assert self._program.loss.call is not None
        made = {
            "criterion": syntax.constructor_call(self._program.loss.call),
            "optimizer": syntax.constructor_call(
                self._plan.document.optimizer.call(), "net.parameters()"
            ),
        }
        if self._scheduler:
            made["scheduler"] = syntax.constructor_call(self._scheduler, "optimizer")
        first, *others = (syntax.assignment(f"{name} = ", code, 1) for name, code in made.items())
        return templates.SET_UP.format(
            lib=self._lib,
            constructions="\n".join([self._of_loss(first), *others]),
            scheduler="scheduler" if self._scheduler else None,
            share=", share=1" * self._options.distributed,
            step=f"{self._loss_line(1)}\n{_block(self._step(), 1)}",
        )

    def _step(self) -> list[str]:
        training, lines = self._plan.document.training, []
        objective = "share * loss" if self._options.distributed else "loss"
        if training.l1:
            lines.append(
                "penalty = sum(p.abs().sum() for p in net.parameters() if p.requires_grad)"
            )
            objective += f" + {training.l1!r} * penalty"
        lines.append("loss.backward()" if objective == "loss" else f"({objective}).backward()")
        for name, limit in (("value", training.clip_value), ("norm", training.clip_norm)):
            if limit is not None:
                lines.append(f"nn.utils.clip_grad_{name}_(net.parameters(), {limit!r})")
        lines.append("optimizer.step()")
        if self._scheduler:
            lines += ["if scheduler.last_epoch + 1 < SCHEDULE_STEPS:", "    scheduler.step()"]
        return lines

    def _evaluate(self) -> str:
        chosen = symbols.code_of(
            self._program.criterion.predict_class(self._loss, symbols.named("outputs"))
        )
        counting = {
            "start": "\n    correct = 0",
            "count": "\n" + _block([f"correct += ({chosen} == targets).sum().item()"], 3),
            "accuracy": ", accuracy {correct / y.numel():.1%}",
        }
        parts = {name: text * self._plan.is_classification for name, text in counting.items()}
        return templates.EVALUATE.format(lib=self._lib, loss=self._loss_line(3), **parts)

    def _main(self) -> str:
        reader = predict_code.sample_reader(self._plan)
        option, branch = templates.PREDICT_OPTION, {"options": "", "arguments": ""}
        if isinstance(reader, TableReader):
            option += templates.READING_OPTIONS
            branch = {"options": templates.GATHER_OPTIONS, "arguments": ", **options"}
        return templates.MAIN.format(
            option=option if reader else "",
            predict=templates.PREDICT_BRANCH.format(**branch) if reader else "",
            first=" and RANK == 0" * self._options.distributed,
        )


def _block(lines: list[str], depth: int) -> str:
    return "\n".join(syntax.statement(line, depth) for line in lines)
