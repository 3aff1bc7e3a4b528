"""The base of every operation: run it on arrays, and record it if a gradient may be wanted."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform

import numpy as np
from numpy import ndarray

from engine import backend, ranges
from engine.autograd import anomaly
from engine.autograd.graph import (
    AutogradNode,
    Saved,
    freed_graph_error,
    ranks,
    restore,
    unpack_array,
    wrap,
)
from engine.autograd.mode import mode
from engine.autograd.tracing import offer, tracers
from engine.backend import Array, ArrayModule
from engine.naming import type_name

if TYPE_CHECKING:
    from engine import Tensor

T = TypeVar("T")


@dataclass_transform(eq_default=False)
def with_settings(op: type[T]) -> type[T]:
    """Make an op's annotated fields its constructor's arguments. It still compares by identity."""
    return dataclass(eq=False, repr=False)(op)


@cache
def _snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


class Op(AutogradNode):
    """The base class of operations. An instance is called once, and becomes its result's node.

    `forward(xp, *arrays)` computes with the array module `xp` and returns a new array; it raises
    ValueError for inputs that do not fit. `backward(grad)` is written with tensor ops, so it can
    itself be recorded and differentiated. Settings that are not tensors are fields. `keeps_inputs`
    and `keeps_output` say what is saved for `backward`.
    """

    keeps_inputs: ClassVar[bool] = False
    keeps_output: ClassVar[bool] = False
    takes_scalars: ClassVar[bool] = False
    """Whether a CPU tensor without dimensions may be an input beside tensors on a GPU."""
    copies: ClassVar[slice | None] = None
    """The inputs that every element of the result is copied from. See Note [Known ranges]."""

    forward: Callable[..., Array]
    memo: Any = None
    """By-products of `forward` for `backward`, such as the position of a maximum."""
    _inputs: Sequence[Saved | None] | None = None
    _output: Saved | None = None

    def __call__(self, *inputs: Tensor | None) -> Tensor:
        if tracers and (traced := offer(self, inputs)) is not NotImplemented:
            return traced  # type: ignore[no-any-return]
        arrays: list[Array] = []
        edges: list[AutogradNode | None] = []
        saved: list[Saved | None] = []
        try:
            # This runs for every op, so `_edge`, `save` and `record_metadata` are spelled out.
            for tensor in inputs:
                if tensor is None:
                    arrays.append(None)
                    edges.append(None)
                    saved.append(None)
                else:
                    arrays.append(array := tensor._array)
                    edges.append(tensor._node if tensor._view is None else tensor._edge())
                    saved.append((array, version := tensor._version, version.count))
        except AttributeError:
            types = ", ".join(type_name(tensor) for tensor in inputs if tensor is not None)
            raise TypeError(f"{self.title} needs tensors but got {types}.") from None
        xp: ArrayModule = np
        if backend.cupy is not None:
            xp = backend.common_module(self.title, arrays, self.takes_scalars)
        if recorded := any(edges) and mode.recording:
            self.edges = edges
        try:
            array = mode.run_without_warnings(self.forward, xp, *arrays)
        except ValueError as error:
            raise self.input_error(arrays, error) from None
        if type(array) is not ndarray and isinstance(array, np.generic):
            array = np.array(array)  # NumPy gives scalars in place of arrays without dimensions.
        result = wrap(array)
        if xp is not np and self.copies:
            ranges.propagate(inputs[self.copies], result)  # type: ignore[arg-type]
        if recorded and (dtype := array.dtype).kind == "f":
            self.shape, self.dtype, self.rank = array.shape, dtype, next(ranks)
            result._node = self
            if self.keeps_inputs:
                self._inputs = saved
            if self.keeps_output:
                self._output = array, result._version, 0
            if anomaly.enabled:
                anomaly.record_origin(self, self.title, arrays, [array])
        return result

    @property
    def title(self) -> str:
        """The op's name in messages: "log_softmax" for the class LogSoftmax."""
        return _snake_case(type(self).__name__)

    def input_error(self, arrays: Sequence[Array], error: Exception) -> Exception:
        shapes = " and ".join(str(array.shape) for array in arrays if array is not None)
        return RuntimeError(f"{self.title} cannot take {shapes}: {str(error).strip()}")

    def saved_input(self, index: int) -> Saved | None:
        """The saved form of an input, or None for an optional input that was left out."""
        if self._inputs is None:
            raise freed_graph_error(self)
        return self._inputs[index]

    def array(self, index: int) -> Array:
        """An input's array, for gradients that are not recorded."""
        if self._inputs is None:
            raise freed_graph_error(self)
        if (saved := self._inputs[index]) is None:
            return None
        return saved[0] if saved[1].count == saved[2] else unpack_array(saved, self)

    def input(self, index: int = 0) -> Tensor:
        saved = self.saved_input(index)
        assert saved is not None
        return restore(saved, self.edges[index], self)

    def output(self) -> Tensor:
        if self._output is None:
            raise freed_graph_error(self)
        return restore(self._output, self, self)

    def saved_memo(self) -> Any:
        if self.memo is None:
            raise freed_graph_error(self)
        return self.memo

    def release(self) -> None:
        self._inputs = self._output = self.memo = None
