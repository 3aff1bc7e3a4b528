"""Finding the layer in which a NaN or an infinity first appeared."""

from collections.abc import Iterable, Sequence

from engine import Tensor
from playground.layers import SourceLayer
from playground.model.document import NodePath
from playground.training.tracing import Trace


def _all_finite(tensors: Iterable[Tensor | None]) -> bool:
    return all(tensor is None or bool(tensor.isfinite().all()) for tensor in tensors)


def locate_in_backward(trace: Trace) -> tuple[NodePath, str] | None:
    """Find the first node whose backward pass gives a gradient that is not finite, if any does."""
    gradients, plan = trace.gradients, trace.runtime.plan
    nodes = [node for node in trace.graph.walk() if not node.bodies]
    # The gradient of the data is not one that training uses.
    first_trainable = next((i for i, node in enumerate(nodes) if node.parameter_shapes), 0)
    for index, node in reversed(list(enumerate(nodes))):
        ports = range(len(node.ports) if index > first_trainable else 0)
        computed = [gradients.wires.get((node.path, port)) for port in ports]
        if node.parameter_shapes:
            computed += [gradients.parameters.get(spec.key) for spec in plan.parameters_of(node)]
        if not _all_finite(computed):
            return node.path, "in the backward pass"
    return None


def locate_in_forward(traces: Sequence[Trace]) -> tuple[NodePath, str]:
    """Find the first weights, or else the first output, behind a loss that is not finite."""
    for spec, slot in traces[0].runtime.slots.items():
        if not _all_finite([slot.parameter]):
            return spec.path, "in the weights"
    outputs = [(path, x.float()) for trace in traces for (path, _), x in trace.outputs.items()]
    paths = [path for path, output in outputs if not _all_finite([output])]
    nodes = traces[0].runtime.plan.nodes
    if any(isinstance(nodes[path].layer, SourceLayer) for path in paths):
        # A mask is infinite on purpose, and so are the scores that it is added to.
        paths = [path for path, output in outputs if output.isnan().any()]
    return next(iter(paths), traces[-1].losses[0].path), "in the output"
