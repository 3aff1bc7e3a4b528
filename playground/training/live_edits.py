"""Changes to a run in progress: a new plan, new weights, or another device."""

from functools import partial

import engine
from playground.errors import UserError
from playground.model.document import Document
from playground.model.editing.neurons import hidden_layer
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.training import changes, devices
from playground.training.matching import match_weights
from playground.training.metrics.history import Pin
from playground.training.pretrained import given_part
from playground.training.state import Arrays, RunState
from playground.training.trainer import Trainer
from playground.training.weights import MAX_WEIGHT


def set_document(trainer: Trainer, document: Document) -> None:
    set_plan(trainer, make_plan(document))


def set_plan(trainer: Trainer, plan: Plan) -> None:
    """Continue with an edited document, keeping the history and every weight that fits."""
    old, store, monitor = trainer.plan, trainer.context.store, trainer.monitor
    trainer.context.set_plan(plan)
    if plan.document.training.seed != old.document.training.seed and not trainer.position.step:
        trainer.restore()
    elif changes.affects_training(old, plan):
        monitor.flush()
        if changes.loss_signature(plan) != changes.loss_signature(old):
            monitor.discard_losses()
        moves = changes.moved_parameters(old, plan)
        store.rename({before.key: after.key for before, after in moves})
        for before, after in moves:
            monitor.history.copy_series(before, after)
        store.copy(changes.untied_parameters(old, plan))
        store.clear_optimizer_state(partial(changes.switches_optimizer, old, plan))
        trainer.rebuild()


def set_weight(trainer: Trainer, element: Pin, value: float) -> None:
    if (spec := element.find(trainer.runtime.slots)) is None:
        raise UserError("The network no longer has that weight.")
    if not abs(value) <= MAX_WEIGHT:
        raise UserError(f"A weight must be a finite number, and no larger than {MAX_WEIGHT:g}.")
    trainer.runtime.slots[spec].set(element.index, value)
    trainer.rebuild()
    trainer.monitor.discard_losses()


def move_neuron(trainer: Trainer, id: int, source: int, target: int) -> None:
    """Give a neuron another place in the hidden layer whose Linear has this id.

    Its weights in and out go with it, so the network computes and learns as before.
    """
    plan = trainer.plan
    layer, following = hidden_layer(plan, id)
    if not (0 <= source < layer.width and 0 <= target < layer.width):
        raise UserError(f"{layer.first.name} no longer has that neuron.")
    order = list(range(layer.width))
    order.insert(target, order.pop(source))
    trainer.monitor.flush()
    own = {planned.weights_path for planned in layer.nodes}
    for spec in (*plan.parameters, *plan.buffers):
        if spec.weights_path in own and spec.shape[:1] == (layer.width,):
            trainer.context.store.reorder(spec.key, 0, order)
    trainer.context.store.reorder(plan.parameters_of(following.nodes[0])[0].key, 1, order)
    trainer.rebuild()


def load_weights(trainer: Trainer, weights: Arrays) -> None:
    """Load a `state_dict` or a part of one. If any of it does not fit, none is loaded."""
    if len((match := match_weights(trainer.plan, weights)).fitting) < len(weights):
        raise match.error()
    _copy_in(trainer, weights)


def as_pretrained(document: Document, weights: Arrays) -> RunState:
    """Turn a document's `state_dict`, or a part of it, into the state that a run begins with."""
    trainer = Trainer(document, recording=False)
    _copy_in(trainer, weights)
    return given_part(trainer.state(with_history=False))


def _copy_in(trainer: Trainer, weights: Arrays) -> None:
    runtime = trainer.runtime
    aliased = {entry.alias_of for entry in trainer.plan.extra_state if entry.name in weights}
    for spec, slot in runtime.slots.items():
        if spec.name in weights or spec.name in aliased:
            slot.mark_trained()
    tensors = {name: engine.tensor(array) for name, array in weights.items()}
    runtime.net.load_state_dict(tensors, strict=False)
    trainer.context.store.clear_optimizer_state()
    trainer.rebuild()
    trainer.monitor.discard_losses()


def set_device(trainer: Trainer, device: str) -> None:
    """Continue on another device, with the same weights, optimizer state and history."""
    context, device = trainer.context, devices.require(device)
    trainer.monitor.flush()
    try:
        with devices.as_memory_error():
            context.store.move(device)
    except MemoryError:
        context.store.move(context.device)
        raise UserError(devices.out_of_memory_message(device)) from None
    context.device = device
    trainer.rebuild(keep_forward=True)
    engine.cuda.empty_cache()
