"""Predicting new samples, with the data's own class names and units."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

import engine
from engine import Tensor
from playground.data import new_samples
from playground.data.readers import predictions
from playground.data.readers.predictions import NewSamples
from playground.data.source import INPUT_FIELD, ValueScale
from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.model.planning.program import Head
from playground.training import batches, records
from playground.training.network import inspection_noise
from playground.training.records import Prediction
from playground.training.runtime import loss_context
from playground.training.trainer import Trainer
from playground.training.weights import to_numpy
from playground.training.work import Work

UNTRAINED_MESSAGE = "The network has not been trained."

_MAX_BATCH_SIZE = 256


def compute_outputs(trainer: Trainer, fields: Mapping[str, np.ndarray]) -> Work[np.ndarray]:
    """Compute the main head's outputs for samples whose fields have not been prepared yet."""
    plan = trainer.plan
    outputs, count, seed = [], len(fields[INPUT_FIELD]), plan.document.training.seed
    size = min(_MAX_BATCH_SIZE, max(plan.eval_batch_size, plan.inspection_batch_size))
    for start in range(0, count, size):
        yield start / count
        rows = {name: x[start : start + size] for name, x in fields.items()}
        batch = batches.prepare(plan.data, rows)
        outputs.append(to_numpy(trainer.runtime.head_output(batch, inspection_noise(seed, start))))
    return np.concatenate(outputs)


def _head(plan: Plan) -> Head:
    assert plan.head is not None
    return plan.head


def to_probabilities(plan: Plan, output: Tensor) -> Tensor:
    """Convert a classifier's outputs to one probability per class, along the last axis."""
    output = _head(plan).criterion.probabilities(loss_context(_head(plan)), output)
    return engine.cat([1 - output, output], -1) if output.size(-1) == 1 else output


def probabilities(plan: Plan, output: np.ndarray) -> np.ndarray:
    """Apply `to_probabilities` to an array."""
    return to_probabilities(plan, engine.from_numpy(output)).numpy()  # type: ignore[no-any-return]


def unscale_last_target(plan: Plan, values: np.ndarray) -> np.ndarray:
    """Convert values of the data's last target to its own units. Classes stay as they are."""
    if not plan.data.target_scales:
        return values
    scale = plan.data.target_scales[-1]
    return values.astype(np.float64) * scale.std + scale.mean


def unscale_outputs(plan: Plan, output: np.ndarray) -> dict[str, np.ndarray]:
    """Convert a regression's outputs to their targets' units, keyed by the targets' names."""
    flat = output.reshape(len(output), -1).T.astype(np.float64)
    pairs = zip(_output_scales(plan, output), flat, strict=True)
    return {scale.name: row * scale.std + scale.mean for scale, row in pairs}


def in_own_units(plan: Plan, output: np.ndarray) -> np.ndarray:
    """Lay a head's outputs out as the network gave them, with values in their field's units."""
    head = _head(plan)
    if head.is_classification:
        return np.moveaxis(output, -1, 1) if head.has_masks else output
    if not head.scales or output.ndim == 4:
        return plan.data.fields[head.field].restore(output)
    mean, std = np.array([(x.mean, x.std) for x in head.scales], output.dtype).T
    return np.asarray(output * std + mean)


def _output_scales(plan: Plan, output: np.ndarray) -> Sequence[ValueScale]:
    """A scale for each value of one sample."""
    scales, size = _head(plan).scales, output[0].size
    if len(scales) == size:
        return scales
    repeated = islice(cycle(scales or [ValueScale("")]), size)
    return [replace(x, name=f"output {number}") for number, x in enumerate(repeated, 1)]


def output_columns(plan: Plan, x: np.ndarray, output: np.ndarray) -> dict[str, list[Any]]:
    """Build the columns of a table of predictions, with one row per sample."""
    if _head(plan).has_masks:
        masks = probabilities(plan, output).argmax(-1)
        return {
            f"fraction of {name}": (masks == index).mean((1, 2)).round(6).tolist()
            for index, name in enumerate(class_names(plan))
        }
    if plan.is_classification:
        return predictions.class_columns(class_names(plan), probabilities(plan, output))
    if plan.reconstructs:
        squares = (output - plan.data.prepare(x)).reshape(len(x), -1) ** 2
        return {"reconstruction error": [float(f"{x:.6g}") for x in np.sqrt(squares.mean(1))]}
    make = predictions.forecast_columns if plan.data.forecast else predictions.number_columns
    return make(list(map(asdict, _output_scales(plan, output))), output)


def class_names(plan: Plan) -> tuple[str, ...]:
    return plan.head.classes if plan.head else plan.data.classes


def inputs_for(trainer: Trainer, sample: records.UserSample) -> NewSamples:
    """Convert a user's sample to one input. A file or a folder gives its first sample."""
    source = trainer.plan.document.data
    match sample:
        case records.TypedRow(cells):
            # There is only one row, so its number says nothing.
            try:
                samples = new_samples.parse_inputs(source, dict(cells))
            except UserError as error:
                raise UserError(str(error).replace(" in row 1 ", " ")) from None
            notes = tuple(note.replace(" in row 1 ", " ") for note in samples.notes)
            return NewSamples(samples.x, notes=notes)
        case records.InputFile(path):
            samples = new_samples.read_inputs(source, path)
            return NewSamples(samples.x[:1], notes=samples.notes)
        case records.Drawing(ink):
            return NewSamples(_drawing_to_input(trainer, ink))


def pixel_range(images: np.ndarray) -> tuple[float, float]:
    """Return the values of black and of white in stored images."""
    return (0, 255) if images.dtype == np.uint8 else (float(images.min()), float(images.max()))


def _drawing_to_input(trainer: Trainer, ink: bytes) -> np.ndarray:
    """Convert a drawing to an input: light on dark, unless the data's images are mostly light."""
    shape, examples = trainer.plan.data.input_shape, trainer.data.dataset.x_test[:64]
    if len(shape) != 3 or len(ink) != shape[1] * shape[2]:
        raise UserError("The drawing is not of the size of this data's images.")
    low, high = pixel_range(examples)
    paper, pen = (high, low) if np.median(examples[..., 0, :]) > (low + high) / 2 else (low, high)
    coverage = np.frombuffer(ink, np.uint8).reshape(shape[1:]) / 255
    return np.broadcast_to(paper + (pen - paper) * coverage, (1, *shape))


def to_prediction(plan: Plan, output: np.ndarray, notes: tuple[str, ...] = ()) -> Prediction:
    """Describe one sample's output, which is a batch of one."""
    if plan.is_classification and output.ndim == 2:
        probs = probabilities(plan, output)[0].tolist()
        return Prediction(class_names(plan), tuple(probs), True, notes)
    if plan.is_classification or plan.reconstructs:
        return Prediction((), (), False, notes)
    values = unscale_outputs(plan, output)
    return Prediction(tuple(values), tuple(row.item() for row in values.values()), False, notes)


def writes_text(plan: Plan) -> bool:
    """Whether the network predicts each next character from the text alone."""
    head = plan.head
    reads_text = head is not None and head.graph.fields == (INPUT_FIELD,)
    return plan.data.is_autoregressive and plan.is_classification and reads_text


def generate_text(trainer: Trainer, prompt: records.TextPrompt) -> str:
    """Continue a prompt, skipping its characters that are not in the vocabulary."""
    plan, rng = trainer.plan, np.random.default_rng(prompt.seed)
    if not writes_text(plan):
        raise UserError("Only a network that predicts the next character can continue a text.")
    tokens, (width,) = plan.data.tokens, plan.data.input_shape
    ids = [tokens.index(character) for character in prompt.text if character in tokens]
    ids = ids or [tokens.index("\n") if "\n" in tokens else 0]
    for _ in range(prompt.length):
        window, x = ids[-width:], np.zeros((1, width), np.int64)
        x[0, : len(window)] = window  # A causal network does not look at the rest.
        probs = probabilities(plan, trainer.runtime.predict(x)[0, len(window) - 1])
        with np.errstate(divide="ignore"):  # Sampling by the Gumbel-max trick.
            noisy = np.log(probs) + prompt.temperature * rng.gumbel(size=len(tokens))
        ids.append(int(noisy.argmax()))
    return "".join(tokens[id] for id in ids[len(ids) - prompt.length :])
