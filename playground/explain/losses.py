"""Explains the loss as a mean over a batch, and its gradient: the first link of the chain rule."""

from copy import copy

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
from playground.model.planning.plan import PlannedNode


def log_sum_exp(x: np.ndarray) -> np.ndarray:
    """ln Σ exp(x) over the last axis, without overflow."""
    return np.asarray(np.logaddexp.reduce(x, -1))


class LossExplainer:
    """Fills numbers into the formulas of a loss's terms and of their derivatives."""

    def __init__(self, traced: TracedPass, node: PlannedNode) -> None:
        assert isinstance(node.layer, Loss)
        self._traced, self._node, self._layer = traced, node, node.layer
        self._x = x = traced.inputs(node)
        target, classes = traced.array(traced.trace.target), node.inputs[1].vocab_size
        if classes:
            target = target[..., None]
            if classes == x.shape[-1]:
                target = (target == np.arange(classes)).astype(float)
        if isinstance(self._layer, CrossEntropyLoss):
            smoothing = self._layer.label_smoothing
            target = (1 - smoothing) * target + smoothing / classes
        self._target = target
        counts = {"values of x": x.size, "labels": x.size // x.shape[-1], "samples": len(x)}
        self._count = counts[self._layer.mean_over]

    def _terms(self) -> np.ndarray:
        """Each element's term of the sum."""
        if self._layer.is_elementwise:
            module = copy(self._traced.trainer.runtime.criterion.module)
            module.reduction = "none"
            return np.asarray(module(engine.tensor(self._x), engine.tensor(self._target)).numpy())
        log_probabilities = self._x
        if isinstance(self._layer, CrossEntropyLoss):
            log_probabilities = self._x - log_sum_exp(self._x)[..., None]
        return np.asarray(-self._target * log_probabilities)

    def _term(self, formula: str, index: Index, value: float) -> Term:
        symbols = {
            "x": self._traced.input(self._node, index),
            "target": Factor(f"target{subscript(index[1:])}", self._target[index]),
        }
        if "logsumexp" in formula:
            logits = self._x[index[:-1]]
            symbols["logsumexp"] = Factor("ln Σ exp(logits)", float(log_sum_exp(logits)))
        formula = self._layer.fill_in(formula) + (f" / {self._count}" if self._count > 1 else "")
        return formula_term(formula, symbols, float(value), self._traced.sample_label(index[0]))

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
        trace, formula = self._traced.trace, self._layer.expressions()[1]
        x = trace.result.detach().double().requires_grad_()
        loss = trace.runtime.loss(x, to_float64(trace.target))
        value = engine.autograd.grad(loss, x)[0][index].item()
        term = self._term(formula, index, value) if formula else product(Factor("∂L/∂x", value))
        return Derivation([equation("∂L/∂x", "the derivative of the loss itself", term)])
