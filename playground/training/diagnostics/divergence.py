"""Finding the layer in which a NaN or an infinity first appeared."""

from collections.abc import Iterable

from engine import Tensor
from playground.model.document import NodePath
from playground.training.tracing import Trace


def _all_finite(tensors: Iterable[Tensor | None]) -> bool:
    return all(tensor is None or bool(tensor.isfinite().all()) for tensor in tensors)


def locate_in_backward(trace: Trace) -> tuple[NodePath, str] | None:
    """Find the first node whose backward pass gives a gradient that is not finite, if any does."""
    gradients, plan = trace.gradients, trace.runtime.plan
    # The gradient of the data is not one that training uses.
    order = list(plan.nodes)
    first_trainable = order.index(next(iter(trace.runtime.trainable_layers)))
    computed: dict[NodePath, list[Tensor | None]] = {path: [] for path, _ in gradients.wires}
    for (path, _), gradient in gradients.wires.items():
        if order.index(path) > first_trainable:
            computed[path].append(gradient)
    for spec in plan.parameters:
        computed[spec.path].append(gradients.parameters.get(spec.key))
    for path in reversed(computed):
        if not plan.nodes[path].bodies and not _all_finite(computed[path]):
            return path, "in the backward pass"
    return None


def locate_in_forward(trace: Trace) -> tuple[NodePath, str]:
    """Find the first weights, or else the first output, behind a loss that is not finite."""
    for spec, slot in trace.runtime.slots.items():
        if not _all_finite([slot.parameter]):
            return spec.path, "in the weights"
    paths = (path for path, output in trace.outputs.items() if not _all_finite([output.float()]))
    return next(paths, trace.runtime.program.loss.path), "in the output"
