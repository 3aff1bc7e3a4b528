"""Activation checkpointing: saving memory by running part of the forward pass twice.

The function is recorded as usual, and then its nodes release what they kept for `backward`. When
the backward pass first reaches one of them, the function runs again, and the nodes of that second
run hand their values over. The graph itself never changes, so all of autograd works through it.
"""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial, reduce
from typing import Any, Literal, TypeAlias

import numpy as np

import engine
from engine._tensor import Tensor
from engine.autograd.graph import AutogradNode, save, tensors_in, unpack_array
from engine.autograd.mode import enable_grad, is_grad_enabled, no_grad
from engine.random import fork_rng

__all__ = ["checkpoint", "checkpoint_sequential"]

Context: TypeAlias = AbstractContextManager[Any]


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], tuple[Context, Context]] | None = None,
    determinism_check: Literal["default", "none"] = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """Return `function(*args, **kwargs)`, but keep only its arguments for the backward pass.

    The activations inside it are computed again when they are needed. So it must do the same both
    times, and its side effects, such as a batch norm's running statistics, happen twice.

    Args:
        function: A module or any function. It returns tensors, alone or in tuples, lists and dicts.
        use_reentrant: Pass False. With True or None, as in PyTorch, the result gets no gradient
            unless one of `args` requires grad, even if the function has parameters.
        preserve_rng_state: Whether the second run draws the same random numbers, as dropout must.
        context_fn: Returns two context managers, for the first run and for the second.
        determinism_check, debug, early_stop: Accepted and ignored. The second run is always whole,
            and is always checked against the first.
    """
    run = partial(function, *args, **kwargs)
    if not is_grad_enabled():
        return run()
    tensors = [arg for arg in args if isinstance(arg, Tensor)]
    if use_reentrant in (None, True) and not any(tensor.requires_grad for tensor in tensors):
        warnings.warn(
            "No input of checkpoint requires grad, so the parameters inside it get no gradients. "
            "Pass use_reentrant=False.",
            stacklevel=2,
        )
        return no_grad()(run)()
    first_context, second_context = context_fn() if context_fn else (nullcontext(), nullcontext())
    rerun = _Rerun(run, tensors, second_context, preserve_rng_state)
    with first_context:
        result, released = _run_and_release(run)
    for node in released:
        rerun.nodes.append(weakref.ref(node))
        rerun.signature.append(_signature(node))
        node.hooks = node.hooks or {}
        node.hooks[rerun] = rerun
    return result


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply layers in order, with a `checkpoint` around each segment of them but the last.

    Args:
        functions: An `nn.Sequential`, or a list of modules or functions.
        segments: The number of equal segments. The last also takes any layers that are left over.
        input: The input of the first layer.
        use_reentrant, preserve_rng_state: As in `checkpoint`.
    """
    layers = list(functions)
    if not 1 <= segments <= len(layers):
        raise ValueError(
            f"segments must be from 1 to {len(layers)}, the number of layers, not {segments}."
        )
    size = len(layers) // segments
    for start in range(0, size * (segments - 1), size):
        input = checkpoint(
            partial(_apply_in_order, layers[start : start + size]),
            input,
            use_reentrant=use_reentrant,
            preserve_rng_state=preserve_rng_state,
        )
    return _apply_in_order(layers[size * (segments - 1) :], input)


def _apply_in_order(layers: list[Callable[[Any], Any]], input: Any) -> Any:
    return reduce(lambda value, layer: layer(value), layers, input)


class _Rerun:
    """The gradient hook of a checkpoint's nodes. Its first call gives them all their values back.

    It refers to them weakly. See Note [No cycles].
    """

    def __init__(
        self, run: Callable[[], Any], inputs: list[Tensor], context: Context, same_draws: bool
    ) -> None:
        self.run: Callable[[], Any] | None = run
        self.inputs, self.context = [save(tensor) for tensor in inputs], context
        self.rng_state = engine.get_rng_state() if same_draws else None
        self.nodes: list[weakref.ref[AutogradNode]] = []
        self.signature: list[tuple[Any, ...]] = []

    def __call__(self, grad: Tensor) -> None:
        if self.run is None:
            return
        for saved in self.inputs:
            unpack_array(saved, _Checkpoint())  # It raises if the input has been changed.
        with fork_rng(enabled=self.rng_state is not None):
            if self.rng_state is not None:
                engine.set_rng_state(self.rng_state)
            with enable_grad(), self.context:
                _, released = _run_and_release(self.run)
        if list(map(_signature, released)) != self.signature:
            raise RuntimeError(
                "A checkpointed function ran other ops, or on other shapes, when it was run again "
                "for the backward pass. Change nothing that it depends on until after backward()."
            )
        for reference, values in zip(self.nodes, released.values(), strict=True):
            if (node := reference()) is not None:
                vars(node).update(values)
        self.run, self.inputs = None, []


class _Checkpoint(AutogradNode):
    """A node outside any graph, which stands for a checkpoint in time and in messages."""

    def __init__(self) -> None:
        self.record_metadata(np.empty(0))


def _run_and_release(run: Callable[[], Any]) -> tuple[Any, dict[AutogradNode, dict[str, Any]]]:
    """Call `run`. Return its result, and what each node behind that had kept, oldest first."""
    start = _Checkpoint().rank
    result = run()
    frontier, nodes = [tensor._edge() for tensor in tensors_in(result)], set()
    while frontier:
        node = frontier.pop()
        if node is not None and node.rank < start and node not in nodes:
            nodes.add(node)
            frontier += node.edges
    released = {}
    for node in sorted(nodes, key=lambda node: -node.rank):
        before = dict(vars(node))
        node.release()
        if values := {name: x for name, x in before.items() if getattr(node, name) is not x}:
            released[node] = values
    return result, released


def _signature(node: AutogradNode) -> tuple[Any, ...]:
    return node.name(), node.shape, node.dtype
