"""The probe of greedy decoding: the token that a decoder chooses at each step."""

from dataclasses import dataclass

import numpy as np

import engine
from playground.data import DataDescription, Source
from playground.data.builtin.sequences import ReversingTask, SortingTask
from playground.data.source import INPUT_FIELD
from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.probes import inputs
from playground.probes.base import Probe, ProbeContext
from playground.probes.inputs import InputPreview
from playground.text import format_count
from playground.training import prediction
from playground.training.weights import to_numpy

_CANDIDATES = 4


def decodes(plan: Plan) -> bool:
    return plan.head is not None and plan.head.decodes


def takes_typed_tokens(plan: Plan) -> bool:
    """Whether a sequence of tokens is all that the network's prediction needs."""
    is_sequence = bool(plan.data.tokens) and len(plan.data.input_shape) == 1
    return is_sequence and plan.head is not None and plan.head.given_fields == (INPUT_FIELD,)


def parse_tokens(data: DataDescription, text: str) -> tuple[int, ...]:
    """Convert typed text to an input's ids. Tokens of one character need no spaces between them."""
    words = text.split()
    if all(len(token) == 1 for token in data.tokens):
        words = list(text if " " in data.tokens else "".join(words))
    if unknown := [word for word in words if word not in data.tokens]:
        raise UserError(f"{unknown[0]!r:.30} is not one of this data's tokens.")
    if len(words) != (length := data.input_shape[0]):
        raise UserError(f"The network takes {format_count(length, 'token')}, not {len(words):,}.")
    return tuple(map(data.tokens.index, words))


@dataclass(frozen=True)
class DecodingStep:
    """One choice of a decoder, which has been given its own earlier choices."""

    candidates: tuple[tuple[str, float], ...]
    """The likeliest tokens with their probabilities. The first is the one that was chosen."""
    target: str | None
    """The right token, if that is known."""

    @property
    def is_wrong(self) -> bool:
        return self.target not in (None, self.candidates[0][0])


@dataclass(frozen=True)
class Decoding:
    """An input, and the steps in which its output was decoded."""

    index: int | None
    """The index in the test set, or None for a typed sequence."""
    preview: InputPreview
    steps: tuple[DecodingStep, ...]


@dataclass(frozen=True)
class DecodingProbe(Probe[Decoding]):
    """Decodes a test sample greedily, or else a typed sequence."""

    sample: int = 0
    typed: tuple[int, ...] = ()
    """The ids from `parse_tokens`."""

    def compute(self, context: ProbeContext) -> Decoding | None:
        plan, trainer = context.plan, context.trainer
        if plan.head is None or not plan.head.decodes:
            return None
        index = self.sample % plan.data.test_size
        batch, classes = trainer.data.test([index]), plan.head.classes
        answer: np.ndarray | None = batch[plan.head.field].numpy()[0]
        if self.typed:
            if plan.data.input_shape != (len(self.typed),) or max(self.typed) >= len(
                plan.data.tokens
            ):
                return None  # It was typed for other data.
            batch = {INPUT_FIELD: engine.tensor([self.typed])}
            answer = _right_answer(plan.document.data, np.array(self.typed))
        output = trainer.runtime.head_output(batch)
        rows, steps = to_numpy(prediction.to_probabilities(plan, output))[0], []
        for step, row in enumerate(rows):
            likeliest = np.argsort(-row, kind="stable")[:_CANDIDATES]
            candidates = tuple((classes[id], float(row[id])) for id in likeliest)
            steps.append(
                DecodingStep(candidates, None if answer is None else classes[answer[step]])
            )
        preview = inputs.preview_input(trainer, batch[INPUT_FIELD].numpy()[0])
        return Decoding(None if self.typed else index, preview, tuple(steps))


def _right_answer(source: Source, ids: np.ndarray) -> np.ndarray | None:
    """The target of any input, for the data that is made by a rule."""
    if isinstance(source, SortingTask):
        return np.sort(ids)
    return ids[::-1] if isinstance(source, ReversingTask) else None
