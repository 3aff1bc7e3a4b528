"""What an edit changes for a run, found by comparing the plans before and after it.

Only nodes that run are compared. A run's log skips edits of the others, so a replay must not
depend on them.
"""

from collections.abc import Iterable
from dataclasses import replace

from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec, PlannedNode


def affects_training(before: Plan, after: Plan) -> bool:
    """Whether an edit changes training. Moving a card or adding an unconnected node does not."""

    def signature(plan: Plan) -> object:
        document = plan.document
        objectives = plan.program.objectives if plan.program else ()
        turns = [(x.graph.results, x.trains, x.optimizer) for x in objectives]
        settings = (
            document.optimizer,
            document.schedule,
            replace(document.training, sharpness=False),
        )
        return loss_signature(plan), turns, settings, plan.extra_state

    return signature(before) != signature(after)


def loss_signature(plan: Plan) -> object:
    """Collect all that determines the loss of given weights: the network and the data."""

    def results(node: PlannedNode) -> object:
        return [body.results for body in node.bodies]

    used = {
        x.path: (x.attribute, x.weights_path, x.ports, x.sources, x.layer, x.outputs, results(x))
        for x in _running_nodes(plan)
    }
    return plan.program is None, used, plan.document.data.identity()


def _running_nodes(plan: Plan) -> Iterable[PlannedNode]:
    return plan.program.network.walk() if plan.program else plan.nodes.values()


def moved_parameters(before: Plan, after: Plan) -> list[tuple[ParameterSpec, ParameterSpec]]:
    """Pair old parameters with new ones, if an edit only moved layers into or out of a block."""

    def is_moved(old: ParameterSpec, new: ParameterSpec) -> bool:
        same_layer = before.nodes[old.path].layer == after.nodes[new.path].layer
        same_tensor = (old.member, old.shape) == (new.member, new.shape)
        return same_layer and same_tensor and len(old.path) != len(new.path)

    moves: list[tuple[ParameterSpec, ParameterSpec]] = []
    for removed, added in zip(_only_in(before, after), _only_in(after, before), strict=True):
        if len(removed) == len(added) and all(map(is_moved, removed, added)):
            moves += zip(removed, added, strict=True)
    return moves


def _only_in(plan: Plan, other: Plan) -> tuple[list[ParameterSpec], list[ParameterSpec]]:
    """The parameters and buffers that the other plan lacks: those that a gradient reaches, and not.

    The two are kept apart because a layer that leads nowhere runs only if it is in a block. Both
    are in order of ids, which a move keeps even where it changes the running order.
    """
    keys = {spec.key for spec in (*other.parameters, *other.buffers)}
    specs = [spec for spec in (*plan.parameters, *plan.buffers) if spec.key not in keys]
    if not specs:
        return [], []
    last_first = sorted(_running_nodes(plan), key=lambda node: node.path, reverse=True)
    first_use = {node.weights_path: node.path for node in last_first}
    specs.sort(key=lambda spec: first_use[spec.weights_path])
    objectives = plan.program.objectives if plan.program else ()
    reached = {x.weights_path for each in objectives for x in each.backward_nodes}
    is_reached = {spec: spec.weights_path in reached or not objectives for spec in specs}
    return [x for x in specs if is_reached[x]], [x for x in specs if not is_reached[x]]


def untied_parameters(before: Plan, after: Plan) -> dict[str, str]:
    """For each parameter and buffer of a layer that left a tie: its key, and the one it shared."""
    shared = {x.path: x.weights_path for x in _running_nodes(before)}
    known = set(shared.values())
    return {
        spec.key: replace(spec, weights_path=shared[spec.path]).key
        for spec in (*after.parameters, *after.buffers)
        if spec.path in shared and spec.weights_path not in known
    }


def switches_optimizer(before: Plan, after: Plan, key: str) -> bool:
    """Whether an edit may give the parameter with this key another kind of optimizer."""
    specs = [plan.parameters_by_key.get(key) if plan.program else None for plan in (before, after)]
    if specs[0] and specs[1]:
        return before.optimizer_for(specs[0]).kind != after.optimizer_for(specs[1]).kind

    def kinds(document: Document) -> list[str]:
        own = [(x.optimizer or document.optimizer).kind for x in document.objectives]
        return own if len(set(own)) > 1 else own[:1] or [document.optimizer.kind]

    return kinds(before.document) != kinds(after.document)
