"""What the canvas's pickers offer: layers to add, outputs to start from, and sources for a wire."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from playground.errors import UserError
from playground.layers import Block, Layer
from playground.model.document import Node, Port
from playground.model.editing import replacement, shorthand
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.palette import PaletteEntry, prefer_matching_dims
from playground.model.editing.wire_checks import WireVerdict, rank_sources
from playground.model.fragments import Fragment
from playground.ui.canvas.popups import FindOptions, PickerOption
from playground.ui.canvas.scene import GraphScene
from playground.ui.widgets.formatting import format_spec

Wiring = Callable[[Port | Fragment, Port], None]
"""Feeds an input port from an output port, or from a new layer."""
Preview = Callable[[Port, Port, WireVerdict], None]

_FROM = "From "


def with_options(outputs: Sequence[PickerOption], find: FindOptions) -> FindOptions:
    """Add the rows of `PickerOptions.other_outputs` to a search: first, unless a layer is meant."""

    def find_both(query: str) -> list[PickerOption]:
        name = query.strip().casefold().removeprefix(_FROM.casefold())
        names = {x.text.removeprefix(_FROM).removesuffix("…").casefold(): x for x in outputs}
        exact = [option for each, option in names.items() if name in ("", each)]
        begun = [x for each, x in names.items() if each.startswith(name) and x not in exact]
        return [*exact, *find(query), *begun]

    return find_both


class PickerOptions:
    """Makes the rows of a `SearchPicker` for the graph that is open."""

    def __init__(self, scene: GraphScene) -> None:
        self._scene, self._editor, self._theme = scene, scene.editor, scene.theme

    def port_title(self, port: Port) -> str:
        """A node's name, followed by the port's unless that is the first on its side."""
        node = self._editor.graph.by_id[port.node]
        is_first = port.name in (*node.layer.inputs[:1], *node.layer.outputs[:1])
        return node.name if is_first else f"{node.name}.{port.name}"

    def layers(
        self, where: InsertionPoint, add: Callable[[Fragment], None], source: Port | None
    ) -> FindOptions:
        """The layers that can go at `where`, if `source` feeds them.

        On a wire, a search also finds layers without inputs, whose rows say that they replace it.
        """
        editor, palette = self._editor, self._editor.palette()
        spec = editor.plan.spec_at(editor.path, source) if source else None
        entries = [entry for entry in palette if where.accepts(_layer_of(entry))]
        searched, note = entries, ""
        if where.source and where.targets:
            searched = [entry for entry in palette if _layer_of(entry).outputs]
            note = f", in place of {self.port_title(where.source)}"

        def find(query: str) -> list[PickerOption]:
            matches = shorthand.search(searched if query.strip() else entries, query)
            return [
                self._layer_option(
                    x, partial(add, x.fragment), "", "" if _layer_of(x).inputs else note
                )
                for x in (prefer_matching_dims(matches, spec) if spec else matches)
            ]

        return find

    def replacements(self, node: Node, choose: Callable[[Fragment], None]) -> FindOptions:
        """The layers that can take a node's place, with those of its own family first."""
        editor, old = self._editor, node.layer
        entries = [x for x in editor.palette() if replacement.can_replace(old, _layer_of(x))]
        entries.sort(key=lambda entry: entry.family is not old.family)
        source = next(iter(editor.graph.wired_inputs(node.id).values()), None)
        spec = editor.plan.spec_at(editor.path, source) if source else None

        def option(entry: PaletteEntry) -> PickerOption:
            result = Fragment.from_layer(replacement.with_settings_of(old, _layer_of(entry)))
            shown = replace(entry, fragment=result)
            return self._layer_option(shown, partial(choose, entry.fragment), "")

        def find(query: str) -> list[PickerOption]:
            matches = shorthand.search(entries, query)
            return [option(x) for x in (prefer_matching_dims(matches, spec) if spec else matches)]

        return find

    def other_outputs(self, source: Port, choose: Callable[[Port], None]) -> list[PickerOption]:
        """A row for each other output of a port's node."""
        names = self._editor.graph.by_id[source.node].layer.outputs
        ports = (Port(source.node, name) for name in names if name != source.name)
        return [
            PickerOption(
                f"{_FROM}{port.name}…",
                f"Start from {self.port_title(port)} instead.",
                self._theme.muted,
                partial(choose, port),
            )
            for port in ports
        ]

    def sources(self, node: Node, wire: Wiring, preview: Preview) -> FindOptions:
        """The outputs that could feed each of a node's inputs, and new layers without inputs."""
        editor, layer, missing = self._editor, node.layer, self._editor.missing_input(node)
        common = [name for name in reversed(layer.inputs) if name not in layer.rare_ports]
        names = common + [name for name in layer.inputs if name in layer.rare_ports]
        targets = sorted((Port(node.id, name) for name in names), key=lambda x: x != missing)
        prefixes = {target: f"{target.name} ← " for target in targets}
        if missing or len(common) == 1:
            prefixes[targets[0]] = ""
        options = [
            (target, self._source_option(source, target, verdict, prefixes[target], wire, preview))
            for target in targets
            for source, verdict in rank_sources(editor.plan, editor.path, target)
        ]
        starts = [entry for entry in editor.palette() if not _layer_of(entry).inputs]
        free = [target for target in targets if target not in editor.graph.sources]

        def find(query: str) -> list[PickerOption]:
            words = query.casefold().split()
            named = [x for x in targets if len(words) > 1 and x.name.casefold() == words[0]]
            line = " ".join(query.split()[len(named[:1]) :])
            words, rows = line.casefold().split(), [o for x, o in options if x in (named or [x])]
            matches = [o for o in rows if all(word in o.text.casefold() for word in words)]
            matches.sort(key=lambda option: not set(words) <= set(option.text.split()))
            new: list[PickerOption] = []
            with suppress(UserError):
                new = [
                    self._layer_option(x, partial(wire, x.fragment, port), f"{prefixes[port]}new ")
                    for x in (shorthand.search(starts, line) if line else ())
                    for port in named or free
                ]
            # With settings, as in "constant 1", a new layer is meant and not constant1.
            return new + matches if " " in line else matches + new

        return find

    def _layer_option(
        self, entry: PaletteEntry, choose: Callable[[], None], prefix: str, suffix: str = ""
    ) -> PickerOption:
        layer = _layer_of(entry)
        caption = layer.caption()
        has_title = isinstance(layer, Block) or caption.startswith(entry.title)
        text = caption if has_title else f"{entry.title} · {caption}"
        colour = self._theme.family_colours[entry.family]
        return PickerOption(f"{prefix}{text}{suffix}", entry.help.summary, colour, choose)

    def _source_option(
        self,
        source: Port,
        target: Port,
        verdict: WireVerdict,
        prefix: str,
        wire: Wiring,
        preview: Preview,
    ) -> PickerOption:
        spec = self._editor.plan.spec_at(self._editor.path, source)
        parts = [prefix + self.port_title(source)]
        parts += [format_spec(spec)] if spec else []
        parts += [] if verdict is WireVerdict.FITS else ["does not fit"]
        return PickerOption(
            "  ·  ".join(parts),
            self._scene.nodes[source.node].summary.caption,
            self._theme.good if verdict is WireVerdict.FITS else self._theme.warning,
            partial(wire, source, target),
            partial(preview, source, target, verdict),
        )


def _layer_of(entry: PaletteEntry) -> Layer:
    return entry.fragment.graph.nodes[0].layer
