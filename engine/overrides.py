"""`TorchFunctionMode`, through which a tracer sees each call of a public function or method.

PyTorch tests for a mode in every function. That would slow every call here, so a mode instead puts
wrappers in the place of the functions while it is active: in every loaded module, on `Tensor` and
on the subclasses of `nn.Module`. A function that is held anywhere else runs unseen.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import wraps
from itertools import compress
from types import FunctionType, ModuleType
from typing import Any, Self

import engine
from engine import Tensor, nn

_TENSOR_PROPERTIES = "T", "mT", "H", "mH", "data"
_PROTOCOLS = "__init__", "__iter__", "__len__", "__hash__"


class TorchFunctionMode:
    """A context in which this thread's calls go to `__torch_function__`, but not those within them.

    Args:
        holders: Further objects whose attributes may be functions, such as a model's modules.
    """

    def __init__(self, holders: Iterable[object] = ()) -> None:
        self._holders, self._undo = list(holders), ExitStack()
        self._thread: int | None = None
        """The thread whose next call is to be passed on."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return func(*args, **kwargs or {})

    def __enter__(self) -> Self:
        wrappers = {
            id(function): self._wrap(function, name)
            for namespace in (engine, nn.functional)
            for name, function in _public_functions(namespace)
        }
        modules = [x for x in list(sys.modules.values()) if issubclass(type(x), ModuleType)]
        for holder in (*modules, *_subclasses(nn.Module), *self._holders):
            members = dict(vars(holder))
            for name in compress(members, map(wrappers.__contains__, map(id, members.values()))):
                self._replace(holder, name, wrappers[id(members[name])])
        for base in Tensor.__mro__:
            self._wrap_members(base)
        self._thread = threading.get_ident()
        return self

    def __exit__(self, *error: object) -> None:
        self._thread = None
        self._undo.close()

    def _wrap_members(self, kind: type) -> None:
        for name, member in list(vars(kind).items()):
            is_public = name.endswith("__") or not name.startswith("_")
            if isinstance(member, FunctionType) and is_public and name not in _PROTOCOLS:
                self._replace(kind, name, self._wrap(member, name))
            elif name in _TENSOR_PROPERTIES:
                self._replace(kind, name, member.getter(self._wrap(member.fget, name)))

    def _replace(self, holder: object, name: str, new: object) -> None:
        self._undo.callback(setattr, holder, name, vars(holder)[name])
        setattr(holder, name, new)

    def _wrap(self, function: Callable[..., Any], name: str) -> Callable[..., Any]:
        @wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if (thread := self._thread) != threading.get_ident():
                return function(*args, **kwargs)
            self._thread = None
            try:
                return self.__torch_function__(wrapper, (), args, kwargs)
            finally:
                self._thread = thread

        wrapper.__name__ = name
        return wrapper


def _public_functions(namespace: ModuleType) -> list[tuple[str, FunctionType]]:
    """A module's functions by name. Where one has several names, its own comes last."""
    members = ((name, vars(namespace).get(name)) for name in namespace.__all__)
    functions = [(name, x) for name, x in members if isinstance(x, FunctionType)]
    return sorted(functions, key=lambda item: item[0] == item[1].__name__)


def _subclasses(kind: type) -> Iterator[type]:
    subclasses: list[type] = kind.__subclasses__()
    for subclass in subclasses:
        yield subclass
        yield from _subclasses(subclass)
