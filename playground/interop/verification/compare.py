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
from playground.data.readers.predictions import side_by_side, write_table
from playground.errors import UserError
from playground.interop import onnx
from playground.interop.export import predict_code
from playground.interop.export.folder import is_exported
from playground.interop.export.options import NOTEBOOK_FILE, ONNX
from playground.interop.verification import sample_files, verify_runner
from playground.interop.verification.process import run_in_subprocess
from playground.interop.verification.verify_runner import ERROR, INCONCLUSIVE, STEPS, NamedValues
from playground.model.document import NodePath
from playground.model.planning.plan import Plan, PlannedGraph
from playground.training import prediction
from playground.training.devices import as_memory_error
from playground.training.network import OutputRecorder
from playground.training.state import Arrays
from playground.training.trainer import Trainer
from playground.training.weights import to_numpy
from playground.training.work import run_to_end

_MAX_SAMPLES = 16
_MIN_SCALE = 0.01
"""Values that are all smaller than this may be little but what rounding has left of larger ones."""
_FLOAT32_TOLERANCE, _FLOAT64_TOLERANCE, _WEIGHT_TOLERANCE = 5e-4, 1e-7, 1e-5
"""The largest difference allowed, as a share of the largest value: in float32, in float64, and
in weights after some steps, where it is a share of how far any weight has moved."""
_NOTHING_TO_COMPARE = "there is nothing to compare. Export from before the run diverged."

ExportRunner = Callable[[str, FilePath, NamedValues], NamedValues]


class VerificationStatus(Enum):
    VERIFIED = "verified"
    DIFFERS = "differs"
    NOT_VERIFIED = "not verified"


@dataclass(frozen=True)
class ValueDifference:
    what: str
    largest: float
    allowed: float
    layer: str = ""
    """The first that differs by more."""
    finite: bool = True
    """Whether the app's own values are. If not, neither agreement nor difference means anything."""


@dataclass(frozen=True)
class Verification:
    outcome: VerificationStatus
    message: str
    differences: Sequence[ValueDifference] = ()
    layer: str = ""


def not_verified(cause: str) -> Verification:
    return Verification(VerificationStatus.NOT_VERIFIED, f"Not verified: {cause.strip()}")


def verify(
    folder: FilePath,
    plan: Plan,
    weights: Arrays,
    target: str,
    runner: ExportRunner = run_in_subprocess,
) -> Verification:
    for name, each in weights.items():
        if not np.isfinite(each).all():
            return not_verified(f"{name} holds NaN or infinity, so {_NOTHING_TO_COMPARE}")
    try:
        with as_memory_error(), np.errstate(all="ignore"):
            return _verify(folder, plan, weights, target, runner)
    except MemoryError:
        return not_verified("there is not enough memory for the check.")
    except UserError as error:
        return not_verified(str(error))
    except OSError as error:
        return not_verified(f"the check could not be run. {error.strerror or error}.")


def _verify(
    folder: FilePath, plan: Plan, weights: Arrays, target: str, examine: ExportRunner
) -> Verification:
    trainer = Trainer(plan, recording=False)
    trainer.runtime.net.load_state_dict(
        {name: engine.from_numpy(each) for name, each in weights.items()}
    )
    x, y = trainer.data.train(slice(max(2, min(_MAX_SAMPLES, plan.document.training.batch_size))))
    y = trainer.runtime.target(x, y)
    names = {
        path: name
        for path, name in onnx.value_names(plan).items()
        if len(path) > 1 or plan.nodes[path].sources
    }
    reader = None if target == ONNX else predict_code.sample_reader(plan)
    notebook = target != ONNX and is_exported(folder, NOTEBOOK_FILE)
    with tempfile.TemporaryDirectory() as scratch:
        samples = sample_files.write_samples(reader, FilePath(scratch)) if reader else None
        predictions = _app_predictions(trainer, samples) if samples else None
        asked = {"inputs": to_numpy(x), "names": np.array(list(names.values()), str)}
        found = examine(
            target, folder, asked | {"samples": str(samples or ""), "notebook": notebook}
        )
    if INCONCLUSIVE in found:
        return not_verified(str(found[INCONCLUSIVE]))
    if found.keys() == {ERROR}:
        return Verification(
            VerificationStatus.DIFFERS, f"The export does not run. {found[ERROR]}".strip()
        )
    if target == ONNX:
        differences = list(_compare_forward(trainer, x, list(names), found, _FLOAT32_TOLERANCE))
    else:
        # In float64, rounding is too small for a norm or for Adam to blow up into a difference.
        data = {"inputs": ("the data", to_numpy(x)), "targets": ("the data", to_numpy(y))}
        trainer.runtime.net.double()
        x, y, paths = (
            verify_runner.to_float64(x),
            verify_runner.to_float64(y),
            _statement_paths(plan.require_program().network),
        )
        forward = _compare_forward(trainer, x, list(paths), found, _FLOAT64_TOLERANCE)
        differences = [_compare("Data", data, found, 0), *forward]
        with trainer.runtime.inspecting() as net:
            outputs = {"notebook": (NOTEBOOK_FILE, to_numpy(net(x)))}
        differences += _compare_training(trainer, x, y, found)
        differences += [_compare_predictions(predictions, found)] if predictions else []
        differences += (
            [_compare("Notebook", outputs, found, _FLOAT64_TOLERANCE)] if notebook else []
        )
    return _verdict(differences, str(found.get(ERROR, "")), len(x))


def _app_predictions(trainer: Trainer, samples: FilePath) -> tuple[str, int]:
    """What the app would write for them, and how many of its columns are their own."""
    inputs = read_inputs(trainer.plan.document.data, samples)
    outputs, text = run_to_end(prediction.compute_outputs(trainer, inputs.x)), io.StringIO()
    predicted = prediction.output_columns(trainer.plan, inputs.x, outputs)
    write_table(text, side_by_side(inputs.columns, predicted))
    return text.getvalue(), len(inputs.columns)


def _compare_predictions(expected: tuple[str, int], found: NamedValues) -> ValueDifference:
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
    clear = (top[:, -1] - top[:, -2] > 2 * _FLOAT32_TOLERANCE) & (values.shape[1] > 1)
    given = None
    with suppress(ValueError):
        given = (
            numbers(theirs) if len(ours) == len(theirs) and words(ours) == words(theirs) else None
        )
    return _compare(what, {name: (name, values)}, {name: given}, _FLOAT32_TOLERANCE)


def _verdict(differences: list[ValueDifference], error: str, samples: int) -> Verification:
    first = next((each for each in differences if each.layer or not each.finite), None)
    if first and not first.finite:
        what = first.what.lower()
        return not_verified(f"the app has NaN or infinity in its {what}, so {_NOTHING_TO_COMPARE}")
    if first is None and not error:
        message = f"Verified: it agrees with the app on a batch of {samples}."
        return Verification(VerificationStatus.VERIFIED, message, differences)
    where = f" {first.what}: the first to differ is {first.layer}." if first else ""
    failure = f" It failed with {error.strip()}" * bool(error)
    message = f"The export is not the same network.{where}{failure}"
    return Verification(
        VerificationStatus.DIFFERS, message, differences, first.layer if first else ""
    )


def _statement_paths(network: PlannedGraph) -> Iterator[NodePath]:
    """The node whose value each statement of a script's `forward`s has, in running order."""
    for step in network.nodes:
        for body in step.bodies:
            yield from _statement_paths(body)
        yield step.path
    if not network.nodes:
        yield network.input.path


def _compare_forward(
    trainer: Trainer, x: Tensor, paths: list[NodePath], found: NamedValues, share: float
) -> Iterator[ValueDifference]:
    plan = trainer.plan
    with trainer.runtime.inspecting() as net:
        output = to_numpy(net(x, recorder := OutputRecorder()))
    layers = (
        _compare(
            "Layers",
            {f"layer/{at}": (plan.qualified_name(path), to_numpy(recorder.outputs[path]))},
            found,
            share,
        )
        for at, path in enumerate(paths)
    )
    last = plan.qualified_name((plan.require_program().network.output,))
    expected = {"outputs": (last, output)} | (
        {"alone": (last, output[:1])} if "alone" in found else {}
    )
    whole = _compare("Outputs", expected, found, share)
    # A layer that is out by more than rounding is a fault, though the outputs may hide it.
    if first := next((each for each in layers if each.layer), None):
        yield first
    yield whole


def _compare_training(
    trainer: Trainer, x: Tensor, y: Tensor, found: NamedValues
) -> Iterator[ValueDifference]:
    plan, ready = trainer.plan, trainer.runtime
    net = verify_runner.disable_dropout(ready.net)
    layers = {
        spec.name: plan.qualified_name(spec.path) for spec in (*plan.parameters, *plan.buffers)
    }
    before = {name: to_numpy(each) for name, each in net.named_parameters()}
    for step in range(STEPS):
        ready.optimizer.zero_grad()
        ready.objective(loss := ready.loss(net(x), y)).backward()
        if not step:
            yield _compare(
                "Loss",
                {"loss": (plan.qualified_name(ready.program.loss.path), to_numpy(loss))},
                found,
                _FLOAT64_TOLERANCE,
            )
            grads = ((x, slot.parameter.grad) for x, slot in reversed(ready.trainable.items()))
            gradients = {
                f"gradient/{x.name}": (layers[x.name], to_numpy(g))
                for x, g in grads
                if g is not None
            }
            yield _compare("Gradients", gradients, found, _FLOAT64_TOLERANCE)
        ready.update(plan.lr_at(step))
        verify_runner.zero_tiny_weights(net)
    after = {name: to_numpy(each) for name, each in net.state_dict().items()}
    moved = max(_max_abs(after[name] - each) for name, each in before.items())
    expected = {f"weight/{name}": (layers[name], each) for name, each in after.items()}
    yield _compare(f"Weights after {STEPS} steps", expected, found, 1e-9, _WEIGHT_TOLERANCE * moved)


def _max_abs(values: NDArray[Any]) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _compare(
    what: str,
    expected: Mapping[str, tuple[str, NDArray[Any]]],
    found: NamedValues,
    share: float,
    more: float = 0,
) -> ValueDifference:
    """`expected` has each array's layer too. One that is absent or of another shape is far out."""

    def gap(ours: NDArray[Any], theirs: Any) -> float:
        if theirs is None or np.shape(theirs) != ours.shape:
            return inf
        with np.errstate(invalid="ignore", over="ignore"):
            same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
            return float(
                np.nan_to_num(np.where(same, 0, np.abs(ours - theirs)), nan=inf, posinf=inf).max()
            )

    allowed = share * max(_MIN_SCALE, *(_max_abs(each) for _, each in expected.values())) + more
    gaps = [(layer, gap(each, found.get(key))) for key, (layer, each) in expected.items()]
    first = next((layer for layer, size in gaps if size > allowed), "")
    finite = all(np.isfinite(each).all() for _, each in expected.values())
    return ValueDifference(what, max(size for _, size in gaps), allowed, first, finite)
