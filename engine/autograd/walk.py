"""The backward pass: carry gradients from results to leaves, one node at a time."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import engine
from engine import backend
from engine.autograd import anomaly
from engine.autograd.graph import Leaf, Node, ancestors, wrap
from engine.autograd.mode import mode, set_grad_enabled

if TYPE_CHECKING:
    from engine import Tensor

Tensors: TypeAlias = "Tensor | Sequence[Tensor]"
Seeds: TypeAlias = "Tensor | Sequence[Tensor | None] | None"


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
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
    wanted = None if inputs is None else {_wanted(each): each for each in as_tuple(inputs)}
    recording, mode.recording = mode.recording, create_graph
    try:
        walk = _Walk(tensors, grad_tensors, wanted)
        walk.run(create_graph if retain_graph is None else retain_graph)
        # Only now, so that a walk that fails half way leaves every leaf as it was.
        for node, grad in walk.arrived.items():
            if isinstance(node, Leaf):
                if (tensor := node.tensor()) is not None:
                    accumulate(tensor, grad, owned=node in walk.owned)
            elif wanted and node.retained_by is None:
                accumulate(wanted[node], grad)
    finally:
        mode.recording = recording


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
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
    nodes = [_wanted(each) for each in inputs]
    with set_grad_enabled(create_graph):
        walk = _Walk(outputs, grad_outputs, set(nodes))
        unused = [at for at, node in enumerate(nodes) if node not in walk.reachable]
        if unused and not (allow_unused or materialize_grads):
            raise RuntimeError(
                f"Input {unused[0]} of grad appears to not have been used in the graph. Pass "
                "allow_unused=True to get None for it."
            )
        walk.run(create_graph if retain_graph is None else retain_graph)
    blanks = [engine.zeros_like(each) if materialize_grads else None for each in inputs]
    return tuple(map(walk.arrived.get, nodes, blanks))


def accumulate(tensor: Tensor, grad: Tensor, owned: bool = False) -> None:
    """Add to a tensor's `.grad`, which shares memory with nothing else."""
    if tensor._grad is None:
        keep = owned and grad._array.flags.c_contiguous
        tensor._grad = grad if keep else grad.clone(memory_format=engine.contiguous_format)
    elif mode.recording:
        tensor._grad = tensor._grad + grad
    else:
        tensor._grad.add_(grad)


class _Walk:
    def __init__(self, outputs: Tensors, seeds: Seeds, wanted: Collection[Node] | None) -> None:
        self.pending: dict[Node, Tensor] = {}
        """The sum so far of the gradients that have reached each waiting node."""
        self.queue: list[tuple[int, Node]] = []
        self.arrived: dict[Node, Tensor] = {}
        """The finished gradients of the wanted nodes: the leaves, unless others are named."""
        self.owned: set[Node] = set()
        """Nodes whose gradient nothing else refers to."""
        outputs = as_tuple(outputs)
        seeds = (None,) * len(outputs) if seeds is None else as_tuple(seeds)
        if len(seeds) != len(outputs):
            raise RuntimeError(f"backward got {len(outputs)} tensors but {len(seeds)} gradients.")
        for output, seed in zip(outputs, seeds, strict=True):
            self.send(*_start(output, seed), owned=False)
        self.wanted = wanted
        self.reachable: set[Node] = set()
        """If nodes are named: those of them that the outputs depend on, and all nodes between."""
        for node in () if wanted is None else ancestors(self.pending):
            if node in wanted or not self.reachable.isdisjoint(node.edges):  # type: ignore[operator]
                self.reachable.add(node)

    def send(self, node: Node, grad: Tensor, owned: bool) -> None:
        array, pending = grad._array, self.pending
        if array.shape != node.shape or array.dtype != node.dtype:
            grad = node.fit(grad)
        if node in pending:
            pending[node] = pending[node] + grad
        else:
            pending[node] = grad
            if node.edges:
                heappush(self.queue, (node.rank, node))
        if owned:
            self.owned.add(node)

    def run(self, retain_graph: bool) -> None:
        # A node is newer than its inputs, so by its turn every user has sent it a gradient.
        while self.queue:
            node = heappop(self.queue)[1]
            grad = self.pending.pop(node)
            if self.wanted is not None and node not in self.reachable:
                continue
            if node.hooks or node.retained_by:
                grad = self.visit(node, grad)
            if self.wanted is not None and node in self.wanted:
                self.arrived[node] = grad
                if self.reachable.isdisjoint(node.edges):
                    continue
            grads = node.backward(grad)
            if not isinstance(grads, tuple):
                grads = (grads,)
            if anomaly.enabled:
                anomaly.check_gradients(node, grads)
            for edge, each in zip(node.edges, grads):  # noqa: B905
                if edge is not None and each is not None:
                    self.send(edge, each, node.owns_gradients)
            if not retain_graph:
                node.release()
        # Leaves pass nothing on, so they were never queued.
        leaves = [leaf for leaf in self.pending if self.wanted is None or leaf in self.wanted]
        self.arrived.update(zip(leaves, map(self.pending.__getitem__, leaves), strict=True))
        for leaf in sorted((leaf for leaf in leaves if leaf.hooks), key=lambda leaf: leaf.rank):
            self.arrived[leaf] = self.visit(leaf, self.arrived[leaf])

    def visit(self, node: Node, grad: Tensor) -> Tensor:
        """Show a finished gradient to the user's hooks, and then to `retain_grad`."""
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


def _wanted(input: Tensor) -> Node:
    if (node := input._edge()) is None:
        raise RuntimeError("A gradient was asked for a tensor that does not require grad.")
    return node


def _start(output: Tensor, seed: Tensor | None) -> tuple[Node, Tensor]:
    node = output._edge()
    if node is None:
        raise RuntimeError(
            "This tensor does not require grad and has no grad_fn. Compute it from a tensor with "
            "requires_grad=True, outside no_grad."
        )
    if anomaly.enabled:
        anomaly.check_result(node, output)
    if seed is None:
        if output._array.size != 1:
            raise RuntimeError(
                f"grad can be implicitly created only for scalar outputs, but this one has shape "
                f"{tuple(output.shape)}. Reduce it with sum() or mean(), or pass a gradient."
            )
        one = backend.module_of(output._array).empty(node.shape, node.dtype)
        one.fill(1)
        return node, wrap(one)
    if seed.shape != output.shape or seed.device != output.device:
        raise RuntimeError(
            f"backward got a gradient of shape {tuple(seed.shape)} on {seed.device} for a tensor "
            f"of shape {tuple(output.shape)} on {output.device}."
        )
    return node, seed


def as_tuple(tensors: Tensor | Sequence[Tensor | None]) -> tuple[Tensor, ...]:
    return (tensors,) if isinstance(tensors, engine.Tensor) else tuple(tensors)  # type: ignore[arg-type]
