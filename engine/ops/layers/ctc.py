"""Connectionist temporal classification: a loss for sequences that are not aligned with labels.

A path gives a class, or the blank, at each step. It spells the labels that are left once repeats
are merged and blanks dropped. The labels "ab" have the states "-a-b-", and a path moves through
these in order. It may skip a blank only between two labels that differ.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

import engine
from engine.ops.layers.losses import apply_reduction
from engine.ops.layers.padding import pad
from engine.ops.reduction import require_floating
from engine.ops.selection import where

if TYPE_CHECKING:
    from engine import Tensor

_NEVER = -1e30
"""The logarithm of a probability of zero. −inf itself would make gradients NaN."""


def _lengths(name: str, lengths: Tensor | Sequence[int], count: int, limit: int) -> list[int]:
    listed: list[int] = engine.as_tensor(lengths).reshape(-1).tolist()
    if len(listed) != count or not all(0 <= length <= limit for length in listed):
        raise RuntimeError(f"ctc_loss needs {count} {name}, from 0 to {limit}, but got {listed}.")
    return listed


def _states(targets: Tensor, lengths: list[int], blank: int) -> Tensor:
    """Each sample's labels with blanks around and between them, (N, 2 · longest + 1)."""
    if targets.ndim != 2 and targets.shape != (sum(lengths),):
        raise RuntimeError(
            f"ctc_loss needs targets of (N, S), or all {sum(lengths)} labels in one vector, but "
            f"got {tuple(targets.shape)}."
        )
    rows = targets if targets.ndim == 2 else targets.split(lengths)
    states = targets.new_full((len(lengths), 2 * max(lengths) + 1), blank).long()
    for state, row, length in zip(states, rows, lengths, strict=True):
        state[1 : 2 * length : 2] = row[:length]
    return states


def _log_likelihood(log_probs: Tensor, states: Tensor, steps: Tensor, labels: Tensor) -> Tensor:
    """Sum over all paths. `alpha` is the log-probability of being in each state so far."""
    position = engine.arange(states.shape[1], device=states.device)
    can_skip = states != pad(states, (2, 0), value=-1)[:, :-2]
    emissions = log_probs.gather(2, states.expand(len(log_probs), -1, -1)).clamp(min=_NEVER)
    alpha = log_probs.new_zeros(states.shape).masked_fill(position > 0, _NEVER)
    for step, emission in enumerate(emissions):
        shifted = pad(alpha, (2, 0), value=_NEVER)
        sources = [alpha, shifted[:, 1:-1], where(can_skip, shifted[:, :-2], _NEVER)]
        alpha = where(step < steps[:, None], engine.stack(sources).logsumexp(0) + emission, alpha)
    is_last = (position == 2 * labels[:, None]) | (position == 2 * labels[:, None] - 1)
    return where(is_last, alpha, _NEVER).logsumexp(1)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """The CTC loss: −log of the total probability of all paths that spell the target.

    `nn.CTCLoss` describes the arguments.
    """
    if require_floating("ctc_loss", log_probs).ndim not in (2, 3) or not log_probs.numel():
        raise RuntimeError(f"ctc_loss needs (T, N, C) or (T, C) but got {tuple(log_probs.shape)}.")
    x = log_probs if log_probs.ndim == 3 else log_probs[:, None]
    if log_probs.ndim == 2:
        targets = targets.reshape(1, -1)
    step_counts = _lengths("input_lengths", input_lengths, x.shape[1], len(x))
    label_counts = _lengths("target_lengths", target_lengths, x.shape[1], targets.shape[-1])
    steps, labels = (engine.tensor(n, device=x.device) for n in (step_counts, label_counts))
    losses = -_log_likelihood(x, _states(targets, label_counts, blank).to(x.device), steps, labels)
    # PyTorch adds each probability to its logarithm's gradient, which log_softmax then cancels.
    is_used = engine.arange(len(x), device=x.device)[:, None] < steps
    total = where(is_used, x.exp().sum(2), 0).sum(0)
    losses = losses + (total - total.detach())
    losses = where(losses > -_NEVER / 2, 0 if zero_infinity else inf, losses)
    if reduction == "mean":
        losses = losses / labels.clamp(min=1)
    return apply_reduction(losses if log_probs.ndim == 3 else losses[0], reduction)
