"""Whether a network can be trained on this machine, decided before anything is allocated."""

from functools import cache

import psutil

from playground.model.document import Document
from playground.model.layers import Layer, Learned
from playground.model.plan import Plan, Problem

MAX_PARAMETERS = 200_000_000
"""With all that training keeps for each, this is what a project file has room for."""

_USABLE_SHARE = 0.8


@cache
def machine_memory() -> int:
    return int(psutil.virtual_memory().total)


def memory(document: Document, layer: Layer, parameters: int, values: int) -> int:
    """The bytes that a layer takes in training, where it keeps so many values for a batch.

    A weight comes with its gradient, its last update and the optimizer's state, and a value with
    its gradient.
    """
    frozen = isinstance(layer, Learned) and layer.frozen
    return 4 * (parameters * (1 if frozen else 3 + len(document.optimizer.buffers)) + 2 * values)


def format_bytes(count: int) -> str:
    power = min(4, max(0, (len(str(count)) - 1) // 3))
    return f"{count / 1000**power:,.{int(power > 0 and count < 100 * 1000**power)}f} " + (
        "B", "kB", "MB", "GB", "TB"
    )[power]  # fmt: skip


def problem(plan: Plan) -> Problem | None:
    """For a plan that has no other."""
    if not plan.parameters:
        return Problem((), "No layer has weights to learn. Add a Linear or Conv2d layer.")
    if all(spec.frozen for spec in plan.parameters):
        return Problem((), "Every layer is frozen, so nothing can learn. Unfreeze one.")
    steps = plan.finished().network.steps
    if plan.cost.parameters > MAX_PARAMETERS:
        largest = max(steps, key=lambda step: step.cost.parameters)
        return Problem(
            largest.path,
            f"The network has {plan.cost.parameters:,} parameters; the limit is "
            f"{MAX_PARAMETERS:,}. Make {largest.node.name} smaller, or pool before it.",
        )
    if plan.cost.memory > _USABLE_SHARE * machine_memory():
        largest = max(steps, key=lambda step: step.cost.memory)
        return Problem(
            largest.path,
            f"Training would take about {format_bytes(plan.cost.memory)}, and this machine has "
            f"{format_bytes(machine_memory())}. Make {largest.node.name} smaller, or lower the "
            "batch size.",
        )
    return None
