"""How an exported class holds its modules and tensors under their dotted names, and finds them."""

from collections import defaultdict
from collections.abc import Iterator
from string import digits

from playground.interop.export import symbols, syntax
from playground.interop.export.symbols import Symbol
from playground.interop.export.syntax import WrappableCode
from playground.layers import Block, Buffer, Input, TensorLayer
from playground.layers.identifiers import is_index
from playground.model.planning.planned import PlannedGraph, PlannedNode


class MemberTree:
    """The members of one graph's class. A path is a dotted name, and "" is the class itself.

    A parent that is no node is a container: a list if its children count from 0.
    """

    def __init__(self, graph: PlannedGraph) -> None:
        self._nodes: dict[str, PlannedNode] = {}
        self._children: dict[str, dict[str, None]] = defaultdict(dict)
        self._paths: dict[str, tuple[str, ...]] = {}
        """The paths of each node, by its attribute. Repeats that are siblings have one each."""
        for planned in graph.nodes:
            layer, name = planned.layer, planned.attribute
            has_member = planned.call or planned.bodies or isinstance(layer, TensorLayer)
            if has_member and not planned.tied_to:
                self._add(
                    planned, layer.member_names(name) if isinstance(layer, Block) else (name,)
                )
        for name, paths in self._paths.items():
            # Repeats that fill a list are the same as one node with the list's name.
            parent = _split(name)[0]
            if paths[1:] and parent and self.is_list(parent) and self._fill(parent, paths):
                self._nodes[parent], self._paths[name] = self._nodes[name], (parent,)
                del self._children[parent]

    def _add(self, planned: PlannedNode, paths: tuple[str, ...]) -> None:
        self._paths[planned.attribute] = paths
        for path in paths:
            self._nodes[path] = planned
            while path:
                path, child = _split(path)
                self._children[path][child] = None

    def _fill(self, parent: str, paths: tuple[str, ...]) -> bool:
        return len(paths) == len(self._children[parent])

    def _holds_tensor(self, path: str) -> bool:
        return path in self._nodes and isinstance(self._nodes[path].layer, TensorLayer)

    def is_list(self, path: str) -> bool:
        children = self._children.get(path, {})
        return (
            path not in self._nodes
            and "0" in children
            and all(str(index) in children for index in range(len(children)))
            and not any(self._holds_tensor(_join(path, child)) for child in children)
        )

    def walk(self, path: str = "") -> Iterator[tuple[str, PlannedNode | None]]:
        """Yield each path with its node, or None for a container. A parent precedes its children.

        Of repeats that are siblings, only the first is yielded.
        """
        children = self._children.get(path, {})
        for child in sorted(children, key=int) if self.is_list(path) else children:
            planned = self._nodes.get(name := _join(path, child))
            if planned is None or self._paths[planned.attribute][0] == name:
                yield name, planned
                yield from self.walk(name)

    def has_siblings(self, planned: PlannedNode) -> bool:
        return len(self._paths[planned.attribute]) > 1

    def reference(self, path: str, root: str = "self") -> str:
        """The code for the member at a path, where `root` is an instance of the class."""
        code, parent = root, ""
        for part in path.split(".") if path else ():
            if not (part.isidentifier() or self.is_list(parent)):
                return f"{root}.get_{self._kind(path) or 'submodule'}({syntax.literal(path)})"
            code += f"[{part}]" if is_index(part) else f".{part}"
            parent = _join(parent, part)
        return code

    def _kind(self, path: str) -> str:
        if not self._holds_tensor(path):
            return ""
        return "buffer" if isinstance(self._nodes[path].layer, Buffer) else "parameter"

    def registration(self, path: str, value: WrappableCode) -> list[str]:
        """The statements of `__init__` that put a value at a path."""
        (parent, name), kind = _split(path), self._kind(path)
        if name.isidentifier() and kind != "buffer":
            return [syntax.assignment(f"{self.reference(parent)}.{name} = ", value, 2)]
        if self.is_list(parent):
            return _method_call(f"{self.reference(parent)}.append", [], value)
        method = f"register_{kind}" if kind else "add_module"
        return _method_call(f"{self.reference(parent)}.{method}", [syntax.literal(name)], value)

    def sibling_registration(self, path: str, count: int, value: WrappableCode) -> list[str]:
        """The statements that put `count` new blocks at a path and at the numbers that follow."""
        if count == 1:
            return self.registration(path, value)
        parent, name = _split(path)
        if self.is_list(parent):
            loop, method, first = f"_ in range({count})", "append", []
        else:
            pattern, numbers = _numbering(name, count, "i")
            loop, method, first = f"i in {numbers}", "add_module", [f"f{pattern}"]
        call = _method_call(f"{self.reference(parent)}.{method}", first, value, depth=3)
        return [syntax.statement(f"for {loop}:", 2), *call]

    def module_of(self, planned: PlannedNode, lib: Symbol) -> object:
        """What a node's `forward` is given as its module, if it has one."""
        if (paths := self._paths.get(planned.tied_to or planned.attribute)) is None:
            return None
        if len(paths) == 1:
            return symbols.named(self.reference(paths[0]))
        parent, name = _split(paths[0])
        if self.is_list(parent):
            # A slice is built by the list's own class, which only a plain ModuleList allows.
            blocks = self.reference(parent) if parent else "list(self)"
            blocks += f"[{int(name) or ''}:{int(name) + len(paths)}]"
        else:
            arguments = self.reference(parent), *_numbering(name, len(paths))
            blocks = str(symbols.code_of(lib.submodules(*map(symbols.named, arguments))))
        return lambda *values: lib.run_blocks(symbols.named(blocks), *values)


def is_chain(body: PlannedGraph, block: Block) -> bool:
    """Whether a copy of a block only calls modules 0, 1, 2, … in turn, as `nn.Sequential` does."""
    if (len(block.inputs), len(block.outputs)) != (1, 1) or not body.layers:
        return False
    values = {(x.node.id, 0) for x in body.nodes if isinstance(x.layer, Input)}
    module, lib, count = symbols.named("module"), symbols.named("lib"), 0
    for planned in body.layers:
        if planned.attribute != str(count) or planned.tied_to or planned.output_count > 1:
            return False
        if len(planned.sources) != 1 or planned.sources[0] not in values:
            return False
        code = symbols.code_of(planned.apply(planned.context(module, lib), [symbols.named("x")]))
        if str(code) != "module(x)":
            return False
        layer, values = planned.layer, {(planned.node.id, 0)}
        count += len(layer.member_names(planned.attribute)) if isinstance(layer, Block) else 1
    return body.results[0] in values


def _split(path: str) -> tuple[str, str]:
    parent, _, name = path.rpartition(".")
    return parent, name


def _join(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name


def _numbering(name: str, count: int, variable: str = "") -> tuple[str, str]:
    """The code of a format string and of a range, which give `count` names from this one on."""
    stem = name.rstrip(digits)
    number = name[len(stem) :]
    first, width = int(number), f":0{len(number)}" if number[0] == "0" and number[1:] else ""
    numbers = f"range({first}, {first + count})" if first else f"range({count})"
    return f'"{stem}{{{variable}{width}}}"', numbers


def _method_call(method: str, first: list[str], value: WrappableCode, depth: int = 2) -> list[str]:
    """A call whose last argument is `value`. One too long for a line gets a variable."""
    call = syntax.function_call(method, [*first, str(value)])
    if syntax.fits_line(f"{syntax.INDENT * depth}{call}") or not value.arguments:
        return [syntax.assignment("", call, depth)]
    call = syntax.function_call(method, [*first, "member"])
    return [syntax.assignment("member = ", value, depth), syntax.assignment("", call, depth)]
