"""Copies of a watched script's state, which outlast the script."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar

from engine import Tensor, nn
from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort, ParameterSpec
from playground.probes.base import ProbeSource, parameter_tensors
from playground.project import SUFFIX, ProjectFile, save_project
from playground.training.metrics.history import History
from playground.training.state import Arrays
from playground.training.weights import GRADIENT, UPDATE, WEIGHT, ParameterSlot

K = TypeVar("K")

MAX_BYTES = 512 * 2**20
"""About the most that a `Recording` holds of parameters, with all that goes with them."""


@dataclass(frozen=True)
class Recording:
    """All that probes read of a script at one step. It is a `ProbeSource`."""

    plan: Plan
    step: int
    activation_step: int
    activations: Mapping[OutputPort, Tensor]
    activation_gradients: Mapping[OutputPort, Tensor]
    tensors: Mapping[str, Mapping[str, Tensor]]
    """The tensors of the parameters that fit in `MAX_BYTES`, by the parameter's key."""
    history_tables: tuple[Arrays, Arrays]

    @cached_property
    def history(self) -> History:
        return History(*self.history_tables)

    def slot(self, spec: ParameterSpec) -> ParameterSlot | None:
        if not (state := dict(self.tensors.get(spec.key, {}))):
            return None
        parameter = nn.Parameter(state.pop(WEIGHT))
        parameter.grad, update = state.pop(GRADIENT, None), state.pop(UPDATE, None)
        return ParameterSlot(parameter, state, _update=update)


def record(source: ProbeSource) -> bytes:
    """A pickled `Recording`. The window leaves it so until it is needed."""
    tensors, size = {}, 0
    for spec in source.plan.parameters:
        if size < MAX_BYTES:
            tensors[spec.key] = parts = _on_cpu(parameter_tensors(source, spec))
            size += sum(x.numel() * x.element_size() for x in parts.values())
    outputs, gradients = _on_cpu(source.activations), _on_cpu(source.activation_gradients)
    tables, steps = source.history.tables(), (source.step, source.activation_step)
    recording = Recording(source.plan, *steps, outputs, gradients, tensors, tables)
    return pickle.dumps(recording, pickle.HIGHEST_PROTOCOL)


def _on_cpu(tensors: Mapping[K, Tensor]) -> dict[K, Tensor]:
    return {key: tensor.detach().cpu() for key, tensor in tensors.items()}


@dataclass(frozen=True)
class Capture:
    """A script's weights, optimizer state and batch at one step, as a project file's bytes."""

    step: int
    document: Document
    content: bytes

    @classmethod
    def of(cls, file: ProjectFile) -> Self:
        with TemporaryDirectory() as folder:
            save_project(path := Path(folder, f"capture{SUFFIX}"), *file.runs)
            return cls(file.state.position.step, file.document, path.read_bytes())
