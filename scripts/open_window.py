"""Open the window on a project, train a little, and exit. `check_wheel.py` runs this."""

import sys

from waiting import wait_until

from playground.project import open_project
from playground.ui.shell.application import create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import Theme


def main(project: str) -> None:
    saved = open_project(project).state.position.step
    application = create_application()
    assert not application.windowIcon().pixmap(32).isNull(), "the icon cannot be drawn"
    window = MainWindow(Theme())
    window.files.load(project)
    window.show()
    wait_until(lambda: window.run.snapshot.step == saved, "open the project")
    window.run.toggle()
    wait_until(lambda: window.run.snapshot.step > saved, "train")
    window.shut_down()


if __name__ == "__main__":
    main(sys.argv[1])
