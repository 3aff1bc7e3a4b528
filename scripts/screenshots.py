"""Take a picture of every example as it opens and after some training, to be judged by eye.

    xvfb-run -s "-screen 0 1920x1080x24" python scripts/screenshots.py FOLDER [EXAMPLE ...]

Each is taken at a laptop's size and a projector's, in both themes.
"""

import sys
from itertools import product
from pathlib import Path

from PySide6.QtTest import QTest
from waiting import wait_until

from playground.project import examples
from playground.ui.shell.application import create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import DARK, LIGHT, Theme

SIZES = (1366, 768), (1920, 1080)
TRAINING_MS, PAINTING_MS = 2000, 300


def settle(window: MainWindow) -> None:
    run = window.run
    wait_until(lambda: run.is_settled and not run.snapshot.task, "fill its views")
    QTest.qWait(PAINTING_MS)


def photograph(window: MainWindow, name: str, stem: Path) -> None:
    window.files.load(name)
    settle(window)
    window.grab().save(f"{stem}-opened.png")
    window.run.toggle()
    QTest.qWait(TRAINING_MS)
    if window.run.is_running:
        window.run.toggle()
    settle(window)
    window.grab().save(f"{stem}-trained.png")


def main(folder: Path, names: list[str]) -> None:
    create_application()
    folder.mkdir(parents=True, exist_ok=True)
    window = MainWindow(Theme())
    window.show()
    for size, scheme in product(SIZES, (DARK, LIGHT)):
        window.theme.set_scheme(scheme)
        window.resize(*size)
        for name in names or examples.names():
            photograph(window, name, folder / f"{name}-{size[0]}-{scheme.name}")
    window.shut_down()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
