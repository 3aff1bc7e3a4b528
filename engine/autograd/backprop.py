"""The backward pass: carry gradients from results to leaves, one node at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from heapq import heappop, heappush
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import engine
from engine import backend
from engine.autograd import anomaly
from engine.autograd.graph import AutogradNode, Leaf, ancestors, wrap
from engine.autograd.mode import mode, set_grad_enabled

if TYPE_CHECKING:
    from engine import Tensor

Tensors: TypeAlias = "Tensor | Sequence[Tensor]"
OutputGradients: TypeAlias = "Tensor | Sequence[Tensor | None] | None"

_hooks_of = attrgetter("hooks")


def backward(
    tensors: Tensors,
    grad_tensors: OutputGradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf that they depend on.

    Args:
        tensors: The results to differentiate. Their gradients are summed.
        grad_tensors: For each result, the weight of each element. A single element needs none.
        retain_graph: Whether to keep the graph for another pass. By default, `create_graph`.
        create_graph: Whether to record the backward pass, for higher derivatives.
        inputs: If given, only these tensors receive gradients.
    """
    targets = None if inputs is None else {_node_of(tensor): tensor for tensor in as_tuple(inputs)}
    recording, mode.recording = mode.recording, create_graph
    try:
        backward_pass = _BackwardPass(tensors, grad_tensors, targets)
        backward_pass.run(create_graph if retain_graph is None else retain_graph)
        # Only now, so that a pass that fails half way leaves every leaf as it was.
        for node, grad in backward_pass.finished.items():
            if isinstance(node, Leaf):
                if (tensor := node.tensor()) is not None:
                    accumulate(tensor, grad, node in backward_pass.owned)
            elif targets and node.retained_by is None:
                accumulate(targets[node], grad)
    finally:
        mode.recording = recording


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: OutputGradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: Literal[True] = True,
    allow_unused: bool | None = None,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Return the gradient of `outputs` for each of `inputs`, instead of adding it to `.grad`.

    Args:
        outputs: The results to differentiate. Their gradients are summed.
        inputs: The tensors to differentiate with respect to.
        grad_outputs: For each output, the weight of each element. A single element needs none.
        retain_graph: Whether to keep the graph for another pass. By default, `create_graph`.
        create_graph: Whether to record the backward pass, for higher derivatives.
        only_inputs: Must be True.
        allow_unused: Whether an input that no output depends on gets None instead of raising.
        materialize_grads: Whether such an input gets zeros.
    """
    if not only_inputs:
        raise RuntimeError("grad cannot also fill .grad. Use backward() for that.")
    inputs = as_tuple(inputs)
    nodes = [_node_of(tensor) for tensor in inputs]
    with set_grad_enabled(create_graph):
        backward_pass = _BackwardPass(outputs, grad_outputs, set(nodes))
        unused = [index for index, node in enumerate(nodes) if node not in backward_pass.reachable]
        if unused and not (allow_unused or materialize_grads):
            raise RuntimeError(
                f"Input {unused[0]} of grad appears to not have been used in the graph. Pass "
                "allow_unused=True to get None for it."
            )
        backward_pass.run(create_graph if retain_graph is None else retain_graph)
    defaults = [engine.zeros_like(tensor) if materialize_grads else None for tensor in inputs]
    return tuple(map(backward_pass.finished.get, nodes, defaults))


def accumulate(tensor: Tensor, grad: Tensor, owned: bool = False) -> None:
    """Add to a tensor's `.grad`, which shares memory with nothing else."""
    if tensor._grad is None:
        keep = owned and grad._array.flags.c_contiguous
        tensor._grad = grad if keep else grad.clone(memory_format=engine.contiguous_format)
    elif mode.recording:
        tensor._grad = tensor._grad + grad
    else:
        tensor._grad.add_(grad)


class _BackwardPass:
    """One backward pass. It visits nodes from newest to oldest, with a heap as its queue."""

    def __init__(
        self,
        outputs: Tensors,
        output_grads: OutputGradients,
        targets: Collection[AutogradNode] | None,
    ) -> None:
        self.pending: dict[AutogradNode, Tensor] = {}
        """The sum so far of the gradients that have reached each waiting node."""
        self.queue: list[tuple[int, AutogradNode]] = []
        self.finished: dict[AutogradNode, Tensor] = {}
        """The finished gradients of the target nodes: the leaves, unless others are named."""
        self.owned: set[AutogradNode] = set()
        """Nodes whose gradient nothing else refers to."""
        outputs = as_tuple(outputs)
        output_grads = (None,) * len(outputs) if output_grads is None else as_tuple(output_grads)
        if len(output_grads) != len(outputs):
            raise RuntimeError(
                f"backward got {len(outputs)} tensors but {len(output_grads)} gradients."
            )
        for node, grad in map(_initial_gradient, outputs, output_grads):
            self.add_gradients((node,), (grad,), False)
        self.targets = targets
        self.reachable: set[AutogradNode] = set()
        """If there are targets: those that the outputs depend on, and all nodes between."""
        for node in () if targets is None else ancestors(self.pending):
            if node in targets or not self.reachable.isdisjoint(node.edges):  # type: ignore[operator]
                self.reachable.add(node)

    def add_gradients(
        self, nodes: Iterable[AutogradNode | None], grads: Iterable[Tensor | None], owned: bool
    ) -> None:
        """Add to each node's pending gradient, and queue the node if this is its first."""
        pending = self.pending
        for node, grad in zip(nodes, grads):  # noqa: B905
            if node is None or grad is None:
                continue
            array = grad._array
            if array.shape != node.shape or array.dtype is not node.dtype:
                grad = node.match_gradient(grad)
            if node in pending:
                pending[node] = pending[node] + grad
            else:
                pending[node] = grad
                if node.edges:
                    heappush(self.queue, (node.rank, node))
            if owned:
                self.owned.add(node)

    def run(self, retain_graph: bool) -> None:
        queue, pending, targets = self.queue, self.pending, self.targets
        # A node is newer than its inputs, so by its turn every consumer has sent it a gradient.
        while queue:
            node = heappop(queue)[1]
            grad = pending.pop(node)
            if targets is not None and node not in self.reachable:
                continue
            if node.hooks or node.retained_by:
                grad = self.run_hooks(node, grad)
            if targets is not None and node in targets:
                self.finished[node] = grad
                if self.reachable.isdisjoint(node.edges):
                    continue
            grads = node.backward(grad)
            if not isinstance(grads, tuple):
                grads = (grads,)
            if anomaly.enabled:
                anomaly.check_gradients(node, grads)
            self.add_gradients(node.edges, grads, node.owns_gradients)
            if not retain_graph:
                node.release()
        # Leaves pass nothing on, so they were never queued.
        if targets is not None:
            pending = {leaf: grad for leaf, grad in pending.items() if leaf in targets}
        self.finished |= pending
        if hooked := [*filter(_hooks_of, pending)]:
            for leaf in sorted(hooked, key=lambda leaf: leaf.rank):
                self.finished[leaf] = self.run_hooks(leaf, self.finished[leaf])

    def run_hooks(self, node: AutogradNode, grad: Tensor) -> Tensor:
        """Pass a finished gradient through the user's hooks, and then to `retain_grad`."""
        self.owned.discard(node)
        for hook in list((node.hooks or {}).values()):
            if (changed := hook(grad)) is not None:
                if (changed.shape, changed.dtype) != (grad.shape, grad.dtype):
                    raise RuntimeError(
                        f"A hook turned a gradient of {grad.dtype} and shape {tuple(grad.shape)} "
                        f"into one of {changed.dtype} and shape {tuple(changed.shape)}."
                    )
                grad = changed
        if node.retained_by and (tensor := node.retained_by()) is not None:
            accumulate(tensor, grad)
        return grad


def _node_of(input: Tensor) -> AutogradNode:
    if (node := input._edge()) is None:
        raise RuntimeError("A gradient was asked for a tensor that does not require grad.")
    return node


def _initial_gradient(output: Tensor, output_grad: Tensor | None) -> tuple[AutogradNode, Tensor]:
    node = output._edge()
    if node is None:
        raise RuntimeError(
            "This tensor does not require grad and has no grad_fn. Compute it from a tensor with "
            "requires_grad=True, outside no_grad."
        )
    if anomaly.enabled:
        anomaly.check_result(node, output)
    if output_grad is None:
        if output._array.size != 1:
            raise RuntimeError(
                f"grad can be implicitly created only for scalar outputs, but this one has shape "
                f"{tuple(output.shape)}. Reduce it with sum() or mean(), or pass a gradient."
            )
        one = backend.module_of(output._array).empty(node.shape, node.dtype)
        one.fill(1)
        return node, wrap(one)
    if output_grad.shape != output.shape or output_grad.device != output.device:
        raise RuntimeError(
            f"backward got a gradient of shape {tuple(output_grad.shape)} on {output_grad.device} "
            f"for a tensor of shape {tuple(output.shape)} on {output.device}."
        )
    return node, output_grad


def as_tuple(tensors: Tensor | Sequence[Tensor | None]) -> tuple[Tensor, ...]:
    return (tensors,) if isinstance(tensors, engine.Tensor) else tuple(tensors)  # type: ignore[arg-type]
