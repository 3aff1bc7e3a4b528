"""What an edit changes for a run, found by comparing the plans before and after it."""

from playground.model.planning.plan import ParameterSpec, Plan


def affects_training(before: Plan, after: Plan) -> bool:
    return training_signature(before) != training_signature(after)


def training_signature(plan: Plan) -> object:
    """All of a plan that bears on training: not where nodes are, nor stray nodes."""
    document = plan.document
    return loss_signature(plan), document.optimizer, document.schedule, document.training


def loss_signature(plan: Plan) -> object:
    """All of a plan that bears on the loss of given weights: its network and its data."""
    steps = list(plan.nodes.values())
    if plan.program is not None:
        network = plan.program.network
        outermost = {step.path[0] for step in (network.input, *network.nodes, plan.program.loss)}
        steps = [step for step in steps if step.path[0] in outermost]
    used = {step.path: (step.attribute, step.sources, step.layer, step.output) for step in steps}
    return plan.program is None, used, plan.document.data.identity()


def moved_parameters(before: Plan, after: Plan) -> list[tuple[ParameterSpec, ParameterSpec]]:
    """If an edit only moved layers into a block or out of one: each old spec with its new one."""

    def only_in(plan: Plan, other: Plan) -> list[ParameterSpec]:
        keys = {spec.key for spec in (*other.parameters, *other.buffers)}
        return [spec for spec in (*plan.parameters, *plan.buffers) if spec.key not in keys]

    def same(old: ParameterSpec, new: ParameterSpec) -> bool:
        alike = before.nodes[old.path].layer == after.nodes[new.path].layer
        moved = len(old.path) != len(new.path)
        return alike and moved and (old.member, old.shape) == (new.member, new.shape)

    gone, come = only_in(before, after), only_in(after, before)
    return (
        list(zip(gone, come, strict=True))
        if len(gone) == len(come) and all(map(same, gone, come))
        else []
    )
