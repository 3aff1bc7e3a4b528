"""A weight that is not learned itself, but computed from other parameters before each call."""

from typing import Any, ClassVar

from engine._tensor import Tensor
from engine.nn.module import Module
from engine.nn.parameter import Parameter


class ComputedWeight:
    """A forward pre-hook that sets the attribute `name` from the tensors that stand in for it."""

    suffixes: ClassVar[tuple[str, ...]]
    """What is added to `name` to name each of those tensors."""

    def __init__(self, name: str) -> None:
        self.name = name

    def compute(self, *parts: Tensor, training: bool) -> Tensor:
        raise NotImplementedError

    def _weight(self, module: Module, training: bool) -> Tensor:
        parts = [getattr(module, self.name + suffix) for suffix in self.suffixes]
        return self.compute(*parts, training=training)

    def __call__(self, module: Module, args: Any) -> None:
        setattr(module, self.name, self._weight(module, module.training))

    def install(self, module: Module, *parts: Tensor) -> None:
        """Replace the parameter by `parts`, each of which is a parameter or a buffer."""
        weight = module.get_parameter(self.name)
        delattr(module, self.name)
        for suffix, part in zip(self.suffixes, parts, strict=True):
            setattr(module, self.name + suffix, part)
        setattr(module, self.name, weight.data)
        module.register_forward_pre_hook(self)

    @classmethod
    def remove(cls, module: Module, name: str) -> None:
        """Make the weight an ordinary parameter again, with the value that it has now."""
        for key, hook in module._registered_hooks.items():
            if isinstance(hook.function, cls) and hook.function.name == name:
                setattr(module, name, Parameter(hook.function._weight(module, training=False)))
                for suffix in cls.suffixes:
                    delattr(module, name + suffix)
                del module._registered_hooks[key]
                return
        raise ValueError(f"{type(module).__name__} has no {cls.__name__} on {name!r} to remove.")
