"""`Module`: a tree of layers, with their parameters and buffers under dotted names."""

from __future__ import annotations

import builtins
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from engine import dtypes, ranges
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.naming import type_name
from engine.nn.hooks import HookMixin
from engine.nn.loading import IncompatibleKeys, load_state
from engine.nn.members import Members, member_table
from engine.nn.parameter import Buffer, Parameter, Uninitialized
from engine.ops.conversion import destination


class Module(HookMixin):
    """The base class of all layers and networks.

    A subclass calls `super().__init__()`, assigns its layers and parameters as attributes, which
    registers them, and defines `forward`. Call the module itself, not `forward`, so that hooks run.
    """

    _parameters: Members = member_table("_parameters")
    _buffers: Members = member_table("_buffers")
    _modules: Members = member_table("_modules")

    def __init__(self) -> None:
        super().__init__()
        self.training = True
        self.__dict__.update(_parameters={}, _buffers={}, _modules={})
        self._non_persistent: set[str] = set()

    def _no_forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the module's output. Every layer and network defines this method."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method. Define one.")

    forward: Callable[..., Any] = _no_forward

    # Registration

    def __setattr__(self, name: str, value: Any) -> None:
        members = self.__dict__
        if isinstance(value, Parameter) or name in members.get("_parameters", ()):
            self._register("_parameters", Parameter, name, value)
        elif isinstance(value, Module) or name in members.get("_modules", ()):
            self._register("_modules", Module, name, value)
        elif isinstance(value, Buffer):
            self._register("_buffers", Tensor, name, value)
            self._set_persistent(name, value.persistent)
        elif name in members.get("_buffers", ()):
            self._register("_buffers", Tensor, name, value)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        for table in ("_parameters", "_buffers", "_modules"):
            self.__dict__[table].pop(name, None)
        self._non_persistent.discard(name)

    def _register(self, table: str, member_type: builtins.type, name: str, value: Any) -> None:
        if table not in self.__dict__:
            raise AttributeError(f"Call super().__init__() before assigning {name!r}.")
        if not isinstance(name, str) or not name or "." in name:
            raise KeyError(f"A member's name must be text without dots, not {name!r}.")
        if not (value is None or isinstance(value, member_type)):
            raise TypeError(f"{name!r} must be a {member_type.__name__}, not {type_name(value)}.")
        if name in self.__dict__ and name not in self.__dict__[table]:
            delattr(self, name)
        self.__dict__[table][name] = self.__dict__[name] = value

    def _register_new(self, table: str, member_type: builtins.type, name: str, value: Any) -> None:
        if isinstance(name, str) and hasattr(self, name) and name not in vars(self).get(table, ()):
            raise KeyError(f"{type(self).__name__} already has an attribute called {name!r}.")
        self._register(table, member_type, name, value)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter under `name`. None reserves the name, as for a bias that is left out."""
        self._register_new("_parameters", Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add state that is not learned. It moves with the module, and is saved if `persistent`."""
        self._register_new("_buffers", Tensor, name, tensor)
        self._set_persistent(name, persistent)

    def _set_persistent(self, name: str, persistent: bool) -> None:
        if persistent:
            self._non_persistent.discard(name)
        else:
            self._non_persistent.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child module under `name`."""
        self._register_new("_modules", Module, name, module)

    register_module = add_module

    # Listing members. A member that is shared between layers is listed once.

    def named_modules(
        self, memo: set[int] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yield (dotted name, module) for this module and all of its descendants.

        Args:
            memo: The ids of modules to skip. Those that are yielded are added to it.
            prefix: The name of this module, with which all other names begin.
            remove_duplicate: Whether a module that is used in several places is listed only once.
        """
        memo = set() if memo is None else memo
        if remove_duplicate and id(self) in memo:
            return
        memo.add(id(self))
        yield prefix, self
        for name, child in self.__dict__["_modules"].items():
            if child is not None:
                yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def _named_members(self, table: str, prefix: str, recurse: bool, unique: bool) -> Iterator[Any]:
        seen = set()
        for path, module in (
            self.named_modules(None, prefix, unique) if recurse else [(prefix, self)]
        ):
            for name, member in module.__dict__[table].items():
                if member is not None and not (unique and id(member) in seen):
                    seen.add(id(member))
                    yield _join(path, name), member

    def get_submodule(self, target: str) -> Module:
        """Return the descendant at a dotted path, such as "block1.conv"."""
        module = self
        for name in filter(None, target.split(".")):
            if (child := module._modules.get(name)) is None:
                raise AttributeError(f"{type(module).__name__} has no layer called {name!r}.")
            module = child
        return module

    def _get_member(self, table: str, kind: str, target: str) -> Any:
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if (member := owner.__dict__[table].get(name)) is None:
            raise AttributeError(f"{type(owner).__name__} has no {kind} called {name!r}.")
        return member

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted path, such as "block1.conv.weight"."""
        return self._get_member("_parameters", "parameter", target)  # type: ignore[no-any-return]

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path, such as "block1.norm.running_mean"."""
        return self._get_member("_buffers", "buffer", target)  # type: ignore[no-any-return]

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield (dotted name, parameter) pairs.

        Args:
            prefix: Put before every name, with a dot.
            recurse: Whether to include the parameters of descendants.
            remove_duplicate: Whether a shared parameter is listed only once.
        """
        return self._named_members("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield (dotted name, buffer) pairs. The arguments are those of `named_parameters`."""
        return self._named_members("_buffers", prefix, recurse, remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield (name, module) for each direct child."""
        return self._named_members("_modules", "", recurse=False, unique=True)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter once, including those of descendants if `recurse`."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once, including those of descendants if `recurse`."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def children(self) -> Iterator[Module]:
        """Yield each direct child once."""
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        """Yield this module and each of its descendants once."""
        return (module for _, module in self.named_modules())

    # Changing the whole tree

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Call `fn` on every module in the tree, children first, and return this module."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Put the whole tree in training mode, or with `mode=False` in evaluation mode.

        The mode affects layers such as dropout and batch norm. It does not switch autograd on or
        off.
        """
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Put the whole tree in evaluation mode. The same as `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` on every parameter. False freezes the module."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear every parameter's gradient: to None, or to zeros if `set_to_none` is false."""
        for parameter in self.parameters():
            parameter._clear_grad(set_to_none)

    def to(
        self, *args: Any, non_blocking: bool = False, memory_format: Any = None, **where: Any
    ) -> Self:
        """Move or cast the parameters and buffers in place, and return this module.

        It takes a device, a floating-point dtype, both, or a tensor to match. Only floating-point
        tensors are cast. Parameters stay the same objects, so optimizers keep working.
        `non_blocking` and `memory_format` are hints, and are ignored.
        """
        device, dtype = destination(*args, **where)
        if dtype is not None and not dtype.is_floating_point:
            raise TypeError(f"A module can be cast only to a floating-point dtype, not {dtype}.")
        for tensor in (*self.parameters(), *self.buffers()):
            holder = tensor._template if isinstance(tensor, Uninitialized) else tensor
            for target in (holder, tensor.grad):
                if target is not None:
                    new_dtype = dtype if target.is_floating_point() else None
                    moved = target.detach().to(device=device, dtype=new_dtype)
                    extremes, target.data = ranges.known_extremes(moved), moved
                    ranges.record_extremes(target, extremes)
        return self

    def cpu(self) -> Self:
        """Move the parameters and buffers to the CPU, in place."""
        return self.to("cpu")

    def cuda(self, device: DeviceLike = None) -> Self:
        """Move the parameters and buffers to the GPU, in place."""
        return self.to("cuda" if device is None else device)

    def float(self) -> Self:
        """Cast the floating-point parameters and buffers to float32, in place."""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """Cast the floating-point parameters and buffers to float64, in place."""
        return self.to(dtypes.float64)

    def type(self, dst_type: Any) -> Self:
        """Cast the floating-point parameters and buffers to a dtype, or a type like FloatTensor."""
        return self.to(Tensor().type(dst_type))

    def half(self) -> Self:
        """Raise NotImplementedError. The engine has no 16-bit floating-point types."""
        raise NotImplementedError(
            "The engine has no float16 or bfloat16. Leave this call out, to stay in float32."
        )

    bfloat16 = half

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing. In PyTorch this makes a module faster, and leaves its results the same."""

    # Saving and loading

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> OrderedDict[str, Tensor]:
        """Return every parameter and persistent buffer by dotted name. The values are not copies.

        Args:
            destination: The dict to add them to and return. By default, a new one.
            prefix: Put before every name.
            keep_vars: Whether to return the parameters themselves instead of detached tensors.
        """
        state: OrderedDict[str, Tensor] = OrderedDict() if destination is None else destination
        for path, module in self.named_modules(remove_duplicate=False):
            for name, tensor in (vars(module)["_parameters"] | vars(module)["_buffers"]).items():
                if tensor is not None and name not in module._non_persistent:
                    as_is = keep_vars or isinstance(tensor, Uninitialized)
                    state[prefix + _join(path, name)] = tensor if as_is else tensor.detach()
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy values into the parameters and buffers by name. On an error, nothing is changed.

        Args:
            state_dict: Tensors by name, as `state_dict()` returns them.
            strict: Whether a missing or unexpected key is an error. A wrong shape always is.
            assign: Whether to use the given tensors themselves, with their dtypes and devices.

        Returns:
            The `missing_keys` and the `unexpected_keys`.
        """
        own = Module.state_dict(self, keep_vars=True)  # As in PyTorch, an override has no say.
        return load_state(self, own, state_dict, strict, assign)

    # Printing

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """Return the settings that go between the parentheses when the module is printed."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr().splitlines(), self._child_lines()
        if len(settings) <= 1 and not children:
            return f"{self._get_name()}({''.join(settings)})"
        body = textwrap.indent("\n".join(settings + children), "  ")
        return f"{self._get_name()}(\n{body}\n)"


def listed_settings(module: Module, *names: str) -> str:
    """For `extra_repr`: "name=value" for each of these settings."""
    return ", ".join(f"{name}={getattr(module, name)}" for name in names)


def changed_settings(module: Module, **defaults: object) -> str:
    """For `extra_repr`: ", name=value" for each setting that does not have its default value."""
    values = {name: getattr(module, name) for name in defaults}
    return "".join(f", {name}={value}" for name, value in values.items() if value != defaults[name])


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
