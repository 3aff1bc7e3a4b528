"""How one document differs from another, as far as training goes, in words."""

from collections.abc import Iterator
from dataclasses import replace

from playground.model.document import Document, Graph
from playground.schema import Record, Setting, Value


def describe_differences(before: Document, after: Document) -> list[str]:
    found = [*_graph_differences(before.graph, after.graph, "")]
    for name in before.blocks.keys() & after.blocks.keys():
        found += _graph_differences(before.blocks[name], after.blocks[name], f"{name}: ")
    if before.data.identity() != after.data.identity():
        old, new = (each.data.describe().title for each in (before, after))
        changes = (
            [f"data {old} → {new}"]
            if old != new
            else _setting_differences(before.data, after.data, "data ")
        )
        alike = replace(before.data, validating=after.data.validating) == after.data
        held = f"validation set {'on' if after.data.validating else 'off'}"
        found += changes or [held if alike else "other samples"]
    found += _setting_differences(before.optimizer, after.optimizer, "")
    found += _setting_differences(before.schedule, after.schedule, "schedule ")
    return found + _setting_differences(before.training, after.training, "")


def _graph_differences(before: Graph, after: Graph, within: str) -> Iterator[str]:
    old, new = before.by_id, after.by_id
    yield from (f"{within}without {old[id].name}" for id in old if id not in new)
    for id, node in new.items():
        if id not in old:
            yield f"{within}with {node.name} ({node.layer.caption()})"
            continue
        yield from _setting_differences(old[id].layer, node.layer, f"{within}{node.name} ")
        feeders = before.predecessors(id), after.predecessors(id)
        # A layer that comes or goes rewires its neighbour, which goes without saying.
        if feeders[0] != feeders[1] and all(x in old and x in new for x in sum(feeders, ())):
            names = " and ".join(new[each].name for each in feeders[1]) or "nothing"
            yield f"{within}{node.name} fed by {names}"


def _setting_differences(before: Record, after: Record, whose: str) -> list[str]:
    """Of another kind, the settings that both have are compared too."""
    if before == after:
        return []
    old, new = before.values(), after.values()
    kinds = [f"{whose}{type(before).__name__} → {type(after).__name__}"]
    return kinds * (type(before) is not type(after)) + [
        f"{whose}{x.label.lower()} {_format_value(x, old[x.name])} → {_format_value(x, new[x.name])}"
        for x in after.settings()
        if x.name in old and old[x.name] != new[x.name]
    ]


def _format_value(setting: Setting, value: Value) -> str:
    if value is None:
        return setting.automatic or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)
