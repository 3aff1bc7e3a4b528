"""What an edit changes for a run, found by comparing the plans before and after it."""

from playground.model.planning.plan import ParameterSpec, Plan


def affects_training(before: Plan, after: Plan) -> bool:
    """Whether an edit changes training. Moving a card or adding an unconnected node does not."""

    def signature(plan: Plan) -> object:
        document = plan.document
        return loss_signature(plan), document.optimizer, document.schedule, document.training

    return signature(before) != signature(after)


def loss_signature(plan: Plan) -> object:
    """Collect all that determines the loss of given weights: the network and the data."""
    nodes = list(plan.nodes.values())
    if plan.program is not None:
        network = plan.program.network
        outermost = {node.path[0] for node in (network.input, *network.nodes, plan.program.loss)}
        nodes = [node for node in nodes if node.path[0] in outermost]
    used = {node.path: (node.attribute, node.sources, node.layer, node.output) for node in nodes}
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
