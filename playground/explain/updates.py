"""From a gradient to the new weight: clipping, decay, the optimizer's state, and the rate."""

from collections.abc import Callable
from typing import Any

import numpy as np

from playground.explain.derivation import Equation, Factor, Term, equation, product
from playground.explain.subjects import ParameterSubject
from playground.explain.traced_pass import Index
from playground.model import optimizers as O
from playground.model.planning.plan import ParameterSpec, Plan
from playground.training.metrics import statistics
from playground.training.metrics.history import Pin
from playground.training.replay.log import LogPosition
from playground.training.replay.recorded_step import RecordedStep
from playground.training.weights import GRADIENT, UPDATE, WEIGHT


class UpdateExplainer:
    """Its workings are named as the parts of a parameter are."""

    def __init__(
        self, record: RecordedStep, spec: ParameterSpec, index: Index, earlier: LogPosition | None
    ) -> None:
        """`earlier` is where the step before began."""
        self._record, self._index, self._earlier = record, index, earlier
        self._pin, self._slot = Pin(spec.key, index), record.before_update.runtime.slots[spec]
        self.workings: list[Equation] = []
        self.weight, optimizer = self._own(WEIGHT), record.plan.document.optimizer
        self.rate = Factor("rate", record.plan.lr_at(record.position.step))
        self.count = int(self._slot.optimizer_state.get("step", 0)) + 1
        """Of the updates that the optimizer's state has seen, with this one."""
        terms = _RULES[type(optimizer)](self, optimizer, self._clipped(self._own(GRADIENT)))
        moved = self.note(UPDATE, "against the gradient", *terms)
        self.note(WEIGHT, "the new weight", product(self.weight), product(moved))

    def _own(self, part: str) -> Factor:
        value = self._slot.tensors()[part][self._index].item()
        return Factor(part, value, ParameterSubject(self._pin, part, self._record.position))

    def old(self, name: str) -> Factor:
        """Optimizer state starts at zero."""
        if name not in self._slot.optimizer_state:
            return Factor(f"old {name}", 0.0)
        link = None if self._earlier is None else ParameterSubject(self._pin, name, self._earlier)
        return Factor(f"old {name}", self._slot.optimizer_state[name][self._index].item(), link)

    def note(self, name: str, caption: str, *terms: Term) -> Factor:
        self.workings.append(equation(name, caption, *terms))
        return self.workings[-1].factor

    def _clipped(self, g: Factor) -> Factor:
        training = self._record.plan.document.training
        most, longest = training.clip_value, training.clip_norm
        if most is not None:
            term = Term(
                f"clip({{0}}, −{most:g}, {most:g})", (g,), float(np.clip(g.value, -most, most))
            )
            g = self.note("clipped", "to the largest value allowed", term)
        if longest is not None:
            grads = (
                x.parameter.grad for x in self._record.before_update.runtime.trainable.values()
            )
            every = (x if most is None else x.clamp(-most, most) for x in grads if x is not None)
            norm = Factor(
                "norm of all gradients",
                sum(statistics.sum_of_squares(x).item() for x in every) ** 0.5,
            )
            value = g.value * min(1, longest / (norm.value + 1e-6))
            term = Term(f"{{0}} × min(1, {longest:g} / ({{1}} + 1e-6))", (g, norm), value)
            g = self.note("shrunk", "with all the others, to the largest norm allowed", term)
        return g

    def decayed(self, g: Factor, decay: float) -> Factor:
        if not decay:
            return g
        pull = product(Factor("weight decay", decay), self.weight)
        return self.note("with decay", "a pull towards zero", product(g), pull)

    def averaged(self, name: str, label: str, keep: float, *factors: Factor) -> Factor:
        share = Factor(label, keep)
        places = "".join(f" × {{{at + 1}}}" for at in range(len(factors)))
        new = Term(f"(1 − {{0}}){places}", (share, *factors), (1 - keep) * product(*factors).value)
        return self.note(name, "a moving mean", product(share, self.old(name)), new)

    def downhill(self, direction: Factor, rate: Factor | None = None) -> Term:
        rate = rate or self.rate
        return Term("−{0} × {1}", (rate, direction), -rate.value * direction.value)


def _scaled(g: Factor, square: Factor, eps: float) -> Term:
    value = np.float64(g.value) / (np.sqrt(square.value) + eps)
    return Term("{0} / (√{1} + {2})", (g, square, Factor("ε", eps)), value)


def _with_momentum(update: UpdateExplainer, momentum: float, push: Term) -> Factor:
    carried = product(Factor("momentum", momentum), update.old("momentum_buffer"))
    return update.note("momentum_buffer", "the velocity", carried, push)


def _sgd(update: UpdateExplainer, settings: O.SGD, g: Factor) -> list[Term]:
    direction = g = update.decayed(g, settings.weight_decay)
    if settings.momentum:
        direction = _with_momentum(update, settings.momentum, product(g))
        if settings.nesterov:
            ahead = product(Factor("momentum", settings.momentum), direction)
            direction = update.note("direction", "one step ahead", product(g), ahead)
    return [update.downhill(direction)]


def _adam(update: UpdateExplainer, settings: O.Adam, g: Factor) -> list[Term]:
    apart = isinstance(settings, O.AdamW)
    g = g if apart else update.decayed(g, settings.weight_decay)
    mean = update.averaged("exp_avg", "β₁", settings.beta1, g)
    square = update.averaged("exp_avg_sq", "β₂", settings.beta2, g, g)
    if settings.amsgrad:
        old = update.old("max_exp_avg_sq")
        term = Term("max({0}, {1})", (old, square), max(old.value, square.value))
        square = update.note("max_exp_avg_sq", "the largest so far", term)

    def corrected(name: str, moment: Factor, beta: float) -> Factor:
        value = moment.value / (1 - beta**update.count)
        term = Term(f"{{0}} / (1 − {beta:g}^{update.count})", (moment,), value)
        return update.note(name, "to make up for starting at zero", term)

    hats = corrected("m_hat", mean, settings.beta1), corrected("v_hat", square, settings.beta2)
    terms = [
        update.downhill(
            update.note("direction", "in units of its own size", _scaled(*hats, settings.eps))
        )
    ]
    if apart and settings.weight_decay:
        factors = update.rate, Factor("weight decay", settings.weight_decay), update.weight
        terms.append(Term("−{0} × {1} × {2}", factors, -product(*factors).value))
    return terms


def _rmsprop(update: UpdateExplainer, settings: O.RMSprop, g: Factor) -> list[Term]:
    g = update.decayed(g, settings.weight_decay)
    square = update.averaged("square_avg", "α", settings.alpha, g, g)
    if settings.centered:
        mean = update.averaged("grad_avg", "α", settings.alpha, g)
        less = Term("−{0}²", (mean,), -mean.value * mean.value)
        square = update.note("variance", "about the mean", product(square), less)
    push = _scaled(g, square, settings.eps)
    if settings.momentum:
        return [update.downhill(_with_momentum(update, settings.momentum, push))]
    return [update.downhill(update.note("direction", "in units of its own size", push))]


def _adagrad(update: UpdateExplainer, settings: O.Adagrad, g: Factor) -> list[Term]:
    g, rate = update.decayed(g, settings.weight_decay), update.rate
    total = update.note(
        "sum", "of all squared gradients", product(update.old("sum")), product(g, g)
    )
    if settings.lr_decay:
        value = rate.value / (1 + (update.count - 1) * settings.lr_decay)
        term = Term(f"{{0}} / (1 + {update.count - 1} × {settings.lr_decay:g})", (rate,), value)
        rate = update.note("decayed rate", "it falls with each step", term)
    direction = update.note(
        "direction", "in units of its own size", _scaled(g, total, settings.eps)
    )
    return [update.downhill(direction, rate)]


_RULES: dict[type[O.Optimizer], Callable[[UpdateExplainer, Any, Factor], list[Term]]] = {
    O.SGD: _sgd,
    O.Adam: _adam,
    O.AdamW: _adam,
    O.RMSprop: _rmsprop,
    O.Adagrad: _adagrad,
}


def update_formula(plan: Plan, step: int) -> str:
    """For the update that follows so many steps. See Note [Formulas] in `rules.py`."""
    training, optimizer = plan.document.training, plan.document.optimizer
    lines = [f"one step of {optimizer.kind}", f"rate = {plan.lr_at(step):g}", "g = ∂L/∂weight"]
    if (most := training.clip_value) is not None:
        lines.append(f"g ← clip(g, −{most:g}, {most:g})")
    if (longest := training.clip_norm) is not None:
        lines += [
            f"g ← g · min(1, {longest:g} / (norm + 1e-6))",
            "norm is that of every parameter's g",
        ]
    if decay := optimizer.values()["weight_decay"]:
        apart = isinstance(optimizer, O.AdamW)
        lines.append(
            f"weight ← weight − rate · {decay:g} · weight"
            if apart
            else f"g ← g + {decay:g} · weight"
        )
    return "; ".join(lines + _optimizer_lines(optimizer))


def _optimizer_lines(settings: O.Optimizer) -> list[str]:
    lines, rate, direction = [], "rate", "g"
    count = "t counts the weight's updates, with this one"

    def average(name: str, keep: float, new: str) -> None:
        lines.append(f"{name} ← {keep:g} · {name} + {1 - keep:g} · {new}")

    if isinstance(settings, O.Adam):
        average("exp_avg", settings.beta1, "g")
        average(square := "exp_avg_sq", settings.beta2, "g²")
        if settings.amsgrad:
            lines.append(f"{(square := 'max_exp_avg_sq')} ← max({square}, exp_avg_sq)")
        lines.append(f"m = exp_avg / (1 − {settings.beta1:g}^t)")
        lines += [f"v = {square} / (1 − {settings.beta2:g}^t)", count]
        direction = "m / (√v + ε)"
    elif isinstance(settings, O.RMSprop):
        average("square_avg", settings.alpha, "g²")
        direction = "g / (√square_avg + ε)"
        if settings.centered:
            average("grad_avg", settings.alpha, "g")
            direction = "g / (√(square_avg − grad_avg²) + ε)"
    elif isinstance(settings, O.Adagrad):
        lines.append("sum ← sum + g²")
        direction = "g / (√sum + ε)"
        if settings.lr_decay:
            rate = f"rate / (1 + (t − 1) · {settings.lr_decay:g})"
            lines.append(count)
    if isinstance(settings, O.SGD | O.RMSprop) and (momentum := settings.momentum):
        lines.append(f"momentum_buffer ← {momentum:g} · momentum_buffer + {direction}")
        ahead = isinstance(settings, O.SGD) and settings.nesterov
        direction = f"(g + {momentum:g} · momentum_buffer)" if ahead else "momentum_buffer"
    return [*lines, f"weight ← weight − {rate} · {direction}"]
