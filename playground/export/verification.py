"""Whether an export is the same network: its own files are run, and compared with the app."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from importlib.util import find_spec
from math import inf
from pathlib import Path as FilePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.export import examiner, onnx
from playground.export.examiner import STEPS, Found
from playground.export.options import ENGINE, ONNX, TORCH
from playground.model.document import Path
from playground.model.plan import Network, Plan
from playground.training.network import Recorder
from playground.training.state import Arrays
from playground.training.trainer import Trainer
from playground.training.weights import host

_MOST_SAMPLES = 16
_FLOOR = 0.01
"""Values that are all smaller than this may be little but what rounding has left of larger ones."""
_SINGLE, _DOUBLE, _STEPPED = 5e-4, 1e-7, 1e-5
"""The largest difference allowed, as a share of the largest value: in float32, in float64, and
in weights after some steps, where it is a share of how far any weight has moved."""
_NEEDS = {
    ENGINE: {},
    TORCH: {"torch": "PyTorch is not installed. Run: pip install torch"},
    ONNX: {"onnxruntime": "ONNX Runtime is not installed. Run: pip install onnxruntime"},
}

Examine = Callable[[str, FilePath, NDArray[Any], list[str]], Found]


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


@dataclass(frozen=True)
class Verification:
    outcome: Outcome
    message: str
    differences: Sequence[Difference] = ()
    layer: str = ""


def in_fresh_process(target: str, folder: FilePath, x: NDArray[Any], names: list[str]) -> Found:
    with tempfile.TemporaryDirectory() as scratch:
        question, answer = (FilePath(scratch, name) for name in ("question.npz", "answer.npz"))
        np.savez(question, inputs=x, names=np.array(names, str))
        paths = map(str, (folder.resolve(), question, answer))
        command = [sys.executable, "-P", examiner.__file__, target, *paths]
        with FilePath(scratch, "log").open("w+", errors="replace") as log:
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log) as child:
                status = child.wait()
            if status:
                log.seek(0)
                return {"error": f"Its process ended with status {status}. {log.read()[-300:]}"}
        with np.load(answer) as found:
            return dict(found)


def verify(
    folder: FilePath, plan: Plan, weights: Arrays, target: str, examine: Examine = in_fresh_process
) -> Verification:
    if missing := next((why for name, why in _NEEDS[target].items() if not find_spec(name)), None):
        return Verification(Outcome.NOT_VERIFIED, f"Not verified: {missing}")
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
    found = examine(target, folder, host(x), list(names.values()))
    if target == ONNX:
        differences = list(_forward(trainer, x, list(names), found, _SINGLE))
    else:
        # In float64, rounding is too small for a norm or for Adam to blow up into a difference.
        data = {"inputs": ("the data", host(x)), "targets": ("the data", host(y))}
        trainer.ready.net.double()
        x, y, paths = examiner.widened(x), examiner.widened(y), _statements(plan.finished().network)
        forward = _forward(trainer, x, list(paths), found, _DOUBLE)
        differences = [_compare("Data", data, found, 0), *forward, *_training(trainer, x, y, found)]
    return _verdict(differences, str(found.get("error", "")), len(x))


def _verdict(differences: list[Difference], error: str, samples: int) -> Verification:
    first = next((each for each in differences if each.layer), None)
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
    return Difference(what, max(size for _, size in gaps), allowed, first)
