"""The commands that choose what is looked at, and how fast it goes by."""

from functools import partial

from PySide6.QtWidgets import QMenu

from playground.ui.menus import add
from playground.ui.plots.steps import StepAxis
from playground.ui.stage import Stage


def fill_menus(view_menu: QMenu, run_menu: QMenu, stage: Stage, axis: StepAxis) -> None:
    pages = view_menu.addMenu("&Page")
    for number, (title, page) in enumerate(stage.pages.items(), 1):
        add(pages, title, partial(stage.turn_to, page), f"Alt+{number}")
    gradients = add(view_menu, "Show G&radients", stage.gradients.toggle, "F4")
    gradients.setCheckable(True)
    stage.gradients.toggled.connect(gradients.setChecked)
    add(view_menu, "Ne&xt Sample", stage.sample.stepUp, "Ctrl+.")
    add(view_menu, "Pre&vious Sample", stage.sample.stepDown, "Ctrl+,")
    plots = view_menu.addMenu("P&lots")
    add(plots, "Zoom In on Steps", partial(axis.zoom, 2))
    add(plots, "Zoom Out from Steps", partial(axis.zoom, 0.5))
    add(plots, "Earlier Steps", partial(axis.pan, -0.5))
    add(plots, "Later Steps", partial(axis.pan, 0.5))
    add(plots, "Whole Run", axis.show_all)
    view_menu.addSeparator()
    run_menu.addSeparator()
    add(run_menu, "S&lower", partial(stage.change_speed, 1), "Ctrl+[")
    add(run_menu, "F&aster", partial(stage.change_speed, -1), "Ctrl+]")
