"""The commands' arguments."""

import argparse
from importlib.metadata import version
from pathlib import Path

from playground.cli.data_arguments import DATA_HELP, add_choices, add_reading, whole_number
from playground.interop.export.options import ENGINE, TARGETS
from playground.project import SUFFIX
from playground.training.devices import CPU


def make_parser() -> argparse.ArgumentParser:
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
    lessons = command("lessons", "list the lessons, or check one of your own", project=False)
    lessons.add_argument("file", nargs="?", type=Path, help="a .lesson file to check")
    summary = command("summary", "show a project's layers, shapes, parameters and problems")
    summary.add_argument(
        "--settings", action="store_true", help="list the names that --set and --vary take instead"
    )
    help = "train without a window, and score the result on the test set"
    _add_train(command("train", help, project=False))
    help = "train with each of several settings and seeds, and compare them"
    _add_sweep(command("sweep", help, project=False))

    data = command("data", "show how a file or a folder is read", project=False)
    data.add_argument("path", metavar="PATH", help=DATA_HELP)
    add_choices(data)

    predict = command("predict", "write predictions for new rows or images")
    predict.add_argument("path", type=Path, metavar="PATH", help="a table, an image or a folder")
    predict.add_argument(
        "-o", "--output", type=Path, metavar="FILE", required=True, help="a CSV file"
    )
    predict.add_argument(
        "--force", action="store_true", help="replace a file other than earlier predictions"
    )
    add_reading(predict)

    sample = command("sample", "write new samples that a network generates")
    sample.add_argument(
        "-n", dest="count", type=whole_number, default=64, metavar="N", help="default: 64"
    )
    sample.add_argument(
        "-o", "--output", type=Path, metavar="FILE", required=True, help="a .png, .csv or .npz file"
    )
    sample.add_argument("--seed", type=whole_number, default=0, metavar="S", help="default: 0")
    sample.add_argument("--force", action="store_true", help="replace a file that exists")

    export = command("export", "write a training script with its weights and data, or a model file")
    export.add_argument("-o", "--output", type=Path, metavar="DIR", required=True, help="a folder")
    export.add_argument("--to", choices=TARGETS, default=ENGINE, help="default: %(default)s")
    for flag, help in (
        ("--verify", "run the files in a fresh process, and compare them with the app"),
        ("--notebook", "also write the script as a notebook"),
        ("--distributed", "let the PyTorch script train in several processes, under torchrun"),
    ):
        export.add_argument(flag, action="store_true", help=help)
    export.add_argument("--force", action="store_true", help="replace files that have been edited")
    _add_import(command("import", "make a project of a PyTorch or ONNX model", project=False))
    _add_watch(command("watch", "run a training script, and watch it train", project=False))
    return parser


def _add_start(parser: argparse.ArgumentParser) -> None:
    """Add what `train` and `sweep` share: the project, and what to change in it."""
    parser.add_argument("project", nargs="?", metavar="PROJECT", help="default: a starter network")
    parser.add_argument("--data", metavar="PATH", help=DATA_HELP)
    parser.add_argument(
        "--set", action="append", default=[], type=_assignment, metavar="NAME=VALUE",
        help="change a setting, such as optimizer.lr=0.01 or fc1.out_features=64; may be repeated",
    )  # fmt: skip
    parser.add_argument("--seed", type=whole_number, metavar="S", help="replace the project's seed")
    parser.add_argument("--device", default=CPU, metavar="D", help="cpu (the default) or cuda")
    _add_fine_tuning(parser)
    add_choices(parser)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise argparse.ArgumentTypeError(f"expected a name, = and a value, not {text!r}")
    return name.strip(), value


def _add_train(train: argparse.ArgumentParser) -> None:
    _add_start(train)
    length = train.add_mutually_exclusive_group()
    length.add_argument("--steps", type=whole_number, metavar="N", help="train N more batches")
    help = "train N more epochs (default: the project's)"
    length.add_argument("--epochs", type=whole_number, metavar="N", help=help)
    train.add_argument("--lr", type=float, metavar="X", help="replace the project's learning rate")
    train.add_argument("--history", type=Path, metavar="FILE", help="write the curves as CSV")
    train.add_argument("--save", type=Path, metavar="FILE", help="save the trained project")
    train.add_argument(
        "--force", action="store_true", help="let --save or --history replace another file"
    )
    unused = train.add_mutually_exclusive_group()
    unused.add_argument(
        "--remove-unused-data",
        action="store_true",
        help="leave out ended runs on other data, and what 0.1.0 stored needlessly",
    )
    unused.add_argument("--keep-unused-data", action="store_true", help="keep those runs")


def _add_sweep(sweep: argparse.ArgumentParser) -> None:
    sweep.add_argument(
        "--vary", action="append", default=[], type=_assignment, metavar="NAME=A,B,C",
        help="the values to try, or for --random a range such as 0.001..0.1; may be repeated",
    )  # fmt: skip
    for flag, default, help in (
        ("--seeds", 1, "train each choice with N seeds, from the project's on (default: 1)"),
        ("--random", None, "try N combinations at random (default: all)"),
        ("--steps", None, "train each trial on N batches (default: the project's epochs)"),
        ("--jobs", None, "train N trials at once (default: one for each core, or Dask worker)"),
    ):
        sweep.add_argument(flag, type=whole_number, default=default, metavar="N", help=help)
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    sweep.add_argument(
        "--save", type=Path, metavar="FILE", help="save a project with the results and the best run"
    )
    sweep.add_argument("--force", action="store_true", help="let --save replace a file or a sweep")
    _add_start(sweep)


def _add_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="FILE.py:NAME or package.module:NAME, which is run; or an .onnx file",
    )
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="SHAPE",
        help="one sample's, such as 3x32x32, or 64:int64 for ids; repeat it for several inputs",
    )
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="a .safetensors, .pt or .pth file"
    )
    parser.add_argument("--data", metavar="PATH", help=f"default: random samples; {DATA_HELP}")
    parser.add_argument("--freeze", action="store_true", help="let only the head learn from --data")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PROJECT", required=True, help="the file to write"
    )
    parser.add_argument("--force", action="store_true", help="replace a file that exists")
    add_choices(parser)


def _add_watch(watch: argparse.ArgumentParser) -> None:
    watch.usage, watch.allow_abbrev = "%(prog)s [options] SCRIPT [ARGUMENTS]", False
    watch.add_argument("--no-window", action="store_true", help="only report, at the end")
    watch.add_argument(
        "--save", type=Path, metavar="PROJECT", help="capture the model at the end, and save it"
    )
    watch.add_argument("--force", action="store_true", help="let --save replace a file")
    watch.add_argument(
        "--engine", action="store_true", help="run on the engine even if PyTorch is installed"
    )
    watch.add_argument(
        "script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a .py file, and its arguments"
    )


def _add_fine_tuning(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("fine-tuning")
    group.add_argument(
        "--weights", type=Path, metavar="FILE", help="start from a .safetensors, .pt or .pth file"
    )
    for flag, help in (
        ("--partial", "take only what fits from --weights, and list the rest"),
        ("--freeze", "train only the head, and any layers that have no pretrained weights"),
        ("--from-scratch", "start a new run without the pretrained weights, to compare"),
    ):
        group.add_argument(flag, action="store_true", help=help)
