"""A layer and its settings in one line, as in "conv2d 32 3 stride=2"."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from playground.errors import UserError
from playground.model import edits, palette
from playground.model.layers import Block, Layer
from playground.model.palette import Entry
from playground.schema import Setting, Value

_ARGUMENT = re.compile(r"-?[\d.][\d.e,x×-]*|\w+=.*")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def search(entries: Sequence[Entry], line: str) -> list[Entry]:
    """The entries that the words find, with the settings that follow them.

    A bare number goes to the next setting in the form's order. Raises `UserError` if entries are
    found but none takes the settings.
    """
    words = line.split()
    start = next((i for i, w in enumerate(words) if i and _ARGUMENT.fullmatch(w)), len(words))
    # A block's own name may end in a number, as "Stage 2" does.
    if start < len(words) and any(e.title.casefold() == line.strip().casefold() for e in entries):
        start = len(words)
    found, complaints = [], []
    for entry in palette.search(entries, " ".join(words[:start])):
        try:
            found.append(_configured(entry, words[start:]))
        except UserError as complaint:
            complaints.append(complaint)
    if complaints and not found:
        raise complaints[0]
    return found


def _configured(entry: Entry, arguments: Sequence[str]) -> Entry:
    (node,) = entry.fragment.graph.nodes
    layer = node.layer
    settings = [s for s in layer.settings() if not isinstance(layer, Block) or s.type is not str]
    for position, argument in enumerate(arguments):
        name, _, text = argument.rpartition("=")
        choices = _named(settings, name) if name else settings[position : position + 1]
        if not choices:
            known = ", ".join(each.name for each in settings) or "no settings"
            raise UserError(f"{entry.title} has no place for {argument!r:.40}. It has {known}.")
        layer = _with(layer, choices[0], text)
    graph = edits.configure(entry.fragment.graph, node.id, layer)
    return replace(entry, fragment=replace(entry.fragment, graph=graph))


def _named(settings: Sequence[Setting], start: str) -> list[Setting]:
    return [
        each
        for each in settings
        if any(name.casefold().startswith(start.casefold()) for name in (each.name, each.label))
    ]


def _with(layer: Layer, setting: Setting, text: str) -> Layer:
    """Text that is not of the setting's type stays text, for the layer to refuse in its words."""
    value: Value = text
    if setting.automatic and text in (setting.automatic, "auto"):
        value = None
    elif setting.type is bool:
        value = _TRUTHS.get(text.casefold(), text)
    else:
        with suppress(ValueError):
            value = setting.type(text)
    return layer.from_values(layer.values() | {setting.name: value})
