"""What an edit changes for a run, found by comparing the plans before and after it."""

from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec, PlannedNode


def affects_training(before: Plan, after: Plan) -> bool:
    """Whether an edit changes training. Moving a card or adding an unconnected node does not."""

    def signature(plan: Plan) -> object:
        document = plan.document
        objectives = plan.program.objectives if plan.program else ()
        turns = [(x.graph.results, x.trains, x.optimizer) for x in objectives]
        return loss_signature(plan), turns, document.optimizer, document.schedule, document.training

    return signature(before) != signature(after)


def loss_signature(plan: Plan) -> object:
    """Collect all that determines the loss of given weights: the network and the data."""

    def results(node: PlannedNode) -> object:
        return [body.results for body in node.bodies]

    nodes = plan.program.network.walk() if plan.program else plan.nodes.values()
    used = {
        x.path: (x.attribute, x.weights_path, x.ports, x.sources, x.layer, x.outputs, results(x))
        for x in nodes
    }
    return plan.program is None, used, plan.document.data.identity()


def moved_parameters(before: Plan, after: Plan) -> list[tuple[ParameterSpec, ParameterSpec]]:
    """Pair old parameters with new ones, if an edit only moved layers into or out of a block."""

    def only_in(plan: Plan, other: Plan) -> list[ParameterSpec]:
        keys = {spec.key for spec in (*other.parameters, *other.buffers)}
        return [spec for spec in (*plan.parameters, *plan.buffers) if spec.key not in keys]

    def is_moved(old: ParameterSpec, new: ParameterSpec) -> bool:
        same_layer = before.nodes[old.path].layer == after.nodes[new.path].layer
        same_tensor = (old.member, old.shape) == (new.member, new.shape)
        return same_layer and same_tensor and len(old.path) != len(new.path)

    removed, added = only_in(before, after), only_in(after, before)
    is_move = len(removed) == len(added) and all(map(is_moved, removed, added))
    return list(zip(removed, added, strict=True)) if is_move else []


def switches_optimizer(before: Plan, after: Plan, key: str) -> bool:
    """Whether an edit may give the parameter with this key another kind of optimizer."""
    specs = [plan.parameters_by_key.get(key) if plan.program else None for plan in (before, after)]
    if specs[0] and specs[1]:
        return before.optimizer_for(specs[0]).kind != after.optimizer_for(specs[1]).kind

    def kinds(document: Document) -> list[str]:
        own = [(x.optimizer or document.optimizer).kind for x in document.objectives]
        return own if len(set(own)) > 1 else own[:1] or [document.optimizer.kind]

    return kinds(before.document) != kinds(after.document)
