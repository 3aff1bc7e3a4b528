"""Describing how two documents differ in the ways that affect training."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from playground.model.document import Document, Graph
from playground.schema import Record, Setting, Value
from playground.text import elide


def describe_differences(before: Document, after: Document) -> list[str]:
    """List the differences as short phrases, such as "learning rate 0.1 → 0.01"."""
    differences = [*_graph_differences(before.graph, after.graph, "")]
    for name in before.blocks.keys() & after.blocks.keys():
        differences += _graph_differences(before.blocks[name], after.blocks[name], f"{name}: ")
    if before.data.identity() != after.data.identity():
        old, new = (document.data.describe().title for document in (before, after))
        changes = [f"data {old} → {new}"]
        if old == new:
            changes = list(_setting_differences(before.data, after.data, "data "))
        only_validation = replace(before.data, validating=after.data.validating) == after.data
        validation = f"validation set {'on' if after.data.validating else 'off'}"
        differences += changes or [validation if only_validation else "other samples"]
    differences += _setting_differences(before.optimizer, after.optimizer, "")
    differences += _objective_differences(before, after)
    differences += _setting_differences(before.schedule, after.schedule, "schedule ")
    return [*differences, *_setting_differences(before.training, after.training, "")]


def _objective_differences(before: Document, after: Document) -> Iterator[str]:
    counts = [max(1, len(document.objectives)) for document in (before, after)]
    if counts[0] != counts[1]:
        yield "objectives {} → {}".format(*counts)
        return
    for old, new in zip(before.objectives, after.objectives, strict=False):
        if (set(old.losses), set(old.layers)) != (set(new.losses), set(new.layers)):
            yield f"{new.name} with other {'layers' if old.losses == new.losses else 'losses'}"
        if old.optimizer or new.optimizer:
            optimizers = old.optimizer or before.optimizer, new.optimizer or after.optimizer
            yield from _setting_differences(*optimizers, f"{new.name} ")


def _graph_differences(before: Graph, after: Graph, prefix: str) -> Iterator[str]:
    old, new = before.by_id, after.by_id
    yield from (f"{prefix}without {old[id].name}" for id in old if id not in new)
    yield from (
        f"{prefix}with {node.name} ({node.layer.caption()})"
        for id, node in new.items()
        if id not in old
    )
    yield from _layer_differences(before, after, prefix)
    for id, node in new.items():
        if id not in old:
            continue
        if old[id].weights_id != node.weights_id:
            owner = after.tie_group(id)[0]
            yield f"{prefix}{node.name} {'untied' if owner is node else f'tied to {owner.name}'}"
        sources = before.predecessors(id), after.predecessors(id)
        is_rewired = before.wired_inputs(id) != after.wired_inputs(id)
        # Rewiring that only follows from an added or removed layer is not mentioned.
        if is_rewired and all(x in old and x in new for x in sum(sources, ())):
            names = " and ".join(new[source].name for source in sources[1]) or "nothing"
            yield f"{prefix}{node.name} fed by {names}"


def _layer_differences(before: Graph, after: Graph, prefix: str) -> Iterator[str]:
    """Describe each change once, after all the layers that it was made to.

    A layer that has changed its kind goes by its old name, since an automatic one follows the kind.
    """
    changed: dict[str, list[str]] = defaultdict(list)
    for new in after.nodes:
        if (old := before.by_id.get(new.id)) and old.layer != new.layer:
            for change in _setting_differences(old.layer, new.layer, ""):
                changed[change].append(new.name if old.layer.kind == new.layer.kind else old.name)
    for change, (*others, last) in changed.items():
        names = f"{', '.join(others)} and {last}" if others else last
        yield f"{prefix}{names} {change}"


def _setting_differences(before: Record, after: Record, prefix: str) -> Iterator[str]:
    """Describe a change of kind, and a change in any setting that both records have."""
    if type(before) is not type(after):
        yield f"{prefix}{_kind(before)} → {_kind(after)}"
    old, new = before.values(), after.values()
    for setting in after.settings():
        if setting.name in old and old[setting.name] != new[setting.name]:
            change = " → ".join(_format_value(setting, x[setting.name]) for x in (old, new))
            yield f"{prefix}{setting.label.lower()} {change}"


def _kind(record: Record) -> str:
    return type(record).__name__.removesuffix("Schedule")


def _format_value(setting: Setting, value: Value) -> str:
    if value is None:
        return setting.automatic or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else elide(str(value), 80)
