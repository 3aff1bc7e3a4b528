"""A planned network as `nn.Module` classes: one for each block, and then `Net`."""

import re

from playground.export import syntax
from playground.model.layers import Signal
from playground.model.names import identifier
from playground.model.plan import Network, Step


def generate(network: Network) -> str:
    blocks: dict[tuple[str, str], str] = {}
    net = _methods(network, blocks, shapes=True)
    classes = [*((name, methods) for (_, methods), name in blocks.items()), ("Net", net)]
    return "\n\n\n".join(
        f"{syntax.statement(f'class {name}(nn.Module):', 0)}\n{methods}"
        for name, methods in classes
    )


def _methods(network: Network, blocks: dict[tuple[str, str], str], *, shapes: bool) -> str:
    """A class's body. The classes that it needs are added to `blocks`, innermost first."""

    def commented(code: str, signal: Signal) -> str:
        return f"{code}  # (N, {', '.join(map(str, signal.shape))})" if shapes else code

    # Every layer in the catalogue has one input, so one variable can carry the whole pass.
    assert all(len(step.sources) == 1 for step in network.steps)
    calls = [commented(f"self.{step.attribute}(x)", step.output) for step in network.steps]
    *earlier, last = calls or ["x"]
    return "\n".join(
        (
            syntax.statement("def __init__(self):", 1),
            syntax.statement("super().__init__()", 2),
            *(_layer(step, blocks) for step in network.steps),
            "",
            syntax.statement(commented("def forward(self, x):", network.input.output), 1),
            *(syntax.statement(f"x = {call}", 2) for call in earlier),
            syntax.statement(f"return {last}", 2),
        )
    )


def _layer(step: Step, blocks: dict[tuple[str, str], str]) -> str:
    target = f"self.{step.attribute}"
    if step.body is None:
        assert step.call is not None
        return syntax.construction(target, "nn", step.call, 2)
    # Uses of a block share a class unless their inputs give its layers different sizes. A class
    # can so serve images of several sizes, which is why it has no shape comments.
    definition = step.node.layer.caption()
    key = definition, _methods(step.body, blocks, shapes=False)
    if key not in blocks:
        blocks[key] = _class_name(definition, set(blocks.values()))
    return syntax.statement(f"{target} = {blocks[key]}()", 2)


def _class_name(definition: str, taken: set[str]) -> str:
    """Always ends in "Block" and perhaps a number, so it shadows nothing else in the script."""
    camel = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", definition))
    stem = identifier(camel.removesuffix("Block") + "Block")
    names = (stem, *(f"{stem}{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
