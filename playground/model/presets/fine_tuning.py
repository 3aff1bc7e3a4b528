"""Fitting a pretrained network to other data: a new head, and perhaps the rest frozen.

A layer is made afresh by giving its node a new id. No weights are keyed by that, so the seed draws
them, and undo finds the old ones under the old id.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from playground import layers as L
from playground.data import DataDescription, Source
from playground.model import edits, freezing
from playground.model.blocks import resolve_path, split_path
from playground.model.document import Document, Graph, Node, NodePath, Port, Wire
from playground.model.layout import placement
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedNode
from playground.model.planning.planner import make_plan
from playground.model.planning.repairs import Repair
from playground.model.presets.heads import find_head, target_losses, with_outputs
from playground.model.presets.starter import adapt_to_data
from playground.model.uses import change_uses, use_path
from playground.text import format_count


class FittedNetwork(NamedTuple):
    """A document that can train on its new data, and a description of each change."""

    document: Document
    changes: tuple[str, ...]
    fresh: frozenset[NodePath]
    """The layers that have no pretrained weights."""

    def describe_changes(self) -> str:
        return f"To fit {self.document.data.describe().title}: {'; '.join(self.changes)}."

    def frozen(self) -> Document:
        """The document with only its heads and its fresh layers left to learn."""
        return freeze_backbone(make_plan(self.document), self.fresh)


def fit_pretrained(document: Document, source: Source) -> FittedNetwork | None:
    """Give a pretrained network other data, or return None if it cannot be made to train on that.

    No layer keeps a part of its weights: one whose size or meaning changes starts afresh.
    """
    old, changes = make_plan(document), list[str]()
    fitted = replace(document, data=source)
    if document.data.is_placeholder:
        fitted = _silence_spare_outputs(_score_every_step(old, fitted, changes), changes)
    if _differ(old.data.tokens, source.describe().tokens, document.data):
        fitted = _renew_embeddings(old, fitted, changes)
    for loss in target_losses(document.graph):
        fitted = _fit_head(old, fitted, loss, changes)
    before = fitted
    if (
        adapted := (fitted, []) if _suits_data(make_plan(fitted)) else adapt_to_data(fitted)
    ) is None:
        return None
    fitted, labels = adapted
    new = make_plan(fitted)
    if _has_new_inner_layer(before, new):
        return None
    if resized := resized_layers(old, new):
        if len(new.data.input_shape) != len(old.data.input_shape):
            return None
        labels += [f"Initialize {new.qualified_name(x)} afresh, at its new size" for x in resized]
        new = make_plan(_renew(fitted, {path: new.nodes[path].node.layer for path in resized}))
    fresh = frozenset(x.path for x in new.parameters if x.key not in old.parameters_by_key)
    return FittedNetwork(new.document, (*changes, *labels), fresh)


def _has_new_inner_layer(before: Document, plan: Plan) -> bool:
    """Whether repairs have put weights ahead of others, which makes it another network."""

    def is_new(node: PlannedNode) -> bool:
        scope = resolve_path(plan.document, split_path(node.path)[0])[1]
        return node.node.id not in before.graph_of(scope).by_id

    flags = [is_new(node) for node in plan.nodes.values() if node.parameter_shapes]
    return flags != sorted(flags)


def describe_misfit(document: Document, source: Source) -> str:
    """Say why `fit_pretrained` gives None."""
    old, plan = document.data.describe(), make_plan(replace(document, data=source))
    was, now = (L.format_shape(x.input_shape) for x in (old, plan.data))
    problem = next((x.message for x in plan.problems if x.blocking), "")
    shapes = f" It takes samples of {was}, and those are {now}." if was != now else ""
    return f"The network cannot be fitted to {plan.data.title}.{shapes} {problem}".strip()


def resized_layers(old: Plan, new: Plan) -> list[NodePath]:
    """List the layers whose parameters an edit has given other shapes."""
    pairs = ((spec, old.parameters_by_key.get(spec.key, spec)) for spec in new.parameters)
    return list(dict.fromkeys(now.path for now, was in pairs if now.shape != was.shape))


def freeze_backbone(plan: Plan, learning: Collection[NodePath] = ()) -> Document:
    """Freeze every layer but the heads and those in `learning`. Failing both, the last learns."""
    heads = filter(None, (find_head(plan, loss) for loss in target_losses(plan.document.graph)))
    paths = {*learning, *(node.path for x in heads for node in (x.head, *x.norms))}
    last = [spec.path for spec in plan.parameters[-1:]]
    return freezing.freeze_all_but(plan.document, paths or last)


@dataclass(frozen=True)
class _NewHead(Repair):
    def apply(self, document: Document) -> Document:
        plan = make_plan(document)
        for loss in target_losses(document.graph):
            document = _fit_head(plan, document, loss, [])
        return document


def with_head_repairs(plan: Plan) -> Plan:
    """For a pretrained network, offer a new head where a loss gets too many or too few outputs."""
    problems = list(plan.problems)
    for loss in () if plan.program else target_losses(plan.document.graph):
        found = find_head(plan, loss)
        if found and found.outputs != _outputs_for(plan.data) and (loss.id,) not in plan.nodes:
            repair = _NewHead("Replace the head")
            problems = [replace(x, repair=repair) if x.path == (loss.id,) else x for x in problems]
    return replace(plan, problems=tuple(problems))


def _suits_data(plan: Plan) -> bool:
    """Whether a plan can train with the right kind of loss. Any other flaw is the user's to see."""
    losses = {loss.path for loss in plan.program.losses} if plan.program else set()
    repairs = (x.repair for x in plan.problems if x.path in losses and x.repair)
    return bool(losses) and not any(repair.settings for repair in repairs)


def _outputs_for(data: DataDescription) -> int:
    return len(data.classes) or L.TensorSpec(data.target_shape).features


def _differ(old: tuple[str, ...], new: tuple[str, ...], old_data: Source) -> bool:
    """Whether ids or outputs have other meanings. Those of random samples had none."""
    return len(old) != len(new) if old_data.is_placeholder else old != new


def _target_names(data: DataDescription) -> tuple[str, ...]:
    if data.tokens and data.classes and not data.has_texts:
        return data.classes
    return tuple(map(str.casefold, data.classes or (x.name for x in data.target_scales)))


def _score_every_step(old: Plan, document: Document, changes: list[str]) -> Document:
    """Given no targets, a language model often keeps only its last step. A text has them all."""
    data, graph = document.data.describe(), document.graph
    if old.data.target_shape == (1,) != data.target_shape != () and data.tokens and data.classes:
        for node in (x for x in graph.nodes if x.layer == L.Slice("-1:")):
            changes.append(f"Remove {node.name}, so that every step is scored")
            graph = placement.tidy(edits.remove_and_reconnect(graph, [node.id]))
    return replace(document, graph=graph)


def _silence_spare_outputs(document: Document, changes: list[str]) -> Document:
    """End each output whose target was made up in a loss of weight 0, which keeps its layers."""
    graph, fields = document.graph, document.data.describe().fields
    for node in graph.nodes:
        if isinstance(node.layer, L.Input) and (node.layer.field or "x") not in fields:
            losses = [graph.by_id[id] for id in graph.successors(node.id)]
            if all(isinstance(x.layer, L.Loss) for x in losses):
                changes += [f"Give {x.name} a weight of 0, as it has no target" for x in losses]
                silent = L.FormulaLoss("input", coefficient=0.0)
                graph = edits.remove(graph, [node.id]).with_layers({x.id: silent for x in losses})
    return replace(document, graph=graph)


def _renew_embeddings(old: Plan, document: Document, changes: list[str]) -> Document:
    """Replace the embeddings of the tokens that the data no longer has."""
    if not (count := len(document.data.describe().tokens)):
        return document
    layers = {
        # A table that also gives the logits must start small, or the first loss is in the hundreds.
        path: replace(node.layer, num_embeddings=count, init="Xavier normal")
        if node.layer.decodes
        else replace(node.layer, num_embeddings=None)
        for path, node in old.nodes.items()
        if isinstance(node.layer, L.Embedding) and node.inputs[0].vocab_size == len(old.data.tokens)
    }
    changes += [
        f"Replace {old.qualified_name(x)} with a new one of {count:,} tokens" for x in layers
    ]
    return _renew(document, layers)


def _fit_head(old: Plan, document: Document, loss: Node, changes: list[str]) -> Document:
    """Replace the head of a loss, unless it has the right outputs with their old meanings."""
    plan, found = make_plan(document), find_head(old, loss)
    count, fits = _outputs_for(plan.data), (loss.id,) in plan.nodes
    has_new_meaning = not old.document.data.is_placeholder and (
        _target_names(old.data) != _target_names(plan.data)
    )
    if found is None:  # If the loss does not fit, ordinary repairs add a head.
        return _add_head(plan, loss, changes) if fits and has_new_meaning else document
    count = found.outputs if fits else count
    if found.head.path not in plan.nodes and isinstance(found.head.layer, L.Embedding):
        return document  # It was replaced along with the tokens.
    if count == found.outputs and not has_new_meaning:
        return document
    name, outputs = old.qualified_name(found.head.path), format_count(count, "output")
    changes.append(f"Replace {name} with a new head of {outputs}")
    layers = {node.path: node.node.layer for node in found.norms}
    return _renew(document, layers | {found.head.path: with_outputs(found.head.node.layer, count)})


def _add_head(plan: Plan, loss: Node, changes: list[str]) -> Document:
    x, document = plan.nodes[loss.id,].inputs[0], plan.document
    layer = L.Conv2d(x.features, 1) if len(x.shape) == 3 else L.Linear(x.features)
    changes.append(f"Add a new head of {format_count(x.features, 'output')}")
    wire = Wire(document.graph.sources[loss.input_port], loss.input_port)
    return placement.make_room(document, Repair("", layers=(layer,), wire=wire).apply(document))


def _renew(document: Document, layers: Mapping[NodePath, L.Layer]) -> Document:
    """Give the nodes at these paths new ids, and these layers, unfrozen."""
    if not layers:
        return document
    by_use = {use_path(path): layer for path, layer in layers.items()}
    top_level: dict[int, int] = {}

    def change(path: NodePath, graph: Graph) -> Graph:
        own = {key[-1]: _unfrozen(layer) for key, layer in by_use.items() if key[:-1] == path}
        ids = dict(_new_ids(graph, own))
        top_level.update({} if path else ids)
        return _with_ids(graph.with_layers(own), ids) if own else graph

    renewed = change_uses(document, change)
    objectives = (
        replace(x, layers=tuple(top_level.get(id, id) for id in x.layers))
        for x in renewed.objectives
    )
    return replace(renewed, objectives=tuple(objectives))


def _unfrozen(layer: L.Layer) -> L.Layer:
    return replace(layer, frozen=False) if isinstance(layer, L.TrainableLayer) else layer


def _new_ids(graph: Graph, ids: Collection[int]) -> Iterator[tuple[int, int]]:
    """Pair some nodes, those tied to them, and any deleted owner of theirs with unused ids."""
    nodes = [node for id in ids for node in graph.tie_group(id)]
    old = sorted({id for node in nodes for id in (node.id, node.weights_id)})
    return ((id, new) for new, id in enumerate(old, graph.next_id))


def _with_ids(graph: Graph, ids: Mapping[int, int]) -> Graph:
    def moved(port: Port) -> Port:
        return Port(ids.get(port.node, port.node), port.name)

    nodes = (
        replace(x, id=ids[x.id], tie=x.tie and ids[x.tie]) if x.id in ids else x
        for x in graph.nodes
    )
    wires = tuple(Wire(moved(source), moved(target)) for source, target in graph.wires)
    return replace(graph, nodes=tuple(nodes), wires=wires, next_id=graph.next_id + len(ids))
