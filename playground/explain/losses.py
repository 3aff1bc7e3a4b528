"""Explains the loss as a mean over a batch, and its gradient: the first link of the chain rule."""

import numpy as np

import engine
from playground.explain.derivation import (
    Derivation,
    Factor,
    Term,
    equation,
    formula_term,
    product,
    sum_equation,
)
from playground.explain.traced_pass import Index, TracedPass, subscript, to_float64, unravel
from playground.layers import CrossEntropyLoss, Loss
from playground.layers.loss_base import is_mask
from playground.model.planning.planned import PlannedNode


def log_sum_exp(x: np.ndarray, axis: int = -1) -> np.ndarray:
    """ln Σ exp(x) along an axis, which is kept with a size of 1, without overflow."""
    return np.asarray(np.logaddexp.reduce(x, axis, keepdims=True))


class LossExplainer:
    """Fills numbers into the formulas of a loss's terms and of their derivatives."""

    def __init__(self, traced: TracedPass, node: PlannedNode) -> None:
        assert isinstance(node.layer, Loss)
        self._traced, self._node, self._layer = traced, node, node.layer
        self._x = x = traced.inputs(node)
        target, classes = traced.inputs(node, 1), node.inputs[1].vocab_size
        self._axis = axis = 1 if is_mask(node.inputs[1]) else -1
        if classes == x.shape[axis]:
            target = np.moveaxis(target[..., None] == np.arange(classes), -1, axis).astype(float)
        elif classes:
            target = np.expand_dims(target, axis)
        if isinstance(self._layer, CrossEntropyLoss):
            smoothing = self._layer.label_smoothing
            target = (1 - smoothing) * target + smoothing / classes
        self._target = target
        terms = 1 if self._layer.summed else self._layer.terms_per_sample(*node.inputs)
        self._count: float = len(x) * terms
        shape = (-1, 1, 1) if axis == 1 else (-1,)
        weights = np.reshape(self._layer.class_weights(*node.inputs) or 1.0, shape)
        self._weights = np.broadcast_to(weights, x.shape)
        if self._layer.label_weights(*node.inputs):
            self._count *= weights.ravel()[traced.inputs(node, 1).astype(np.intp)].mean()

    def _terms(self) -> np.ndarray:
        """Each element's term of the sum."""
        if self._layer.is_elementwise:
            x, target = engine.tensor(self._x), engine.tensor(self._target)
            return np.asarray(
                self._layer.terms(self._traced.context(self._node), x, target).numpy()
            )
        log_probabilities = self._x
        if isinstance(self._layer, CrossEntropyLoss):
            log_probabilities = self._x - log_sum_exp(self._x, self._axis)
        return np.asarray(-self._weights * self._target * log_probabilities)

    def _term(self, formula: str, index: Index, value: float) -> Term:
        symbols = {
            "x": self._traced.input(self._node, index),
            "target": Factor(f"target{subscript(index[1:])}", self._target[index]),
        }
        if self._traced.source(self._node, 1) and not self._node.inputs[1].vocab_size:
            symbols["target"] = self._traced.input(self._node, index, 1)
        if "logsumexp" in formula:
            totals = np.broadcast_to(log_sum_exp(self._x, self._axis), self._x.shape)
            symbols["logsumexp"] = Factor("ln Σ exp(logits)", float(totals[index]))
        formula = self._layer.fill_in(formula)
        if "weight" in formula:
            name = "pos_weight" if "pos_weight" in formula else "weight"
            symbols[name] = Factor(f"{name}[{index[self._axis]}]", float(self._weights[index]))
        if "total" in formula:
            totals = (self._weights * self._target).sum(self._axis, keepdims=True)
            total = np.broadcast_to(totals, self._x.shape)[index]
            symbols["total"] = Factor("Σ weight × target", float(total))
        if self._layer.label_weights(*self._node.inputs):
            symbols["N"] = Factor("the labels' total weight", float(self._count))
            formula += " / N"
        elif self._count > 1:
            formula += f" / {self._count}"
        return formula_term(formula, symbols, float(value), self._traced.sample_label(index))

    def value(self) -> Derivation:
        # In a negative log-likelihood, only the classes that the target names have a term.
        is_counted = np.ones(self._x.shape) if self._layer.is_elementwise else self._target
        indices = np.flatnonzero(is_counted)
        values = self._terms().ravel()[indices] / self._count

        def term(i: int) -> Term:
            index = unravel(indices[i], self._x.shape)
            return self._term(self._layer.expressions()[0], index, values[i])

        return Derivation([sum_equation("L", self._layer.kind, values, term)])

    def gradient(self, index: Index) -> Derivation:
        traced, layer, formula = self._traced, self._layer, self._layer.expressions()[1]
        x, target = map(to_float64, traced.trace.inputs(self._node))
        loss = layer.coefficient * layer.forward(
            traced.context(self._node), x.requires_grad_(), target
        )
        value, formula = (
            engine.autograd.grad(loss, x)[0][index].item(),
            formula and layer.weighted(formula),
        )
        term = self._term(formula, index, value) if formula else product(Factor("∂L/∂x", value))
        return Derivation([equation("∂L/∂x", "the derivative of the loss itself", term)])
