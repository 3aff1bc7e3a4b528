"""Follows one forward pass of a model, on PyTorch or on the engine.

Module hooks tell which submodules are running, and a `TorchFunctionMode` shows each function that
is called. A tensor is *followed* if it comes from an input, the `state_dict` or noise. Any other is
a constant, and calls that involve only constants are not recorded.

The pass is in float64, and repeatable: dropout drops nothing, and noise is `fixed_noise`.
"""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from itertools import count
from typing import Any

import numpy as np

import engine
from playground.interop.importing import whole_modules
from playground.interop.importing.records import ImportRefused
from playground.interop.importing.repeatable import DROPOUTS, compute_repeatably, float32_limits
from playground.interop.importing.trace import (
    OVERWRITTEN,
    Call,
    CallTrace,
    Ref,
    Scope,
    Site,
    TensorInfo,
    fixed_noise,
    leaves,
    map_leaves,
)
from playground.interop.importing.user_code import is_users

_READS = frozenset({
    "__bool__", "__int__", "__float__", "__index__", "__array__", "__contains__", "__dlpack__",
    "item", "tolist", "numpy", "equal", "allclose", "is_nonzero",
})  # fmt: skip
"""The calls that bring a tensor's values into Python."""
_TAKES_NO_VALUES = frozenset({
    "zeros_like", "ones_like", "empty_like", "full_like", "new_zeros", "new_ones", "new_empty",
    "new_full", "new_tensor", "new",
})  # fmt: skip
_CASTS = frozenset({"to", "type", "type_as"})
_USES_FIRST_ONLY = frozenset({"to", "type_as", "view_as", "reshape_as", "expand_as"})
_IS_UNIFORM = {
    "randn": False, "randn_like": False, "normal_": False,
    "rand": True, "rand_like": True, "uniform_": True,
}  # fmt: skip
_OTHER_DRAWS = frozenset({
    "randint", "randint_like", "randperm", "multinomial", "normal", "poisson", "random_",
    "exponential_", "geometric_", "cauchy_", "log_normal_", "alpha_dropout", "dropout3d",
})  # fmt: skip
"""The random functions without a card. A result that comes from no input would pass as fixed."""
_KEEPS_VALUES = frozenset({
    "requires_grad_", "detach_", "squeeze_", "unsqueeze_", "t_", "transpose_",
})  # fmt: skip
_CHANGES_STATE = "this changes {} during forward, which no card does."
_ID_COUNTS: dict[str, Callable[..., int]] = {
    "embedding": lambda input, weight, *_, **__: len(weight),
    "__getitem__": lambda input, index: len(input) if input.is_floating_point() else 0,
    "one_hot": lambda input, num_classes=-1: num_classes,
    "cross_entropy": lambda input, *_, **__: input.shape[1],
    "nll_loss": lambda input, *_, **__: input.shape[1],
}
"""How many different ids each function can take."""


def user_location() -> str:
    """The file and line of the innermost caller that is the user's, if the tracer called any."""
    frame: Any = sys._getframe()
    while frame.f_code is not Tracer.run.__code__:
        if is_users(frame.f_globals.get("__name__", "")):
            return f"{frame.f_code.co_filename}, line {frame.f_lineno}"
        frame = frame.f_back
    return ""


class Tracer:
    """Records forward passes of a model that is in float64, and whose parameters are not frozen."""

    def __init__(self, lib: Any, model: Any, locate: Callable[[], str]) -> None:
        self._lib, self._model, self._locate = lib, model, locate
        self.id_counts: dict[int, int] = {}
        """For each input of ids, the most different ones that the model can take."""

    def run(
        self, batch_size: int, inputs: Sequence[Any], forward: Callable[[], Any]
    ) -> tuple[CallTrace, list[Any]]:
        """Call `forward`, which passes the inputs to the model. Returns its tensors too."""
        self._trace = CallTrace(batch_size)
        self._start(inputs)
        with self._hooks(), self._function_mode():
            result = forward()
        if self._refusal:  # The model has caught it.
            raise self._refusal
        for index, (name, *_) in self._trace.state.items():
            now, before = self._alive[index].detach().numpy(), self._memory[index]
            if now.size and not np.may_share_memory(now, before):
                raise ImportRefused(f"forward assigns to {name}.data, which no card does.")
        result = vars(result) if hasattr(result, "__dataclass_fields__") else result
        tensors = (x for x in leaves(result) if isinstance(x, self._lib.Tensor))
        outputs = [x for x in tensors if self._is_followed(x) or x.requires_grad]
        self._trace.outputs = [self._argument(x).index for x in outputs]
        return self._trace, outputs

    def _start(self, inputs: Sequence[Any]) -> None:
        self._indices: dict[int, int] = {}
        self._alive: list[Any] = []
        """Every followed tensor, so that no other gets its `id`."""
        self._memory: list[np.ndarray] = []
        self._origins: list[frozenset[int]] = []
        """The inputs that each tensor depends on."""
        self._without_grad: dict[int, Site] = {}
        self._scopes: list[Scope] = []
        self._whole: tuple[Scope, tuple[Any, ...], dict[str, Any]] | None = None
        """The whole module that is running, and its arguments."""
        self._is_busy, self._numbers, self._draws = False, count(), count()
        self._refusal: ImportRefused | None = None
        self._random_state = _python_random_state()
        for number, tensor in enumerate(inputs):
            self._follow(tensor, frozenset([number]))
        for name, tensor in self._model.state_dict(keep_vars=True).items():
            if id(tensor) in self._indices or not _is_fixed_buffer(tensor, self._lib):
                index = self._indices.get(id(tensor)) or self._follow(tensor, is_state=True)
                self._trace.state[index] = (*self._trace.state.get(index, ()), name)

    # The two hooks

    @contextmanager
    def _hooks(self) -> Iterator[None]:
        nn = self._lib.nn
        with ExitStack() as undo:
            for name, module in self._model.named_modules():
                kind = whole_modules.whole_kind(module, nn)
                settings = whole_modules.read_settings(module, kind) if kind else None
                enter, leave = partial(self._enter, name, settings), partial(self._leave, kind)
                # The user's own hooks then run inside a block, but outside a whole module.
                first: dict[str, Any] = {"with_kwargs": True, "prepend": not kind}
                undo.callback(module.register_forward_pre_hook(enter, **first).remove)
                undo.callback(module.register_forward_hook(leave, prepend=bool(kind)).remove)
            for module in whole_modules.modules_with_inner_dropout(self._model, nn):
                undo.callback(setattr, module, "dropout", module.dropout)
                module.dropout = 0.0
            undo.enter_context(float32_limits(self._lib))
            yield

    def _function_mode(self) -> Any:
        base = import_module(f"{self._lib.__name__}.overrides").TorchFunctionMode
        method = {"__torch_function__": lambda _, *arguments: self._intercept(*arguments)}
        mode = type("Mode", (base,), method)
        return mode(self._model.modules()) if self._lib is engine else mode()

    def _enter(self, name: str, settings: Any, module: Any, args: Any, kwargs: Any) -> None:
        self._scopes.append(scope := Scope(next(self._numbers), name, type(module).__name__))
        if settings is not None and not self._whole:
            with self._busy():
                settings = settings | {"name": name}
                args, kwargs = map_leaves(self._argument, ((settings, *args), kwargs))
                self._whole = scope, args, kwargs

    def _leave(self, kind: Any, module: Any, args: Any, output: Any) -> None:
        if self._whole and self._whole[0] is self._scopes[-1]:
            with self._busy():
                self._record(kind, *self._whole[1:], output)
            self._whole = None
        self._scopes.pop()

    @contextmanager
    def _busy(self) -> Iterator[None]:
        """Keep the tracer's own calls out of the trace."""
        self._is_busy = True
        try:
            yield
        finally:
            self._is_busy = False

    def _intercept(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.__name__
        kwargs = {key: x for key, x in (kwargs or {}).items() if key != "out" or x is not None}
        name = function.__self__.__name__ if name == "__get__" else name  # One of its properties.
        if self._is_busy:
            return function(*args, **kwargs)
        compute = partial(compute_repeatably, self._lib, name, function)
        used = args[:1] if name in _USES_FIRST_ONLY else leaves((args, kwargs))
        is_followed = name not in _TAKES_NO_VALUES and any(map(self._is_followed, used))
        if self._whole or not (is_followed or _is_random(name)):
            return compute(args, kwargs)
        self._check(name, args)
        if name == "detach" and (site := self._without_grad.get(self._indices[id(args[0])])):
            # The engine's Function does this before it gives the result a backward pass.
            self._record("clone", (Ref(self._indices[id(args[0])]),), {}, result := function(*args))
            self._without_grad[self._indices[id(result)]] = site
            return result
        # A constant is stored in float32, so the original must get the same numbers.
        args = (*args[:1], *map_leaves(self._rounded, args[1:])) if _is_in_place(name) else (
            map_leaves(self._rounded, args)
        )  # fmt: skip
        plain_args, plain_kwargs = map_leaves(self._argument, (args, kwargs))
        result = compute(args, kwargs)
        if name in _IS_UNIFORM:
            result = self._draw_noise(name, result, plain_args, plain_kwargs)
        elif name.startswith("bernoulli"):
            self._record("bernoulli", (result.detach().numpy().copy(),), {}, result)
        else:
            is_test = name in _CASTS and getattr(result, "dtype", None) == self._lib.bool
            changed = args[0] if name == "__setitem__" else result
            self._record("bool" if is_test else name, plain_args, plain_kwargs, changed)
        if _writes(name, args, kwargs, result):
            self._overwrite_views_of(args[0])
        if name in _ID_COUNTS:
            self._note_id_count(used, _ID_COUNTS[name](*args, **kwargs))
        return result

    # Computing

    def _rounded(self, value: Any) -> Any:
        is_constant = isinstance(value, self._lib.Tensor) and not self._is_followed(value)
        return value.float().double() if is_constant and value.is_floating_point() else value

    def _draw_noise(self, name: str, result: Any, args: Any, kwargs: Any) -> Any:
        if name.endswith("_") and (args[1:] or kwargs.keys() - {"generator"}):
            raise self._refuse(f"{name} with other bounds cannot be imported. Scale its result.")
        number, is_uniform = next(self._draws), _IS_UNIFORM[name]
        noise = fixed_noise(number, tuple(result.shape), is_uniform)
        self._record("noise", (number, is_uniform), {}, result.copy_(self._lib.as_tensor(noise)))
        return result

    # Recording

    def _site(self) -> Site:
        """Where the running call is. The library's own modules are known only by their names."""
        scope = self._scopes[-1] if self._scopes else Scope(0, "", type(self._model).__name__)
        module = f"{scope.name} ({scope.kind})" if scope.name else scope.kind
        return Site(tuple(self._scopes[1:]), self._locate() or f"In {module}")

    def _refuse(self, problem: str) -> ImportRefused:
        self._refusal = self._refusal or ImportRefused(f"{self._site().location}: {problem}")
        return self._refusal

    def _check(self, name: str, args: Any) -> None:
        if name in _READS and not _is_validating():
            raise self._refuse(
                "this reads a tensor's values in Python, as a branch on them does. A graph cannot "
                "keep that. Use torch.where, or take it out of forward."
            )
        if name == "register_hook" and self._changes_gradients(*args):
            raise self._refuse("this hook changes a gradient, which no card does.")
        if name in _OTHER_DRAWS:
            raise self._refuse(f"{name} draws random numbers in a way that no card does.")
        if name.startswith("bernoulli") and not self._draws_plain_mask(name, args):
            raise self._refuse(f"{name} has a card only for floats, with one fixed probability.")
        names = self._trace.state.get(self._indices.get(id(args[0]), -1)) if args else None
        if names and _is_in_place(name):
            raise self._refuse(_CHANGES_STATE.format(names[0]))
        if _python_random_state() != self._random_state:
            raise self._refuse(
                "before this line, forward drew a random number from Python or NumPy, which a "
                "graph cannot do."
            )

    def _changes_gradients(self, tensor: Any, hook: Callable[[Any], Any]) -> bool:
        """Try a hook on a huge gradient, since a clip may leave those of the check alone."""
        gradient = self._lib.full_like(tensor, 1e9).detach()
        return (result := hook(gradient.clone())) is not None and not result.equal(gradient)

    def _draws_plain_mask(self, name: str, args: Any) -> bool:
        probabilities = args[1:] if _is_in_place(name) else args
        return args[0].is_floating_point() and not any(map(self._is_followed, probabilities))

    def _is_followed(self, value: Any) -> bool:
        return id(value) in self._indices

    def _follow(
        self, tensor: Any, origins: frozenset[int] = frozenset(), *, is_state: bool = False
    ) -> int:
        index = self._indices[id(tensor)] = len(self._alive)
        magnitude = 0.0 if is_state else float(tensor.detach().double().abs().sum())
        kind = "f" if tensor.is_floating_point() else "ib"[tensor.dtype == self._lib.bool]
        self._alive.append(tensor)
        self._memory.append(tensor.detach().numpy())
        self._origins.append(origins)
        self._trace.tensors.append(TensorInfo(tuple(tensor.shape), kind, magnitude))
        return index

    def _argument(self, value: Any) -> Any:
        """The form in which a trace holds a tensor, or any other single argument."""
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, self._lib.Tensor):
            is_plain = value is None or value is ... or isinstance(value, int | float | str)
            return value if is_plain else str(value)
        if not self._is_followed(value):
            if value.requires_grad:
                raise self._refuse(
                    "a tensor's origin could not be followed. It may be kept from an earlier call, "
                    "be a parameter that no module has, or come from compiled code."
                )
            return value.detach().numpy().copy()
        if site := self._without_grad.pop(index := self._indices[id(value)], None):
            if value.requires_grad:
                self._trace.doubts.append((site, "has a backward pass of its own"))
            else:
                origins = self._origins[index]
                self._trace.calls.append(
                    Call("detach", (Ref(index),), {}, (self._follow(value, origins),), site)
                )
        return Ref(self._indices[id(value)])

    def _record(self, name: str, args: Any, kwargs: Any, result: Any) -> None:
        if not (tensors := [x for x in leaves(result) if isinstance(x, self._lib.Tensor)]):
            return
        refs = [x.index for x in leaves((args, kwargs)) if type(x) is Ref]
        origins = frozenset().union(*(self._origins[index] for index in refs))
        outputs, site = tuple(self._follow(x, origins) for x in tensors), self._site()
        self._trace.calls.append(Call(name, args, kwargs, outputs, site))
        if not self._lib.is_grad_enabled():
            floats = (i for i, x in zip(outputs, tensors, strict=True) if x.is_floating_point())
            self._without_grad |= dict.fromkeys(floats, site)

    def _overwrite_views_of(self, written: Any) -> None:
        """Let a later use of what shares a written tensor's memory be refused.

        The check would miss a write that changes none of its values, as a clamp may not.
        """
        memory = written.detach().numpy()
        for index in list(self._indices.values()):
            if self._alive[index] is not written and np.shares_memory(self._memory[index], memory):
                if names := self._trace.state.get(index):
                    raise self._refuse(_CHANGES_STATE.format(names[0]))
                self._record(OVERWRITTEN, (), {}, self._alive[index])

    def _note_id_count(self, arguments: Sequence[Any], count: int) -> None:
        for tensor in filter(self._is_followed, arguments):
            if count > 0 and not tensor.is_floating_point():
                for input in self._origins[self._indices[id(tensor)]]:
                    self.id_counts[input] = min(count, self.id_counts.get(input, count))


def _is_in_place(name: str) -> bool:
    operators = "__iadd__", "__isub__", "__imul__", "__itruediv__", "__ipow__", "__setitem__"
    return name in operators or (name.endswith("_") and not name.endswith("__"))


def _writes(name: str, args: Any, kwargs: Any, result: Any) -> bool:
    """Whether a call has changed the values of its first argument."""
    is_asked = args and result is args[0] and kwargs.get("inplace", args[-1]) is True
    return bool(is_asked) or (_is_in_place(name) and name not in _KEEPS_VALUES)


def _is_random(name: str) -> bool:
    tables = _IS_UNIFORM, DROPOUTS, _OTHER_DRAWS
    return name.startswith("bernoulli") or any(name in table for table in tables)


def _is_fixed_buffer(tensor: Any, lib: Any) -> bool:
    """Whether an entry of the `state_dict` is taken for a constant: counts, indices or a mask."""
    if isinstance(tensor, lib.nn.Parameter) or not tensor.is_floating_point():
        return not tensor.is_floating_point()
    values = tensor.detach().numpy()
    is_binary = values.ndim > 1 and np.isin(values, (0, 1, -np.inf)).all()
    return bool(is_binary and values.any() and not values.all())


def _is_validating() -> bool:
    """Whether a distribution is checking its arguments, which changes no result."""
    frame: Any = sys._getframe()
    while (module := frame.f_globals.get("__name__", "")).endswith((".tracer", ".overrides")):
        frame = frame.f_back
    return bool(module.startswith(("torch.distributions", "engine.distributions")))


def _python_random_state() -> object:
    numpy_state: Any = np.random.get_state()
    return random.getstate(), numpy_state[1].tobytes(), numpy_state[2:]
