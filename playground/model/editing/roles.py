"""What a node has to do with others, for its card and its form: its objective and its ties."""

from playground.layers import Block, Loss
from playground.layers.custom import FormulaLayer
from playground.model import edits, objectives
from playground.model.document import Document, Graph, Node, NodePath
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec, PlannedNode


def objective_indices(plan: Plan) -> dict[NodePath, int]:
    """The objective of each loss, and of each layer or block that is trained, if there are several.

    While the network is unfinished, only the user's own choices are known.
    """
    document, indices = plan.document, dict[NodePath, int]()
    if not document.objectives:
        return indices
    for node in document.graph.nodes:
        if (index := objectives.index_of(document, node.id)) is not None:
            indices[node.id,] = index
    for objective in plan.program.objectives if plan.program else ():
        for path, planned in plan.nodes.items():
            if planned.weights_path in objective.trains:
                around = (path[:depth] for depth in range(1, len(path) + 1))
                indices |= dict.fromkeys(around, objective.index)
    return indices


def is_project_optimizer_used(document: Document) -> bool:
    return not document.objectives or any(x.optimizer is None for x in document.objectives)


def own_optimizers_note(document: Document) -> str:
    """A sentence on the objectives that the project's optimizer does not apply to, if any."""
    names = [objective.name for objective in document.objectives if objective.optimizer]
    if not is_project_optimizer_used(document):
        return "Each objective has its own optimizer, in the Training panel."
    if len(names) > 1:
        return f"{', '.join(names[:-1])} and {names[-1]} keep their own optimizers."
    return f"{names[0]} keeps its own optimizer." if names else ""


def trainable_nodes(plan: Plan) -> list[Node]:
    """The layers and blocks that an objective could train. Of a tied group, only the owner."""
    graph = plan.document.graph
    owners = (node for node in graph.nodes if graph.tie_group(node.id)[0] is node)
    return [node for node in owners if has_weights(node) and not isinstance(node.layer, Loss)]


def has_weights(node: Node) -> bool:
    """Whether a node is of a kind that has weights. A formula has them only with learned names."""
    layer = node.layer
    return bool(layer.scalars) if isinstance(layer, FormulaLayer) else edits.can_tie(layer)


def tie_candidates(plan: Plan, path: NodePath, graph: Graph, node: Node) -> list[Node]:
    """The owners of the weights that a node could use instead of its own, or already does.

    Only weights that would fit are offered, so most layers of a plain network have no choice.
    """
    own = plan.nodes.get((*path, node.id))

    def is_same_kind(other: Node) -> bool:
        if isinstance(node.layer, Block) and isinstance(other.layer, Block):
            return node.layer.definition == other.layer.definition
        if type(other.layer) is not type(node.layer) or not has_weights(other):
            return False
        planned = plan.nodes.get((*path, other.id))
        return not (own and planned) or own.parameter_shapes == planned.parameter_shapes

    owner = graph.tie_group(node.id)[0]
    if owner is node and not has_weights(node):
        return []
    others = (x for x in graph.nodes if x is not node and (x is owner or is_same_kind(x)))
    return [other for other in others if graph.tie_group(other.id)[0] is other]


def parameters_within(plan: Plan, node: PlannedNode) -> list[ParameterSpec]:
    """The parameters that a layer or a block uses, whether it owns them or is tied to them."""
    depth = len(node.weights_path)
    return [spec for spec in plan.parameters if spec.weights_path[:depth] == node.weights_path]
