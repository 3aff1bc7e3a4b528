"""Train, edit, rewind, save and switch examples at random. Exits with 1 if anything leaks."""

import argparse
import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil

from benchmarks.driving import pause, print_row, wait_until
from playground.model.editing.selection import Selection
from playground.project import examples
from playground.ui.shell.application import create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import Theme

GROWTH = 1.1


class Soak:
    """Does random things to a window, as a user would over a long sitting."""

    def __init__(self, window: MainWindow, folder: Path, seed: int) -> None:
        self._window, self._run, self._editor = window, window.run, window.editor
        self._file, self._random = folder / "soak.playground", random.Random(seed)
        self.actions = 0

    def warm_up(self, example: str) -> None:
        """Do everything once, since a first use loads libraries: SciPy for the landscape, say."""
        self.visit(example)
        for page in self._window.central.pages.values():
            self._window.central.show_page(page)
            pause(0.2)
            wait_until(lambda: self._run.is_settled and not self._run.snapshot.task, "fill a page")
        pause(0.2)
        self.actions = 0

    def visit(self, example: str) -> None:
        self._window.files.load(example)
        self._window.central.speed.select(None)
        others = [
            self.train,
            self.edit,
            self.rewind,
            self.step_nodes,
            self.browse,
            self.browse,
            self.save,
        ]
        for action in (self.train, *self._random.sample(others, len(others))):
            wait_until(lambda: self._run.is_up_to_date and self._run.snapshot.results, "catch up")
            action()
            self.actions += 1
            pause(0.2)

    def train(self) -> None:
        step = self._run.snapshot.step
        self._run.toggle()
        wait_until(lambda: self._run.snapshot.step > step, "train")
        pause(self._random.uniform(0.1, 1))
        self._run.toggle()

    def edit(self) -> None:
        document = self._editor.document
        training = replace(document.training, batch_size=self._random.randint(8, 48))
        self._editor.commit(replace(document, training=training))

    def rewind(self) -> None:
        # `randint` would draw as often as its bound asks, so later actions would depend on speed.
        self._run.skip(-1 - int(self._random.random() * self._run.snapshot.step))

    def step_nodes(self) -> None:
        for _ in range(self._random.randint(1, 8)):
            self._run.step_node(forward=True)

    def browse(self) -> None:
        stage, node = self._window.central, self._random.choice(self._editor.graph.nodes)
        self._editor.select(Selection(frozenset({node.id})))
        stage.show_page(self._random.choice(list(stage.pages.values())))

    def save(self) -> None:
        files = self._window.files
        self._file.unlink(missing_ok=True)
        files.path = self._file
        files.save()
        wait_until(lambda: not files.is_writing and self._file.exists(), "save")

    def megabytes(self) -> list[float]:
        both = psutil.Process(), psutil.Process(self._window.worker.pid)
        return [each.memory_info().rss / 1e6 for each in both]


def is_flat(sizes: list[list[float]]) -> bool:
    """Whether memory has stopped growing. The first third warms caches, so is left out."""
    third, passes = len(sizes) // 3, []
    for index, name in enumerate(("window", "training process")):
        thirds = [median(x[index] for x in sizes[n * third :][:third]) for n in range(3)]
        figure, passed = ", ".join(f"{x:.0f}" for x in thirds), thirds[2] <= GROWTH * thirds[1]
        passes.append(print_row(f"{name}, MB in each third", figure, f"≤ {GROWTH}×", passed))
    return all(passes)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("examples", nargs="*", default=examples.names())
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options, _ = parser.parse_args(), create_application()
    window = MainWindow(Theme())
    sys.excepthook = window.error_reporter.excepthook
    window.resize(1600, 1000)
    window.show()
    sizes: list[list[float]] = []
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(window, Path(folder), options.seed)
        try:
            soak.warm_up(options.examples[0])
            end = time.monotonic() + 60 * options.minutes
            while time.monotonic() < end or len(sizes) < 3:
                soak.visit(options.examples[len(sizes) % len(options.examples)])
                sizes.append(soak.megabytes())
        finally:
            window.shut_down()
    left, errors = (
        len(psutil.Process().children(recursive=True)),
        len(window.error_reporter.tracebacks),
    )
    passes = [
        print_row("examples opened, actions", f"{len(sizes)}, {soak.actions}"),
        is_flat(sizes),
        print_row("unexpected errors", str(errors), "0", not errors),
        print_row("processes left", str(left), "0", not left),
    ]
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
