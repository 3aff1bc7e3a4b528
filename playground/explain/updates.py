"""Explains the way from a gradient to a new weight: clipping, weight decay and the optimizer."""

import numpy as np

from playground.explain.derivation import Equation, Factor, Term, equation, product
from playground.explain.subjects import ParameterSubject
from playground.explain.traced_pass import Index
from playground.model import optimizers as O
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec
from playground.training.metrics.history import Pin
from playground.training.metrics.statistics import sum_of_squares
from playground.training.replay.log import LogPosition
from playground.training.replay.recorded_step import RecordedStep
from playground.training.weights import GRADIENT, UPDATE, WEIGHT


class UpdateExplainer:
    """Works out one weight's update as `equations`, named "update", "exp_avg" and so on."""

    def __init__(
        self, step: RecordedStep, spec: ParameterSpec, index: Index, previous: LogPosition | None
    ) -> None:
        """`step` is the weight's turn, and `previous` is where the step before began."""
        self._step, self._index, self._previous = step, index, previous
        self._pin, self._slot = Pin(spec.key, index), step.before_update.runtime.slots[spec]
        self._weight = self._part(WEIGHT)
        self._lr = Factor("lr", step.plan.lr_at(step.position.step, step.objective.optimizer))
        self._count = int(self._slot.optimizer_state.get("step", 0)) + 1
        """How many updates the optimizer's state has seen, including this one."""
        self.equations: list[Equation] = []
        g = self._clip(self._part(GRADIENT))
        match optimizer := step.objective.optimizer:
            case O.SGD():
                terms = [self._sgd(optimizer, g)]
            case O.Adam():
                terms = self._adam(optimizer, g)
            case O.RMSprop():
                terms = [self._rmsprop(optimizer, g)]
            case O.Adagrad():
                terms = [self._adagrad(optimizer, g)]
        update = self._add(UPDATE, "against the gradient", *terms)
        self._add(WEIGHT, "the new weight", product(self._weight), product(update))

    def _add(self, name: str, caption: str, *terms: Term) -> Factor:
        self.equations.append(equation(name, caption, *terms))
        return self.equations[-1].factor

    def _part(self, part: str) -> Factor:
        value = self._slot.tensors()[part][self._index].item()
        return Factor(part, value, ParameterSubject(self._pin, part, self._step.position))

    def _old_state(self, name: str) -> Factor:
        """A piece of optimizer state before this step. All of it starts at zero."""
        if name not in self._slot.optimizer_state:
            return Factor(f"old {name}", 0.0)
        link = None if self._previous is None else ParameterSubject(self._pin, name, self._previous)
        return Factor(f"old {name}", self._slot.optimizer_state[name][self._index].item(), link)

    # Pieces that optimizers share.

    def _clip(self, g: Factor) -> Factor:
        training = self._step.plan.document.training
        limit, max_norm = training.clip_value, training.clip_norm
        if limit is not None:
            value = float(np.clip(g.value, -limit, limit))
            term = Term(f"clip({{0}}, −{limit:g}, {limit:g})", (g,), value)
            g = self._add("clipped", "to the largest value allowed", term)
        if max_norm is not None:
            slots = self._step.before_update.runtime.updaters[
                self._step.objective.index
            ].slots.values()
            grads = [slot.parameter.grad for slot in slots if slot.parameter.grad is not None]
            clipped = (grad if limit is None else grad.clamp(-limit, limit) for grad in grads)
            norm = sum(sum_of_squares(grad).item() for grad in clipped) ** 0.5
            term = Term(
                f"{{0}} × min(1, {max_norm:g} / ({{1}} + 1e-6))",
                (g, Factor("norm of all gradients", norm)),
                g.value * min(1, max_norm / (norm + 1e-6)),
            )
            g = self._add("rescaled", "with all the others, to the largest norm allowed", term)
        return g

    def _add_weight_decay(self, g: Factor, decay: float) -> Factor:
        if not decay:
            return g
        pull = product(Factor("weight decay", decay), self._weight)
        return self._add("with decay", "a pull towards zero", product(g), pull)

    def _moving_average(self, name: str, label: str, decay: float, *factors: Factor) -> Factor:
        kept, fields = Factor(label, decay), "".join(f" × {{{i + 1}}}" for i in range(len(factors)))
        new = Term(f"(1 − {{0}}){fields}", (kept, *factors), (1 - decay) * product(*factors).value)
        return self._add(name, "a moving average", product(kept, self._old_state(name)), new)

    def _momentum(self, momentum: float, new: Term) -> Factor:
        kept = product(Factor("momentum", momentum), self._old_state("momentum_buffer"))
        return self._add("momentum_buffer", "the velocity", kept, new)

    def _direction(self, g: Factor, square: Factor, eps: float) -> Factor:
        return self._add("direction", "in units of its own size", _divide_by_root(g, square, eps))

    # The terms of each optimizer's update.

    def _sgd(self, settings: O.SGD, g: Factor) -> Term:
        direction = g = self._add_weight_decay(g, settings.weight_decay)
        if settings.momentum:
            direction = self._momentum(settings.momentum, product(g))
            if settings.nesterov:
                ahead = product(Factor("momentum", settings.momentum), direction)
                direction = self._add("direction", "one step ahead", product(g), ahead)
        return _negated(self._lr, direction)

    def _adam(self, settings: O.Adam, g: Factor) -> list[Term]:
        is_decoupled = isinstance(settings, O.AdamW)
        g = g if is_decoupled else self._add_weight_decay(g, settings.weight_decay)
        mean = self._moving_average("exp_avg", "β₁", settings.beta1, g)
        square = self._moving_average("exp_avg_sq", "β₂", settings.beta2, g, g)
        if settings.amsgrad:
            old = self._old_state("max_exp_avg_sq")
            term = Term("max({0}, {1})", (old, square), max(old.value, square.value))
            square = self._add("max_exp_avg_sq", "the largest so far", term)

        def correct_bias(name: str, average: Factor, beta: float) -> Factor:
            value = average.value / (1 - beta**self._count)
            term = Term(f"{{0}} / (1 − {beta:g}^{self._count})", (average,), value)
            return self._add(name, "to make up for starting at zero", term)

        m_hat = correct_bias("m_hat", mean, settings.beta1)
        v_hat = correct_bias("v_hat", square, settings.beta2)
        terms = [_negated(self._lr, self._direction(m_hat, v_hat, settings.eps))]
        if is_decoupled and (decay := settings.weight_decay):
            terms.append(_negated(self._lr, Factor("weight decay", decay), self._weight))
        return terms

    def _rmsprop(self, settings: O.RMSprop, g: Factor) -> Term:
        g = self._add_weight_decay(g, settings.weight_decay)
        square = self._moving_average("square_avg", "α", settings.alpha, g, g)
        if settings.centered:
            mean = self._moving_average("grad_avg", "α", settings.alpha, g)
            minus_square = Term("−{0}²", (mean,), -mean.value * mean.value)
            square = self._add("variance", "about the mean", product(square), minus_square)
        if settings.momentum:
            scaled = _divide_by_root(g, square, settings.eps)
            return _negated(self._lr, self._momentum(settings.momentum, scaled))
        return _negated(self._lr, self._direction(g, square, settings.eps))

    def _adagrad(self, settings: O.Adagrad, g: Factor) -> Term:
        g = self._add_weight_decay(g, settings.weight_decay)
        lr, old = self._lr, self._old_state("sum")
        total = self._add("sum", "of all squared gradients", product(old), product(g, g))
        if decay := settings.lr_decay:
            value = lr.value / (1 + (self._count - 1) * decay)
            term = Term(f"{{0}} / (1 + {self._count - 1} × {decay:g})", (lr,), value)
            lr = self._add("decayed lr", "it falls with each step", term)
        return _negated(lr, self._direction(g, total, settings.eps))


def _negated(*factors: Factor) -> Term:
    term = product(*factors)
    return Term(f"−{term.pattern}", factors, -term.value)


def _divide_by_root(g: Factor, square: Factor, eps: float) -> Term:
    value = np.float64(g.value) / (np.sqrt(square.value) + eps)
    return Term("{0} / (√{1} + {2})", (g, square, Factor("ε", eps)), value)


def update_formula(plan: Plan, step: int, optimizer: O.Optimizer) -> str:
    """The formula of the update after `step` steps. See Note [Formulas] in `layers/formulas.py`."""
    training = plan.document.training
    lines = [
        f"one step of {optimizer.kind}",
        f"lr = {plan.lr_at(step, optimizer):g}",
        "g = ∂L/∂weight",
    ]
    if (limit := training.clip_value) is not None:
        lines.append(f"g ← clip(g, −{limit:g}, {limit:g})")
    if (max_norm := training.clip_norm) is not None:
        lines.append(f"g ← g · min(1, {max_norm:g} / (norm + 1e-6))")
        lines.append("norm is that of every parameter's g")
    if (decay := optimizer.values()["weight_decay"]) and isinstance(optimizer, O.AdamW):
        lines.append(f"weight ← weight − lr · {decay:g} · weight")
    elif decay:
        lines.append(f"g ← g + {decay:g} · weight")
    return "; ".join(lines + _optimizer_lines(optimizer))


def _optimizer_lines(settings: O.Optimizer) -> list[str]:
    lines, lr, direction = [], "lr", "g"
    count_note = "t counts the weight's updates, with this one"

    def add_average(name: str, decay: float, new: str) -> None:
        lines.append(f"{name} ← {decay:g} · {name} + {1 - decay:g} · {new}")

    if isinstance(settings, O.Adam):
        add_average("exp_avg", settings.beta1, "g")
        add_average("exp_avg_sq", settings.beta2, "g²")
        square = "max_exp_avg_sq" if settings.amsgrad else "exp_avg_sq"
        if settings.amsgrad:
            lines.append(f"{square} ← max({square}, exp_avg_sq)")
        lines.append(f"m = exp_avg / (1 − {settings.beta1:g}^t)")
        lines += [f"v = {square} / (1 − {settings.beta2:g}^t)", count_note]
        direction = "m / (√v + ε)"
    elif isinstance(settings, O.RMSprop):
        add_average("square_avg", settings.alpha, "g²")
        direction = "g / (√square_avg + ε)"
        if settings.centered:
            add_average("grad_avg", settings.alpha, "g")
            direction = "g / (√(square_avg − grad_avg²) + ε)"
    elif isinstance(settings, O.Adagrad):
        lines.append("sum ← sum + g²")
        direction = "g / (√sum + ε)"
        if settings.lr_decay:
            lr = f"lr / (1 + (t − 1) · {settings.lr_decay:g})"
            lines.append(count_note)
    if isinstance(settings, O.SGD | O.RMSprop) and (momentum := settings.momentum):
        lines.append(f"momentum_buffer ← {momentum:g} · momentum_buffer + {direction}")
        is_nesterov = isinstance(settings, O.SGD) and settings.nesterov
        direction = f"(g + {momentum:g} · momentum_buffer)" if is_nesterov else "momentum_buffer"
    return [*lines, f"weight ← weight − {lr} · {direction}"]
