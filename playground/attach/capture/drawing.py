"""Matching the cards of an outline with the nodes of the imported model, to show that instead."""

from collections import Counter
from collections.abc import Mapping

from playground import layers as L
from playground.attach.flow import INPUT, LOSS, OutlineCard
from playground.attach.inventory import Inventory
from playground.attach.outline import ScriptPlan
from playground.interop.importing.records import ImportedModel
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.training.metrics import history as keys
from playground.training.metrics.history import History

_MAX_SKIPPED = 2
"""How many nodes may lie between a card's source and the node that is taken for the card."""


def match_import(
    outline: ScriptPlan,
    plan: Plan,
    imported: ImportedModel,
    originals: Mapping[str, int],
    inventory: Inventory,
) -> ScriptPlan:
    """`originals` has the id of the script's module or parameter for each imported name."""
    known = inventory.parameters
    parameters = {x: known[key] for x in plan.parameters if (key := originals.get(x.name)) in known}
    owners = {parameter: spec.path for spec, parameter in parameters.items()}
    holders = {x.path: owners[each] for x, each in outline.parameters.items() if each in owners}
    modules = {originals.get(name): path for name, path in imported.modules.items()}
    uses = Counter(id(card.module) for card in outline.paths)
    order = [
        x
        for x, node in plan.nodes.items()
        if not isinstance(node.layer, L.Input | L.Output | L.Block)
    ]
    places = {path: index for index, path in enumerate(order)}
    paths: dict[OutlineCard, NodePath] = {}
    for card, own in outline.paths.items():
        path = modules.get(id(card.module), ()) if uses[id(card.module)] == 1 else ()
        if card.kind == LOSS:
            path = plan.require_program().losses[0].path
        elif card.kind == INPUT:
            path = next(x for x, node in plan.nodes.items() if isinstance(node.layer, L.Input))
        elif not (path := path or holders.get(own, ())) and card.sources:
            start = max(places.get(paths.get(x, ()), -len(order)) for x in card.sources) + 1
            nearby = order[start : start + _MAX_SKIPPED + 1] if start > 0 else ()
            path = next((x for x in nearby if plan.nodes[x].layer.kind == card.kind), ())
        if path in plan.nodes:
            paths[card] = path
    return ScriptPlan(plan, paths, parameters)


def rekey_history(history: History, outline: ScriptPlan, drawing: ScriptPlan) -> History:
    """A history under another drawing's keys, which shares the series of the outline's."""
    shown = History({}, {})
    renamed = {keys.TRAIN_LOSS: keys.TRAIN_LOSS}
    for card, path in drawing.paths.items():
        for kind in (keys.GRADIENT, keys.UPDATE, keys.DEAD, keys.SATURATED):
            renamed[keys.layer_key(kind, (card.id,))] = keys.layer_key(kind, path)
    specs = {parameter: spec for spec, parameter in drawing.parameters.items()}
    pairs = [(old, specs[each]) for old, each in outline.parameters.items() if each in specs]
    renamed |= {keys.update_ratio_key(old): keys.update_ratio_key(new) for old, new in pairs}
    shown.update({renamed[key]: series for key, series in history.items() if key in renamed})
    prefixes = {old.key: new.key for old, new in pairs}
    for key, series in history.quantiles.items():
        prefix, _, part = key.rpartition("/")
        if prefix in prefixes:
            shown.quantiles[f"{prefixes[prefix]}/{part}"] = series
    return shown
