"""The models that a script trains, and the names of their modules and parameters."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from playground.attach import frames
from playground.attach.library import Library

_COMPILED = "_orig_mod"
"""The name under which the result of `torch.compile` holds the model."""


@dataclass(eq=False)
class Model:
    """A module that no other holds, with the name of the script's variable."""

    module: Any
    name: str


@dataclass(eq=False)
class WatchedParameter:
    """A tensor that is or could be trained, and what has happened to it so far."""

    tensor: Any
    layer: str = ""
    member: str = ""
    owner: Any = None
    """The module that holds it, if any does."""
    model: Model | None = None
    is_registered: bool = True
    """False in a module that its parent keeps in a plain list or dict."""
    is_variable: bool = False
    """Whether it has the name of a variable of the script, since no model holds it."""
    had_gradient: bool = False
    was_offered: bool = False
    """Whether it needed a gradient when its optimizer took a step."""

    @property
    def name(self) -> str:
        return _join(self.layer, self.member)


def _join(*names: str) -> str:
    return ".".join(name for name in names if name and name != _COMPILED)


def uncompiled(module: Any) -> Any:
    return dict(module._modules.items()).get(_COMPILED, module)


class Inventory:
    """Names are those of `named_parameters()`. With several models, they begin with the model's."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.models: list[Model] = []
        self.parameters: dict[int, WatchedParameter] = {}
        """By the id of the tensor, in the order of `named_parameters()`."""
        self._strays: dict[int, WatchedParameter] = {}
        """What an optimizer has but the script no longer does, such as a replaced layer's."""
        self.names: dict[int, str] = {}
        """The name of each module, by its id. That of a lone model is empty."""
        self.parents: dict[int, tuple[Any, str]] = {}
        """The module that holds each module, and the attribute by which it does."""

    def knows(self, module: Any) -> bool:
        return id(module) in self.names

    def add_model_of(self, module: Any) -> None:
        """Add the largest module among the script's variables that holds this one, or itself."""
        if self.knows(module) or next(module.parameters(), None) is None:
            return
        kind, found, size = self.library.Module, Model(module, type(module).__name__), 0
        for name, value in frames.variables():
            if issubclass(type(value), kind):
                inside = [each for each, *_ in self._walk(value, "")]
                if len(inside) > size and any(each is module for each in inside):
                    found = Model(value, type(value).__name__ if name == "self" else name)
                    size = len(inside)
        inside_ids = {id(each) for each, *_ in self._walk(found.module, "")}
        self.models = [x for x in self.models if id(x.module) not in inside_ids]
        found.name = _unused(found.name, {x.name for x in self.models})
        self.models.append(found)
        self.refresh()

    def add_tensors(self, tensors: Iterable[Any], *, are_used: bool) -> None:
        """Add trained tensors: with their models if the script has those, or else as variables."""
        new = {id(x): x for x in tensors if id(x) not in self.parameters}
        variables = list(frames.variables()) if new else []
        for _, value in variables:
            is_module = issubclass(type(value), self.library.Module)
            if is_module and any(id(x) in new for x in value.parameters()):  # type: ignore[attr-defined]
                self.add_model_of(value)
                new = {key: x for key, x in new.items() if key not in self.parameters}
        names: dict[int, str] = {}
        for name, value in _with_items(variables):
            if id(value) in new:
                names.setdefault(id(value), name)
        for key, tensor in ({key: new[key] for key in names} | new).items():
            each = self._strays.pop(key, None) or WatchedParameter(tensor)
            if key in names or are_used or tensor.grad is not None:
                taken = {x.name for x in self.parameters.values()}
                each.member, self.parameters[key] = _unused(names.get(key, "tensor"), taken), each
                each.is_variable = key in names
            else:
                self._strays[key] = each

    def has(self, tensor: Any) -> bool:
        return id(tensor) in self.parameters or id(tensor) in self._strays

    def parameter_of(self, tensor: Any) -> WatchedParameter:
        return self.parameters.get(id(tensor)) or self._strays[id(tensor)]

    def refresh(self) -> None:
        """Read the models again, to which the script may have added, or replaced a layer."""
        known, self.parameters, self.names, self.parents = self.parameters, {}, {}, {}
        for model in self.models:
            prefix = model.name if len(self.models) > 1 else ""
            for module, name, is_registered in self._walk(model.module, prefix):
                self.names.setdefault(id(module), name)
                for attribute, child in module._modules.items():
                    self.parents.setdefault(id(child), (module, attribute))
                for member, tensor in module._parameters.items():
                    if tensor is not None and id(tensor) not in self.parameters:
                        each = self.parameters[id(tensor)] = known.get(
                            id(tensor)
                        ) or WatchedParameter(tensor)
                        each.layer, each.member, each.owner = name, member, module
                        each.model, each.is_registered = model, is_registered
        self.parameters |= {key: x for key, x in known.items() if x.model is None}

    def _walk(self, model: Any, prefix: str) -> Iterator[tuple[Any, str, bool]]:
        """Yield each module, its name and whether it is registered, parents first."""
        stack, seen = [(model, prefix, True)], set()
        while stack:
            module, name, is_registered = entry = stack.pop()
            if module is None or id(module) in seen:
                continue
            seen.add(id(module))
            yield entry
            children = [(x, _join(name, key), is_registered) for key, x in module._modules.items()]
            public = [(k, x) for k, x in vars(module).items() if k[0] != "_" and x is not None]
            for key, item in _items_of(public):
                if issubclass(type(item), self.library.Module):
                    children.append((item, _join(name, key), False))
            stack += reversed(children)

    def name_of(self, module: Any) -> str:
        return self.names.get(id(module)) or type(uncompiled(module)).__name__


def _items_of(variables: Iterable[tuple[str, object]]) -> Iterator[tuple[str, object]]:
    """Yield what short lists, tuples and dicts hold, under dotted names."""
    for name, value in variables:
        if type(value) in (list, tuple, dict) and len(value) <= 1000:  # type: ignore[arg-type]
            items = value.items() if isinstance(value, Mapping) else enumerate(value)  # type: ignore[arg-type]
            yield from ((f"{name}.{key}", item) for key, item in items)


def _with_items(variables: Collection[tuple[str, object]]) -> Iterator[tuple[str, object]]:
    yield from variables
    yield from _items_of(variables)


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}{number}" for number in range(2, len(taken) + 3))
    return name if name not in taken else next(x for x in numbered if x not in taken)
