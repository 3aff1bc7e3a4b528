"""Replacing a node's layer by another kind, in its place and with its wires."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from playground.errors import UserError
from playground.layers import Generate, Layer, Loss, Output, ValueType
from playground.model import blocks, edits, fragments
from playground.model.document import Document, Graph, Node, Scope
from playground.model.fragments import Fragment


def can_replace(old: Layer, new: Layer) -> bool:
    """Whether two layers play the same part: a start, a link, a loss or another kind of end."""

    def role(layer: Layer) -> tuple[bool, ...]:
        ends = (isinstance(layer, kind) for kind in (Loss, Output, Generate))
        return bool(layer.inputs), bool(layer.outputs), *ends

    return role(old) == role(new)


def with_settings_of(old: Layer, new: Layer) -> Layer:
    """Return `new` with the settings that were changed in `old` and mean the same in both.

    A setting that `new` has changed itself stays, and so do all those of a layer of the same kind.
    """
    if type(old) is type(new):
        return new
    changed = {x.name: x for x in old.settings() if getattr(old, x.name) != x.default}
    if isinstance(new, Loss) and ValueType.PROBABILITIES not in new.target_types:
        changed.pop("target", None)  # A loss that is only for classes cannot reconstruct.
    for spec in new.settings():
        if spec in changed.values() and getattr(new, spec.name) == spec.default:
            with suppress(UserError):
                new = new.from_values(new.values() | {spec.name: getattr(old, spec.name)})
    return new


def replace_layers(graph: Graph, layers: Mapping[int, Layer]) -> Graph:
    """Give nodes, and those tied to them, exactly these layers, which may be of other kinds.

    Wires stay where the new layer has a port for them. An automatic name follows the kind, and a
    tie ends if there are no weights left to share.
    """
    result = graph.with_layers(layers)
    for old in graph.nodes:
        layer = result.by_id[old.id].layer
        if type(layer) is type(old.layer) and layer.stem == old.layer.stem:
            continue
        # What fed a second operand is no mask, and what read a second part wants no state.
        unfit = {(old.id, name) for name in layer.rare_ports}
        unfit -= {(old.id, name) for name in (*old.layer.inputs, *old.layer.outputs)}
        result = edits.remove(result, wires=[wire for wire in result.wires if unfit & set(wire)])
        name, tie = _name_for(result, old, layer), old.tie if edits.can_tie(layer) else None
        nodes = (replace(x, name=name, tie=tie) if x.id == old.id else x for x in result.nodes)
        result = replace(result, nodes=tuple(nodes))
    return result


def _name_for(graph: Graph, old: Node, layer: Layer) -> str:
    """The node's name if the user chose it, or else a free one for `layer`, with its number."""
    automatic = re.fullmatch(rf"{re.escape(old.layer.stem)}(\d{{0,6}})", old.name)
    if automatic is None or layer.stem == old.layer.stem:
        return old.name
    name = f"{layer.stem}{automatic[1]}" if automatic[1] else edits.first_name(layer)
    return edits.unique_name(name, graph.names - {old.name})


def replace_node(document: Document, scope: Scope, id: int, fragment: Fragment) -> Document:
    """Replace a node's layer by that of a fragment of one node, keeping the shared settings."""
    graph = document.graph_of(scope)
    # Pasting brings in a block's definitions, under names that are free.
    pasted, (new_id,) = fragments.paste(document, scope, fragment, 0, 0)
    old, layer = graph.by_id[id], pasted.graph_of(scope).by_id[new_id].layer
    if not can_replace(old.layer, layer):
        raise UserError(
            f"{layer.kind} cannot take the place of {old.name}, since it belongs in another part "
            "of a network. Add it with Add Layer instead."
        )
    layers = {id: with_settings_of(old.layer, layer)}
    return blocks.edit(pasted, scope, lambda _: replace_layers(graph, layers))
