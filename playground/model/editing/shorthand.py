"""Parsing a layer and its settings from one line, as in "conv2d 32 3 stride=2"."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from playground.errors import UserError
from playground.layers import PALETTE, Block, Layer
from playground.layers.custom import FormulaLayer
from playground.model import edits
from playground.model.editing import palette
from playground.model.editing.palette import PaletteEntry
from playground.schema import Setting, Value

_ARGUMENT = re.compile(r"[-x×/]?[\d.][\d.e,x×-]*|\w+=.*")
_SQUARE = re.compile(r"(\d+)[x×]\1")
_FLAGS = {x.name for kind in PALETTE for x in kind.settings() if x.type is bool}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def search(entries: Sequence[PaletteEntry], line: str) -> list[PaletteEntry]:
    """Find the palette entries that a line's first words name, with its settings applied.

    A bare number goes to the next setting in the form's order. A card's caption can be typed too:
    3×3 for a kernel, /2 for a stride and ×2 for repeats. Raises `UserError` if entries are found
    but none accepts the settings. A formula follows its layer's full name, as it stands.
    """
    if formula := _parse_formula(entries, line):
        return [formula]
    words = [word.rstrip(",") for word in re.sub(r"\s*=\s*", "=", line.replace("·", " ")).split()]
    words = list(filter(None, words))
    start = next((i for i, w in enumerate(words) if i and _ARGUMENT.fullmatch(w)), len(words))
    # A block's own name may end in a number, as "Stage 2" does.
    if start < len(words) and any(e.title.casefold() == line.strip().casefold() for e in entries):
        start = len(words)
    # A flag is part of the name in "conv transpose", and a setting in "mse summed".
    while (
        start > 1
        and words[start - 1] in _FLAGS
        and not palette.search(entries, " ".join(words[:start]))
    ):
        start -= 1
    matches, errors = [], []
    for entry in palette.search(entries, " ".join(words[:start])):
        try:
            matches.append(_apply_arguments(entry, words[start:]))
        except UserError as error:
            errors.append(error)
    if errors and not matches:
        raise errors[0]
    return matches


def _parse_formula(entries: Sequence[PaletteEntry], line: str) -> PaletteEntry | None:
    """Parse a line such as "formula loss (a - b)**2 weight=0.1", if it is one."""
    formulas = {
        name.replace(" ", "").casefold(): entry
        for entry in entries
        if isinstance(layer := entry.fragment.graph.nodes[0].layer, FormulaLayer)
        for name in (entry.title, *layer.aliases)
    }
    words = line.split()
    count = next((n for n in (2, 1) if "".join(words[:n]).casefold() in formulas), len(words))
    if count >= len(words):
        return None
    entry, text = formulas["".join(words[:count]).casefold()], words[count:]
    arguments: list[str] = []
    flags = [x.name for x in entry.fragment.graph.nodes[0].layer.settings() if x.type is bool]
    while len(text) > 1 and (text[-1] in flags or re.fullmatch(r"\w+=[^=].*", text[-1])):
        arguments.insert(0, text.pop())
    return _apply_arguments(entry, [f"expression={' '.join(text)}", *arguments])


def _apply_arguments(entry: PaletteEntry, arguments: Sequence[str]) -> PaletteEntry:
    (node,) = entry.fragment.graph.nodes
    layer = node.layer
    settings = [s for s in layer.settings() if not isinstance(layer, Block) or s.type is not str]
    bare = list(takewhile(lambda argument: "=" not in argument, arguments))
    if bare and settings and settings[0].pattern:  # A list of sizes may hold spaces.
        arguments = [" ".join(bare), *arguments[len(bare) :]]
    for position, argument in enumerate(arguments):
        *names, text = _expand_argument(argument, settings).split("=", 1)
        name = "".join(names)
        choices = _matching_settings(settings, name) if name else settings[position : position + 1]
        if not choices:
            known = ", ".join(setting.name for setting in settings) or "no settings"
            raise UserError(f"{entry.title} has no place for {argument!r:.40}. It has {known}.")
        layer = _with_setting(layer, choices[0], text)
    graph = edits.set_layer(entry.fragment.graph, node.id, layer)
    return replace(entry, fragment=replace(entry.fragment, graph=graph))


def _expand_argument(argument: str, settings: Sequence[Setting]) -> str:
    """Rewrite the short forms: "/2", "3×3", "×2", and the bare name of a flag."""
    types = {setting.name: setting.type for setting in settings}
    if argument.startswith("/"):
        return f"stride={argument[1:]}"
    if types.get(argument.casefold()) is bool:
        return f"{argument}=true"
    if "kernel_size" in types and (square := _SQUARE.fullmatch(argument)):
        return f"kernel_size={square[1]}"
    return re.sub(r"^[x×](?=\d)", "", argument)


def _matching_settings(settings: Sequence[Setting], prefix: str) -> list[Setting]:
    """Find settings by the start of their name or label or else of a later word in the name."""
    # PyTorch has two names for the number of heads, and either layer takes both.
    prefix = "heads" if prefix in ("nhead", "num_heads") else prefix.casefold()
    matches = [
        s for s in settings if s.name.startswith(prefix) or s.label.casefold().startswith(prefix)
    ]
    return matches or [s for s in settings if f"_{prefix}" in s.name]


def _with_setting(layer: Layer, setting: Setting, text: str) -> Layer:
    """Set a setting from text. Text of the wrong type stays text, for the layer to refuse."""
    value: Value = text
    if setting.automatic and text in (setting.automatic, "auto"):
        value = None
    elif setting.type is bool:
        value = _BOOLEANS.get(text.casefold(), text)
    else:
        with suppress(ValueError):
            value = setting.type(text)
    return layer.from_values(layer.values() | {setting.name: value})
