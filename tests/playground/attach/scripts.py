"""Small training scripts, run in this process on either library, watched or not."""

import linecache
from itertools import count
from textwrap import dedent
from unittest.mock import patch

import pytest
import torch

import engine
from playground.attach.pacing import Pacer
from playground.attach.watcher import Watcher

on_both = pytest.mark.parametrize("lib", [torch, engine], ids=["torch", "engine"])
_numbers = count()

SET_UP = """\
torch.manual_seed(0)
X, Y = torch.randn(16, 4), torch.randint(3, (16,))
def mlp(*middle, outputs=3):
    return nn.Sequential(nn.Linear(4, 8), *(middle or [nn.ReLU()]), nn.Linear(8, outputs))
def sgd(model, **settings):
    return torch.optim.SGD(model.parameters(), 0.1, **settings)
def train(model, optimizer, steps=4, loss_of=lambda model: F.cross_entropy(model(X), Y)):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of(model)
        loss.backward()
        optimizer.step()
    return loss
"""

GAN = """
G, D = mlp(outputs=4), mlp(outputs=1)
for_g, for_d = sgd(G), torch.optim.Adam(D.parameters())
real, fake = torch.ones(16, 1), torch.zeros(16, 1)
for step in range(6):
    D.zero_grad()
    on_real = F.binary_cross_entropy_with_logits(D(X), real)
    on_real.backward()
    made = G(torch.randn(16, 4))
    on_fake = F.binary_cross_entropy_with_logits(D(made.detach()), fake)
    on_fake.backward()
    applied = {f"D.{name}": x.grad.norm().item() for name, x in D.named_parameters()}
    for_d.step()
    G.zero_grad()
    fooled = F.binary_cross_entropy_with_logits(D(made), real)
    fooled.backward()
    for_g.step()
"""


def run(lib, source):
    """Run a script after `SET_UP`, and return its variables."""
    name, text = f"script{next(_numbers)}.py", SET_UP + dedent(source)
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    variables = {"__name__": "script", "torch": lib, "nn": lib.nn, "F": lib.nn.functional}
    exec(compile(text, name, "exec"), variables)
    return variables


def watched(lib, source, *, shown=False):
    """Run a script under a watcher.

    A `shown` one keeps all that a window would ask for, in every step. Any other has no time to
    spare, and measures only what it must.
    """
    watcher = Watcher("script.py")

    def look():
        assert watcher.plan and watcher.history is not None and watcher.findings is not None
        watcher.want(updates=True, activations=True, now=True)

    watcher.between_steps = look if shown else None
    watcher.start()
    try:
        with patch.multiple(Pacer, is_ready=lambda _: False, can_borrow=lambda _: True):
            variables = run(lib, source)
    finally:
        watcher.finish()
    assert not watcher.fault, watcher.fault
    return watcher, variables
