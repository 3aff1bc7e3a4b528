"""From an observed model to a document that has been checked against it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import engine
from playground.data import Source
from playground.data.readers.files import Progress, ignore_progress
from playground.interop.importing.check import Check
from playground.interop.importing.fitting import fit_to_data
from playground.interop.importing.nesting import nest
from playground.interop.importing.observation import Observation, observe
from playground.interop.importing.records import (
    RANDOM_DATA_NOTE,
    ImportedModel,
    ImportRefused,
    InputSpec,
)
from playground.interop.importing.simplification import simplify
from playground.interop.importing.task import make_task
from playground.interop.importing.translation import translate
from playground.model import blocks
from playground.model.document import Document, ExtraEntry, TrainingSettings
from playground.model.layout import placement
from playground.model.optimizers import Adam
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.text import format_count

_MAX_BATCH_SIZE, _MIN_BATCH_SIZE = 32, 2
_STEP_MULTIPLY_ADDS = 2 * 10**10
"""A batch is halved while its forward pass is larger than this: about a second on a laptop."""


def import_module(
    module: Any,
    inputs: Sequence[InputSpec],
    data: Source | None = None,
    progress: Progress = ignore_progress,
) -> ImportedModel:
    """Observe a module and convert it. Sequences are tried batch first, and then steps first."""

    def attempt(specs: Sequence[InputSpec]) -> ImportedModel:
        progress("Tracing the model", 0.3)
        observation = observe(module, specs)
        progress("Checking the import", 0.65)
        return convert(observation, data)

    try:
        return attempt(inputs)
    except ImportRefused:
        if any(x.is_sequence for x in inputs):
            with suppress(ImportRefused):
                return attempt([replace(x, batch_axis=int(x.is_sequence)) for x in inputs])
        raise


def convert(observation: Observation, data: Source | None = None) -> ImportedModel:
    """Build a model's document, and check it. Raises `ImportRefused` unless the two agree.

    Args:
        data: What to train on, in place of random samples.
    """
    notes = []
    if not any(observation.parameters.values()):
        observation = replace(observation, parameters=dict.fromkeys(observation.parameters, True))
        notes.append("Every parameter was frozen. They are now trainable.")
    if any(x.batch_axis for x in observation.inputs):
        notes.append("The model takes a sequence's steps first. Here, the batch comes before them.")
    translation = translate(observation)
    task = make_task(observation, translation)
    outputs = (result.value for result in task.results)
    nested = nest(simplify(translation.builder.cards, task.losses, outputs))
    description = f"{observation.title}, imported."
    document = Document(nested.graph, nested.blocks, task.data, Adam(), description=description)
    plan = _fit_batch_size(blocks.check_nesting(placement.tidy_document(document)))
    extra = tuple(_extra_state(observation, plan.state_shapes))
    plan = make_plan(document := replace(plan.document, extra_state=extra))
    with engine.random.fork_rng():  # Building a network seeds the engine.
        Check(observation, translation, task, plan, nested.paths).run()
    notes.append(
        f"Checked against the original on {observation.library}: outputs and gradients agree, at "
        "another batch size, in training and in evaluation."
    )
    if unused := [x.name for x in extra if x.name in observation.parameters and not x.alias_of]:
        count = format_count(len(unused), "parameter")
        notes.append(f"forward does not use {count}, such as {unused[0]}. Exports still have them.")
    modules = {name: path for name, path in nested.paths.items() if isinstance(name, str)}
    notes.append(RANDOM_DATA_NOTE)
    model = ImportedModel(document, observation.state, tuple(notes), modules, tuple(task.fields))
    return model if data is None else fit_to_data(model, data)


def _fit_batch_size(document: Document) -> Plan:
    """Plan a document with the largest batch that is quick and fits in memory."""
    size = _MAX_BATCH_SIZE
    while True:
        plan = make_plan(replace(document, training=TrainingSettings(batch_size=size)))
        is_quick = size * plan.cost.multiply_adds <= _STEP_MULTIPLY_ADDS
        if plan.program and (is_quick or size == _MIN_BATCH_SIZE):
            return plan
        if size == _MIN_BATCH_SIZE:
            problem = next(problem for problem in plan.problems if problem.blocking)
            raise ImportRefused(f"The model cannot be trained here. {problem.message}")
        size //= 2


def _extra_state(observation: Observation, kept: Collection[str]) -> Iterator[ExtraEntry]:
    """The entries of the `state_dict` that no card has: second names, and what is not used."""
    state = observation.state
    first = {id(state[name]): name for name in kept if name in state}
    for name, values in state.items():
        if name not in kept:
            yield ExtraEntry(name, values.shape, values.dtype.name, first.get(id(values)))
