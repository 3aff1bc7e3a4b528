"""Changes to a document's objectives, as pure functions."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from playground.errors import UserError
from playground.layers import Loss
from playground.model import edits
from playground.model.document import Document, Objective
from playground.model.optimizers import Optimizer

MAX_OBJECTIVES = 8


def add(document: Document) -> Document:
    """Add an objective, which takes the first one's last loss if that has several."""
    existing = document.objectives or (Objective("Objective 1"),)
    if len(existing) >= MAX_OBJECTIVES:
        raise UserError(f"A project has at most {MAX_OBJECTIVES} objectives.")
    name = edits.unique_name(f"Objective {len(existing) + 1}", {x.name for x in existing}, " ")
    document = replace(document, objectives=(*existing, Objective(name)))
    losses = [id for id in losses_of(document) if index_of(document, id) == 0]
    return assign(document, losses[-1], len(existing)) if len(losses) > 1 else document


def remove(document: Document, index: int) -> Document:
    """Remove an objective. Its losses join the first. The last one left is no longer listed."""
    rest = document.objectives[:index] + document.objectives[index + 1 :]
    if len(rest) > 1:
        return replace(document, objectives=rest)
    return replace(document, objectives=(), optimizer=rest[0].optimizer or document.optimizer)


def losses_of(document: Document) -> list[int]:
    return [node.id for node in document.graph.nodes if isinstance(node.layer, Loss)]


def index_of(document: Document, node: int) -> int | None:
    """The objective that a loss belongs to, or that a layer has been given to by the user."""
    named = (i for i, x in enumerate(document.objectives) if node in x.losses + x.layers)
    return next(named, 0 if isinstance(document.graph.by_id[node].layer, Loss) else None)


def assign(document: Document, node: int, index: int | None) -> Document:
    """Give a loss, or a layer and those tied to it, to an objective. None leaves it to the plan."""
    graph, changed = document.graph, []
    is_loss = isinstance(graph.by_id[node].layer, Loss)
    ids = (node,) if is_loss else tuple(x.id for x in graph.tie_group(node))
    for i, objective in enumerate(document.objectives):
        losses, layers = (
            tuple(id for id in named if id not in ids) + (ids if i == index and applies else ())
            for named, applies in ((objective.losses, is_loss), (objective.layers, not is_loss))
        )
        changed.append(replace(objective, losses=losses, layers=layers))
    return replace(document, objectives=tuple(changed))


def hand_over(document: Document, old: Collection[int], new: Iterable[int]) -> Document:
    """Give new nodes to the objective of the layers that they replace."""
    owners = [i for i, x in enumerate(document.objectives) if not set(x.layers).isdisjoint(old)]
    if len(owners) > 1:
        raise UserError("Two objectives train these layers, but only one can train a block.")
    for id in new if owners else ():
        if id in document.graph.by_id:
            document = assign(document, id, owners[0])
    return document


def rename(document: Document, index: int, name: str) -> Document:
    name = edits.validate_name(name, "objective")
    if any(x.name == name for i, x in enumerate(document.objectives) if i != index):
        raise UserError(f"Another objective is already called {name}. Choose a different name.")
    return _with_objective(document, index, replace(document.objectives[index], name=name))


def set_optimizer(document: Document, index: int, optimizer: Optimizer | None) -> Document:
    changed = replace(document.objectives[index], optimizer=optimizer)
    return _with_objective(document, index, changed)


def _with_objective(document: Document, index: int, objective: Objective) -> Document:
    before, after = document.objectives[:index], document.objectives[index + 1 :]
    return replace(document, objectives=(*before, objective, *after))
