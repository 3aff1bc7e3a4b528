"""Compiling a loop on its first use, keeping it on disk, and running it on the pool."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic

from engine import threads
from engine.kernels import sets
from engine.kernels.compiled import pool
from engine.kernels.compiled.tracing import INT, OPTIONS, PROCESSOR, Floats, Ints, numba_type

Entry = Callable[..., None]

# A part should take a few microseconds, to be worth handing to another core.
_MIN_PART_ELEMENTS, _MAX_PARTS = 2**14, 16


@lru_cache(maxsize=1024)
def part_size(count: int, elements: int) -> int:
    """How many of `count` iterations make a part, if together they touch so many elements.

    The number of threads has no say, so sums that are taken part by part do not depend on it.
    """
    parts = min(elements // _MIN_PART_ELEMENTS, _MAX_PARTS)
    return count if parts < 2 else -(-count // (1 << (parts.bit_length() - 1)))


class Kernel:
    """A loop that is compiled on first use, and whose parts may run at the same time.

    It is written as `body(start, stop, scratch, *arguments)`, with annotations, and called as
    `kernel(count, step, *arguments)`. Arrays arrive as pointers, so the caller answers for their
    dtypes, layouts and sizes.

    Args:
        body: Does the iterations from `start` to `stop`.
        name: Tells it from all other kernels. By default, the body's own.
        arguments: The annotations of the arguments. By default, the body's own.
        source: A function whose folder also decides what the body does.
    """

    def __init__(
        self, body: Any, name: str = "", arguments: Sequence[Any] = (), source: Any = None
    ) -> None:
        self.body, self.source = body, source or body
        self.name = name or f"{body.__module__.rpartition('.')[2]}.{body.__name__.strip('_')}"
        own = [each.annotation for each in inspect.signature(body).parameters.values()]
        self.arguments = types.Tuple([numba_type(each) for each in arguments or own[3:]])
        self._entry: Entry | None = None
        kernels[self.name] = self

    def __call__(self, count: int, step: int, *arguments: Any, scratch: int = 0) -> None:
        """Run the loop. Each part may use `scratch` floats, which start on a cache line."""
        entry, board, used = self._entry or self.load(), None, 1
        if count > step and (allowed := threads.get_num_threads()) > 1:
            used, shared = min(allowed, -(-count // step), pool.MAX_THREADS), shared_pool()
            shared.wake(used)
            board = shared.board
        scratch = -(-scratch // 32) * 32
        memory = np.empty(used * scratch + 16, np.float32) if scratch else None
        entry(board, used, arguments, count, step, memory, scratch)

    def load(self) -> Entry:
        """Read the machine code from the cache, or else compile it."""
        name = self.name

        def entry(
            board: Ints, used: int, arguments: Any, count: int, step: int, memory: Floats, size: int
        ) -> None:
            pool.share(board, used, _task(name), _on_stack(arguments), count, step, memory, size)

        integer, pointers = types.int64, map(numba_type, (Ints, Floats))
        signature = next(pointers), integer, self.arguments, integer, integer, *pointers, integer
        self._entry = loaded = _compile(entry, signature, name, self.source)
        return loaded


kernels: dict[str, Kernel] = {}
"""Every kernel that has been defined, by name."""


@intrinsic  # type: ignore[untyped-decorator]
def _on_stack(typing: Any, value: Any) -> Any:
    """The address of a copy of a value, which lasts until the function returns."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, arguments[0]), INT)

    return types.int64(value), generate


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _task(typing: Any, name: Any) -> Any:
    """The address of a `pool.TASK` that runs the body of the kernel with this name."""
    if not isinstance(name, types.StringLiteral):
        return None
    kernel = kernels[name.literal_value]
    own = types.none(types.int64, types.int64, numba_type(Floats), *kernel.arguments)
    body = numba.njit(own, no_cpython_wrapper=True, **OPTIONS)(kernel.body).overloads[own.args]

    def generate(context: Any, caller: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        task = ir.Function(caller.module, pool.TASK, "task")
        task.linkage, builder = "internal", ir.IRBuilder(task.append_basic_block())
        start, stop, scratch, packed = task.args
        scratch = builder.inttoptr(scratch, context.get_value_type(own.args[2]))
        packed = builder.inttoptr(packed, context.get_value_type(kernel.arguments).as_pointer())
        values = start, stop, scratch, *cgutils.unpack_tuple(builder, builder.load(packed))
        context.add_linking_libs([body.library])
        context.call_internal_no_propagate(builder, body.fndesc, own, values)
        builder.ret_void()
        return caller.ptrtoint(task, INT)

    return types.int64(name), generate


@cache
def shared_pool() -> pool.Pool:
    return pool.Pool(_compile(pool.help_until_idle, (numba_type(Ints), types.int64), "pool", pool))


@cache
def _digest(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py"))))).digest()


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        sets.on_compile()

    def on_end(self, ended: Any) -> None:
        pass


def _compile(function: Any, signature: tuple[Any, ...], name: str, source: Any) -> Entry:
    """The function's machine code, to be called from Python without a look at the types."""
    # Numba's cache notices changes only to the function's own file. So the name that it is filed
    # under covers all that the code is made from.
    folders = Path(__file__).parent, Path(inspect.getfile(source)).parent
    version = hashlib.sha256(b"".join(map(_digest, folders))).hexdigest()[:12]
    function.__qualname__ = f"{name}.{PROCESSOR}.{version}"
    with event.install_listener("numba:compile", _Announcer()):
        compiled = numba.njit(nogil=True, **OPTIONS)(function)
        with suppress(RuntimeError):  # No folder can be written to.
            compiled.enable_caching()
        try:
            entry: Entry = compiled.compile(signature)
        except (OSError, EOFError, UnpicklingError):  # The disk is full, or a file is damaged.
            _forget(compiled, name)
            return numba.njit(nogil=True, **OPTIONS)(function).compile(signature)  # type: ignore[no-any-return]
    if compiled.stats.cache_misses:
        _forget(compiled, name, but=version)
    return entry


def _forget(compiled: Any, name: str, but: str | None = None) -> None:
    """Delete a kernel's files from the cache, except those of one version."""
    folder = compiled.stats.cache_path
    for file in Path(folder).glob(f"*.{name}.{PROCESSOR}.*.nb?") if folder else ():
        if but is None or but not in file.name:
            with suppress(OSError):
                file.unlink()
