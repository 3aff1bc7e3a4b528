"""A planned network as `nn.Module` classes: one for each block, and then `Net`.

While the text is being assembled, a line that belongs to a node ends in a mark: a private-use
Unicode character that identifies the node. `LineOwners` adds the marks and reads them back.
"""

import builtins
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, groupby
from typing import NamedTuple

from playground.interop.export import symbols, syntax
from playground.interop.export.members import MemberTree, is_chain
from playground.interop.export.symbols import Symbol
from playground.interop.export.syntax import WrappableCode
from playground.layers import Block, Input, TensorLayer, TensorSpec, TrainableLayer, helpers
from playground.layers.calls import ConstructorCall, SourceExpression
from playground.layers.identifiers import to_identifier
from playground.model.document import ExtraEntry, Scope
from playground.model.planning.planned import NodeOutput, PlannedGraph, PlannedNode, ValueRef
from playground.model.planning.program import weighted_sum

NodeLocation = tuple[Scope, int]
"""The graph that holds a node, and the node's id."""

_FIRST_MARK = 0xF0000
_MARK = re.compile(f"[{chr(_FIRST_MARK)}-{chr(_FIRST_MARK + 0xFFFD)}]")
_SIZE = "n"
"""The variable that holds the batch size."""
_RESERVED = frozenset(
    {*vars(helpers), *vars(builtins), _SIZE, "self", "torch", "np", "net", "I", "O", "l"}
)
_WHOLE_NUMBER = re.compile(r"(?<![\w.+-])(\d+)(?![\w.])")


class LineOwners:
    """Tracks which node each line of generated code belongs to."""

    def __init__(self) -> None:
        self._numbers: dict[NodeLocation, int] = {}

    def mark(self, text: str, owner: NodeLocation) -> str:
        mark = chr(_FIRST_MARK + self._numbers.setdefault(owner, len(self._numbers)))
        return "\n".join(line + mark for line in text.split("\n"))

    def by_line(self, text: str) -> dict[int, NodeLocation]:
        """The owner of each marked line, by line number from 0."""
        owners, lines = list(self._numbers), enumerate(map(_MARK.search, text.split("\n")))
        return {number: owners[ord(mark[0]) - _FIRST_MARK] for number, mark in lines if mark}


def strip_marks(text: str) -> str:
    return _MARK.sub("", text)


@dataclass(frozen=True)
class Method:
    """A method of `Net` that computes the results of a part of the network."""

    name: str
    graph: PlannedGraph
    arguments: Mapping[ValueRef, str]
    """The name of each argument. A method without any takes the batch size."""
    losses: Sequence[PlannedNode] = ()
    """If given, the results are these losses, and the method returns their weighted sum."""


def variable_name(name: str, taken: Collection[str] = ()) -> str:
    """A name for a local variable that hides nothing which a script uses."""
    return to_identifier(name, {*taken, *_RESERVED})


def generate_classes(
    network: PlannedGraph,
    methods: Sequence[Method],
    extra_state: Sequence[ExtraEntry],
    lib: Symbol,
    owners: LineOwners,
) -> str:
    """The marked source of the classes. `lib` stands for the script's globals."""
    writer, uses = _ClassWriter(lib, owners), defaultdict(list)
    for definition, body in _block_bodies(network):
        uses[definition].append(body)
    for definition, bodies in uses.items():
        writer.define(definition, bodies)
    tree = MemberTree(network)
    texts = (writer.method(method, tree, None, is_named=len(methods) > 1) for method in methods)
    lines = [writer.constructions(tree, None)]
    bases = ["nn.ModuleList"] if tree.is_list("") else []
    if extra_state:
        bases.insert(0, str(symbols.code_of(lib.WithExtraState)))
        lines.append(_extra_state_code(extra_state, lib))
    constructions = "\n".join(filter(None, lines))
    writer.classes["Net"] = _class("Net", ", ".join(bases), constructions, "\n\n".join(texts))
    return "\n\n\n".join(writer.classes.values())


def _extra_state_code(entries: Sequence[ExtraEntry], lib: Symbol) -> str:
    def value(entry: ExtraEntry) -> str:
        if entry.alias_of is not None:
            return syntax.literal(entry.alias_of)
        dtype = {} if entry.dtype == "float32" else {"dtype": getattr(lib.engine, entry.dtype)}
        return str(symbols.code_of(lib.engine.zeros(*entry.shape or [()], **dtype)))

    items = (f"{syntax.literal(entry.name)}: {value(entry)}," for entry in entries)
    lines = syntax.statement("self.extra_state = {", 2), syntax.indent(items, 3)
    return "\n".join([*lines, syntax.statement("}", 2)])


def _block_bodies(network: PlannedGraph) -> Iterator[tuple[str, tuple[PlannedGraph, Block]]]:
    """The definition name, body and layer of every copy of every block, innermost first."""
    for planned in network.nodes:
        for body in () if planned.tied_to else planned.bodies:
            assert isinstance(planned.layer, Block)
            yield from _block_bodies(body)
            yield planned.layer.definition, (body, planned.layer)


def _class(name: str, bases: str, constructions: str, methods: str, *parameters: str) -> str:
    """A class: `__init__` with these statements and parameters, and any other methods."""
    lines = (
        syntax.statement(f"class {name}({bases or 'nn.Module'}):", 0),
        syntax.statement(f"def __init__({', '.join(('self', *parameters))}):", 1),
        syntax.statement("super().__init__()", 2),
        constructions,
    )
    return "\n".join(filter(None, lines)) + (f"\n\n{methods}" if methods else "")


class _ClassText(NamedTuple):
    """What the copies of a block that can share a class have in common."""

    base: str
    constructions: tuple[str, ...]
    """The statements of `__init__`, in pieces between which the sizes go."""
    forward: str


class _ClassWriter:
    """Writes the classes of a network's blocks, and the methods of `Net`."""

    def __init__(self, lib: Symbol, owners: LineOwners) -> None:
        self.classes: dict[str, str] = {}
        self._lib, self._owners = lib, owners
        self._calls: dict[int, str] = {}
        """The constructor call for each copy of a block, by the `id` of its body."""

    def define(self, definition: str, bodies: list[tuple[PlannedGraph, Block]]) -> None:
        """Define a block's classes. Copies that differ only in sizes take those as arguments."""
        alike = defaultdict(list)
        for body, block in bodies:
            tree, base, forward = MemberTree(body), "nn.Sequential", ""
            if not is_chain(body, block):
                arguments = dict[ValueRef, str](zip(block.inputs, _short_names(), strict=False))
                forward = self.method(Method("forward", body, arguments), tree, definition)
                base = "nn.ModuleList" if tree.is_list("") else ""
            parts = _WHOLE_NUMBER.split(self.constructions(tree, definition))
            alike[_ClassText(base, tuple(parts[::2]), forward)].append((body, parts[1::2]))
        for text, copies in alike.items():
            if not self._define_shared(definition, text, copies):
                for sizes in dict.fromkeys(tuple(sizes) for _, sizes in copies):
                    same = [copy for copy in copies if tuple(copy[1]) == sizes]
                    self._define_shared(definition, text, same)

    def _define_shared(
        self,
        definition: str,
        text: _ClassText,
        copies: list[tuple[PlannedGraph, list[str]]],
    ) -> bool:
        """Define one class for these copies, or return False if that makes a line too long."""
        columns = list(zip(*(sizes for _, sizes in copies), strict=True))
        varying = list(dict.fromkeys(column for column in columns if len(set(column)) > 1))
        names = {
            column: "width" if len(varying) == 1 else f"size{index}"
            for index, column in enumerate(varying, 1)
        }
        arguments = (names.get(column, column[0]) for column in columns)
        constructions = "".join(chain(*zip(text.constructions, (*arguments, ""), strict=True)))
        lines = strip_marks(constructions).split("\n")
        if names and not all(syntax.fits_line(line) and "fmt: skip" not in line for line in lines):
            return False
        name = _class_name(definition, set(self.classes))
        self.classes[name] = _class(name, text.base, constructions, text.forward, *names.values())
        for index, (body, _) in enumerate(copies):
            self._calls[id(body)] = f"{name}({', '.join(column[index] for column in varying)})"
        return True

    def constructions(self, tree: MemberTree, scope: Scope) -> str:
        """The statements of `__init__` that create a graph's modules and tensors."""
        lines = []
        for path, planned in tree.walk():
            if planned is None:
                container = "nn.ModuleList()" if tree.is_list(path) else "nn.Module()"
                lines += tree.registration(path, WrappableCode(container))
            else:
                own = self._construction(planned, tree, path)
                lines += [self._owners.mark(line, (scope, planned.node.id)) for line in own]
        return "\n".join(lines)

    def _construction(self, planned: PlannedNode, tree: MemberTree, path: str) -> list[str]:
        layer, call, lines = planned.layer, planned.call, list[str]()
        if isinstance(layer, TensorLayer):
            return tree.registration(path, symbols.code_of(layer.create(self._lib)))
        if isinstance(layer, Block) and tree.has_siblings(planned):
            index = 0
            for code, copies in self._runs(planned):
                first = layer.copy_name(path, index)
                lines += tree.sibling_registration(first, copies, WrappableCode(code))
                index += copies
            return lines
        if call is None:
            return tree.registration(path, self._block(planned))
        if not call.module:
            getattr(self._lib, call.name)  # This has the helper copied into the script.
        if call.args and isinstance(inner := call.args[0], ConstructorCall):
            # A nested constructor would make the line too long.
            lines.append(syntax.assignment("layer = ", syntax.constructor_call(inner), 2))
            call = replace(call, args=(SourceExpression("layer", inner), *call.args[1:]))
        lines += tree.registration(path, syntax.constructor_call(call))
        if isinstance(layer, TrainableLayer):
            for statement in layer.set_up(self._lib, symbols.named(tree.reference(path))):
                lines.append(syntax.assignment("", symbols.code_of(statement), 2))
        return lines

    def _runs(self, planned: PlannedNode) -> list[tuple[str, int]]:
        """The constructor calls of a block's copies, each with how many times it comes in a row."""
        copies = (self._calls[id(body)] for body in planned.bodies)
        return [(code, len(list(run))) for code, run in groupby(copies)]

    def _block(self, planned: PlannedNode) -> WrappableCode:
        runs = self._runs(planned)
        if len(planned.bodies) == 1:
            return WrappableCode(runs[0][0])
        looped = [name if n == 1 else f"*[{name} for _ in range({n})]" for name, n in runs]
        if len(planned.ports) == 1:
            return syntax.function_call("nn.Sequential", looped)
        items = f"[{', '.join(looped)}]" if runs[1:] else looped[0].removeprefix("*")
        return syntax.function_call(str(symbols.code_of(self._lib.BlockStack)), [items])

    def method(
        self, method: Method, tree: MemberTree, scope: Scope, *, is_named: bool = False
    ) -> str:
        """A method with a statement per layer.

        Variables are named after their nodes if `is_named`, and otherwise are reused once free.
        A block's class serves inputs of several sizes, so only `Net` has comments on shapes.
        """
        graph, names = method.graph, dict(method.arguments)
        inputs = [x for x in graph.nodes if isinstance(x.layer, Input)]
        aliases = {(x.node.id, 0): x.sources[0] for x in inputs}

        def resolve(refs: Sequence[ValueRef]) -> list[ValueRef]:
            return [aliases.get(ref, ref) if isinstance(ref, tuple) else ref for ref in refs]

        def comment(spec: TensorSpec) -> str:
            return (
                f"  # (N, {', '.join(map(str, spec.shape))})"
                if scope is None and spec.shape
                else ""
            )

        signature = f"def {method.name}({', '.join(['self', *(names.values() or [_SIZE])])}):"
        is_lone = len(names) == 1 == len(inputs) and not is_named
        lines = [syntax.statement(signature + (comment(inputs[0].output) if is_lone else ""), 1)]
        if inputs:
            lines[0] = self._owners.mark(lines[0], (scope, inputs[0].node.id))
        if names and any(not planned.sources for planned in graph.nodes):
            lines.append(syntax.statement(f"{_SIZE} = len({next(iter(names.values()))})", 2))
        last_use = {ref: planned for planned in graph.layers for ref in resolve(planned.sources)}
        results = resolve(graph.results)
        for planned in graph.layers:
            sources, id = resolve(planned.sources), planned.node.id
            module = tree.module_of(planned, self._lib)
            values = [symbols.named(name) for name in [names[ref] for ref in sources] or [_SIZE]]
            code = symbols.code_of(planned.apply(planned.context(module, self._lib), values))
            ended = {ref for ref in sources if last_use[ref] is planned and ref not in results}
            freed = [] if is_named else sorted(names.pop(ref) for ref in ended)
            outputs = [(id, index) for index in range(planned.output_count)]
            for output in outputs:
                name = _new_variable(planned, output, names.values(), freed, is_named)
                names[output] = name if output in last_use or output in results else "_"
            start = f"{', '.join(names[output] for output in outputs)} = "
            if is_last := results == outputs and not method.losses:
                start = "return "
            line = syntax.assignment(start, code, 2, comment(planned.output))
            lines.append(self._owners.mark(line, (scope, id)))
            if is_last:
                return "\n".join(lines)
        returned = [symbols.named(names[ref]) for ref in results]
        returned = [weighted_sum(method.losses, returned)] if method.losses else returned
        text = ", ".join(str(symbols.code_of(symbol)) for symbol in returned)
        return "\n".join([*lines, syntax.statement(f"return {text}", 2)])


def _short_names() -> Iterator[str]:
    return chain("xyz", (f"x{number}" for number in count(2)))


def _new_variable(
    planned: PlannedNode,
    output: NodeOutput,
    taken: Collection[str],
    freed: list[str],
    is_named: bool,
) -> str:
    if not is_named:
        return next(name for name in chain(freed, _short_names()) if name not in taken)
    suffix = f"_{planned.layer.outputs[output[1]]}" if output[1] else ""
    return variable_name(planned.attribute + suffix, taken)


def _class_name(definition: str, taken: set[str]) -> str:
    """A class name that ends in "Block" and perhaps a number, so that it shadows nothing."""
    camel = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", definition))
    stem = to_identifier(camel.removesuffix("Block") + "Block")
    names = chain([stem], (f"{stem}{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
