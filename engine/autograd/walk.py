"""The backward pass: carry gradients from results to leaves, one node at a time."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from heapq import heappop, heappush
from typing import TYPE_CHECKING, TypeAlias

import engine
from engine.autograd.graph import Leaf, Node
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
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf that they depend on."""
    with set_grad_enabled(create_graph):
        walk = _Walk(tensors, grad_tensors)
        walk.run(create_graph if retain_graph is None else retain_graph)
        # Only now, so that a walk that fails half way leaves every leaf as it was.
        for node, grad in walk.arrived.items():
            if isinstance(node, Leaf) and (tensor := node.variable) is not None:
                accumulate(tensor, grad, owned=node in walk.owned)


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
    def __init__(self, outputs: Tensors, seeds: Seeds, wanted: Collection[Node] = ()) -> None:
        self.pending: dict[Node, Tensor] = {}
        """The sum so far of the gradients that have reached each waiting node."""
        self.queue: list[tuple[int, Node]] = []
        self.arrived: dict[Node, Tensor] = {}
        """The finished gradients of leaves."""
        self.owned: set[Node] = set()
        """Nodes whose gradient nothing else refers to."""
        outputs = as_tuple(outputs)
        seeds = (None,) * len(outputs) if seeds is None else as_tuple(seeds)
        if len(seeds) != len(outputs):
            raise RuntimeError(f"backward got {len(outputs)} tensors but {len(seeds)} gradients.")
        for output, seed in zip(outputs, seeds, strict=True):
            self.send(*_start(output, seed), owned=False)

    def send(self, node: Node, grad: Tensor, owned: bool) -> None:
        grad = node.fit(grad)
        if node in self.pending:
            self.pending[node] = self.pending[node] + grad
        else:
            self.pending[node] = grad
            heappush(self.queue, (node.rank, node))
        if owned:
            self.owned.add(node)

    def run(self, retain_graph: bool) -> None:
        # A node is newer than its inputs, so by its turn every user has sent it a gradient.
        while self.queue:
            node = heappop(self.queue)[1]
            grad = self.pending.pop(node)
            if not node.edges:
                self.arrived[node] = grad
                continue
            grads = node.backward(grad)
            if not isinstance(grads, tuple):
                grads = (grads,)
            for edge, each in zip(node.edges, grads, strict=False):
                if edge is not None and each is not None:
                    self.send(edge, each, node.owns_gradients)
            if not retain_graph:
                node.release()


def _start(output: Tensor, seed: Tensor | None) -> tuple[Node, Tensor]:
    node = output._edge()
    if node is None:
        raise RuntimeError(
            "This tensor does not require grad and has no grad_fn. Compute it from a tensor with "
            "requires_grad=True, outside no_grad."
        )
    if seed is None:
        if output._array.size != 1:
            raise RuntimeError(
                f"grad can be implicitly created only for scalar outputs, but this one has shape "
                f"{tuple(output.shape)}. Reduce it with sum() or mean(), or pass a gradient."
            )
        return node, engine.ones_like(output)
    if seed.shape != output.shape or seed.device != output.device:
        raise RuntimeError(
            f"backward got a gradient of shape {tuple(seed.shape)} on {seed.device} for a tensor "
            f"of shape {tuple(output.shape)} on {output.device}."
        )
    return node, seed


def as_tuple(tensors: Tensor | Sequence[Tensor | None]) -> tuple[Tensor, ...]:
    return (tensors,) if isinstance(tensors, engine.Tensor) else tuple(tensors)  # type: ignore[arg-type]
