"""Every setting of a document under a dotted name, such as "optimizer.lr" or "fc1.out_features".

The name of a part alone, such as "optimizer" or "relu1", stands for its kind.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from typing import Any

from playground.data import Source
from playground.errors import UserError
from playground.model import parts
from playground.model.document import Document, Scope
from playground.model.parts import DocumentPart
from playground.model.planning.planner import make_plan
from playground.model.presets.starter import adapt_to_data
from playground.schema import Record, Setting, Value

KIND = "kind"
_MAX_HINTS = 6


@dataclass(frozen=True)
class NamedSetting:
    """One setting of one part of a document, with its present value."""

    part: DocumentPart
    record: Record
    setting: Setting

    @property
    def is_kind(self) -> bool:
        return self.setting.name == KIND

    @property
    def value(self) -> Value:
        return getattr(self.record, self.setting.name)  # type: ignore[no-any-return]


def named_settings(document: Document) -> dict[str, NamedSetting]:
    """List the settings by name: those of training and of the data, and then the layers'."""
    found: dict[str, NamedSetting] = {}
    for prefix, part in _named_parts(document):
        record = part.get(document)
        own = {f"{prefix}.{setting.name}": setting for setting in record.settings()}
        if part.kinds:
            kinds: Iterable[Any] = part.kinds
            own = {prefix: _kind_setting(*kinds)} | own
        for name, setting in own.items():
            # A layer may be called "optimizer", or have a dot in its name.
            found[f"layers.{name}" if name in found else name] = NamedSetting(part, record, setting)
    return found


@cache
def _kind_setting(*kinds: type[Record]) -> Setting:
    return Setting(KIND, str, None, "The kind", "", choices=tuple(kind().kind for kind in kinds))


def _named_parts(document: Document) -> Iterator[tuple[str, DocumentPart]]:
    yield from (("optimizer", parts.OPTIMIZER), ("schedule", parts.SCHEDULE))
    yield from (("training", parts.RUN), ("data", parts.DATA))
    for index, objective in enumerate(document.objectives):
        if objective.optimizer:
            yield f"{objective.name}.optimizer", parts.objective_optimizer(index)
    for scope, prefix in _scope_prefixes(document).items():
        for node in document.graph_of(scope).nodes:
            yield prefix + node.name, parts.layer_of(scope, node)


def _scope_prefixes(document: Document) -> dict[Scope, str]:
    """Name each block after its only use or, since a change affects all uses, its definition."""
    graphs, uses = (document.graph, *document.blocks.values()), Counter[str]()
    for use in (use for graph in graphs for use in graph.block_layers.values()):
        uses[use.definition] += use.repeat
    prefixes: dict[Scope, str] = {None: ""}
    for scope in (scopes := list(prefixes)):
        graph = document.graph_of(scope)
        for id, use in graph.block_layers.items():
            if (name := use.definition) in document.blocks and name not in prefixes:
                own_name = prefixes[scope] + graph.by_id[id].name
                prefixes[name] = f"{own_name if uses[name] == 1 else name}."
                scopes.append(name)
    return prefixes


def find_setting(document: Document, name: str) -> NamedSetting:
    """Look a setting up. For a name that there is not, the error lists the near ones."""
    known = named_settings(document)
    if name in known:
        return known[name]
    prefix, _, last = name.rpartition(".")
    same_ending = [x for x in known if x.endswith((f".{name}", f".{last}"))]
    same_part = [x for x in known if x.rpartition(".")[0] == (prefix or name)]
    near = get_close_matches(name, same_part, _MAX_HINTS, 0) if same_part else []
    near += get_close_matches(name, same_ending, _MAX_HINTS, 0)
    near = near or get_close_matches(name, known, _MAX_HINTS, 0.5)
    hint = f"Did you mean {', '.join(dict.fromkeys(near))}? " if near else ""
    raise UserError(
        f"There is no setting called {name!r:.80}. {hint}"
        "`playground summary PROJECT --settings` lists them all."
    )


def with_settings(document: Document, values: Mapping[str, Value]) -> Document:
    """Change settings by name. A value may be given as text. Changed data is left to be fitted.

    Kinds change first, because they decide which other settings there are.
    """
    known = named_settings(document) if values else {}
    for name in sorted(values, key=lambda name: not (name in known and known[name].is_kind)):
        named = find_setting(document, name)
        try:
            for part in _affected_parts(document, named.part):
                record = _changed(part, part.get(document), named, values[name])
                document = part.put(document, record)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
    for name in document.data.unused_settings():
        if f"data.{name}" in values:
            raise UserError(f"data.{name} has no effect on this data, as its other settings are.")
    return document


def with_fitted_settings(
    document: Document, values: Mapping[str, Value], fit: Callable[[Source], Source]
) -> Document:
    """Change settings by name, and have `fit` fit the data if that has changed.

    A network that no longer suits the data, as after another horizon, is repaired before the other
    settings apply, so that no repair overrides one of them.
    """
    changed = with_settings(document, values)
    if (data := changed.data) == document.data:
        return changed
    document = replace(document, data=fit(data) if data.needs_fitting else data)
    if make_plan(document).program is None and (adapted := adapt_to_data(document)):
        document = adapted[0]
    known = named_settings(document)
    of_data = {name for name in values if name in known and known[name].part is parts.DATA}
    return with_settings(document, {name: values[name] for name in values if name not in of_data})


def _affected_parts(document: Document, part: DocumentPart) -> list[DocumentPart]:
    """The project's optimizer stands for the objectives' own too, or it might change nothing."""
    own = range(len(document.objectives) if part is parts.OPTIMIZER else 0)
    return [part, *map(parts.objective_optimizer, own)]


def _changed(part: DocumentPart, record: Record, named: NamedSetting, value: Value) -> Record:
    setting = named.setting
    setting.check(value := setting.parse(value) if isinstance(value, str) else value)
    if named.is_kind:
        kind = list(part.kinds)[setting.choices.index(str(value))]
        return record if type(record) is kind else part.switch(record, kind)
    change: dict[str, Any] = {setting.name: value}
    return replace(record, **change) if setting.name in record.values() else record
