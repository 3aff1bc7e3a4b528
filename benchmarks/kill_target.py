"""The window that `benchmarks.kills` kills. It recovers, then trains, edits and saves for ever.

Edits are counted in the project's number of epochs. Each line printed is the time, what has
happened, that count and the step.
"""

import random
import sys
import time
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QMessageBox

from benchmarks.driving import pause, wait_until
from playground.ui.shell.application import create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import Theme


def click(window: MainWindow, label: str) -> bool:
    """Click a message box's button, if one with this label is showing."""
    for box in window.findChildren(QMessageBox):
        for button in box.buttons():
            if box.isVisible() and button.text() == label:
                button.click()
                return True
    return False


def main(folder: Path, save_chance: float) -> None:
    create_application()
    window, file = MainWindow(Theme(), autosaves=folder / "recovery"), folder / "work.playground"
    run, editor, files = window.run, window.editor, window.files

    def report(event: str) -> None:
        print(time.time(), event, editor.document.training.epochs, run.snapshot.step, flush=True)

    window.show()
    window.recovery.offer()
    if not click(window, "Recover"):
        files.load(str(file))
    wait_until(lambda: not run.is_opening and run.is_up_to_date and run.snapshot.results, "recover")
    report("recovered")
    files.path = file
    run.toggle()
    while True:
        training = editor.document.training
        editor.commit(
            replace(editor.document, training=replace(training, epochs=training.epochs + 1))
        )
        report("edited")
        if random.random() < save_chance and not files.is_writing:
            report("saving")
            files.save()
            click(window, "Overwrite")  # A save that was killed may have changed the file.
            wait_until(lambda: not files.is_writing, "save")
            report("saved")
        pause(0.25)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
