"""Whether an export is the same network: its own files are run, and compared with the app."""

import csv
import io
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from math import inf
from pathlib import Path as FilePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.data.new_samples import read_inputs
from playground.data.readers.answers import side_by_side, write_table
from playground.errors import UserError
from playground.export import examiner, onnx, raw_inputs, trial_inputs
from playground.export.examiner import ERROR, OBSTACLE, STEPS, Found
from playground.export.folder import is_exported
from playground.export.options import NOTEBOOK_FILE, ONNX
from playground.export.process import in_fresh_process
from playground.model.document import Path
from playground.model.plan import Network, Plan
from playground.training import prediction
from playground.training.devices import memory_errors
from playground.training.network import Recorder
from playground.training.state import Arrays
from playground.training.trainer import Trainer
from playground.training.weights import host
from playground.training.work import completed

_MOST_SAMPLES = 16
_FLOOR = 0.01
"""Values that are all smaller than this may be little but what rounding has left of larger ones."""
_SINGLE, _DOUBLE, _STEPPED = 5e-4, 1e-7, 1e-5
"""The largest difference allowed, as a share of the largest value: in float32, in float64, and
in weights after some steps, where it is a share of how far any weight has moved."""
_NOTHING_TO_COMPARE = "there is nothing to compare. Export from before the run diverged."

Examine = Callable[[str, FilePath, Found], Found]


class Outcome(Enum):
    VERIFIED = "verified"
    DIFFERS = "differs"
    NOT_VERIFIED = "not verified"


@dataclass(frozen=True)
class Difference:
    what: str
    largest: float
    allowed: float
    layer: str = ""
    """The first that differs by more."""
    finite: bool = True
    """Whether the app's own values are. If not, neither agreement nor difference means anything."""


@dataclass(frozen=True)
class Verification:
    outcome: Outcome
    message: str
    differences: Sequence[Difference] = ()
    layer: str = ""


def not_verified(cause: str) -> Verification:
    return Verification(Outcome.NOT_VERIFIED, f"Not verified: {cause.strip()}")


def verify(
    folder: FilePath, plan: Plan, weights: Arrays, target: str, examine: Examine = in_fresh_process
) -> Verification:
    for name, each in weights.items():
        if not np.isfinite(each).all():
            return not_verified(f"{name} holds NaN or infinity, so {_NOTHING_TO_COMPARE}")
    try:
        with memory_errors(), np.errstate(all="ignore"):
            return _verify(folder, plan, weights, target, examine)
    except MemoryError:
        return not_verified("there is not enough memory for the check.")
    except UserError as error:
        return not_verified(str(error))
    except OSError as error:
        return not_verified(f"the check could not be run. {error.strerror or error}.")


def _verify(
    folder: FilePath, plan: Plan, weights: Arrays, target: str, examine: Examine
) -> Verification:
    trainer = Trainer(plan, recording=False)
    trainer.ready.net.load_state_dict(
        {name: engine.from_numpy(each) for name, each in weights.items()}
    )
    x, y = trainer.data.train(slice(max(2, min(_MOST_SAMPLES, plan.document.training.batch_size))))
    y = trainer.ready.target(x, y)
    names = {
        path: name
        for path, name in onnx.value_names(plan).items()
        if len(path) > 1 or plan.steps[path].sources
    }
    reader = None if target == ONNX else raw_inputs.reader_of(plan)
    notebook = target != ONNX and is_exported(folder, NOTEBOOK_FILE)
    with tempfile.TemporaryDirectory() as scratch:
        samples = trial_inputs.write_samples(reader, FilePath(scratch)) if reader else None
        predictions = _predictions(trainer, samples) if samples else None
        asked = {"inputs": host(x), "names": np.array(list(names.values()), str)}
        found = examine(
            target, folder, asked | {"samples": str(samples or ""), "notebook": notebook}
        )
    if OBSTACLE in found:
        return not_verified(str(found[OBSTACLE]))
    if found.keys() == {ERROR}:
        return Verification(Outcome.DIFFERS, f"The export does not run. {found[ERROR]}".strip())
    if target == ONNX:
        differences = list(_forward(trainer, x, list(names), found, _SINGLE))
    else:
        # In float64, rounding is too small for a norm or for Adam to blow up into a difference.
        data = {"inputs": ("the data", host(x)), "targets": ("the data", host(y))}
        trainer.ready.net.double()
        x, y, paths = examiner.widened(x), examiner.widened(y), _statements(plan.finished().network)
        forward = _forward(trainer, x, list(paths), found, _DOUBLE)
        differences = [_compare("Data", data, found, 0), *forward]
        with trainer.ready.looking() as net:
            outputs = {"notebook": (NOTEBOOK_FILE, host(net(x)))}
        differences += _training(trainer, x, y, found)
        differences += [_compare_predictions(predictions, found)] if predictions else []
        differences += [_compare("Notebook", outputs, found, _DOUBLE)] if notebook else []
    return _verdict(differences, str(found.get(ERROR, "")), len(x))


def _predictions(trainer: Trainer, samples: FilePath) -> tuple[str, int]:
    """What the app would write for them, and how many of its columns are their own."""
    inputs = read_inputs(trainer.plan.document.data, samples)
    outputs, text = completed(prediction.outputs(trainer, inputs.x)), io.StringIO()
    predicted = prediction.columns(trainer.plan, inputs.x, outputs)
    write_table(text, side_by_side(inputs.columns, predicted))
    return text.getvalue(), len(inputs.columns)


def _compare_predictions(expected: tuple[str, int], found: Found) -> Difference:
    """The header and the samples' own cells must be the same, and the predicted numbers close."""
    (text, own), what, name = expected, "Predictions", "--predict"
    ours, theirs = (
        list(csv.reader(io.StringIO(each, newline="")))
        for each in (text, str(found.get("predictions", "")))
    )
    # Where probabilities are all but equal, rounding may choose the class.
    first = own + (ours[0][own] == "prediction" and len(ours[0]) > own + 1)

    def numbers(rows: list[list[str]]) -> NDArray[Any]:
        return np.array(
            [[float(cell.lstrip("'") or "nan") for cell in x[first:]] for x in rows[1:]]
        )

    def words(rows: list[list[str]]) -> list[list[str]]:
        return [
            rows[0],
            *(row[: first if sure else own] for row, sure in zip(rows[1:], clear, strict=True)),
        ]

    values = numbers(ours)
    top = np.sort(np.pad(values, ((0, 0), (1, 0))), axis=1)
    clear = (top[:, -1] - top[:, -2] > 2 * _SINGLE) & (values.shape[1] > 1)
    given = None
    with suppress(ValueError):
        given = (
            numbers(theirs) if len(ours) == len(theirs) and words(ours) == words(theirs) else None
        )
    return _compare(what, {name: (name, values)}, {name: given}, _SINGLE)


def _verdict(differences: list[Difference], error: str, samples: int) -> Verification:
    first = next((each for each in differences if each.layer or not each.finite), None)
    if first and not first.finite:
        what = first.what.lower()
        return not_verified(f"the app has NaN or infinity in its {what}, so {_NOTHING_TO_COMPARE}")
    if first is None and not error:
        message = f"Verified: it agrees with the app on a batch of {samples}."
        return Verification(Outcome.VERIFIED, message, differences)
    where = f" {first.what}: the first to differ is {first.layer}." if first else ""
    failure = f" It failed with {error.strip()}" * bool(error)
    message = f"The export is not the same network.{where}{failure}"
    return Verification(Outcome.DIFFERS, message, differences, first.layer if first else "")


def _statements(network: Network) -> Iterator[Path]:
    """The node whose value each statement of a script's `forward`s has, in running order."""
    for step in network.steps:
        for body in step.bodies:
            yield from _statements(body)
        yield step.path
    if not network.steps:
        yield network.input.path


def _forward(
    trainer: Trainer, x: Tensor, paths: list[Path], found: Found, share: float
) -> Iterator[Difference]:
    plan = trainer.plan
    with trainer.ready.looking() as net:
        output = host(net(x, recorder := Recorder()))
    layers = (
        _compare(
            "Layers",
            {f"layer/{at}": (plan.name(path), host(recorder.outputs[path]))},
            found,
            share,
        )
        for at, path in enumerate(paths)
    )
    last = plan.name((plan.finished().network.output,))
    expected = {"outputs": (last, output)} | (
        {"alone": (last, output[:1])} if "alone" in found else {}
    )
    whole = _compare("Outputs", expected, found, share)
    # A layer that is out by more than rounding is a fault, though the outputs may hide it.
    if first := next((each for each in layers if each.layer), None):
        yield first
    yield whole


def _training(trainer: Trainer, x: Tensor, y: Tensor, found: Found) -> Iterator[Difference]:
    plan, ready = trainer.plan, trainer.ready
    net = examiner.without_dropout(ready.net)
    layers = {spec.name: plan.name(spec.path) for spec in (*plan.parameters, *plan.buffers)}
    before = {name: host(each) for name, each in net.named_parameters()}
    for step in range(STEPS):
        ready.optimizer.zero_grad()
        ready.objective(loss := ready.loss(net(x), y)).backward()
        if not step:
            yield _compare(
                "Loss", {"loss": (plan.name(ready.program.loss.path), host(loss))}, found, _DOUBLE
            )
            grads = ((x, slot.parameter.grad) for x, slot in reversed(ready.learning.items()))
            gradients = {
                f"gradient/{x.name}": (layers[x.name], host(g)) for x, g in grads if g is not None
            }
            yield _compare("Gradients", gradients, found, _DOUBLE)
        ready.update(plan.rate(step))
        examiner.sweep(net)
    after = {name: host(each) for name, each in net.state_dict().items()}
    moved = max(_largest(after[name] - each) for name, each in before.items())
    expected = {f"weight/{name}": (layers[name], each) for name, each in after.items()}
    yield _compare(f"Weights after {STEPS} steps", expected, found, 1e-9, _STEPPED * moved)


def _largest(values: NDArray[Any]) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _compare(
    what: str,
    expected: Mapping[str, tuple[str, NDArray[Any]]],
    found: Found,
    share: float,
    more: float = 0,
) -> Difference:
    """`expected` has each array's layer too. One that is absent or of another shape is far out."""

    def gap(ours: NDArray[Any], theirs: Any) -> float:
        if theirs is None or np.shape(theirs) != ours.shape:
            return inf
        with np.errstate(invalid="ignore", over="ignore"):
            same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
            return float(
                np.nan_to_num(np.where(same, 0, np.abs(ours - theirs)), nan=inf, posinf=inf).max()
            )

    allowed = share * max(_FLOOR, *(_largest(each) for _, each in expected.values())) + more
    gaps = [(layer, gap(each, found.get(key))) for key, (layer, each) in expected.items()]
    first = next((layer for layer, size in gaps if size > allowed), "")
    finite = all(np.isfinite(each).all() for _, each in expected.values())
    return Difference(what, max(size for _, size in gaps), allowed, first, finite)
