"""The commands' arguments."""

import argparse
import re
from importlib.metadata import version
from pathlib import Path

from playground.data import BUILT_IN, opening, preparation
from playground.data.builtin import standard_sets
from playground.data.split_source import TASKS
from playground.data.splitting import RANDOM, TIME
from playground.interop.export.options import ENGINE, TARGETS
from playground.project import SUFFIX
from playground.training.devices import CPU

_DATA = "a table, a text, an .npz file, or a folder or zip file of images; or one of " + ", ".join(
    [*BUILT_IN, *standard_sets.STANDARD_SETS]
)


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
    command("summary", "show a project's layers, shapes, parameters and problems")

    train = command(
        "train", "train without a window, and score the result on the test set", project=False
    )
    train.add_argument("project", nargs="?", metavar="PROJECT", help="default: a starter network")
    train.add_argument("--data", metavar="PATH", help=_DATA)
    length = train.add_mutually_exclusive_group()
    length.add_argument("--steps", type=_count, metavar="N", help="train N more batches")
    length.add_argument(
        "--epochs", type=_count, metavar="N", help="train N more epochs (default: the project's)"
    )
    train.add_argument("--seed", type=_count, metavar="S", help="replace the project's seed")
    train.add_argument("--lr", type=float, metavar="X", help="replace the project's learning rate")
    train.add_argument("--device", default=CPU, metavar="D", help="cpu (the default) or cuda")
    _add_fine_tuning(train)
    train.add_argument("--save", type=Path, metavar="FILE", help="save the trained project")
    train.add_argument(
        "--force", action="store_true", help="let --save replace a file other than PROJECT"
    )
    unused = train.add_mutually_exclusive_group()
    unused.add_argument(
        "--remove-unused-data",
        action="store_true",
        help="leave out ended runs on other data, and what 0.1.0 stored needlessly",
    )
    unused.add_argument("--keep-unused-data", action="store_true", help="keep those runs")

    _add_choices(train)

    data = command("data", "show how a file or a folder is read", project=False)
    data.add_argument("path", metavar="PATH", help=_DATA)
    _add_choices(data)

    predict = command("predict", "write predictions for new rows or images")
    predict.add_argument("path", type=Path, metavar="PATH", help="a table, an image or a folder")
    predict.add_argument(
        "-o", "--output", type=Path, metavar="FILE", required=True, help="a CSV file"
    )
    predict.add_argument(
        "--force", action="store_true", help="replace a file other than earlier predictions"
    )
    _add_reading(predict)

    sample = command("sample", "write new samples that a network generates")
    sample.add_argument(
        "-n", dest="count", type=_count, default=64, metavar="N", help="default: 64"
    )
    sample.add_argument(
        "-o", "--output", type=Path, metavar="FILE", required=True, help="a .png, .csv or .npz file"
    )
    sample.add_argument("--seed", type=_count, default=0, metavar="S", help="default: 0")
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
    parser.add_argument("--data", metavar="PATH", help=f"default: random samples; {_DATA}")
    parser.add_argument("--freeze", action="store_true", help="let only the head learn from --data")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PROJECT", required=True, help="the file to write"
    )
    parser.add_argument("--force", action="store_true", help="replace a file that exists")
    _add_choices(parser)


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


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) > 10**12:
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 to 10^12, not {text!r}")
    return int(text)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a table, if it is not to be worked out")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252")
    group.add_argument("--separator", metavar="S", help="a character, tab or spaces")
    group.add_argument("--decimal", metavar="MARK", help="a point or a comma")
    group.add_argument(
        "--header", type=_count, metavar="N", help="the header's line, or 0 for none"
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook")


def _add_choices(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to learn")
    for flag, what in (
        ("--target", "to predict"),
        ("--ignore", "to leave out"),
        ("--group", "whose rows of one value stay together in the split"),
    ):
        help = f"a column {what}, by name or number; may be repeated"
        group.add_argument(flag, action="append", default=[], metavar="COLUMN", help=help)
    group.add_argument("--task", choices=TASKS, help="default: whichever suits the target")
    group.add_argument("--split", choices=(RANDOM, TIME), help="default: time, for dates in order")
    group.add_argument(
        "--missing",
        action="append",
        metavar="VALUE",
        help="a value that means missing, or none; in place of those found; may be repeated",
    )
    group.add_argument("--as", dest="form", choices=opening.FORMS, help="how to take a file")
    _add_reading(parser)
    _add_preparing(parser)


def _add_preparing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("preparing images, if not as the network's present data")
    group.add_argument("--image-size", type=_image_size, metavar="N", help="or HEIGHTxWIDTH")
    group.add_argument("--channels", choices=tuple(preparation.CHANNELS.values()))
    names = {name.lower().replace(" ", "-"): name for name in preparation.PIXELS[:-1]}
    group.add_argument(
        "--pixels", type=lambda text: names.get(text.lower(), text), choices=names.values(),
        metavar="SCALE", help=", ".join(names),
    )  # fmt: skip
    for flag, what in (("--mean", "subtract"), ("--std", "divide by")):
        help = f"or {what} this, for pixels of 0 to 1: one number, or R,G,B"
        group.add_argument(flag, metavar="X", help=help)


def _image_size(text: str) -> tuple[int, int | None]:
    if (match := re.fullmatch(r"([0-9]{1,9})(?:[xX×]([0-9]{1,9}))?", text)) is None:
        raise argparse.ArgumentTypeError(f"expected a size such as 224 or 96x128, not {text!r}")
    return int(match[1]), int(match[2]) if match[2] else None
