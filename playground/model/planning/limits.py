"""Whether a network can be trained on this machine, decided before anything is allocated."""

from collections.abc import Sequence
from functools import cache

import psutil

from playground.errors import UserError
from playground.model.planning.memory import SAVING_COPIES, MemoryEstimate
from playground.model.planning.plan import Plan, Problem

MAX_PARAMETERS = 200_000_000
"""With all that training keeps for each, this is what a project file has room for."""

MAX_STATE_BYTES = 6 * 2**30
"""Of all runs together. It leaves room in a project file for their data."""

_USABLE_FRACTION = 0.8


@cache
def machine_memory() -> int:
    return int(psutil.virtual_memory().total)


def format_bytes(count: int) -> str:
    power = min(4, max(0, (len(str(count)) - 1) // 3))
    return f"{count / 1000**power:,.{int(power > 0 and count < 100 * 1000**power)}f} " + (
        "B", "kB", "MB", "GB", "TB"
    )[power]  # fmt: skip


def require_room_for_run(plan: Plan, others: Sequence[Plan]) -> None:
    """Refuse another run if the project could then no longer be held in memory and saved."""
    held = sum(each.memory.parameters for each in others)
    size, peak = (
        held + plan.memory.parameters,
        plan.memory.while_saving + held * (1 + SAVING_COPIES),
    )
    if size > MAX_STATE_BYTES:
        why = f"would take {format_bytes(size)}, and a file holds {format_bytes(MAX_STATE_BYTES)}"
    elif others and peak > _USABLE_FRACTION * machine_memory():
        have = format_bytes(machine_memory())
        why = f"would take about {format_bytes(round(peak))} to save, and this machine has {have}"
    else:
        return
    raise UserError(f"With another run, the project {why}. Delete one in Runs.")


def describe_memory(memory: MemoryEstimate) -> str:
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


def check_limits(plan: Plan) -> Problem | None:
    """For a plan that has no other."""
    if not plan.parameters:
        return Problem((), "No layer has weights to learn. Add a Linear or Conv2d layer.")
    if all(spec.frozen for spec in plan.parameters):
        return Problem((), "Every layer is frozen, so nothing can learn. Unfreeze one.")
    steps = plan.require_program().network.nodes
    if plan.cost.parameters > MAX_PARAMETERS:
        largest = max(steps, key=lambda step: step.cost.parameters)
        return Problem(
            largest.path,
            f"The network has {plan.cost.parameters:,} parameters; the limit is "
            f"{MAX_PARAMETERS:,}. Make {largest.node.name} smaller, or pool before it.",
        )
    memory = plan.memory
    if max(memory.total, memory.while_saving) <= _USABLE_FRACTION * machine_memory():
        return None
    largest = max(steps, key=lambda step: step.cost.memory)
    path, cure = largest.path, f"Make {largest.node.name} smaller"
    if memory.data > memory.parameters + memory.activations:
        path, cure = (), "Use less data"
    elif memory.activations > memory.parameters:
        cure += ", or lower the batch size"
    doing, size = "Training", memory.total
    if size <= _USABLE_FRACTION * machine_memory():
        doing, size = "Saving the run", memory.while_saving
    return Problem(
        path,
        f"{doing} would take about {format_bytes(size)}, and this machine has "
        f"{format_bytes(machine_memory())}. {cure}.",
    )
