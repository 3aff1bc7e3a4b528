"""What one optimizer, or a loop that has none, does to its parameters in a step.

Note [Late norms]. Any step may be the last, whose gradient norms are reported, but measuring them
in every step can take a tenth of its time. So the gradients are held instead, and measured when
asked for. If a script zeroes them in place, the tiny ones are copied and the rest measured.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from math import hypot, isfinite, sqrt
from typing import Any

import numpy as np

from playground.attach.inventory import WatchedParameter
from playground.attach.library import Library, dense, detached, is_finite, is_sparse, to_array
from playground.attach.passes import Pass
from playground.training.metrics.measurements import SquaredNorms

_TINY_SIZE, _SMALL_SIZE = 2**11, 2**14
_MAX_PASSES, _MANY = 256, 16


class UpdateTracker:
    """Follows one optimizer's parameters. Without an optimizer, the script updates them by hand."""

    def __init__(self, library: Library, optimizer: Any) -> None:
        self.library, self.optimizer = library, optimizer
        self.parameters: list[WatchedParameter] = []
        self.passes: deque[Pass] = deque(maxlen=_MAX_PASSES)
        """The backward passes whose gradients the next update will apply."""
        self.applied: tuple[Pass, ...] = ()
        """Those that the last update applied."""
        self.clipping: dict[str, float] = {}
        self.gradients: dict[WatchedParameter, Any] = {}
        """The last step's gradients, if they have been kept."""
        self.updates: dict[WatchedParameter, np.ndarray] = {}
        """What the last surveyed step added, if the window wanted that."""
        self.reuses_gradients = optimizer is None
        self.implied_lr: float | None = None
        """The learning rate of a loop without an optimizer, if that seems to be plain SGD."""
        self.was_cleared = True
        """Whether the gradients have been zeroed since the last update."""
        self.has_learned = False
        """Whether any gradient has been other than zero."""
        self.has_run_closure, self.is_on_cpu = False, True
        self._tensors: list[Any] = []
        self._held: list[Any] = []
        self._norms: list[float | None] | None = []
        self._sizes: tuple[list[int], list[int]] | None = None
        """The indices of the parameters whose gradients are tiny, and of the others."""
        self._saved: tuple[Any, list[int], dict[int, float]] | None = None
        """A copy of the tiny gradients, their indices, and the norms of the others by index."""
        self._scale = 1.0
        self._witness: Any = None
        """A small parameter that gets a gradient, by which to tell what the script has done."""
        self._witness_gradient: Any = None
        self._witness_values: Any = None
        self._first: Any = None
        """The first such parameter. A NaN anywhere in a backward pass flows on to it."""
        self._before: list[np.ndarray] = []

    def set_parameters(self, parameters: Sequence[WatchedParameter]) -> None:
        if list(parameters) != self.parameters:
            self.parameters, self._tensors = list(parameters), [x.tensor for x in parameters]
            self._held, self._norms = [None] * len(parameters), None
            self._sizes = self._saved = None
        self.is_on_cpu = all(x.device.type == "cpu" for x in self._tensors)

    def overlaps(self, other: "UpdateTracker") -> bool:
        """Whether either has the other's first parameter, as a whole model's has its head's."""
        pairs = (self.parameters, other.parameters), (other.parameters, self.parameters)
        return any(ours and ours[0] in theirs for ours, theirs in pairs)

    # Gradients

    def before_backward(self) -> None:
        if self._witness is not None:
            gradient = self._witness.grad
            if gradient is None or not dense(gradient).any():
                self.was_cleared = True
                self.passes.clear()
            elif gradient is self._witness_gradient:
                # This pass may add to the held gradients, as a generator's does to its critic's.
                self.reuses_gradients = True
                if not self._saved:
                    self.norms()

    def read_gradients(self, *, measure: bool, scale: float = 1.0) -> bool:
        """Take the gradients that are about to be applied. Returns whether they are finite."""
        self._held, self._norms, self._scale = [x.grad for x in self._tensors], None, scale
        self._saved = None
        if self._witness is not None:
            gradient = self._witness.grad
            is_same = gradient is not None and gradient is self._witness_gradient
            self.reuses_gradients |= is_same
            self.was_cleared |= not is_same
        else:
            self.was_cleared = True
        is_fleeting = self.reuses_gradients or scale != 1  # A fused step unscales in place.
        first = None if self._first is None else self._first.grad
        measure = measure or not self.is_on_cpu or first is None or not is_finite(first)
        if measure or (is_fleeting and not self._save_gradients()):
            self._choose_witness(self.norms())
        self._witness_gradient = None if self._witness is None else self._witness.grad
        return self._norms is None or all(map(isfinite, filter(None, self.norms())))

    def _save_gradients(self) -> bool:
        """Copy the tiny gradients, and measure the rest. Returns False if that is no quicker."""
        held = self._held
        if self._sizes is None:
            is_tiny = [x is not None and x.numel() <= _TINY_SIZE and not is_sparse(x) for x in held]
            tiny = [i for i, each in enumerate(is_tiny) if each]
            self._sizes = tiny, [i for i, each in enumerate(is_tiny) if not each]
        copied = [x for x in map(held.__getitem__, self._sizes[0]) if x is not None]
        if len(copied) < max(len(self._sizes[0]), _MANY):
            return False
        others = [i for i in self._sizes[1] if held[i] is not None]
        norms = dict(zip(others, self.library.norms([held[i] for i in others]), strict=True))
        self._saved = self.library.flatten(copied), self._sizes[0], norms
        return True

    def _choose_witness(self, norms: Sequence[float | None]) -> None:
        if self._witness is None or self._witness.grad is None:
            moving = [x for x, norm in zip(self._tensors, norms, strict=True) if norm]
            small = [x for x in moving if x.numel() <= _SMALL_SIZE]
            small = small or sorted(moving, key=lambda x: x.numel())[:1]
            self._first, self._witness = (small[0], small[-1]) if small else (None, None)

    def norms(self) -> list[float | None]:
        """The norm of each parameter's last gradient, or None if it had none."""
        if self._norms is None and self._saved:
            flat, indices, known = self._saved
            ends = np.cumsum([self._tensors[i].numel() for i in indices])
            parts = zip(indices, np.split(to_array(flat), ends[:-1]), strict=True)
            known |= {i: hypot(*abs(part).tolist()) for i, part in parts}
            norms = map(known.get, range(len(self._tensors)))
            self._norms = [None if norm is None else norm / self._scale for norm in norms]
        elif self._norms is None:
            values = iter(self.library.norms([x for x in self._held if x is not None]))
            self._norms = [None if x is None else next(values) / self._scale for x in self._held]
        return self._norms

    def has_gradient(self, index: int) -> bool:
        return (self._held or self.norms())[index] is not None

    def keep_gradients(self, *, for_window: bool, is_surveyed: bool) -> None:
        """Hold the gradients for no longer than is needed."""
        if for_window and (is_surveyed or (self.is_on_cpu and not self.reuses_gradients)):
            kept = self._held
            if self.reuses_gradients or self._scale != 1 or not self.is_on_cpu:
                kept = [x if x is None else dense(x).cpu() / self._scale for x in kept]
            self.gradients = dict(zip(self.parameters, kept, strict=True))
        if self._norms is not None:
            self._held = []

    def end_step(self) -> None:
        self.applied, self.was_cleared = tuple(self.passes), False
        self.passes.clear()

    # Updates

    def remember_witness(self) -> None:
        self._witness_values = None if self._witness is None else detached(self._witness).clone()

    @property
    def has_moved(self) -> bool:
        """Whether the script has changed the weights since `remember_witness`."""
        before = self._witness_values
        if before is None:
            return False
        return not np.array_equal(to_array(before), to_array(self._witness), equal_nan=True)

    def forget_witness(self) -> None:
        self._witness_values = None

    def remember_weights(self, *, whole: bool) -> None:
        self._before = [np.array(to_array(x if whole else _spread(x))) for x in self._tensors]

    @property
    def has_old_weights(self) -> bool:
        return bool(self._before)

    def measure_updates(self, *, keep: bool) -> dict[WatchedParameter, SquaredNorms]:
        """Compare with `remember_weights`. A sample of a large parameter may stand for all."""
        measured, before, self._before, self.updates = {}, self._before, [], {}
        for each, old, norm in zip(self.parameters, before, self.norms(), strict=False):
            is_whole = old.size == each.tensor.numel()
            new = to_array(each.tensor if is_whole else _spread(each.tensor)).reshape(old.shape)
            with np.errstate(all="ignore"):
                update = np.asarray(new - old)
                ratio = each.tensor.numel() / max(1, old.size)
                squares = (ratio * float(np.vdot(x, x).real) for x in (update, old))
                measured[each] = SquaredNorms(None if norm is None else norm * norm, *squares)
            if keep and is_whole:
                self.updates[each] = update.reshape(tuple(each.tensor.shape))
        if self.optimizer is None:
            self.implied_lr = _implied_lr(measured.values())
        return measured


def _implied_lr(measured: Iterable[SquaredNorms]) -> float | None:
    """The learning rate, if every update is the same multiple of its gradient."""
    rates = sorted(
        sqrt(x.update_squares / x.gradient_squares)
        for x in measured
        if x.update_squares and x.gradient_squares
    )
    is_plain = rates and isfinite(rates[-1]) and rates[-1] < 1.1 * rates[0]
    return float(f"{rates[len(rates) // 2]:.3g}") if is_plain else None


def _spread(tensor: Any) -> Any:
    """A tensor if it is small, or else values from all over it."""
    stride = tensor.numel() // _SMALL_SIZE
    return detached(tensor).reshape(-1)[:: stride | 1].contiguous() if stride > 1 else tensor
