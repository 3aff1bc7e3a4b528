"""Where a NaN or an infinity came from."""

from collections.abc import Iterable

from engine import Tensor
from playground.model.document import NodePath
from playground.training.diagnostics.health import Diagnosis, Finding
from playground.training.trainer import Trainer


def _all_finite(tensors: Iterable[Tensor | None]) -> bool:
    return all(each is None or bool(each.isfinite().all()) for each in tensors)


def locate(good: Trainer | None, bad: Trainer) -> Finding:
    """`bad` has a loss that is not finite. `good` is the same run just before its last update."""
    step = bad.position.step
    culprit = (good and _going_backward(good)) or _in_weights(bad) or _going_forward(bad)
    path, what = culprit
    evidence = f"The first NaN or infinity was {what} of {bad.plan.qualified_name(path)}."
    return Finding(Diagnosis.NOT_FINITE, path, evidence, step)


def _going_backward(trainer: Trainer) -> tuple[NodePath, str] | None:
    gradients, plan = trainer.trace_step().gradients, trainer.plan
    made: dict[NodePath, list[Tensor | None]] = {}
    for (path, _), gradient in gradients.wires.items():
        # The gradient of the data is not one that training uses.
        made.setdefault(path, []).extend([gradient] * _follows_learning(trainer, path))
    for spec in plan.parameters:
        made[spec.path].append(gradients.parameters.get(spec.key))
    found = (x for x in reversed(made) if not plan.nodes[x].bodies and not _all_finite(made[x]))
    return next(((path, "in the backward pass") for path in found), None)


def _follows_learning(trainer: Trainer, path: NodePath) -> bool:
    order, first = list(trainer.plan.nodes), next(iter(trainer.runtime.trainable_layers))
    return order.index(path) > order.index(first)


def _in_weights(trainer: Trainer) -> tuple[NodePath, str] | None:
    slots = trainer.runtime.slots.items()
    found = (spec.path for spec, slot in slots if not _all_finite([slot.parameter]))
    return next(((path, "in the weights") for path in found), None)


def _going_forward(trainer: Trainer) -> tuple[NodePath, str]:
    outputs = trainer.trace_step().outputs.items()
    found = (path for path, output in outputs if not _all_finite([output.float()]))
    return next(found, trainer.runtime.program.loss.path), "in the output"
