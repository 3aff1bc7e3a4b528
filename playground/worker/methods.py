"""How the worker and the window treat each of `Project`'s methods that is not plain and quick."""

from collections.abc import Callable
from typing import Any

from playground.api.project import Project

Method = Callable[..., Any]

TASKS: dict[Method, str] = {
    Project.seek: "Rewinding",
    Project.step_node: "Stepping",
    Project.explain: "Explaining",
    Project.chain_rule: "Explaining",
    Project.make_handout: "Working the step out",
    Project.check_gradient: "Checking",
    Project.export: "Exporting",
    Project.predict: "Predicting",
    Project.sample: "Sampling",
    Project.open_trial: "Training the trial again",
}
"""The methods that run as the foreground task, each with its title in the status bar."""

EXPERIMENTS: dict[Method, str] = {
    Project.try_fixes: "Trying fixes",
    Project.test_learning_rates: "Testing learning rates",
    Project.start_sweep: "Sweeping",
    Project.resume_sweep: "Sweeping",
}
"""The methods that reply at once, and go on in the background while training is paused."""

INSPECTIONS: set[Method] = {
    Project.seek, Project.step_node, Project.explain, Project.chain_rule, Project.check_gradient,
}  # fmt: skip
PAUSES: set[Method] = {
    Project.reset, Project.run_phase, Project.seek, Project.step_node, Project.switch_run,
    Project.delete_run, Project.adopt_trial, Project.open_trial, *EXPERIMENTS,
}  # fmt: skip
"""The methods that pause training."""

KEEPS_FRAMES: set[Method] = {*INSPECTIONS, *EXPERIMENTS}
"""The methods after which a frame that is already on its way is still worth showing."""
