"""The commands that choose what is looked at, and how fast it goes by."""

from functools import partial

from PySide6.QtWidgets import QMenu

from playground.ui.plots.steps import StepAxis
from playground.ui.shell.central_widget import CentralWidget
from playground.ui.widgets.menus import add_action


def fill_menus(view_menu: QMenu, run_menu: QMenu, stage: CentralWidget, axis: StepAxis) -> None:
    pages = view_menu.addMenu("&Page")
    for number, (title, page) in enumerate(stage.pages.items(), 1):
        add_action(pages, title, partial(stage.show_page, page), f"Alt+{number}")
    gradients = add_action(view_menu, "Show G&radients", stage.gradients.toggle, "F4")
    gradients.setCheckable(True)
    stage.gradients.toggled.connect(gradients.setChecked)
    add_action(view_menu, "Ne&xt Sample", stage.sample.stepUp, "Ctrl+.")
    add_action(view_menu, "Pre&vious Sample", stage.sample.stepDown, "Ctrl+,")
    plots = view_menu.addMenu("P&lots")
    add_action(plots, "Zoom In on Steps", partial(axis.zoom, 2))
    add_action(plots, "Zoom Out from Steps", partial(axis.zoom, 0.5))
    add_action(plots, "Earlier Steps", partial(axis.pan, -0.5))
    add_action(plots, "Later Steps", partial(axis.pan, 0.5))
    add_action(plots, "Whole Run", axis.show_all)
    view_menu.addSeparator()
    run_menu.addSeparator()
    add_action(run_menu, "S&lower", partial(stage.change_speed, 1), "Ctrl+[")
    add_action(run_menu, "F&aster", partial(stage.change_speed, -1), "Ctrl+]")
