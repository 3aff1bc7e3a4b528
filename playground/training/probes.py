"""Look at a run. Nothing here changes it."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

import engine
from engine import Tensor
from playground.data.source import Inputs, Source
from playground.errors import UserError
from playground.model.plan import ParameterSpec
from playground.training import devices, history, pictures, prediction
from playground.training.network import Recorder
from playground.training.readings import Readings
from playground.training.trainer import Trainer
from playground.training.views import (
    Answer,
    Curve,
    Curves,
    NewFile,
    ParameterDetail,
    ParameterRow,
    Query,
    Request,
    Sample,
    Snapshot,
    TensorView,
)
from playground.training.weights import host, measure_gradient, measure_update


def snapshot(trainer: Trainer, request: Request) -> Snapshot:
    trainer.settle()
    position, plan = trainer.position, trainer.plan
    plain = Snapshot(
        step=position.step,
        epoch=position.epoch + position.offset / plan.data.train_size,
        phase=trainer.phase,
        loss=trainer.loss,
        scores=trainer.scores,
        device=trainer.device,
        curves=_curves(trainer, request.curve_points) if request.curve_points else None,
    )
    # These take memory on the device. Without it, the run that has paused must still show.
    with suppress(MemoryError), devices.memory_errors():
        plain = replace(
            plain, parameters=_rows(trainer), detail=_detail(trainer, request.parameter)
        )
        if plan.program and (request.thumbnails or request.query):
            sample, answer = _sample(trainer, request.query)
            return replace(plain, sample=sample, answer=answer)
    return plain


def _rows(trainer: Trainer) -> tuple[ParameterRow, ...]:
    gradients: dict[ParameterSpec, float] = {}
    updates: dict[ParameterSpec, float] = {}
    readings, specs = Readings(), trainer.plan.parameters
    for spec in specs:
        if slot := trainer.store.find(spec):
            measure_gradient([slot], readings, partial(gradients.__setitem__, spec))
            measure_update([slot], readings, partial(updates.__setitem__, spec))
    readings.settle()
    return tuple(ParameterRow(spec, gradients.get(spec), updates.get(spec)) for spec in specs)


def _curves(trainer: Trainer, points: int) -> Curves:
    past = trainer.history
    layers = {spec.layer: spec.path for spec in trainer.plan.parameters if not spec.frozen}
    test, scores = past[history.TEST_LOSS].curve(points), trainer.scores
    if scores is not None and test.steps.size and scores.step > test.steps[-1]:
        # A score taken on pausing is shown, though the history holds only scheduled ones.
        values = (np.append(each, scores.loss) for each in (test.low, test.mean, test.high))
        test = Curve(np.append(test.steps, scores.step), *values)
    return Curves(
        past[history.TRAIN_LOSS].curve(points),
        test,
        {name: past[history.gradient_series(path)].curve(points) for name, path in layers.items()},
        {name: past[history.update_series(path)].curve(points) for name, path in layers.items()},
    )


def _sample(trainer: Trainer, query: Query | None) -> tuple[Sample, Answer | None]:
    plan, inputs, answer = trainer.plan, None, None
    if query is not None:
        found = _inputs(trainer, plan.document.data, query, _written_at(query))
        inputs, answer = (found, None) if isinstance(found, Inputs) else (None, found)
    x, y = trainer.data.test(slice(1))
    x = x if inputs is None else engine.tensor(plan.data.prepare(inputs.x))
    recorder: Recorder = {}
    with trainer.looking() as net:
        result = host(net(x.to(trainer.device), recorder))
    outputs = {path: pictures.thumbnail(each.clone()[0].float()) for path, each in recorder.items()}
    if inputs is not None:
        answer = prediction.answer(plan, result, inputs.notes)
    if not plan.classifies or result.ndim != 2:
        return Sample(outputs, result.ravel(), None), answer
    chances = prediction.probabilities(plan, result)[0]
    return Sample(outputs, chances, y.item() if inputs is None else int(chances.argmax())), answer


@lru_cache(maxsize=1)
def _inputs(trainer: Trainer, source: Source, query: Query, written_at: int) -> Inputs | Answer:
    """The sample, or why there is none. Every frame asks for the same, and it may be a file."""
    try:
        return prediction.inputs_for(trainer, query)
    except UserError as error:
        return Answer((), (), False, (str(error),))


def _written_at(query: Query) -> int:
    """Tells a file that was saved again from the one that is remembered."""
    with suppress(OSError):
        if isinstance(query, NewFile):
            return query.path.stat().st_mtime_ns
    return 0


def _detail(trainer: Trainer, key: str | None) -> ParameterDetail | None:
    spec = next((spec for spec in trainer.plan.parameters if spec.key == key), None)
    if spec is None or (slot := trainer.store.find(spec)) is None:
        return None

    def view(tensor: Tensor | None) -> TensorView | None:
        return None if tensor is None else pictures.parameter_view(tensor)

    weight = pictures.parameter_view(slot.parameter)
    return ParameterDetail(spec, weight, view(slot.parameter.grad), view(slot.update))
