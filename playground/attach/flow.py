"""The flow of data between a script's modules, as surveys find it in the autograd graph."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from playground.attach.frames import Line
from playground.attach.inventory import Inventory, WatchedParameter, uncompiled
from playground.attach.library import inputs_of, operation
from playground.attach.passes import KeptOutput, Link, ModuleCall, Survey, first_samples
from playground.layers.base import MAX_PORTS

INPUT, LOSS, PARAMETER = "Input", "Loss", "Parameter"
_FUNCTIONS = {
    "Relu": "ReLU", "LeakyRelu": "LeakyReLU", "Tanh": "Tanh", "Sigmoid": "Sigmoid", "Gelu": "GELU",
    "Silu": "SiLU", "Softmax": "Softmax",
}  # fmt: skip
"""The operations that get a card although they join nothing, and the layers that they equal."""
_MAX_USES, _MAX_FUNCTION_CARDS = 8, 1000


@dataclass(eq=False)
class OutlineCard:
    """A module, a function between modules, a free parameter, an input or a loss."""

    id: int
    kind: str
    name: str = ""
    """The name, unless it is that of `module` or of `parameter`."""
    module: Any = None
    parameter: WatchedParameter | None = None
    shape: tuple[int, ...] = ()
    """The shape of one sample of the output."""
    line: Line | None = None
    has_run: bool = False
    is_output: bool = False
    """Whether a model returns this card's output."""
    sources: list["OutlineCard"] = field(default_factory=list)
    targets: list["OutlineCard"] = field(default_factory=list)
    output: KeptOutput | None = None
    """What the last survey kept of the output."""
    input: KeptOutput | None = None
    """The input of a function that is applied straight to a module's output."""

    @property
    def is_function(self) -> bool:
        return self.module is None and self.kind not in (INPUT, LOSS, PARAMETER)


class Flow:
    """The cards and wires of all surveys so far. `version` counts the changes."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self.version = inventory, 0
        self.cards: dict[object, OutlineCard] = {}
        self._functions = 0
        self._survey = Survey(None, "")
        self._of_call: dict[ModuleCall, OutlineCard] = {}
        self._of_node: dict[Any, OutlineCard | None] = {}
        self._function_nodes: set[Any] = set()

    def card(self, key: object, kind: str, **details: Any) -> OutlineCard:
        if key not in self.cards:
            self.cards[key] = OutlineCard(len(self.cards) + 1, kind, **details)
            self.version += 1
        return self.cards[key]

    def module_card(self, module: Any, use: int = 0) -> OutlineCard:
        # A module that the script makes anew for each call is known only by its class.
        is_known = self._inventory.knows(module)
        key = id(module) if is_known else type(module), use
        return self.card(key, type(module).__name__, module=module)

    def card_of(self, parameter: WatchedParameter) -> OutlineCard:
        """The card of the innermost module that ran around a parameter, or else one of its own."""
        module = parameter.owner
        while module is not None:
            if card := self.cards.get((id(module), 0)):
                return card
            module = self._inventory.parents.get(id(module), (None,))[0]
        if parameter.owner is not None and parameter.layer and not parameter.owner._modules:
            return self.module_card(parameter.owner)
        shape = tuple(parameter.tensor.shape)
        return self.card(id(parameter.tensor), PARAMETER, parameter=parameter, shape=shape)

    def add(self, survey: Survey, line: Line | None) -> OutlineCard:
        """Add what a survey found, and return the card of its loss."""
        self._survey = survey
        models = [(call, _layers_of(call)) for call in survey.calls]
        for call, layers in models:
            self._add_cards(call, layers)
        for call, layers in models:
            self._add_wires(call, layers)
        loss = self.card((LOSS, line), LOSS, name=survey.name, line=line)
        ends = [self._of_call[layers[-1]] for _, layers in models[-1:]]
        self._wire([end] if (end := self.resolve(survey.end)) else ends, loss)
        return loss

    def end_survey(self) -> None:
        """Let go of the autograd graph."""
        for call in (*self._of_call, *self._survey.calls):
            call.sources, call.layers = [], []
        self._survey, self._of_call, self._of_node = Survey(None, ""), {}, {}
        self._function_nodes = set()

    def _add_cards(self, model: ModuleCall, layers: Sequence[ModuleCall]) -> None:
        uses = Counter[int]()
        for call in layers:
            module = call.module
            use = 0 if module._parameters or module._modules else min(uses[id(module)], _MAX_USES)
            card = self._of_call[call] = self.module_card(module, use)
            if not uses[id(module)] or use:
                card.has_run, card.line = True, call.line
                card.output = next(iter(call.outputs), None)
                if card.output and card.shape != card.output.shape[1:]:
                    card.shape, self.version = card.output.shape[1:], self.version + 1
            uses[id(module)] += 1
        self._of_call[model] = card
        card.is_output = True

    def _add_wires(self, model: ModuleCall, layers: Sequence[ModuleCall]) -> None:
        previous = self._sources_of(model) or [self._input_card(model)]
        for call in layers:
            sources = self._sources_of(call)
            if not sources and call.module.__class__.__name__ == "Embedding":
                sources = [self._input_card(model)]
            self._wire(sources or previous, card := self._of_call[call])
            previous = [card]

    def _input_card(self, model: ModuleCall) -> OutlineCard:
        first = next(model.library.tensors_in(model.arguments), None)
        shape = () if first is None else tuple(first.shape[1:])
        card = self.card((INPUT, type(model.module), len(shape)), INPUT, name="input", shape=shape)
        if first is not None:
            card.output = KeptOutput(tuple(first.shape), first_samples(first))
        return card

    def _sources_of(self, call: ModuleCall) -> list[OutlineCard]:
        cards = []
        for source in filter(None, call.sources):
            if isinstance(source, Link):
                cards.append(card := self.resolve(source.node))
                if card and source.node in self._function_nodes:
                    card.output = source.value
            else:
                cards.append(self._of_call.get(source))
        return [card for card in cards if card]

    def resolve(self, end: Any) -> OutlineCard | None:
        """The card whose output an autograd node's is, but for operations that get no card."""
        known, stack = self._of_node, [] if end is None else [end]
        while stack:
            node = stack[-1]
            if node in known:
                stack.pop()
            elif card := self._of_call.get(self._survey.producers.get(node)):  # type: ignore[arg-type]
                known[node] = card
            elif waiting := [x for x in inputs_of(node) if x not in known]:
                stack += waiting
            else:
                known[node] = self._function_card(node)
        return known.get(end)

    def _function_card(self, node: Any) -> OutlineCard | None:
        if (leaf := getattr(node, "variable", None)) is not None:
            parameter = self._inventory.parameters.get(id(leaf))
            card = parameter and self.card_of(parameter)
            return card if card and not card.has_run else None
        inputs, name = inputs_of(node), operation(node)
        sources = list(dict.fromkeys(filter(None, map(self._of_node.get, inputs))))
        key = name, *(source.id for source in sources)
        is_full = key not in self.cards and self._functions >= _MAX_FUNCTION_CARDS
        if is_full or not sources or (len(sources) == 1 and name not in _FUNCTIONS):
            return next(iter(sources), None)
        self._functions += key not in self.cards
        self._function_nodes.add(node)
        shape = self._inventory.library.shape_of(node)[1:]
        card = self.card(key, _FUNCTIONS.get(name, name), name=name.lower(), shape=shape)
        producer = self._survey.producers.get(inputs[0])
        if producer and len(sources) == 1:
            card.input, card.is_output = next(iter(producer.outputs), None), sources[0].is_output
        self._wire(sources, card)
        return card

    def _wire(self, sources: Iterable[OutlineCard], target: OutlineCard) -> None:
        for source in sources:
            is_new = source not in target.sources and len(target.sources) < MAX_PORTS
            if is_new and not _leads_to(target, source):
                target.sources.append(source)
                source.targets.append(target)
                self.version += 1


def _layers_of(model: ModuleCall) -> list[ModuleCall]:
    """A model's innermost calls. A compiled model shows none, so its layers are listed in order."""
    module = uncompiled(model.module)
    if model.layers or (model.lists_children and not hasattr(module, "inlined_graph")):
        return model.layers or [model]
    return [ModuleCall(x, model.library, False) for x in module.modules() if not x._modules]


def _leads_to(start: OutlineCard, end: OutlineCard) -> bool:
    stack, seen = [start], {start}
    while stack and end not in seen:
        new = set(stack.pop().targets) - seen
        seen |= new
        stack += new
    return end in seen
