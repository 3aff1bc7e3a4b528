"""Modules that hold other modules."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, Self

from engine.nn.module import Module


class Sequential(Module):
    """Runs its layers one after another. Give them in order, or as an OrderedDict to name them."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        named = len(layers) == 1 and isinstance(layers[0], OrderedDict)
        for name, layer in layers[0].items() if named else enumerate(layers):
            self.add_module(str(name), layer)

    def forward(self, input: Any) -> Any:
        for layer in self:
            input = layer(input)
        return input

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def __len__(self) -> int:
        return len(self._modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(OrderedDict(list(self._modules.items())[index]))
        return list(self)[index]

    def append(self, module: Module) -> Self:
        self.add_module(str(len(self)), module)
        return self
