"""A planned network as `nn.Module` classes: one for each block, and then `Net`.

A line that belongs to a node ends in a private character, which `Owners` turns into a line number.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count, groupby

from playground.interop.export import symbols, syntax
from playground.interop.export.symbols import Symbol
from playground.interop.export.syntax import WrappableCode
from playground.layers import Block, ForwardContext, TensorSpec, TrainableLayer
from playground.layers.calls import ConstructorCall, SourceExpression
from playground.model.document import Scope
from playground.model.planning.identifiers import to_identifier
from playground.model.planning.plan import PlannedGraph, PlannedNode

NodeLocation = tuple[Scope, int]
"""A node, in whichever graph."""

_FIRST_MARK = 0xF0000
_MARK = re.compile(f"[{chr(_FIRST_MARK)}-{chr(_FIRST_MARK + 0xFFFD)}]")
_WHOLE_NUMBER = re.compile(r"(?<![\w.+-])(\d+)(?![\w.])")


class LineOwners:
    def __init__(self) -> None:
        self._numbers: dict[NodeLocation, int] = {}

    def mark(self, text: str, owner: NodeLocation) -> str:
        mark = chr(_FIRST_MARK + self._numbers.setdefault(owner, len(self._numbers)))
        return "\n".join(line + mark for line in text.split("\n"))

    def by_line(self, text: str) -> dict[int, NodeLocation]:
        """By line, from 0."""
        owners, lines = list(self._numbers), enumerate(map(_MARK.search, text.split("\n")))
        return {at: owners[ord(mark[0]) - _FIRST_MARK] for at, mark in lines if mark}


def strip_marks(text: str) -> str:
    return _MARK.sub("", text)


def generate_classes(network: PlannedGraph, lib: Symbol, owners: LineOwners) -> str:
    writer, uses = _ClassWriter(lib, owners), defaultdict(list)
    for definition, body in _block_bodies(network):
        uses[definition].append(body)
    for definition, bodies in uses.items():
        writer.define(definition, bodies)
    writer.classes["Net"] = _methods(
        writer.constructions(network, None), writer.forward(network, None)
    )
    return "\n\n\n".join(
        f"{syntax.statement(f'class {name}(nn.Module):', 0)}\n{methods}"
        for name, methods in writer.classes.items()
    )


def _block_bodies(network: PlannedGraph) -> Iterator[tuple[str, PlannedGraph]]:
    """Every copy of every block, after those inside it."""
    for step in network.nodes:
        for body in step.bodies:
            assert isinstance(step.layer, Block)
            yield from _block_bodies(body)
            yield step.layer.definition, body


def _methods(constructions: str, forward: str, *parameters: str) -> str:
    start = syntax.statement(f"def __init__({', '.join(('self', *parameters))}):", 1)
    return (
        "\n".join(filter(None, (start, syntax.statement("super().__init__()", 2), constructions)))
        + f"\n\n{forward}"
    )


class _ClassWriter:
    def __init__(self, lib: Symbol, owners: LineOwners) -> None:
        self.classes: dict[str, str] = {}
        self._lib, self._owners = lib, owners
        self._calls: dict[int, str] = {}
        """What makes each copy of a block, by the `id` of its body."""

    def define(self, definition: str, bodies: list[PlannedGraph]) -> None:
        """Copies that differ only in sizes share a class, which takes those as arguments."""
        alike = defaultdict(list)
        for body in bodies:
            parts = _WHOLE_NUMBER.split(self.constructions(body, definition))
            alike[tuple(parts[::2]), self.forward(body, definition)].append((body, parts[1::2]))
        for (texts, forward), copies in alike.items():
            if not self._define_shared(definition, texts, forward, copies):
                for sizes in dict.fromkeys(tuple(sizes) for _, sizes in copies):
                    same = [copy for copy in copies if tuple(copy[1]) == sizes]
                    self._define_shared(definition, texts, forward, same)

    def _define_shared(
        self,
        definition: str,
        texts: tuple[str, ...],
        forward: str,
        copies: list[tuple[PlannedGraph, list[str]]],
    ) -> bool:
        """False if the arguments' names would make a line too long."""
        columns = list(zip(*(sizes for _, sizes in copies), strict=True))
        varying = list(dict.fromkeys(column for column in columns if len(set(column)) > 1))
        names = {
            x: "width" if len(varying) == 1 else f"size{at}" for at, x in enumerate(varying, 1)
        }
        spelt = (names.get(column, column[0]) for column in columns)
        constructions = "".join(chain(*zip(texts, (*spelt, ""), strict=True)))
        lines = strip_marks(constructions).split("\n")
        if names and not all(syntax.fits_line(line) and "fmt: skip" not in line for line in lines):
            return False
        name = _class_name(definition, set(self.classes))
        self.classes[name] = _methods(constructions, forward, *names.values())
        for at, (body, _) in enumerate(copies):
            self._calls[id(body)] = f"{name}({', '.join(column[at] for column in varying)})"
        return True

    def constructions(self, network: PlannedGraph, scope: Scope) -> str:
        lines = (
            (line, step.node.id) for step in network.nodes for line in self._construction(step)
        )
        return "\n".join(self._owners.mark(line, (scope, id)) for line, id in lines)

    def _construction(self, step: PlannedNode) -> list[str]:
        target = f"self.{step.attribute}"
        if step.bodies:
            return [syntax.assignment(f"{target} = ", self._block(step), 2)]
        if step.call is None:
            return []
        call, lines = step.call, []
        if call.args and isinstance(
            inner := call.args[0], ConstructorCall
        ):  # Too long to nest in one line.
            lines.append(syntax.assignment("layer = ", syntax.constructor_call(inner), 2))
            call = replace(call, args=(SourceExpression("layer", inner), *call.args[1:]))
        lines.append(syntax.assignment(f"{target} = ", syntax.constructor_call(call), 2))
        if isinstance(step.layer, TrainableLayer):
            done = step.layer.set_up(self._lib, symbols.named(target))
            lines += [syntax.assignment("", symbols.code_of(each), 2) for each in done]
        return lines

    def _block(self, step: PlannedNode) -> WrappableCode:
        copies = [self._calls[id(body)] for body in step.bodies]
        if len(copies) == 1:
            return WrappableCode(copies[0])
        runs = ((name, len(list(run))) for name, run in groupby(copies))
        looped = [name if n == 1 else f"*[{name} for _ in range({n})]" for name, n in runs]
        return syntax.function_call("nn.Sequential", looped)

    def forward(self, network: PlannedGraph, scope: Scope) -> str:
        """One statement for each layer. A variable is used again once nothing needs its value.

        A block's class serves inputs of several sizes, so only `Net` has comments on shapes.
        """

        def comment(signal: TensorSpec) -> str:
            return f"  # (N, {', '.join(map(str, signal.shape))})" * (scope is None)

        signature = syntax.statement("def forward(self, x):" + comment(network.input.output), 1)
        last_use = {id: step for step in network.nodes for id in step.sources}
        names, lines = {network.input.node.id: "x"}, []
        for step in network.nodes:
            use = ForwardContext(symbols.named(f"self.{step.attribute}"), self._lib, step.inputs)
            result = step.layer.forward(use, *(symbols.named(names[id]) for id in step.sources))
            freed = [names.pop(id) for id in dict.fromkeys(step.sources) if last_use[id] is step]
            spare = chain(sorted(freed), "xyz", (f"x{number}" for number in count(2)))
            name = names[step.node.id] = next(each for each in spare if each not in names.values())
            start = "return " if step is network.nodes[-1] else f"{name} = "
            line = syntax.assignment(start, symbols.code_of(result), 2, comment(step.output))
            lines.append(self._owners.mark(line, (scope, step.node.id)))
        signature = self._owners.mark(signature, (scope, network.input.node.id))
        return "\n".join([signature, *(lines or [syntax.statement("return x", 2)])])


def _class_name(definition: str, taken: set[str]) -> str:
    """Always ends in "Block" and perhaps a number, so it shadows nothing else in the script."""
    camel = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", definition))
    stem = to_identifier(camel.removesuffix("Block") + "Block")
    names = (stem, *(f"{stem}{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
