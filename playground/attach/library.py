"""The library that a script trains with, and reading its tensors without changing them."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import isfinite, sqrt
from typing import Any

import numpy as np

import engine
from engine.autograd.graph import wrap
from playground.training.metrics.statistics import sum_of_squares

PYTORCH, ENGINE = "PyTorch", "engine"
_MIN_DOT_SIZE = 2**15
"""From this size, a dot product on the CPU is quicker than PyTorch's norm, and more accurate."""


class Library:
    """The module `torch` or `engine`, with the few things in which the two differ."""

    def __init__(self, module: Any) -> None:
        self.module, self.name = module, ENGINE if module is engine else PYTORCH
        self.Tensor, self.Module = module.Tensor, module.nn.Module
        self.is_compiling = bool if module is engine else module.compiler.is_compiling
        self._never_compiled: set[object] = set()

    def is_transforming(self) -> bool:
        """Whether tensors only stand for others just now, as in `jit.trace` and `vmap`."""
        torch = self.module
        return self.name == PYTORCH and bool(
            torch.jit.is_tracing() or torch._C._are_functorch_transforms_active()
        )

    def never_compile(self, function: Callable[..., object], *, nor_callees: bool) -> None:
        """Keep `torch.compile`, which takes up any frame that is not PyTorch's, from a function.

        `torch.compiler.disable` would break the graph of a compiled function that calls it.
        """
        code = function.__code__
        if self.name == ENGINE or code in self._never_compiled:
            return
        self._never_compiled.add(code)
        with suppress(AttributeError):  # PyTorch has this from 2.7.
            frames = self.module._C._dynamo.eval_frame
            skip, usual = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
            strategy = frames._FrameExecStrategy(skip, skip if nor_callees else usual)
            frames.set_code_exec_strategy(code, strategy)

    def tensors_in(self, value: object) -> Iterator[Any]:
        """The tensors in arguments or a result, however deep in lists, tuples and dicts."""
        if isinstance(value, self.Tensor):
            yield value
        elif isinstance(value, tuple | list | Mapping):
            for item in value.values() if isinstance(value, Mapping) else value:
                yield from self.tensors_in(item)

    def notes_of(self, node: Any) -> dict[object, Any]:
        """A dict that lives as long as an autograd node, in which to leave notes."""
        return vars(node).setdefault("metadata", {}) if self.name == ENGINE else node.metadata  # type: ignore[no-any-return]

    def shape_of(self, node: Any) -> tuple[int, ...]:
        """The shape of an autograd node's first result."""
        return tuple(node.shape if self.name == ENGINE else node._input_metadata[0].shape)

    def flatten(self, tensors: Sequence[Any]) -> Any:
        """Copy several small tensors on the CPU into one, which is quicker than measuring each."""
        if self.name == ENGINE:
            return wrap(np.concatenate([tensor._array for tensor in tensors], axis=None))
        with self.module.no_grad():
            return self.module._utils._flatten_dense_tensors(tensors)

    def norms(self, tensors: Sequence[Any]) -> list[float]:
        """The norm of each tensor. A GPU is waited for once."""
        if not tensors:
            return []
        with self.module.no_grad():
            if self.name == ENGINE and all(tensor.is_cuda for tensor in tensors):
                squares = engine.stack([sum_of_squares(detached(x)) for x in tensors])
                norms = squares.sqrt().tolist()
            elif self.name == ENGINE:
                norms = [_engine_norm(tensor) for tensor in tensors]
            else:
                norms = self._torch_norms(tensors)
            # Squares overflow long before the values do.
            return [
                norm if isfinite(norm) else float(dense(tensor).cpu().double().norm())
                for norm, tensor in zip(norms, tensors, strict=True)
            ]

    def _torch_norms(self, tensors: Sequence[Any]) -> list[float]:
        torch, norms = self.module, [0.0] * len(tensors)
        batched: dict[Any, list[int]] = {}
        for index, tensor in enumerate(tensors):
            if tensor.dtype is not torch.float32 or tensor.is_sparse:
                norms[index] = float(dense(tensor).float().norm())
            elif tensor.is_cpu and tensor.numel() >= _MIN_DOT_SIZE:
                flat = tensor.reshape(-1)
                norms[index] = sqrt(float(flat.dot(flat)))
            else:
                batched.setdefault(tensor.device, []).append(index)
        for indices in batched.values():
            values = torch.stack(torch._foreach_norm([tensors[i] for i in indices])).tolist()
            for index, value in zip(indices, values, strict=True):
                norms[index] = value
        return norms


def find_optimizers(library: Library) -> list[Any]:
    """Search the whole process for optimizers, which takes about a tenth of a second."""
    kind = library.module.optim.Optimizer
    return [x for x in gc.get_objects() if issubclass(type(x), kind) and "param_groups" in vars(x)]


def is_finite(tensor: Any) -> bool:
    """A quick test for NaN, which may also fail for values that are merely huge."""
    if isinstance(tensor, engine.Tensor):
        return isfinite(_engine_norm(tensor))
    return isfinite(dense(tensor).sum())


def _engine_norm(tensor: engine.Tensor) -> float:
    flat = (detached(tensor).cpu() if tensor.is_cuda else tensor)._array.ravel("K")
    with np.errstate(all="ignore"):
        return sqrt(float(flat @ flat))


def detached(tensor: Any) -> Any:
    """A tensor's values without its history. They must not be written to."""
    # The engine's `detach` may reorder the original in memory, which changes how its sums round.
    # See Note [Private layouts].
    return wrap(tensor._array) if isinstance(tensor, engine.Tensor) else tensor.detach()


def copy_rows(tensor: Any, count: int) -> Any:
    """Copy the first few entries along a tensor's first axis."""
    if isinstance(tensor, engine.Tensor):
        return wrap(tensor._array[:count].copy())
    return (tensor.detach()[:count] if count < tensor.shape[0] else tensor.detach()).clone()


def is_sparse(tensor: Any) -> bool:
    return bool(getattr(tensor, "is_sparse", False))


def dense(tensor: Any) -> Any:
    """A tensor without its history, and with its zeros filled in if it is sparse."""
    return detached(tensor).to_dense() if is_sparse(tensor) else detached(tensor)


def to_array(tensor: Any) -> np.ndarray:
    """A tensor's values, as float32 if they are floats. The array may share its memory."""
    values = dense(tensor).cpu()
    values = values.float() if values.is_floating_point() else values
    # `numpy()` would stop PyTorch from ever resizing the script's tensor.
    return values.numpy() if isinstance(values, engine.Tensor) else np.from_dlpack(values)


def to_engine(tensor: Any) -> engine.Tensor:
    return engine.from_numpy(to_array(tensor))


def operation(node: Any) -> str:
    """The name of an autograd node's operation: "Softmax" for SoftmaxBackward0."""
    return str(node.name()).rpartition(":")[2].partition("Backward")[0]


def inputs_of(node: Any) -> list[Any]:
    """The autograd nodes that a node passes its gradient to."""
    return [source for source, _ in node.next_functions if source is not None]
