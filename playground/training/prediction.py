"""What a network makes of new samples, in the data's own words and units."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.data import new_samples
from playground.data.readers import predictions
from playground.data.readers.predictions import NewSamples
from playground.data.source import ValueScale
from playground.errors import UserError
from playground.layers import BCEWithLogitsLoss, ValueType
from playground.model.planning.plan import Plan
from playground.training.records import (
    Drawing,
    InputFile,
    Prediction,
    TextPrompt,
    TypedRow,
    UserSample,
)
from playground.training.trainer import Trainer
from playground.training.work import Work

UNTRAINED_MESSAGE = "The network has not been trained."

_BATCH = 256


def compute_outputs(trainer: Trainer, x: NDArray[Any]) -> Work[NDArray[Any]]:
    """For inputs as they are stored."""
    parts = []
    for start in range(0, len(x), _BATCH):
        yield start / len(x)
        parts.append(trainer.runtime.predict(trainer.plan.data.prepare(x[start : start + _BATCH])))
    return np.concatenate(parts)


def to_probabilities(plan: Plan, scores: Tensor) -> Tensor:
    """A classifier's outputs as one probability for each class, along the last axis."""
    program = plan.require_program()
    if program.loss.inputs[0].value_type is not ValueType.PROBABILITIES:
        binary = isinstance(program.criterion, BCEWithLogitsLoss)
        scores = scores.sigmoid() if binary else scores.softmax(-1)
    return engine.cat([1 - scores, scores], -1) if scores.size(-1) == 1 else scores


def probabilities(plan: Plan, output: NDArray[Any]) -> NDArray[Any]:
    return to_probabilities(plan, engine.from_numpy(output)).numpy()  # type: ignore[no-any-return]


def unscale_last_target(plan: Plan, values: NDArray[Any]) -> NDArray[Any]:
    """Values of the last of the data's targets, in its own units. Classes stay as they are."""
    if not plan.data.target_scales:
        return values
    return (
        values.astype(np.float64) * plan.data.target_scales[-1].std
        + plan.data.target_scales[-1].mean
    )


def unscale_outputs(plan: Plan, output: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """A regression's outputs, by the name of what each predicts."""
    flat = output.reshape(len(output), -1).T.astype(np.float64)
    if quantities := plan.data.target_scales:
        return {
            each.name: row * each.std + each.mean
            for each, row in zip(quantities, flat, strict=True)
        }
    return {f"output {number}": row for number, row in enumerate(flat, 1)}


def output_columns(plan: Plan, x: NDArray[Any], output: NDArray[Any]) -> dict[str, list[Any]]:
    """What is written about each sample, by column."""
    if plan.is_classification:
        return predictions.class_columns(class_names(plan), probabilities(plan, output))
    if plan.require_program().reconstructs:
        squares = (output - plan.data.prepare(x)).reshape(len(x), -1) ** 2
        return {"reconstruction error": [float(f"{x:.6g}") for x in np.sqrt(squares.mean(1))]}
    unnamed = [ValueScale(f"output {number}") for number in range(1, output[0].size + 1)]
    return predictions.number_columns(list(map(asdict, plan.data.target_scales or unnamed)), output)


def class_names(plan: Plan) -> tuple[str, ...]:
    return plan.data.tokens if plan.require_program().reconstructs else plan.data.classes


def inputs_for(trainer: Trainer, query: UserSample) -> NewSamples:
    """One sample. Of a file or a folder, the first."""
    source = trainer.plan.document.data
    match query:
        case TypedRow(cells):
            # There is only one row, so its number says nothing.
            try:
                found = new_samples.parse_inputs(source, dict(cells))
            except UserError as error:
                raise UserError(str(error).replace(" in row 1 ", " ")) from None
            return NewSamples(
                found.x, notes=tuple(x.replace(" in row 1 ", " ") for x in found.notes)
            )
        case InputFile(path):
            found = new_samples.read_inputs(source, path)
            return NewSamples(found.x[:1], notes=found.notes)
        case Drawing(ink):
            return NewSamples(_as_drawn(trainer, ink))


def _as_drawn(trainer: Trainer, ink: bytes) -> NDArray[Any]:
    """Ink is light on dark, unless the data's own images are mostly light."""
    shape, known = trainer.plan.data.input_shape, trainer.data.dataset.x_test[:64]
    if len(shape) != 3 or len(ink) != shape[1] * shape[2]:
        raise UserError("The drawing is not of the size of this data's images.")
    low, high = (0, 255) if known.dtype == np.uint8 else (known.min(), known.max())
    paper, pen = (high, low) if np.median(known[..., 0, :]) > (low + high) / 2 else (low, high)
    share = np.frombuffer(ink, np.uint8).reshape(shape[1:]) / 255
    return np.broadcast_to(paper + (pen - paper) * share, (1, *shape))


def to_prediction(plan: Plan, output: NDArray[Any], notes: tuple[str, ...] = ()) -> Prediction:
    """From one sample's output, which is a batch of one."""
    if plan.is_classification and output.ndim == 2:
        return Prediction(
            class_names(plan), tuple(probabilities(plan, output)[0].tolist()), True, notes
        )
    if plan.is_classification or plan.require_program().reconstructs:
        return Prediction((), (), False, notes)
    values = unscale_outputs(plan, output)
    return Prediction(tuple(values), tuple(row.item() for row in values.values()), False, notes)


def generate_text(trainer: Trainer, prompt: TextPrompt) -> str:
    """What follows a prompt. Its characters that the text never had are skipped."""
    plan, random = trainer.plan, np.random.default_rng(prompt.seed)
    if not (plan.data.is_autoregressive and plan.is_classification):
        raise UserError("Only a network that predicts the next character can continue a text.")
    tokens, (width,) = plan.data.tokens, plan.data.input_shape
    ids = [tokens.index(each) for each in prompt.text if each in tokens]
    ids = ids or [tokens.index("\n") if "\n" in tokens else 0]
    for _ in range(prompt.length):
        seen, x = ids[-width:], np.zeros((1, width), np.int64)
        x[0, : len(seen)] = seen  # A causal network does not look at the rest.
        found = probabilities(plan, trainer.runtime.predict(x)[0, len(seen) - 1])
        with np.errstate(divide="ignore"):  # The winner under Gumbel noise is a fair draw.
            noisy = np.log(found) + prompt.temperature * random.gumbel(size=len(tokens))
        ids.append(int(noisy.argmax()))
    return "".join(tokens[each] for each in ids[len(ids) - prompt.length :])
