"""The probe of which words of a text moved the answer."""

from dataclasses import dataclass

import numpy as np

import engine
from engine import Tensor
from playground.data.readers.texts import PADDING_ID, UNKNOWN_ID, look_up_words
from playground.data.source import INPUT_FIELD, TARGET_FIELD
from playground.model.planning.plan import Plan
from playground.probes.base import Probe, ProbeContext, SampleChoice
from playground.training import prediction
from playground.training.records import TypedRow
from playground.training.weights import to_numpy

MAX_WORDS = 200
"""Each word costs a pass through the network, and no view has room for more."""


def reads_texts(plan: Plan) -> bool:
    """Whether the data is labelled texts, and the network predicts the label from a text alone."""
    head = plan.head
    predicts = head and head.field == TARGET_FIELD and head.graph.fields == (INPUT_FIELD,)
    return plan.data.has_texts and bool(predicts or plan.program is None)


@dataclass(frozen=True)
class WordEffects:
    """What a network answers for a text, and what it answers without each word."""

    words: tuple[str, ...]
    is_known: np.ndarray
    """Whether each word is in the vocabulary. All that are not look the same to the network."""
    word_count: int
    """How many words the network read. Only the first `MAX_WORDS` are listed."""
    answer: str
    """The predicted class, or the name of the first target."""
    is_classification: bool
    value: float
    """The probability of that class, or the predicted value in its own units."""
    without: np.ndarray
    """`value` with each word left out."""
    effects: np.ndarray
    """What each word adds: to the class's log-odds, which cannot saturate, or to the value."""
    sample: int | None
    """The index in the test set, unless the text is the user's."""


@dataclass(frozen=True)
class WordEffectsProbe(Probe[WordEffects]):
    """Leaves each word of a text out in turn, closing the gap."""

    sample: SampleChoice = 0

    def compute(self, context: ProbeContext) -> WordEffects | None:
        plan = context.plan
        if not reads_texts(plan):
            return None
        traced = context.trace_sample(self.sample)
        ids = to_numpy(traced.trace.x)[0]
        read = ids[ids != PADDING_ID]
        shown = read[:MAX_WORDS]
        texts = [ids, *(np.append(np.delete(ids, i), PADDING_ID) for i in range(len(shown)))]
        outputs = context.predict({INPUT_FIELD: engine.from_numpy(np.stack(texts))})
        if plan.is_classification:
            answer, values, scores = _class_answer(context, outputs)
        else:
            answer, values = next(iter(prediction.unscale_outputs(plan, to_numpy(outputs)).items()))
            scores = values
        words = [plan.data.tokens[id] for id in shown]
        if isinstance(self.sample, TypedRow) and traced.index is None:
            cells = dict(self.sample.cells)
            text = " ".join(cells.get(name, "") for name in plan.document.data.input_names())
            words = [word.text for word in look_up_words(text, ())[: len(shown)]]
        return WordEffects(
            tuple(words), shown != UNKNOWN_ID, len(read), answer, plan.is_classification,
            float(values[0]), values[1:], scores[0] - scores[1:], traced.index,
        )  # fmt: skip


def _class_answer(context: ProbeContext, outputs: Tensor) -> tuple[str, np.ndarray, np.ndarray]:
    """Name the class of the first output. Return its probability and its log-odds in each."""
    best = int(context.trainer.runtime.predicted_class(outputs[:1]).item())
    probabilities = to_numpy(prediction.to_probabilities(context.plan, outputs.double()))
    own, others = probabilities[:, best], np.delete(probabilities, best, 1).sum(1)
    # With a single output, one of the two is 1 − p, which cannot be very small without being 0.
    floor = np.finfo(float).eps if outputs.size(-1) == 1 else np.finfo(float).tiny
    log_odds = np.log(np.maximum(own, floor)) - np.log(np.maximum(others, floor))
    return prediction.class_names(context.plan)[best], own, log_odds
