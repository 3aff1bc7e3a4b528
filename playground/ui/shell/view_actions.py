"""The commands that choose the page, the sample, the plotted steps and the training speed."""

from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from playground.ui.plots.steps import StepAxis
from playground.ui.shell.central_widget import CentralWidget
from playground.ui.shell.docks import DockManager
from playground.ui.widgets.menus import add_action


def fill_view_menu(view_menu: QMenu, central: CentralWidget, axis: StepAxis) -> None:
    pages = view_menu.addMenu("&Page")
    for number, (title, page) in enumerate(central.pages.items(), 1):
        action = add_action(pages, title, partial(central.show_page, page), f"Alt+{number}")
        if title == "Sweep":
            central.sweep_changed.connect(action.setEnabled)
            action.setEnabled(False)
    gradients = add_action(view_menu, "Show G&radients", central.gradients.toggle, "F4")
    gradients.setCheckable(True)
    central.gradients.toggled.connect(gradients.setChecked)
    add_action(view_menu, "Ne&xt Sample", central.sample.stepUp, "Ctrl+.")
    add_action(view_menu, "Pre&vious Sample", central.sample.stepDown, "Ctrl+,")
    plots = view_menu.addMenu("P&lots")
    add_action(plots, "Zoom In on Steps", partial(axis.zoom, 2))
    add_action(plots, "Zoom Out from Steps", partial(axis.zoom, 0.5))
    add_action(plots, "Earlier Steps", partial(axis.pan, -0.5))
    add_action(plots, "Later Steps", partial(axis.pan, 0.5))
    add_action(plots, "Whole Run", axis.show_all)
    view_menu.addSeparator()


def add_speeds(run_menu: QMenu, central: CentralWidget) -> None:
    run_menu.addSeparator()
    add_action(run_menu, "S&lower", partial(central.change_speed, 1), "Ctrl+[")
    add_action(run_menu, "F&aster", partial(central.change_speed, -1), "Ctrl+]")


def add_palette(menu: QMenu, central: CentralWidget, palette: QWidget, docks: DockManager) -> None:
    """The palette is no dock, but is shown, hidden and set aside like one."""

    def toggle() -> None:
        (palette.hide if palette.isVisible() else central.show_palette)()

    action = add_action(menu, "Palette", toggle, "Ctrl+1")
    action.setCheckable(True)
    menu.aboutToShow.connect(lambda: action.setChecked(palette.isVisible()))
    docks.set_aside_changed.connect(palette.setHidden)
