"""Whether a network can be trained on this machine, decided before anything is allocated."""

from collections.abc import Sequence
from functools import cache

import psutil

from playground.errors import UserError
from playground.model.planning.plan import SAVING_COPIES, MemoryEstimate, Plan, Problem

MAX_PARAMETERS = 200_000_000
"""The most parameters that a project file has room for, with their training state."""

MAX_STATE_BYTES = 6 * 2**30
"""The limit on the state of all runs together. It leaves room in a project file for their data."""

_USABLE_FRACTION = 0.8


@cache
def machine_memory() -> int:
    """The machine's physical memory, in bytes."""
    return int(psutil.virtual_memory().total)


def format_bytes(count: int) -> str:
    """Format a size in decimal units, as in "512 B", "6.7 GB" or "256 MB"."""
    power = min(4, (len(str(count)) - 1) // 3)
    size, unit = count / 1000**power, ("B", "kB", "MB", "GB", "TB")[power]
    return f"{size:,.1f} {unit}" if power and size < 100 else f"{size:,.0f} {unit}"


def require_room_for_run(plan: Plan, others: Sequence[Plan]) -> None:
    """Refuse another run if the project could then no longer be held in memory and saved."""
    existing = sum(other.memory.parameters for other in others)
    size = existing + plan.memory.parameters
    peak = plan.memory.while_saving + existing * (1 + SAVING_COPIES)
    if size > MAX_STATE_BYTES:
        why = f"would take {format_bytes(size)}, and a file holds {format_bytes(MAX_STATE_BYTES)}"
    elif others and peak > _USABLE_FRACTION * machine_memory():
        have = format_bytes(machine_memory())
        why = f"would take about {format_bytes(round(peak))} to save, and this machine has {have}"
    else:
        return
    raise UserError(f"With another run, the project {why}. Delete one in Runs.")


def describe_memory(memory: MemoryEstimate) -> str:
    """Explain a memory estimate and its parts, in one sentence."""
    parts = {
        "parameters and their training state": memory.parameters,
        "activations and workspace": memory.activations,
        "checkpoints": memory.checkpoints,
        "data": memory.data,
        "Python and its libraries": memory.runtime,
    }
    listed = ", ".join(f"{format_bytes(size)} for {part}" for part, size in parts.items() if size)
    return f"Memory is the estimated peak of the whole train command, on the CPU: {listed}."


def check_limits(plan: Plan) -> Problem | None:
    """Find a reason why a finished plan cannot train: nothing to learn, or too large a size."""
    if not plan.parameters:
        return Problem((), "No layer has weights to learn. Add a Linear or Conv2d layer.")
    if all(spec.frozen for spec in plan.parameters):
        return Problem((), "Every layer is frozen, so nothing can learn. Unfreeze one.")
    nodes = plan.top_level_nodes
    if plan.cost.parameters > MAX_PARAMETERS:
        largest = max(nodes, key=lambda node: node.cost.parameters)
        return Problem(
            largest.path,
            f"The network has {plan.cost.parameters:,} parameters; the limit is "
            f"{MAX_PARAMETERS:,}. Make {largest.node.name} smaller, or pool before it.",
        )
    memory = plan.memory
    if max(memory.total, memory.while_saving) <= _USABLE_FRACTION * machine_memory():
        return None
    largest = max(nodes, key=lambda node: node.cost.memory)
    path, advice = largest.path, f"Make {largest.node.name} smaller"
    if memory.data > memory.parameters + memory.activations:
        path, advice = (), "Use less data"
    elif memory.activations > memory.parameters:
        advice += ", or lower the batch size"
    activity, size = "Training", memory.total
    if size <= _USABLE_FRACTION * machine_memory():
        activity, size = "Saving the run", memory.while_saving
    return Problem(
        path,
        f"{activity} would take about {format_bytes(size)}, and this machine has "
        f"{format_bytes(machine_memory())}. {advice}.",
    )
