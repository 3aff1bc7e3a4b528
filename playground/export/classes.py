"""A planned network as `nn.Module` classes: one for each block, and then `Net`."""

import re
from dataclasses import replace
from itertools import chain, count, groupby

from playground.export import symbols, syntax
from playground.export.syntax import Code
from playground.model.calls import Call, Expression
from playground.model.layers import Block, Learned, Signal, Use
from playground.model.names import identifier
from playground.model.plan import Network, Step


def generate(network: Network, used: set[str]) -> str:
    """The helpers that the classes call are added to `used`."""
    writer = _Writer(used)
    net = writer.methods(network, shapes=True)
    classes = [*((name, methods) for (_, methods), name in writer.blocks.items()), ("Net", net)]
    return "\n\n\n".join(
        f"{syntax.statement(f'class {name}(nn.Module):', 0)}\n{methods}"
        for name, methods in classes
    )


class _Writer:
    def __init__(self, used: set[str]) -> None:
        self.blocks: dict[tuple[str, str], str] = {}
        """The name of the class for each definition and body, innermost first."""
        self._lib = symbols.namespace(used)

    def methods(self, network: Network, *, shapes: bool) -> str:
        """A class's body."""
        signature = "def forward(self, x):" + (_comment(network.input.output) if shapes else "")
        return "\n".join(
            (
                syntax.statement("def __init__(self):", 1),
                syntax.statement("super().__init__()", 2),
                *(line for step in network.steps for line in self._construction(step)),
                "",
                syntax.statement(signature, 1),
                *self._forward(network, shapes),
            )
        )

    def _construction(self, step: Step) -> list[str]:
        target = f"self.{step.attribute}"
        if step.bodies:
            return [syntax.assignment(f"{target} = ", self._block(step), 2)]
        if step.call is None:
            return []
        call, lines = step.call, []
        if call.args and isinstance(inner := call.args[0], Call):  # Too long to nest in one line.
            lines.append(syntax.assignment("layer = ", syntax.construction(inner), 2))
            call = replace(call, args=(Expression("layer", inner), *call.args[1:]))
        lines.append(syntax.assignment(f"{target} = ", syntax.construction(call), 2))
        if isinstance(step.layer, Learned):
            done = step.layer.prepare(self._lib, symbols.named(target))
            lines += [syntax.assignment("", symbols.code_of(each), 2) for each in done]
        return lines

    def _block(self, step: Step) -> Code:
        """Uses of a block share a class unless their inputs give its layers different sizes.

        A class can so serve images of several sizes, which is why it has no shape comments.
        """
        assert isinstance(step.layer, Block)
        copies = []
        for body in step.bodies:
            key = step.layer.definition, self.methods(body, shapes=False)
            if key not in self.blocks:
                self.blocks[key] = _class_name(key[0], set(self.blocks.values()))
            copies.append(f"{self.blocks[key]}()")
        if len(copies) == 1:
            return Code(copies[0])
        runs = ((name, len(list(run))) for name, run in groupby(copies))
        looped = [name if n == 1 else f"*[{name} for _ in range({n})]" for name, n in runs]
        return syntax.called("nn.Sequential", looped)

    def _forward(self, network: Network, shapes: bool) -> list[str]:
        """A variable is used again as soon as nothing later needs its value."""
        last_use = {id: step for step in network.steps for id in step.sources}
        names, lines = {network.input.node.id: "x"}, []
        for step in network.steps:
            use = Use(symbols.named(f"self.{step.attribute}"), self._lib, step.inputs)
            result = step.layer.apply(use, *(symbols.named(names[id]) for id in step.sources))
            freed = [names.pop(id) for id in dict.fromkeys(step.sources) if last_use[id] is step]
            spare = chain(sorted(freed), "xyz", (f"x{number}" for number in count(2)))
            name = names[step.node.id] = next(each for each in spare if each not in names.values())
            start = "return " if step is network.steps[-1] else f"{name} = "
            comment = _comment(step.output) if shapes else ""
            lines.append(syntax.assignment(start, symbols.code_of(result), 2, comment))
        return lines or [syntax.statement("return x", 2)]


def _comment(signal: Signal) -> str:
    return f"  # (N, {', '.join(map(str, signal.shape))})"


def _class_name(definition: str, taken: set[str]) -> str:
    """Always ends in "Block" and perhaps a number, so it shadows nothing else in the script."""
    camel = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", definition))
    stem = identifier(camel.removesuffix("Block") + "Block")
    names = (stem, *(f"{stem}{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
