"""Compile the kernels now, so that few runs have to: `python -m engine.kernels.compiled`."""

import pkgutil
from functools import partial
from importlib import import_module

import engine
from engine import nn, optim
from engine.kernels import choice, compiled
from engine.kernels.compiled import kernel


def _trace_common_rules() -> None:
    """An elementwise rule has a loop for each set of options, which only using it brings about."""
    x = nn.Parameter(engine.ones(choice.MIN_ELEMENTS))
    activations = nn.ReLU, nn.LeakyReLU, nn.Tanh, nn.Sigmoid, nn.SiLU, nn.GELU
    for activation in (*activations, partial(nn.GELU, "tanh")):
        (activation()(x) * x * 2 + x + 1).sum().backward()
    for optimizer in (optim.SGD, partial(optim.SGD, momentum=0.9), optim.Adam, optim.RMSprop):
        for decay in (0, 0.1):
            optimizer([x], weight_decay=decay).step()
    optim.AdamW([x]).step()


def main() -> None:
    engine.set_kernel_set("numba")
    for module in pkgutil.iter_modules(compiled.__path__):
        if module.name != "__main__":
            import_module(f"{compiled.__name__}.{module.name}")
    for each in list(kernel.kernels.values()):
        each.load()
    kernel.shared_pool()
    _trace_common_rules()


if __name__ == "__main__":
    main()
