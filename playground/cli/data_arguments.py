"""The arguments that name data and say how to read it, which several commands share."""

import argparse
import re

from playground.data import BUILT_IN, opening, preparation
from playground.data.builtin import standard_sets
from playground.data.split_source import TABLE_TASKS
from playground.data.splitting import RANDOM, TIME

DATA_HELP = (
    "a table, a text, an .npz file, or a folder or zip file of images or texts; or one of "
    + ", ".join([*BUILT_IN, *standard_sets.STANDARD_SETS])
)


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 10**12:
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 to 10^12, not {text!r}")
    return int(text)


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a table, if it is not to be worked out")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252")
    group.add_argument("--separator", metavar="S", help="a character, tab or spaces")
    group.add_argument("--decimal", metavar="MARK", help="a point or a comma")
    group.add_argument(
        "--header", type=whole_number, metavar="N", help="the header's line, or 0 for none"
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook")


def add_choices(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to learn")
    for flag, what in (
        ("--target", "to predict"),
        ("--text", "of texts to learn from, in place of the others"),
        ("--ignore", "to leave out"),
        ("--group", "whose rows of one value stay together in the split"),
    ):
        help = f"a column {what}, by name or number; may be repeated"
        group.add_argument(flag, action="append", default=[], metavar="COLUMN", help=help)
    group.add_argument("--task", choices=TABLE_TASKS, help="default: whichever suits the target")
    for flag, help in (
        ("--window", "the steps that a forecast is made from; default: at least a season"),
        ("--horizon", "the steps ahead to forecast; default: 1"),
        ("--max-length", "the words of a text that are read; default: enough for 99%% of them"),
    ):
        group.add_argument(flag, type=whole_number, metavar="N", help=help)
    group.add_argument("--split", choices=(RANDOM, TIME), help="default: time, for dates in order")
    group.add_argument(
        "--missing",
        action="append",
        metavar="VALUE",
        help="a value that means missing, or none; in place of those found; may be repeated",
    )
    group.add_argument("--as", dest="form", choices=opening.FORMS, help="how to take a file")
    add_reading(parser)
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
