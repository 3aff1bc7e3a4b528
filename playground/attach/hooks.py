"""Getting between a script and its library, in such a way that the script cannot tell.

Note [Wrapping calls]. A module's own hooks would be pickled and copied with it. Global module
hooks send every module down a slower path, which alone adds 13% to a network of small layers, and
make `torch.compile` print a warning. So `Module.__call__` is wrapped, as `torch.fx` does.
"""

import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any, Protocol

from playground.attach import frames
from playground.attach.library import Library
from playground.attach.passes import PassRecorder


class Listener(Protocol):
    """What is told of a script's training."""

    def before_model(self, library: Library) -> None: ...
    def before_backward(self, library: Library, tensors: object) -> None: ...
    def after_backward(self, library: Library) -> None: ...
    def before_step(self, library: Library, optimizer: Any, has_closure: bool) -> None: ...
    def after_step(self, library: Library, optimizer: Any) -> None: ...
    def on_fault(self, error: Exception) -> None: ...


class Hooks:
    """The hooks in the engine, and in PyTorch from the moment that the script imports it."""

    def __init__(self, listener: Listener, recorder: PassRecorder) -> None:
        self._listener, self._recorder = listener, recorder
        self._undo, self._pid = ExitStack(), os.getpid()
        self._is_off = False
        """Whether the hooks are removed, or it is our own code that uses the library."""
        self._skips_modules = False
        """Whether module calls are of no interest just now, as inside a model in most steps."""
        self._in_backward, self._called_by_name = False, set[type]()
        self._step_frame: FrameType | None = None

    def install(self) -> None:
        self._hook_into(import_module("engine"))
        if "torch" not in sys.modules:
            finder = _AfterImport("torch", lambda torch: self.tell(self._hook_into, torch))
            sys.meta_path.insert(0, finder)
            self._undo.callback(finder.remove)
        elif sys.modules["torch"] not in (None, sys.modules["engine"]):
            self._hook_into(sys.modules["torch"])

    def remove(self) -> None:
        self._is_off, self._pid = True, 0
        self._recorder.losses.stop()
        self._undo.close()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        was_off, self._is_off = self._is_off, True
        try:
            yield
        finally:
            self._is_off = was_off or not self._pid

    def tell(self, handler: Callable[..., Any], *arguments: Any) -> Any:
        """Call a handler, unless in a forked child. If it fails, the script runs on unwatched."""
        if self._is_off or os.getpid() != self._pid:
            return None
        self._is_off = True
        try:
            return handler(*arguments)
        except Exception as error:
            self.remove()
            self._listener.on_fault(error)
            return None
        finally:
            self._is_off = not self._pid

    def _hook_into(self, module: Any) -> None:
        library, recorder = Library(module), self._recorder
        self._replace(
            library, library.Module, "__call__", functools.partial(self._module_call, library)
        )
        self._replace(
            library, module.autograd, "backward", functools.partial(self._backward, library)
        )
        self._report_calls(library, module.amp.GradScaler, "scale", recorder.note_scaling)
        self._report_calls(library, module.nn.utils, "clip_grad_norm_", recorder.note_clip_norm)
        self._report_calls(library, module.nn.utils, "clip_grad_value_", recorder.note_clip_value)
        for handler in (self.tell, self._before_step, self._after_step, recorder.receive):
            library.never_compile(handler, nor_callees=True)
        optimizers = import_module(f"{module.__name__}.optim.optimizer")
        for register, hook in (
            (optimizers.register_optimizer_step_pre_hook, self._before_step),
            (optimizers.register_optimizer_step_post_hook, self._after_step),
        ):
            self._undo.enter_context(register(functools.partial(hook, library)))

    def _replace(
        self, library: Library, owner: Any, name: str, wrap: Callable[[Any], Callable[..., Any]]
    ) -> None:
        original, is_own = getattr(owner, name), name in vars(owner)
        library.never_compile(wrapper := wrap(original), nor_callees=False)
        setattr(owner, name, functools.wraps(original)(wrapper))
        if is_own:
            self._undo.callback(setattr, owner, name, original)
        else:
            self._undo.callback(delattr, owner, name)

    def _report_calls(
        self, library: Library, owner: Any, name: str, handler: Callable[..., None]
    ) -> None:
        def wrap(original: Callable[..., Any]) -> Callable[..., Any]:
            def call(*args: Any, **kwargs: Any) -> Any:
                result = original(*args, **kwargs)
                if not library.is_compiling():
                    self.tell(handler, result, args, kwargs)
                return result

            return call

        self._replace(library, owner, name, wrap)

    def _module_call(self, library: Library, original: Callable[..., Any]) -> Callable[..., Any]:
        recorder, is_recording = self._recorder, library.module.is_grad_enabled

        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if self._skips_modules and len(args) == 1 and not kwargs:
                return original(module, args[0])  # Most calls, which are quicker without stars.
            if self._skips_modules or library.is_compiling() or self._is_off or recorder.is_idle:
                return original(module, *args, **kwargs)
            record = output = None
            try:
                if recorder.is_in_model or is_recording():
                    record = self.tell(self._enter, library, module, args, kwargs)
                self._skips_modules = not (record and record.lists_children)
                output = original(module, *args, **kwargs)
                return output
            finally:
                self._skips_modules = False
                if record:
                    self.tell(recorder.leave, record, output)

        return call

    def _enter(self, library: Library, *call: Any) -> Any:
        if library.is_transforming():
            return None
        if not self._recorder.is_in_model:
            self._listener.before_model(library)
            if self._recorder.is_surveying:
                self._hook_into_forward(library)
        return self._recorder.enter(library, *call)

    def _hook_into_forward(self, library: Library) -> None:
        """If the script calls a model's `forward` by name, take that for its call from now on."""
        kind = type(owner := frames.running_forward(library.Module))
        if owner is not None and kind not in self._called_by_name:
            self._called_by_name.add(kind)
            self._replace(library, kind, "forward", functools.partial(self._forward, library))

    def _forward(self, library: Library, original: Callable[..., Any]) -> Callable[..., Any]:
        as_model = self._module_call(library, original)

        def forward(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            is_inside = library.is_compiling() or self._recorder.is_in_model
            return (original if is_inside else as_model)(module, *args, **kwargs)

        return forward

    def _backward(self, library: Library, original: Callable[..., Any]) -> Callable[..., Any]:
        def backward(tensors: Any, *args: Any, **kwargs: Any) -> Any:
            # Checkpointing runs modules, and further backward passes, inside a backward pass.
            if library.is_compiling() or self._in_backward or self._is_off:
                return original(tensors, *args, **kwargs)
            self.tell(self._listener.before_backward, library, tensors)
            skipped, self._skips_modules, self._in_backward = self._skips_modules, True, True
            try:
                original(tensors, *args, **kwargs)
            finally:
                self._skips_modules, self._in_backward = skipped, False
            return self.tell(self._listener.after_backward, library)

        return backward

    def _before_step(self, library: Library, optimizer: Any, args: Any, kwargs: Any) -> None:
        if library.is_compiling() or self._is_off:
            return
        # One optimizer's step may call another's. Its frame also tells if a step has failed.
        caller: FrameType | None = sys._getframe(1)
        while self._step_frame and caller:
            if caller is self._step_frame:
                return
            caller = caller.f_back
        self._step_frame = sys._getframe(1)
        has_closure = any(map(callable, (*args[1:], *kwargs.values())))
        self.tell(self._listener.before_step, library, optimizer, has_closure)

    def _after_step(self, library: Library, optimizer: Any, args: Any, kwargs: Any) -> None:
        if not library.is_compiling() and sys._getframe(1) is self._step_frame:
            self._step_frame = None
            self.tell(self._listener.after_step, library, optimizer)


class _AfterImport(MetaPathFinder):
    """Calls a function once a module is imported. A script may set its environment before that."""

    def __init__(self, name: str, callback: Callable[[ModuleType], object]) -> None:
        self._name, self._callback, self._is_searching = name, callback, False

    def remove(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(fullname)
        finally:
            self._is_searching = False
        if spec and spec.origin:
            execute = spec.loader.exec_module

            def execute_and_report(module: ModuleType) -> None:
                del spec.loader.exec_module
                execute(module)
                if sys.modules[fullname] is module:  # Otherwise it stands for the engine.
                    self._callback(module)

            spec.loader.exec_module = execute_and_report
        return spec  # type: ignore[no-any-return]
