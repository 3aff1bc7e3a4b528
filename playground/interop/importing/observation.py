"""Runs a model, to record all that its import is built from and then checked against."""

import inspect
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import engine
from playground.errors import UserError
from playground.interop.importing import probing
from playground.interop.importing.records import ImportRefused, InputSpec
from playground.interop.importing.trace import CallTrace
from playground.interop.importing.tracer import Tracer, user_location
from playground.interop.importing.user_code import copy_model, describe_error
from playground.layers.base import MAX_PORTS
from playground.model.planning.limits import MAX_PARAMETERS
from playground.training.state import Arrays

TRACED_BATCHES, CHECKED_BATCH = (2, 4), 3
"""The sizes that differ between the two traces are the batch's. The check takes a third."""
_MASK_ID_COUNT, _SCALAR_ID_COUNT = 2, 1000
"""Ids that index no table are taken for a mask or, if there is one a sample, for a time step."""


@dataclass(frozen=True)
class OriginalResults:
    """What the original gave in one mode. Its gradients are of `probing.objective`."""

    trace: CallTrace
    inputs: tuple[np.ndarray, ...]
    outputs: tuple[np.ndarray, ...]
    gradients: Mapping[int | str, np.ndarray]
    """A `probing.sketch` for each input by its number, and each parameter by its name."""


@dataclass(frozen=True)
class Observation:
    """All that is known of a model. It can be pickled, and read without the model's library."""

    title: str
    library: str
    inputs: tuple[InputSpec, ...]
    id_counts: tuple[int, ...]
    """How many different ids each input may hold, or 0 if it holds numbers."""
    state: Arrays
    parameters: Mapping[str, bool]
    """Whether each parameter of the `state_dict` is trainable."""
    traces: tuple[CallTrace, CallTrace]
    """The passes at `TRACED_BATCHES`, in training mode."""
    training: OriginalResults
    evaluation: OriginalResults


def library_of(module: object) -> Any:
    """PyTorch or the engine, whichever a module is of. Raises `UserError` for anything else."""
    for lib in (engine, sys.modules.get("torch")):
        if lib and isinstance(module, lib.nn.Module):
            return lib
    raise UserError(f"A model must be an nn.Module, not a {type(module).__name__}.")


def observe(
    module: Any, inputs: Sequence[InputSpec], *, locate: Callable[[], str] | None = None
) -> Observation:
    """Trace a copy of a module. Raises `ImportRefused` if it cannot be followed.

    Args:
        inputs: The arguments of `forward`. An exported generator has none but the batch size, `n`.
        locate: Says where the running op comes from, in place of its file and line.
    """
    lib = library_of(module)
    if len(inputs) > MAX_PORTS:
        raise UserError(f"A model can have at most {MAX_PORTS} inputs.")
    if not inputs and list(inspect.signature(module.forward).parameters) != ["n"]:
        raise UserError("Give the shape of one sample, such as 3x32x32, or 64:int64 for ids.")
    with _isolated(lib):
        runner = _Runner(lib, _copy(module), tuple(inputs), locate or user_location)
        first = runner.run(TRACED_BATCHES[0], training=True)[0]
        runner.learn_id_counts()
        traces = first, runner.run(TRACED_BATCHES[1], training=True)[0]
        return Observation(
            type(module).__name__, "the engine" if lib is engine else "PyTorch", tuple(inputs),
            runner.id_counts, runner.state, runner.parameters, traces,
            runner.reference(training=True), runner.reference(training=False),
        )  # fmt: skip


@contextmanager
def _isolated(lib: Any) -> Iterator[None]:
    """Compute with gradients, and afterwards leave no trace in any global state."""
    dtype, states = lib.get_default_dtype(), (random.getstate(), np.random.get_state())
    try:
        with (
            lib.random.fork_rng(devices=[]),
            lib.inference_mode(False),
            lib.enable_grad(),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        lib.set_default_dtype(dtype)
        random.setstate(states[0])
        np.random.set_state(states[1])


def _copy(module: Any) -> Any:
    module, title = getattr(module, "_orig_mod", module), type(module).__name__
    size = sum(x.numel() for x in module.parameters() if not _is_lazy(x))
    if size > MAX_PARAMETERS:
        raise ImportRefused(f"{title} has {size:,} parameters; the limit is {MAX_PARAMETERS:,}.")
    for name, part in module.named_modules():
        if getattr(part, "momentum", 0) is None and getattr(part, "running_mean", None) is not None:
            raise ImportRefused(f"{name} has momentum=None, which a BatchNorm card cannot have.")
    try:
        model = copy_model(module).cpu()
    except Exception as error:
        raise ImportRefused(f"{title} cannot be copied: {describe_error(error)}") from error
    model.zero_grad()
    return model


def _is_lazy(parameter: object) -> bool:
    return type(parameter).__name__ == "UninitializedParameter"


class _Runner:
    """Runs the copy, which it turns to float64 and gives `probing.probed` weights."""

    def __init__(
        self, lib: Any, model: Any, inputs: tuple[InputSpec, ...], locate: Callable[[], str]
    ) -> None:
        self._lib, self._model, self._inputs = lib, model, inputs
        self._tracer = Tracer(lib, model, locate)
        self.id_counts = tuple(int(spec.has_ids) for spec in inputs)
        self.state: Arrays = {}
        self.parameters: dict[str, bool] = {}

    def _prepare(self) -> None:
        """Take the weights. Any lazy modules first get theirs from a pass on zeros."""
        lib, model = self._lib, self._model
        if any(map(_is_lazy, model.parameters())):
            dtypes = {True: lib.int64, False: lib.float32}
            self._forward(
                [lib.zeros(x.batch_shape(2), dtype=dtypes[x.has_ids]) for x in self._inputs]
            )
        tensors = model.float().state_dict(keep_vars=True)
        if odd := [name for name, x in tensors.items() if not isinstance(x, lib.Tensor)]:
            raise ImportRefused(f"The state_dict's entry {odd[0]} is not a tensor.")
        arrays = {id(x): probing.stored(x.detach().numpy()) for x in tensors.values()}
        self.state = {name: arrays[id(x)] for name, x in tensors.items()}
        self.parameters = {
            name: x.requires_grad for name, x in tensors.items() if isinstance(x, lib.nn.Parameter)
        }
        with lib.no_grad():
            for name, tensor in model.double().state_dict(keep_vars=True).items():
                if (values := probing.probed(name, self.state[name], self.parameters)) is not None:
                    tensor.copy_(lib.as_tensor(values))
        for parameter in model.parameters():
            parameter.requires_grad_(parameter.is_floating_point())
        for module in model.modules():
            for name, x in vars(module).items():  # `cpu` and `double` miss a plain attribute.
                if isinstance(x, lib.Tensor):
                    setattr(module, name, x.cpu().double() if x.is_floating_point() else x.cpu())
        lib.set_default_dtype(lib.float64)

    def learn_id_counts(self) -> None:
        found = self._tracer.id_counts
        self.id_counts = tuple(
            found.get(number, _MASK_ID_COUNT if spec.shape else _SCALAR_ID_COUNT)
            if spec.has_ids
            else 0
            for number, spec in enumerate(self._inputs)
        )

    def run(self, batch_size: int, *, training: bool) -> tuple[CallTrace, list[Any], list[Any]]:
        """Trace one pass on random inputs. Returns those and the outputs too."""
        lib, model, rng = self._lib, self._model, np.random.default_rng(batch_size)
        inputs = [
            lib.tensor(rng.integers(count, size=spec.batch_shape(batch_size)))
            if count
            # Positive numbers suit a model that takes their logarithm, or expects pixels.
            else lib.tensor(rng.uniform(0.05, 1, spec.batch_shape(batch_size)), requires_grad=True)
            for spec, count in zip(self._inputs, self.id_counts, strict=True)
        ]
        model.train(training)
        try:
            if not self.state:
                self._prepare()
            trace, outputs = self._tracer.run(
                batch_size, inputs, lambda: self._forward(inputs) if inputs else model(batch_size)
            )
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            shapes = " and ".join(map(str, self._inputs))
            raise ImportRefused(
                f"{type(model).__name__} failed on a batch of {batch_size} samples of {shapes}. "
                + describe_error(error)
            ) from error
        if not outputs:
            raise ImportRefused(
                f"{type(model).__name__} returns no tensor that could be followed from its input."
            )
        return trace, inputs, outputs

    def _forward(self, inputs: Sequence[Any]) -> Any:
        pairs = list(zip(self._inputs, inputs, strict=True))
        keywords = {spec.keyword: x for spec, x in pairs if spec.keyword}
        return self._model(*(x for spec, x in pairs if not spec.keyword), **keywords)

    def reference(self, *, training: bool) -> OriginalResults:
        lib = self._lib
        self._restore_buffers()
        trace, inputs, outputs = self.run(CHECKED_BATCH, training=training)
        tensors = self._model.state_dict(keep_vars=True)
        wanted: dict[int | str, Any] = {i: x for i, x in enumerate(inputs) if x.requires_grad}
        wanted |= {name: tensors[name] for name in self.parameters if tensors[name].requires_grad}
        objective = probing.objective(outputs)
        if not objective.requires_grad:
            raise ImportRefused("No gradient reaches the model's weights from its outputs.")
        try:
            grads = lib.autograd.grad(objective, list(wanted.values()), materialize_grads=True)
        except Exception as error:
            raise ImportRefused(f"The backward pass failed. {describe_error(error)}") from error
        dense = (x.to_dense() if getattr(x, "is_sparse", False) else x for x in grads)
        dense = (
            x if isinstance(key, str) else x.movedim(self._inputs[key].batch_axis, 0)
            for key, x in zip(wanted, dense, strict=True)
        )
        return OriginalResults(
            trace,
            tuple(
                np.moveaxis(x.detach().numpy(), spec.batch_axis, 0)
                for spec, x in zip(self._inputs, inputs, strict=True)
            ),
            tuple(x.detach().double().numpy() for x in outputs),
            {key: probing.sketch(x.numpy()) for key, x in zip(wanted, dense, strict=True)},
        )

    def _restore_buffers(self) -> None:
        """Undo what training did to running statistics. No other buffer may have changed."""
        for name, tensor in self._model.state_dict(keep_vars=True).items():
            if name in self.parameters or name not in self.state:
                continue
            values = probing.probed(name, self.state[name], self.parameters)
            values = self.state[name] if values is None else values
            if name.endswith(probing.RUNNING_STATISTICS):
                tensor.copy_(self._lib.as_tensor(values))
            elif not np.array_equal(tensor.detach().numpy(), values, equal_nan=True):
                raise ImportRefused(f"forward changes the buffer {name}, which no card does.")
