"""Random programs of views, writes and backward calls, run beside PyTorch.

Either library may refuse a statement. If both accept it, every live tensor must agree.
"""

import numpy as np
import pytest
import torch
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import engine
from tests.engine.oracle import assert_same, weighted_sum
from tests.engine.table.notation import lines

VIEWS = lines("""
    a.t(); a.transpose(0, -1); a[0]; a[1:]; a[..., ::2]; a[..., -1]; a[None]; a.view(-1); a[:2, 1:3]
    a.reshape(-1); a.reshape(2, -1); a.flatten(); a.squeeze(); a.expand(2, *a.shape); a.detach()
    a.contiguous(); a.split(2)[0].clone()
""")
COMPUTATIONS = lines("a * b; a + b; a * 2; a.clone(); a.tanh(); a.sum(0); a[[0, 0]]; a * a")
WRITES = lines("""
    a.mul_(2); a.add_(b); a.mul_(b); a.copy_(b); a.zero_(); a.tanh_(); a.mul_(a); a.add_(b.sum())
    a.fill_(b.mean()); a.t_(); a.unsqueeze_(0); a.squeeze_(); a.__setitem__(0, b.sum())
    a.__setitem__([1, 0], b.mean()); a.__setitem__(a > 0.1, 0.5)
""")
indices = st.integers(0, 63)
pytestmark = pytest.mark.filterwarnings("ignore:Use of .* on expanded tensors")


class SideBySide(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        random = np.random.default_rng(0)
        arrays = [random.standard_normal(shape) for shape in [(4, 4), (4, 4), (4,)]]
        self.leaves, self.tensors = {}, {}
        for library in (engine, torch):
            leaves = self.leaves[library] = [library.tensor(a, requires_grad=True) for a in arrays]
            self.tensors[library] = [leaves[0], library.tensor(arrays[1]), *(x * 1 for x in leaves)]
        self.in_sync = True

    def both(self, action):
        """Run `action` on each library; the results, or None if either refused."""
        results = []
        for library in (torch, engine):
            try:
                results.append(action(library))
            except (RuntimeError, IndexError):
                # After a refusal by only one of them, the two programs are no longer the same.
                self.in_sync = not results
                return None
        return results

    def statement(self, text, a, b, recording=True):
        def run(library):
            pool = self.tensors[library]
            with library.set_grad_enabled(recording):
                return eval(text, {"a": pool[-1 - a % len(pool)], "b": pool[-1 - b % len(pool)]})

        return self.both(run)

    @precondition(lambda self: self.in_sync)
    @rule(text=st.sampled_from(VIEWS + COMPUTATIONS), a=indices, b=indices)
    def derive(self, text, a, b):
        if results := self.statement(text, a, b):
            self.tensors[torch].append(results[0])
            self.tensors[engine].append(results[1])
        assert self.in_sync, "the engine refused what PyTorch allows"

    @precondition(lambda self: self.in_sync)
    @rule(text=st.sampled_from(WRITES), a=indices, b=indices)
    def write(self, text, a, b):
        self.statement(text, a, b)

    @precondition(lambda self: self.in_sync)
    @rule(text=st.sampled_from(WRITES[:8]), a=indices, b=indices)
    def write_unrecorded(self, text, a, b):
        self.statement(text, a, b, recording=False)

    @precondition(lambda self: self.in_sync)
    @rule(a=indices)
    def backward(self, a):
        def run(library):
            pool, leaves = self.tensors[library], self.leaves[library]
            for leaf in leaves:
                leaf.grad = None
            total = weighted_sum(library, [pool[-1 - a % len(pool)], *leaves])
            total.backward(retain_graph=True)
            return [leaf.grad for leaf in leaves]

        if results := self.both(run):
            for theirs, ours in zip(*results, strict=True):
                assert_same(ours, theirs, "gradient", rtol=1e-9, atol=1e-9)
        self.in_sync = True

    @precondition(lambda self: not self.in_sync)
    @rule()
    def start_again(self):
        self.__init__()

    @invariant()
    def every_tensor_agrees(self):
        for ours, theirs in zip(self.tensors[engine], self.tensors[torch], strict=True):
            if self.in_sync:
                assert_same(ours, theirs, rtol=1e-9, atol=1e-9)
                assert ours.requires_grad == theirs.requires_grad
                assert ours.is_contiguous() == theirs.is_contiguous()


TestSideBySide = pytest.mark.slow(SideBySide.TestCase)
TestSideBySide.settings = settings(
    max_examples=150, stateful_step_count=30, derandomize=True, deadline=None, database=None
)
