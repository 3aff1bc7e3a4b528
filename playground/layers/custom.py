"""Layers whose arithmetic the user types."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import prod
from typing import Any
from unicodedata import normalize

from playground.errors import TextError, UserError
from playground.layers import expressions
from playground.layers.base import (
    MAX_PORTS,
    Family,
    ForwardContext,
    Shapes,
    TensorSpec,
    TrainableLayer,
)
from playground.layers.calls import ConstructorCall
from playground.layers.expressions import FUNCTIONS, REDUCTIONS, Expression, Operation
from playground.layers.footprints import BatchBytes, Footprint, batch_bytes
from playground.layers.formulas import Formulas, join_lines
from playground.layers.identifiers import to_identifier
from playground.layers.loss_base import TARGET_PORT, Loss, target_setting
from playground.layers.shapes import Shape
from playground.schema import setting

_HELP = f"Each name becomes a port. Use + - * / **, and {', '.join(FUNCTIONS)}."
_SCALAR = re.compile(r"\s*([^\W\d]\w{0,39})\s*(?:=\s*([-+]?(?:\d{1,9}\.?\d*|\.\d+)(?:e-?\d)?))?\s*")


def _learned_setting() -> Any:
    help = "Names that are learned numbers and not ports, with their first values: a=1, b=0."
    return setting(None, "Learned", help, automatic="none", pattern=(".{1,200}", "names: a=1, b=0"))


@lru_cache(maxsize=256)
def _bind(layer: "FormulaLayer", inputs: tuple[TensorSpec, ...]) -> tuple[Expression, Shape]:
    return expressions.bind(layer.tree, dict(zip(layer.inputs, inputs, strict=True)))


@dataclass(frozen=True)
class FormulaLayer(TrainableLayer, abstract=True):
    """The base of layers that compute a typed expression. Its names are ports, or `scalars`."""

    takes_ids = True

    expression: str = setting("", "Formula", _HELP)
    learned: str | None = _learned_setting()
    init: str = field(default="default", init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole = 0, len(self.expression)
        if not self.required_inputs or len(self.inputs) > MAX_PORTS:
            message = f"A formula needs 1 to {MAX_PORTS} names for its ports, such as x."
            raise TextError(message, whole)
        if "output" in self.inputs:
            start = max(0, self.expression.find("output"))
            raise TextError("output names the result. Choose another name.", (start, start + 6))

    @cached_property
    def tree(self) -> Expression:
        return expressions.parse(self.expression)

    @cached_property
    def scalars(self) -> dict[str, float]:
        """The first value of each learned name that the expression uses."""
        values, names = {}, expressions.names_in(self.tree)
        for item in self.learned.split(",") if self.learned else ():
            if (match := _SCALAR.fullmatch(normalize("NFKC", item))) is None:
                raise UserError(f"Learned must be names such as a=1, b=0, not {item!r:.40}.")
            if to_identifier(match[1]) != match[1]:
                raise UserError(f"PyTorch does not allow a parameter called {match[1]}.")
            values[match[1]] = float(match[2] or 1)
        return {name: values[name] for name in names if name in values}

    def _port_names(self) -> tuple[str, ...]:
        return tuple(x for x in expressions.names_in(self.tree) if x not in self.scalars)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return self._port_names()

    @property
    def init_key(self) -> str:
        return self.learned or self.init

    @cached_property
    def _operations(self) -> list[str]:
        return [x.name for x in expressions.walk(self.tree) if isinstance(x, Operation)]

    @property
    def is_elementwise(self) -> bool:
        return not set(self._operations) & set(REDUCTIONS)

    @property
    def _note(self) -> str:
        return "" if self.is_elementwise else "sum and mean are over the values of one sample"

    def caption(self) -> str:
        return expressions.typeset(self.tree)

    def value_shape(self, *inputs: TensorSpec) -> Shape:
        """The shape of the expression's value for one sample."""
        return _bind(self, inputs)[1]

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return dict.fromkeys(self.scalars, (1,))

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return 0

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        largest = max(size.output, *(batch_bytes(size.samples, y.shape) for y in (x, *others)))
        saved = largest * (len(self._operations) // 2)
        return Footprint(size.output, saved, 2 * largest, 3 * largest, 2 * largest)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall | None:
        return ConstructorCall("LearnedScalars", (), self.scalars) if self.scalars else None

    def set_up(self, lib: Any, module: Any) -> list[Any]:
        return super().set_up(lib, module) if self.scalars else []

    def evaluate(self, ctx: ForwardContext, *inputs: Any) -> Any:
        """The expression's value for each sample."""
        values = dict(zip(self.inputs, inputs, strict=True))
        values |= {name: getattr(ctx.module, name) for name in self.scalars}
        return expressions.evaluate(_bind(self, ctx.inputs)[0], values, ctx.lib)


@dataclass(frozen=True)
class Formula(FormulaLayer):
    """Computes an expression that you type. Each name in it is a port, or a learned number.

    Formula: y = x · σ(1.7 · x)
    Shapes: inputs of one shape, where a size of 1 is broadcast → the same
    Use: For an activation or a merge of your own, such as mu + exp(0.5 * logvar) * eps.
    """

    family = Family.CUSTOM
    aliases = ("expression", "lambda", "custom")

    expression: str = setting("x * sigmoid(1.7 * x)", "Formula", _HELP)

    @property
    def keeps_units(self) -> bool:
        return self.is_elementwise and len(self.inputs) == 1

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        return self.value_shape(x, *others)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return self.evaluate(ctx, x, *others)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        return Formulas(
            f"{'output' if 'y' in self.inputs else 'y'} = {self.caption()}", notes=self._note
        )


@dataclass(frozen=True)
class FormulaLoss(FormulaLayer, Loss):
    """The mean of an expression that you type. A name called target is the target, unless wired.

    Formula: L = mean((x − target)²)
    Shapes: inputs of one shape, where a size of 1 is broadcast → one number
    Use: For a loss of your own, such as a VAE's KL divergence.
    """

    aliases = ("custom loss", "kl")
    mean_over = "terms"
    expression: str = setting("(x - target) ** 2", "Formula", _HELP)
    target: str = target_setting(last=True)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(sorted(self._port_names(), key=lambda name: name == TARGET_PORT))

    def predicts_target(self, *inputs: TensorSpec) -> bool:
        has_target = self.inputs[1:] == (TARGET_PORT,) and not inputs[1].vocab_size
        return has_target and inputs[0].shape == inputs[1].shape

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        self.value_shape(x, *others)
        return ()

    def terms_per_sample(self, *inputs: TensorSpec) -> int:
        return prod(self.value_shape(*inputs))

    def mean(self, ctx: ForwardContext, *inputs: Any) -> Any:
        return self.evaluate(ctx, *inputs).mean()

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.is_elementwise and not self.summed:
            return Formulas(f"L = mean({self.caption()})")
        notes = join_lines(self._note, self.count_note)
        return Formulas(f"L = Σ ({self.caption()}) / N", notes=notes)
