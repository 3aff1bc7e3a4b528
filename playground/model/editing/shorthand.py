"""A layer and its settings in one line, as in "conv2d 32 3 stride=2"."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from playground.errors import UserError
from playground.layers import Block, Layer
from playground.model import edits
from playground.model.editing import palette
from playground.model.editing.palette import PaletteEntry
from playground.schema import Setting, Value

_ARGUMENT = re.compile(r"[-x×/]?[\d.][\d.e,x×-]*|\w+=.*")
_SQUARE = re.compile(r"(\d+)[x×]\1")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def search(entries: Sequence[PaletteEntry], line: str) -> list[PaletteEntry]:
    """The entries that the words find, with the settings that follow them.

    A bare number goes to the next setting in the form's order. What a card says can be typed too:
    3×3 for a kernel, /2 for a stride and ×2 for repeats. Raises `UserError` if entries are found
    but none takes the settings.
    """
    words = [word.rstrip(",") for word in re.sub(r"\s*=\s*", "=", line.replace("·", " ")).split()]
    words = list(filter(None, words))
    start = next((i for i, w in enumerate(words) if i and _ARGUMENT.fullmatch(w)), len(words))
    # A block's own name may end in a number, as "Stage 2" does.
    if start < len(words) and any(e.title.casefold() == line.strip().casefold() for e in entries):
        start = len(words)
    found, complaints = [], []
    for entry in palette.search(entries, " ".join(words[:start])):
        try:
            found.append(_apply_arguments(entry, words[start:]))
        except UserError as complaint:
            complaints.append(complaint)
    if complaints and not found:
        raise complaints[0]
    return found


def _apply_arguments(entry: PaletteEntry, arguments: Sequence[str]) -> PaletteEntry:
    (node,) = entry.fragment.graph.nodes
    layer = node.layer
    settings = [s for s in layer.settings() if not isinstance(layer, Block) or s.type is not str]
    bare = list(takewhile(lambda argument: "=" not in argument, arguments))
    if bare and settings and settings[0].pattern:  # A list of sizes may hold spaces.
        arguments = [" ".join(bare), *arguments[len(bare) :]]
    for position, argument in enumerate(arguments):
        name, _, text = _expand_argument(argument, settings).rpartition("=")
        choices = _matching_settings(settings, name) if name else settings[position : position + 1]
        if not choices:
            known = ", ".join(each.name for each in settings) or "no settings"
            raise UserError(f"{entry.title} has no place for {argument!r:.40}. It has {known}.")
        layer = _with_setting(layer, choices[0], text)
    graph = edits.set_layer(entry.fragment.graph, node.id, layer)
    return replace(entry, fragment=replace(entry.fragment, graph=graph))


def _expand_argument(argument: str, settings: Sequence[Setting]) -> str:
    if argument.startswith("/"):
        return f"stride={argument[1:]}"
    if any(each.type is bool and each.name == argument.casefold() for each in settings):
        return f"{argument}=true"
    if any(each.name == "kernel_size" for each in settings) and (
        side := _SQUARE.fullmatch(argument)
    ):
        return f"kernel={side[1]}"
    return re.sub(r"^[x×](?=\d)", "", argument)


def _matching_settings(settings: Sequence[Setting], start: str) -> list[Setting]:
    return [
        each
        for each in settings
        if any(name.casefold().startswith(start.casefold()) for name in (each.name, each.label))
    ]


def _with_setting(layer: Layer, setting: Setting, text: str) -> Layer:
    """Text that is not of the setting's type stays text, for the layer to refuse in its words."""
    value: Value = text
    if setting.automatic and text in (setting.automatic, "auto"):
        value = None
    elif setting.type is bool:
        value = _BOOLEANS.get(text.casefold(), text)
    else:
        with suppress(ValueError):
            value = setting.type(text)
    return layer.from_values(layer.values() | {setting.name: value})
