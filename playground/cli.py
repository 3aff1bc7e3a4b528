"""The `playground` command. It imports Qt only to open the window."""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from tqdm import tqdm

from playground.errors import MISTAKE, NO_WINDOW_ADVICE, UserError
from playground.export import export_project, occupant, overwrites_script
from playground.export.script import SCRIPT_FILE
from playground.model.budget import format_bytes
from playground.model.layers import format_shape
from playground.model.planner import make_plan
from playground.project import SUFFIX, check_savable, examples, open_project, save_project
from playground.training.devices import CPU, memory_errors, out_of_memory
from playground.training.trainer import Trainer

INTERRUPTED = 130


@dataclass(frozen=True)
class Report:
    """A command's result: lines for a person, and the object that `--json` prints instead."""

    lines: Sequence[str]
    content: Mapping[str, object]


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        if not words:
            return _open_window(None)
        if len(words) == 1 and words[0] not in _COMMANDS and not words[0].startswith("-"):
            return _open_window(words[0])
        args = _parser().parse_args(words)
        try:
            with memory_errors():
                report = _COMMANDS[args.command](args)
        except MemoryError:
            raise UserError(out_of_memory(getattr(args, "device", CPU))) from None
    except UserError as error:
        print(f"playground: {_printable(str(error))}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt:
        print("playground: interrupted", file=sys.stderr)
        return INTERRUPTED
    if args.json:
        _show(json.dumps(report.content, allow_nan=False))
    else:
        _show("\n".join(map(_printable, report.lines)))
    return 0


def _show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # The reader has seen enough. Python would flush again on its way out, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="playground",
        usage="%(prog)s [PROJECT]\n       %(prog)s COMMAND ...",
        description="Build a neural network by drag and drop, and watch how it learns. "
        f"Without a command, the window opens. PROJECT is a {SUFFIX} file or an example's name.",
    )
    release = version("network-playground")
    parser.add_argument("--version", action="version", version=f"Network Playground {release}")
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True, prog=parser.prog
    )

    def command(name: str, help: str, *, project: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=help, description=f"{help.capitalize()}.")
        if project:
            sub.add_argument("project", metavar="PROJECT", help="a file or an example's name")
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        return sub

    command("examples", "list the examples", project=False)
    command("summary", "show a project's layers, shapes, parameters and problems")

    train = command("train", "train without a window, and score the result on the test set")
    length = train.add_mutually_exclusive_group()
    length.add_argument("--steps", type=_count, metavar="N", help="train N more batches")
    length.add_argument(
        "--epochs", type=_count, metavar="N", help="train N more epochs (default: the project's)"
    )
    train.add_argument("--seed", type=_count, metavar="S", help="replace the project's seed")
    train.add_argument("--device", default=CPU, metavar="D", help="cpu (the default) or cuda")
    train.add_argument("--save", type=Path, metavar="FILE", help="save the trained project")

    export = command("export", "write a training script, with the weights and the data")
    export.add_argument("-o", "--output", type=Path, metavar="DIR", required=True, help="a folder")
    export.add_argument("--to", choices=["engine"], default="engine", help="the script's library")
    export.add_argument("--force", action="store_true", help="replace files that are in the way")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) > 10**12:
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 to 10^12, not {text!r}")
    return int(text)


def _open_window(project: str | None) -> int:
    # Both checks come first, because a terminal is the better place for their messages.
    if project is not None:
        open_project(project)
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        raise UserError(f"There is no display to open the window on. {NO_WINDOW_ADVICE}")
    from playground.ui.app import run

    return run(project)


def _examples(args: argparse.Namespace) -> Report:
    rows = [(name, examples.load(name).description) for name in examples.names()]
    listed = [{"name": name, "description": description} for name, description in rows]
    return Report(_table(rows, "<<"), {"examples": listed})


def _summary(args: argparse.Namespace) -> Report:
    project = open_project(args.project)
    plan, step = make_plan(project.document), project.state.position.step
    layers = [each for path, each in plan.steps.items() if len(path) == 1]
    rows: list[tuple[str, ...]] = [
        ("Layer", "Kind", "Output", "Parameters", "Multiply-adds", "Memory", "")
    ]
    for layer in layers:
        shapes = ", ".join(f"{p.name} {format_shape(p.shape)}" for p in layer.specs())
        cost = layer.cost
        counts = (f"{n:,}" if n else "" for n in (cost.parameters, cost.multiply_adds))
        output = format_shape(layer.output.shape)
        rows.append(
            (
                layer.node.name,
                layer.node.layer.caption(),
                output,
                *counts,
                format_bytes(cost.memory) if cost.memory else "",
                shapes,
            )
        )
    lines = [
        *_table(rows, "<<<>>><"),
        "",
        f"{plan.parameter_count:,} parameters, at step {step:,}.",
        f"{plan.cost.multiply_adds:,} multiply-adds for a sample, and about "
        f"{format_bytes(plan.cost.memory)} to train.",
        f"Data: {plan.data.credit}",
        *(f"{'Problem' if p.blocking else 'Note'}: {p.message}" for p in plan.problems),
    ]
    content = {
        "layers": [
            {"name": each.node.name, "kind": each.node.layer.kind, "shape": each.output.shape}
            for each in layers
        ],
        "parameters": [{"name": spec.name, "shape": spec.shape} for spec in plan.parameters],
        "parameter_count": plan.parameter_count,
        "multiply_adds": plan.cost.multiply_adds,
        "memory": plan.cost.memory,
        "problems": [{"message": p.message, "blocking": p.blocking} for p in plan.problems],
        "data": plan.document.data.kind,
        "step": step,
    }
    return Report(lines, content)


def _train(args: argparse.Namespace) -> Report:
    project = open_project(args.project)
    if args.save:
        check_savable(args.save)
    document, trainer = project.document, Trainer(project.document, project.state, args.device)
    if args.seed is not None:
        document = replace(document, training=replace(document.training, seed=args.seed))
        trainer.set_document(document)
    trainer.plan.finished()
    epochs = document.training.epochs if args.epochs is None else args.epochs
    seconds = _run_steps(trainer, trainer.steps_for(epochs) if args.steps is None else args.steps)
    scores = trainer.evaluate()
    if args.save:
        save_project(args.save, document, trainer.state())

    step, train_loss = trainer.position.step, trainer.train_loss()
    figures = {"train_loss": train_loss, "test_loss": scores.loss, "test_accuracy": scores.accuracy}
    shown = (f"{key.replace('_', ' ')} {x:.4g}" for key, x in figures.items() if x is not None)
    lines = [f"Step {step:,}: {', '.join(shown)} ({seconds:.1f} s)"]
    if args.save:
        lines.append(f"Saved {args.save}")
    finite = {key: None if x is None or not math.isfinite(x) else x for key, x in figures.items()}
    return Report(lines, {"step": step, **finite, "seconds": seconds})


def _run_steps(trainer: Trainer, steps: int) -> float:
    """Train behind a progress bar, which appears once the wait is noticeable. Returns seconds."""
    start = time.perf_counter()
    with tqdm(total=steps, desc="Training", unit="step", delay=0.5, leave=False) as bar:
        for _ in range(steps):
            trainer.step()
            if trainer.loss is not None:
                bar.set_postfix_str(f"loss {trainer.loss:#.4g}", refresh=False)
            bar.update()
    trainer.settle()
    trainer.raise_divergence()
    return time.perf_counter() - start


def _export(args: argparse.Namespace) -> Report:
    project, script = open_project(args.project), args.output / SCRIPT_FILE
    trainer = Trainer(project.document, project.state)
    trainer.plan.finished()
    present = None if args.force else occupant(args.output)
    # Beside this very script, weights and data are an earlier export's; elsewhere, anyone's.
    if present and (present != script or overwrites_script(args.output, trainer.plan)):
        raise UserError(
            f"{present} already exists and is not from this export. "
            "Choose another folder, or add --force to replace it."
        )
    export_project(args.output, trainer.plan, trainer.weights())
    step = trainer.position.step
    weights = f"the weights of step {step:,}" if step else "untrained weights"
    return Report(
        [f"Wrote {script}, with {weights} and the data beside it."],
        {"script": str(script), "step": step},
    )


_COMMANDS: dict[str, Callable[[argparse.Namespace], Report]] = {
    "examples": _examples,
    "summary": _summary,
    "train": _train,
    "export": _export,
}


def _table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Columns as wide as their contents. `alignments` has "<" or ">" for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, specs)).rstrip() for row in rows]


def _printable(text: str) -> str:
    """Names come from other people's files, and must not be able to steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
