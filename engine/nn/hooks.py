"""Hooks: the user's functions, called around a module's forward and backward passes."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

from engine._tensor import Tensor
from engine.autograd import Function
from engine.autograd.graph import RemovableHandle
from engine.autograd.mode import is_grad_enabled
from engine.ops.creation import zeros

HookType: TypeAlias = Literal["forward_pre", "forward", "backward_pre", "backward"]
Values: TypeAlias = tuple[Any, ...]


class _Hook(NamedTuple):
    """A registered hook and its options."""

    hook_type: HookType
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


_global_hooks: dict[object, _Hook] = {}


def register_module_forward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """Like `Module.register_forward_pre_hook`, for all modules. It runs before their own."""
    return RemovableHandle(_global_hooks, _Hook("forward_pre", hook))


def register_module_forward_hook(
    hook: Callable[..., Any], *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """Like `Module.register_forward_hook`, for all modules. It runs before their own."""
    return RemovableHandle(_global_hooks, _Hook("forward", hook, with_kwargs, always_call))


def register_module_full_backward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """Like `Module.register_full_backward_pre_hook`, for all modules."""
    return RemovableHandle(_global_hooks, _Hook("backward_pre", hook))


def register_module_full_backward_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """Like `Module.register_full_backward_hook`, for all modules."""
    return RemovableHandle(_global_hooks, _Hook("backward", hook))


class HookMixin:
    """The part of `Module` that calls `forward` and its hooks.

    A hook that returns None changes nothing. Each `register_…` method returns a handle whose
    `remove()` unregisters the hook. With `prepend`, a hook runs before those already registered.
    """

    forward: Callable[..., Any]

    def __init__(self) -> None:
        self._registered_hooks: OrderedDict[object, _Hook] = OrderedDict()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._registered_hooks or _global_hooks:
            return self._call_with_hooks(args, kwargs)
        return self.forward(*args, **kwargs)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. It may return new arguments.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and may return (args, kwargs).
        """
        return self._add_hook(_Hook("forward_pre", hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. It may return a new output.

        `with_kwargs` puts `kwargs` after `args`. With `always_call` it runs after an error too.
        """
        return self._add_hook(_Hook("forward", hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_output)` with the outputs' gradients. It may return new ones."""
        return self._add_hook(_Hook("backward_pre", hook), prepend)

    def register_full_backward_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)`. It may return a new `grad_input`.

        Both are tuples, with an entry for each positional argument and for each output.
        """
        return self._add_hook(_Hook("backward", hook), prepend)

    def register_backward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Raise NotImplementedError. Use `register_full_backward_hook`."""
        raise NotImplementedError(
            "register_backward_hook shows the gradients of a module's last op, not the module's, "
            "and PyTorch has deprecated it. Use register_full_backward_hook."
        )

    def _add_hook(self, hook: _Hook, prepend: bool) -> RemovableHandle:
        handle = RemovableHandle(self._registered_hooks, hook)
        self._registered_hooks.move_to_end(next(reversed(self._registered_hooks)), last=not prepend)
        return handle

    def _hooks_of(self, hook_type: HookType) -> list[_Hook]:
        hooks = (*_global_hooks.values(), *self._registered_hooks.values())
        return [hook for hook in hooks if hook.hook_type == hook_type]

    def _call_with_hooks(self, args: Values, kwargs: dict[str, Any]) -> Any:
        def run_forward_hook(hook: _Hook) -> Any:
            given = (args, kwargs) if hook.with_kwargs else (args,)
            changed = hook.function(self, *given, output)
            return output if changed is None else changed

        output, already_run = None, []
        try:
            args, kwargs = self._run_forward_pre_hooks(args, kwargs)
            backward = _BackwardHooks(self)
            args = backward.wrap_inputs(args)
            output = self.forward(*args, **kwargs)
            for hook in self._hooks_of("forward"):
                already_run.append(hook)
                output = run_forward_hook(hook)
        except Exception:
            for hook in self._hooks_of("forward"):
                if hook.always_call and hook not in already_run:
                    output = run_forward_hook(hook)
            raise
        return backward.wrap_output(output)

    def _run_forward_pre_hooks(
        self, args: Values, kwargs: dict[str, Any]
    ) -> tuple[Values, dict[str, Any]]:
        for hook in self._hooks_of("forward_pre"):
            if not hook.with_kwargs:
                if (changed := hook.function(self, args)) is not None:
                    args = changed if isinstance(changed, tuple) else (changed,)
            elif (changed := hook.function(self, args, kwargs)) is not None:
                if not (isinstance(changed, tuple) and len(changed) == 2):
                    raise RuntimeError("A pre-hook with_kwargs must return None or (args, kwargs).")
                args, kwargs = changed
        return args, kwargs


class _BackwardHooks:
    """The backward hooks of one call. Its inputs and outputs each pass a `_GradientRelay`."""

    def __init__(self, module: HookMixin) -> None:
        self.module = module
        self.pre_hooks, self.hooks = (
            module._hooks_of("backward_pre"),
            module._hooks_of("backward"),
        )
        self.active = bool(self.pre_hooks or self.hooks) and is_grad_enabled()
        self.grad_output: Values | None = None

    def wrap_inputs(self, args: Values) -> Values:
        self.input_count, self.inputs_need_grad = len(args), any(map(_needs_grad, args))
        return (
            _relay_gradients(args, self.on_input_gradients, fill_zeros=True)
            if self.active
            else args
        )

    def wrap_output(self, output: Any) -> Any:
        if not self.active:
            return output
        if not isinstance(output, tuple):
            return _relay_gradients((output,), self.on_output_gradients, fill_zeros=False)[0]
        parts = _relay_gradients(output, self.on_output_gradients, fill_zeros=False)
        return parts if type(output) is tuple else type(output)(*parts)

    def on_output_gradients(self, grads: Values) -> Values:
        for hook in self.pre_hooks:
            grads = _apply_hook_result(grads, hook.function(self.module, grads))
        self.grad_output = grads
        if not self.inputs_need_grad:
            self.on_input_gradients((None,) * self.input_count)
        return grads

    def on_input_gradients(self, grads: Values) -> Values:
        # Dropping the output gradients frees their memory. A second derivative arrives with none.
        grad_output, self.grad_output = self.grad_output, None
        for hook in () if grad_output is None else self.hooks:
            grads = _apply_hook_result(grads, hook.function(self.module, grads, grad_output))
        return grads


def _needs_grad(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _apply_hook_result(grads: Values, returned: Any) -> Values:
    if returned is None:
        return grads
    if not isinstance(returned, tuple | list) or len(returned) != len(grads):
        raise RuntimeError(f"A backward hook must return None or a tuple of {len(grads)}.")
    return tuple(returned)


def _relay_gradients(
    values: Values, callback: Callable[[Values], Values], fill_zeros: bool
) -> Values:
    """Return the same values, but so that their gradients pass through `callback`, all at once.

    A tensor that gets no gradient passes on zeros. The callback sees those if `fill_zeros`, and
    otherwise None.
    """
    count, indices = len(values), [i for i, value in enumerate(values) if _needs_grad(value)]
    make_zeros = {
        i: partial(zeros, value.shape, dtype=value.dtype, device=value.device)
        for i, value in enumerate(values)
        if isinstance(value, Tensor)
    }

    def merge(replacements: Values, others: Values) -> Values:
        by_index = dict(zip(indices, replacements, strict=True))
        return tuple(by_index.get(i, other) for i, other in enumerate(others))

    def fill_missing(grads: Values) -> Values:
        return tuple(
            make_zeros[i]() if grad is None and i in make_zeros else grad
            for i, grad in enumerate(grads)
        )

    def relay(incoming: Values) -> Values:
        grads = merge(incoming, (None,) * count)
        changed = fill_missing(callback(fill_missing(grads) if fill_zeros else grads))
        return tuple(changed[i] for i in indices)

    return merge(_GradientRelay.apply(relay, *(values[i] for i in indices)), values)


class _GradientRelay(Function):
    """Passes tensors on unchanged, and their gradients through `relay`."""

    @staticmethod
    def forward(ctx: Any, relay: Callable[[Values], Values], *tensors: Tensor) -> Values:
        ctx.relay = relay
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Values:
        return None, *ctx.relay(grads)
