"""Whether a network can be trained on this machine, decided before anything is allocated."""

from functools import cache

import psutil

from playground.model.memory import Memory
from playground.model.plan import Plan, Problem

MAX_PARAMETERS = 200_000_000
"""With all that training keeps for each, this is what a project file has room for."""

_USABLE_SHARE = 0.8


@cache
def machine_memory() -> int:
    return int(psutil.virtual_memory().total)


def format_bytes(count: int) -> str:
    power = min(4, max(0, (len(str(count)) - 1) // 3))
    return f"{count / 1000**power:,.{int(power > 0 and count < 100 * 1000**power)}f} " + (
        "B", "kB", "MB", "GB", "TB"
    )[power]  # fmt: skip


def describe_memory(memory: Memory) -> str:
    """What the estimate stands for, and its parts."""
    parts = {
        "parameters and their training state": memory.parameters,
        "activations and workspace": memory.activations,
        "checkpoints": memory.checkpoints,
        "data": memory.data,
        "Python and its libraries": memory.runtime,
    }
    listed = ", ".join(f"{format_bytes(size)} for {what}" for what, size in parts.items() if size)
    return f"Memory is the estimated peak of the whole train command, on the CPU: {listed}."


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
    memory = plan.memory
    if max(memory.total, memory.saving) <= _USABLE_SHARE * machine_memory():
        return None
    largest = max(steps, key=lambda step: step.cost.memory)
    path, cure = largest.path, f"Make {largest.node.name} smaller"
    if memory.data > memory.parameters + memory.activations:
        path, cure = (), "Use less data"
    elif memory.activations > memory.parameters:
        cure += ", or lower the batch size"
    doing, size = "Training", memory.total
    if size <= _USABLE_SHARE * machine_memory():
        doing, size = "Saving the run", memory.saving
    return Problem(
        path,
        f"{doing} would take about {format_bytes(size)}, and this machine has "
        f"{format_bytes(machine_memory())}. {cure}.",
    )
