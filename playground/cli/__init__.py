"""The `playground` command. It imports Qt only to open the window."""

import gc
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from engine import get_kernel_set
from playground.cli import data, export, importing, predict, projects, sample, sweep, train
from playground.cli.arguments import make_parser
from playground.cli.report import Report, print_notice
from playground.errors import EXIT_INTERRUPTED, EXIT_USER_ERROR, UserError, require_display
from playground.lessons.format import is_lesson, read_lesson
from playground.project import PartlyCorruptError, open_project
from playground.training.devices import CPU, as_memory_error, out_of_memory_message

_COMMANDS: dict[str, Callable[[Namespace], Report]] = {
    "examples": projects.list_examples,
    "lessons": projects.list_lessons,
    "summary": projects.summary,
    "train": train.train,
    "sweep": sweep.sweep,
    "data": data.show,
    "predict": predict.predict,
    "sample": sample.sample,
    "export": export.export,
    "import": importing.import_model,
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        _check_kernel_set()
        if not arguments:
            return _open_window(None)
        is_command = arguments[0] in (*_COMMANDS, "watch") or arguments[0].startswith("-")
        if len(arguments) == 1 and not is_command:
            return _open_window(arguments[0])
        if (args := make_parser().parse_args(arguments)).command != "watch":
            return _run(args)
        from playground.cli.watch import WatchCommand

        watch = WatchCommand(args)
    except UserError as error:
        print_notice(str(error))
        return EXIT_USER_ERROR
    except KeyboardInterrupt:
        print_notice("interrupted")
        return EXIT_INTERRUPTED
    return watch.run()  # From here on, errors and interrupts are the script's.


def _check_kernel_set() -> None:
    try:
        get_kernel_set()
    except RuntimeError as error:  # ENGINE_KERNELS names one that cannot be had.
        raise UserError(str(error)) from None


def _run(args: Namespace) -> int:
    try:
        with as_memory_error():
            report = _COMMANDS[args.command](args)
    except MemoryError:
        raise UserError(out_of_memory_message(getattr(args, "device", CPU))) from None
    report.show(args.json)
    return report.status


def _open_window(project: str | None) -> int:
    # Both checks come first, because a terminal is the better place for their messages.
    if project and is_lesson(project):
        read_lesson(Path(project))
    elif project is not None:
        with suppress(PartlyCorruptError):
            open_project(project)
    require_display()
    with _gc_frozen():
        from playground.ui.shell import application

        window = application.open_window(project)
    return application.run(window)


@contextmanager
def _gc_frozen() -> Iterator[None]:
    """Pause the garbage collector, and exempt what is made meanwhile: it lasts until exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
