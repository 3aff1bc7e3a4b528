"""Checks that an export is the same network, by comparing what its files compute with the app."""

import csv
import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from playground.data.new_samples import read_inputs
from playground.data.readers.predictions import side_by_side, write_table
from playground.data.source import INPUT_FIELD
from playground.errors import UserError
from playground.interop.export import predict_code
from playground.interop.export.folder import is_exported
from playground.interop.export.options import NOTEBOOK_FILE, ONNX
from playground.interop.onnx.names import value_names
from playground.interop.verification import sample_files
from playground.interop.verification.process import run_in_subprocess
from playground.interop.verification.reference import Expected, Reference, max_abs
from playground.interop.verification.verify_runner import ERROR, INCONCLUSIVE, STEPS, NamedValues
from playground.model.planning.plan import Plan
from playground.training import prediction
from playground.training.devices import as_memory_error
from playground.training.state import Arrays
from playground.training.trainer import Trainer
from playground.training.work import run_to_end

_MIN_SCALE = 0.01
"""Tolerances are relative to at least this, since smaller values may be mostly rounding error."""
_FLOAT32_TOLERANCE, _FLOAT64_TOLERANCE, _WEIGHT_TOLERANCE = 5e-4, 1e-7, 1e-5
"""The largest differences allowed. The first two are fractions of the largest value. The third is
for weights after some steps, and is a fraction of the farthest that any weight has moved."""
_NOTHING_TO_COMPARE = "there is nothing to compare. Export from before the run diverged."

ExportRunner = Callable[[str, Path, NamedValues], NamedValues]


class VerificationStatus(Enum):
    """Whether an export agrees with the app, differs from it, or could not be checked."""

    VERIFIED = "verified"
    DIFFERS = "differs"
    NOT_VERIFIED = "not verified"


@dataclass(frozen=True)
class ValueDifference:
    """How far one quantity of an export, such as its gradients, is from the app's."""

    what: str
    largest: float
    allowed: float
    layer: str = ""
    """The first layer that differs by more than is allowed, if any."""
    finite: bool = True
    """Whether the app's own values are finite. If not, the comparison means nothing."""


@dataclass(frozen=True)
class Verification:
    """The result of verifying an export. `layer` is the first that differs, if any."""

    outcome: VerificationStatus
    message: str
    differences: Sequence[ValueDifference] = ()
    layer: str = ""


def not_verified(cause: str) -> Verification:
    return Verification(VerificationStatus.NOT_VERIFIED, f"Not verified: {cause.strip()}")


def verify(
    folder: Path, plan: Plan, weights: Arrays, target: str, runner: ExportRunner = run_in_subprocess
) -> Verification:
    """Run the export in `folder`, and compare its results with the app's for these weights."""
    for name, array in weights.items():
        if name not in plan.fixed_tensors and not np.isfinite(array).all():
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
    folder: Path, plan: Plan, weights: Arrays, target: str, runner: ExportRunner
) -> Verification:
    app, program = Reference(plan, weights), plan.require_program()
    reader = None if target == ONNX else predict_code.sample_reader(plan)
    notebook = target != ONNX and is_exported(folder, NOTEBOOK_FILE)
    names = value_names(plan)
    with tempfile.TemporaryDirectory() as scratch:
        samples = sample_files.write_samples(reader, Path(scratch)) if reader else None
        predictions = _app_predictions(app.trainer, samples) if samples else None
        arguments = app.onnx_inputs() if target == ONNX else app.script_arguments()
        request: NamedValues = {f"argument/{index}": x for index, x in enumerate(arguments)}
        request |= {"rows": app.rows, "names": np.array(list(names.values()), str)}
        request |= {
            "samples": str(samples or ""),
            "notebook": notebook,
            "is_plain": program.is_plain,
        }
        results = runner(target, folder, request)
    if INCONCLUSIVE in results:
        return not_verified(str(results[INCONCLUSIVE]))
    if results.keys() == {ERROR}:
        message = f"The export does not run. {results[ERROR]}".strip()
        return Verification(VerificationStatus.DIFFERS, message)
    if target == ONNX:
        layers, outputs = app.onnx_forward(list(names))
        differences = list(_compare_forward(layers, outputs, results, _FLOAT32_TOLERANCE))
        return _verdict(differences, str(results.get(ERROR, "")), app.rows)
    # In float64, rounding is too small for a norm or Adam to amplify into a difference.
    differences = [_compare("Data", app.data(), results, tolerance=0)]
    layers, outputs = app.script_forward()
    differences += _compare_forward(layers, outputs, results, _FLOAT64_TOLERANCE)
    differences += [_compare(what, x, results) for what, x in app.script_functions().items()]
    losses, gradients, trained, change = app.train()
    differences += _compare("Loss", losses, results), _compare("Gradients", gradients, results)
    what, allowed = f"Weights after {STEPS} steps", _WEIGHT_TOLERANCE * change
    differences.append(_compare(what, trained, results, 1e-9, allowed))
    differences += [_compare_predictions(*predictions, results)] if predictions else []
    if notebook:
        cells = {f"notebook/{i}": (NOTEBOOK_FILE, x) for i, (_, x) in enumerate(outputs.values())}
        differences.append(_compare("Notebook", cells, results))
    return _verdict(differences, str(results.get(ERROR, "")), app.rows)


def _app_predictions(trainer: Trainer, samples: Path) -> tuple[str, int]:
    """The CSV text that the app writes for these samples, and the number of input columns in it."""
    inputs = read_inputs(trainer.plan.document.data, samples)
    outputs, text = (
        run_to_end(prediction.compute_outputs(trainer, {INPUT_FIELD: inputs.x})),
        io.StringIO(),
    )
    predicted = prediction.output_columns(trainer.plan, inputs.x, outputs)
    write_table(text, side_by_side(inputs.columns, predicted))
    return text.getvalue(), len(inputs.columns)


def _compare_predictions(text: str, input_count: int, results: NamedValues) -> ValueDifference:
    """Compare two CSV tables. The header and the inputs must be equal, and the numbers close."""
    ours, theirs = (
        list(csv.reader(io.StringIO(table, newline="")))
        for table in (text, str(results.get("predictions", "")))
    )
    has_class_column = ours[0][input_count] == "prediction" and len(ours[0]) > input_count + 1
    text_count = input_count + 1 if has_class_column else input_count

    def numbers(rows: list[list[str]]) -> np.ndarray:
        cells = (row[text_count:] for row in rows[1:])
        return np.array([[float(cell.lstrip("'") or "nan") for cell in row] for row in cells])

    values, actual = numbers(ours), None
    # Where the best probabilities are almost equal, rounding may choose the class.
    top = np.sort(np.pad(values, ((0, 0), (1, 0))), axis=1)
    has_clear_winner = (top[:, -1] - top[:, -2] > 2 * _FLOAT32_TOLERANCE) & (values.shape[1] > 1)
    exact_counts = np.where(has_clear_winner, text_count, input_count)
    with suppress(ValueError):  # The tables differ in length, or a cell is not a number.
        rows = zip(ours[1:], theirs[1:], exact_counts, strict=True)
        if ours[:1] == theirs[:1] and all(a[:count] == b[:count] for a, b, count in rows):
            actual = numbers(theirs)
    expected = {"table": ("--predict", values)}
    return _compare("Predictions", expected, {"table": actual}, _FLOAT32_TOLERANCE)


def _verdict(differences: list[ValueDifference], error: str, samples: int) -> Verification:
    first = next((item for item in differences if item.layer or not item.finite), None)
    if first and not first.finite:
        what = first.what.lower()
        return not_verified(f"the app has NaN or infinity in its {what}, so {_NOTHING_TO_COMPARE}")
    if first is None and not error:
        message = f"Verified: it agrees with the app on a batch of {samples}."
        return Verification(VerificationStatus.VERIFIED, message, differences)
    where = f" {first.what}: the first to differ is {first.layer}." if first else ""
    failure = f" It failed with {error.strip()}" if error else ""
    message = f"The export is not the same network.{where}{failure}"
    layer = first.layer if first else ""
    return Verification(VerificationStatus.DIFFERS, message, differences, layer)


def _compare_forward(
    layers: Expected, outputs: Expected, results: NamedValues, tolerance: float
) -> Iterator[ValueDifference]:
    # A layer that differs by more than rounding is an error, even if the outputs hide it.
    differences = (_compare("Layers", {key: x}, results, tolerance) for key, x in layers.items())
    if first := next((difference for difference in differences if difference.layer), None):
        yield first
    yield _compare("Outputs", outputs, results, tolerance)


def _max_difference(ours: np.ndarray, theirs: Any) -> float:
    """The largest absolute difference. Infinite if `theirs` is None or has another shape."""
    if theirs is None or np.shape(theirs) != ours.shape:
        return inf
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    errors = np.where(same, 0, np.abs(ours - theirs))
    return float(np.nan_to_num(errors, nan=inf, posinf=inf).max())


def _compare(
    what: str,
    expected: Expected,
    results: NamedValues,
    tolerance: float = _FLOAT64_TOLERANCE,
    absolute_tolerance: float = 0,
) -> ValueDifference:
    """Compare arrays. `tolerance` is relative to the largest of all the expected values."""
    scale = max(_MIN_SCALE, *(max_abs(array) for _, array in expected.values()))
    allowed = tolerance * scale + absolute_tolerance
    errors = {key: _max_difference(array, results.get(key)) for key, (_, array) in expected.items()}
    first = next((expected[key][0] for key, error in errors.items() if error > allowed), "")
    finite = all(np.isfinite(array).all() for _, array in expected.values())
    return ValueDifference(what, max(errors.values()), allowed, first, finite)
