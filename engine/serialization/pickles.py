"""Reading a pickle as a description, without doing anything that it asks for.

Note [Pickles are only described]. A pickle is a program for a stack machine: it can import any
name, call it, and set the state of the result. `parse` follows the stack, but imports, calls and
hashes nothing. It returns a tree of numbers, text, bytes, lists and tuples, in which `Global`,
`Call` and `PersistentId` record what was asked for. Even a dict is a `Call`.

The tree is measured before anything is built from it. So whatever walks it, or hashes, copies or
prints what is built, meets no cycle, no great depth and no part that is repeated without bound.
`torch_objects.py` then builds the calls that it knows, with its own code.
"""

from __future__ import annotations

import pickletools
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from engine.serialization.errors import LoadError, limit_error

MAX_OPCODES = 5_000_000
MAX_CONTAINERS = 1_000_000
"""An empty dict takes one byte of a file and hundreds of memory. A tensor counts about six."""
MAX_DEPTH = 100
MAX_VALUES, VALUES_PER_BYTE = 2_000_000, 4
"""With each shared part counted wherever it is used, a pickle may describe this many values, and
this many more for each of its bytes. Eight bytes of a text or a number count as a value."""

_LITERALS = {
    "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT",
    "UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8",
    "BINBYTES", "SHORT_BINBYTES", "BINBYTES8",
}  # fmt: skip
_CONTAINERS = {
    "MARK", "EMPTY_LIST", "EMPTY_DICT", "EMPTY_SET", "TUPLE1", "TUPLE2", "TUPLE3", "REDUCE",
}  # fmt: skip
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_OLD_MODULES = {
    "__builtin__": "builtins",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
}


@dataclass(eq=False, slots=True)
class Global:
    """A name that the pickle would import, such as "collections.OrderedDict"."""

    name: str


@dataclass(eq=False, slots=True)
class Call:
    """A call that the pickle would make, and what it would then put into the result."""

    name: str
    args: tuple[Any, ...] = ()
    items: list[Any] = field(default_factory=list)
    """A set's members, or a dict's keys and values in turn."""
    state: Any = None


@dataclass(eq=False, slots=True)
class PersistentId:
    """A reference to something outside the pickle. PyTorch keeps the elements of tensors there."""

    fields: tuple[Any, ...]


def parse(stream: BytesIO, check_name: Callable[[str], None]) -> tuple[Any, list[PersistentId]]:
    """Read the next pickle, and return its tree and its references.

    `check_name` is given each name that the pickle would import, and raises to refuse it.
    """
    machine, start, containers = _Machine(check_name), stream.tell(), 0
    for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        if count > MAX_OPCODES:
            raise limit_error(f"its pickle has more than {MAX_OPCODES:,} instructions")
        if (containers := containers + (opcode.name in _CONTAINERS)) > MAX_CONTAINERS:
            raise limit_error(f"its pickle has more than {MAX_CONTAINERS:,} containers")
        machine.step(opcode.name, argument)
    [tree] = machine.pop(1)
    limit = MAX_VALUES + VALUES_PER_BYTE * (stream.tell() - start)
    if _measure([tree, machine.references], 0, {})[0] > limit:
        raise limit_error(f"its shared parts repeat to make more than {limit:,} values")
    return tree, machine.references


class _Machine:
    """The stack machine of `pickle`, as the module `pickletools` documents it."""

    def __init__(self, check_name: Callable[[str], None]) -> None:
        self.check_name = check_name
        self.stack: list[Any] = []
        self.under_marks: list[list[Any]] = []
        self.memo: dict[int, Any] = {}
        self.references: list[PersistentId] = []

    def step(self, opcode: str, argument: Any) -> None:
        if opcode in _LITERALS:
            self.stack.append(argument)
            return
        match opcode:
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                index = len(self.memo) if argument is None else argument
                if not 0 <= index <= len(self.memo) + 1:  # Python 2 counted from 1.
                    raise ValueError("the pickle's memo skips a number")
                self.memo[index] = self.stack[-1]
            case "MARK":
                self.under_marks.append(self.stack)
                self.stack = []
            case "APPEND" | "APPENDS":
                items = self.pop(1) if opcode == "APPEND" else self.pop_to_mark()
                self.top(list).extend(items)
            case "SETITEM" | "SETITEMS" | "ADDITEMS":
                items = self.pop(2) if opcode == "SETITEM" else self.pop_to_mark()
                self.top(Call).items.extend(items)
            case "BUILD":
                [state] = self.pop(1)
                self.top(Call).state = state
            case "POP" if self.stack:
                self.pop(1)
            case "POP" | "POP_MARK":
                self.pop_to_mark()
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                value = self.make(opcode, argument)  # This may replace the stack.
                self.stack.append(value)

    def make(self, opcode: str, argument: Any) -> Any:
        """The value that an instruction pushes."""
        match opcode:
            case "GET" | "BINGET" | "LONG_BINGET":
                return self.memo[argument]
            case _ if opcode in _CONSTANTS:
                return _CONSTANTS[opcode]
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self.pop(int(opcode[-1])))
            case "TUPLE":
                return tuple(self.pop_to_mark())
            case "EMPTY_LIST" | "LIST":
                return self.pop_to_mark() if opcode == "LIST" else []
            case "EMPTY_DICT" | "EMPTY_SET":
                return Call(f"builtins.{opcode.removeprefix('EMPTY_').lower()}")
            case "DICT" | "FROZENSET":
                return Call(f"builtins.{opcode.lower()}", items=self.pop_to_mark())
            case "BYTEARRAY8":
                return Call("builtins.bytearray", (bytes(argument),))
            case "STRING" | "BINSTRING" | "SHORT_BINSTRING":
                # Python 2 had one type for text and bytes. Encoding this gives the bytes back.
                return argument.encode("latin-1").decode("utf-8", "surrogateescape")
            case "GLOBAL":
                return self.make_global(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                return self.make_global(*self.pop(2, str, str))
            case "REDUCE":
                function, args = self.pop(2, Global, tuple)
                return Call(function.name, args)
            case "BINPERSID":
                self.references.append(PersistentId(*self.pop(1, tuple)))
                return self.references[-1]
            case "PERSID":
                raise LoadError(
                    "was saved with pickle_protocol=0, which PyTorch cannot load either. Save it "
                    "without that argument."
                )
            case "INST":
                self.make_global(*argument.split(" ", 1))
        raise ValueError(f"plain data needs no {opcode} instruction")

    def make_global(self, module: str, name: str) -> Global:
        self.check_name(full_name := f"{_OLD_MODULES.get(module, module)}.{name}")
        return Global(full_name)

    def top(self, kind: type) -> Any:
        if type(self.stack[-1]) is not kind:
            raise ValueError("the pickle adds to something that cannot be added to")
        return self.stack[-1]

    def pop(self, count: int, *kinds: type) -> list[Any]:
        items = self.stack[-count:]
        if len(items) < count or (kinds and tuple(map(type, items)) != kinds):
            raise ValueError("an instruction of the pickle lacks its operands")
        del self.stack[-count:]
        return items

    def pop_to_mark(self) -> list[Any]:
        items, self.stack = self.stack, self.under_marks.pop()
        return items


def _measure(node: Any, depth: int, known: dict[int, tuple[int, int] | None]) -> tuple[int, int]:
    """The number of values in a tree if nothing were shared, and its height."""
    match node:
        case int():
            return 1 + node.bit_length() // 64, 0
        case str() | bytes():
            return 1 + len(node) // 8, 0
        case None | float() | Global():
            return 1, 0
    if id(node) not in known and depth <= MAX_DEPTH:
        known[id(node)] = None
        total = tallest = 0
        for child in _children(node):
            size, height = _measure(child, depth + 1, known)
            total, tallest = total + size, max(tallest, height)
        known[id(node)] = total + 1, tallest + 1
    if (measured := known.get(id(node), (1, 1))) is None:
        raise limit_error("a container in it contains itself")
    if depth + measured[1] > MAX_DEPTH + 1:
        raise limit_error(f"its containers are nested more than {MAX_DEPTH} deep")
    return measured


def _children(node: Any) -> Any:
    if isinstance(node, Call):
        return *node.args, *node.items, node.state
    return node.fields if isinstance(node, PersistentId) else node
