"""Many tensors in one launch: optimizers, clipping, and the statistics of a run."""

import numpy as np
import pytest
import torch

import engine
from engine import foreach
from engine.kernels.fusion import batched, one_kernel
from tests.engine.oracle import assert_same

OPTIMIZERS = [
    "SGD(p, 0.1)", "SGD(p, 0.1, 0.9, 0.2, 0.1)", "SGD(p, 0.1, 0.9, nesterov=True)", "Adam(p, 0.1)",
    "Adam(p, 0.1, weight_decay=0.1, amsgrad=True)", "AdamW(p, 0.1)", "NAdam(p, 0.1)",
    "RAdam(p, 0.1)", "Adamax(p, 0.1)", "Adadelta(p)", "Adagrad(p, 0.1, 0.1, 0.1)", "RMSprop(p)",
    "RMSprop(p, weight_decay=0.1, momentum=0.5, centered=True)",
    "Adam([{'params': p[:2], 'lr': 0.5}, {'params': p[2:]}], 0.1)",
]  # fmt: skip


def values(t, device, *shape, dtype="float32"):
    numbers = np.random.default_rng(shape).standard_normal(shape).astype(dtype)
    return t.tensor(numbers, device=device)


def assorted(t, device):
    """Tensors of every kind that a batch must take, or must leave to a launch of their own."""
    tensors = [values(t, device, *shape) for shape in [(), (0, 2), (5,), (3, 4), (70_000,)]]
    strided = [values(t, device, 9)[::2], values(t, device, 4, 3).t()]
    return [*tensors, *strided, values(t, device, 6, dtype="float64")]


def many(t, device):
    return [values(t, device, size) for size in range(1, 200)]


def overlapping(t, device):
    whole = values(t, device, 600)
    return [whole[:400], whole[200:], whole[::3]]


def give_gradients(t, tensors, step=0):
    for index, x in enumerate(tensors):
        is_skipped = index == 2 and step == 1  # So that step counts come to differ.
        x.grad = None if is_skipped else (x.detach() + index + step).sin()


def train(t, device, constructor, make, steps=7):
    p = [t.nn.Parameter(x) for x in make(t, device)]
    optimizer = eval(constructor, vars(t.optim) | {"p": p})
    for step in range(steps):
        give_gradients(t, p, step)
        optimizer.step()
    return p, optimizer


@pytest.mark.parametrize("constructor", OPTIMIZERS)
def test_each_optimizer_agrees_with_pytorch_on_assorted_parameters(gpu, constructor):
    (ours, _), (theirs, _) = (
        train(t, device, constructor, lambda *a: [x.double() for x in assorted(*a)])
        for t, device in ((engine, gpu), (torch, "cpu"))
    )
    for a, b in zip(ours, theirs, strict=True):
        assert_same(a, b, rtol=1e-6, atol=1e-7)  # NAdam keeps a factor in float32.


@pytest.mark.parametrize("make", [assorted, many, overlapping])
def test_an_update_is_that_of_one_parameter_after_another(gpu, make):
    constructor = "SGD(p, 0.1, 0.9, weight_decay=0.5)"
    ours, theirs = train(engine, gpu, constructor, make), train(torch, "cpu", constructor, make)
    for a, b in zip(ours[0], theirs[0], strict=True):
        assert_same(a, b)
        assert_same(*(x[1].state[p]["momentum_buffer"] for x, p in ((ours, a), (theirs, b))))


@pytest.mark.parametrize("constructor", OPTIMIZERS)
def test_an_update_is_one_launch(card, constructor):
    _, optimizer = train(engine, "cuda", constructor, lambda *a: many(*a)[:20])
    before = card.launches, card.uploads, card.waits
    optimizer.step()
    assert (card.launches - 1, card.uploads, card.waits) == before


def test_aliases_see_an_update_and_a_stale_graph_is_refused(gpu):
    net = engine.nn.Sequential(*(engine.nn.Linear(3, 3, device=gpu) for _ in range(2)))
    weight = net[1].weight = net[0].weight
    aliases, old = (weight.data, weight.detach(), net.state_dict()["1.weight"]), weight.clone()
    loss = net(engine.ones(2, 3, device=gpu)).sum()
    loss.backward(retain_graph=True)
    engine.optim.SGD(net.parameters(), 0.5).step()
    for alias in aliases:
        assert_same(alias, old - 0.5 * weight.grad)
    with pytest.raises(RuntimeError, match=r"in.?place"):
        loss.backward()


def test_parameters_on_both_devices_are_updated(gpu):
    p = [engine.ones(2, device=device, requires_grad=True) for device in (gpu, "cpu", gpu)]
    for x in p:
        x.grad = engine.full_like(x, 4)
    assert engine.nn.utils.clip_grad_norm_(p, 96**0.5 / 2).item() == pytest.approx(96**0.5)
    engine.optim.SGD(p, 1).step()
    np.testing.assert_allclose([x.tolist() for x in p], -1, rtol=1e-5)


@pytest.mark.parametrize("make", [assorted, many])
@pytest.mark.parametrize(
    "clip", ["norm_(p, 1)", "norm_(p, 1e9)", "norm_(p, 1, 1)", "norm_(p + p, 1)", "value_(p, 0.5)"]
)
def test_clipping_agrees_with_pytorch(gpu, clip, make):
    def results(t, device):
        p = [x.requires_grad_() for x in make(t, device)]
        for x, grad in zip(p, make(t, device), strict=True):
            x.grad = grad
        total = eval(f"t.nn.utils.clip_grad_{clip}", {"t": t, "p": p})
        return [x.grad for x in p] + ([] if total is None else [total])

    for ours, theirs in zip(results(engine, gpu), results(torch, "cpu"), strict=True):
        assert_same(ours, theirs, rtol=2e-5, atol=0)  # Most of the norm comes from float32.


def test_clipping_keeps_nan_and_counts_as_a_write(gpu):
    x = engine.ones(3, device=gpu, requires_grad=True)
    x.grad = engine.tensor([np.nan, 5, -5], device=gpu)
    loss = (x * x.grad).sum()
    engine.nn.utils.clip_grad_value_(x, 1)
    np.testing.assert_array_equal(x.grad.tolist(), [np.nan, 1, -1])
    with pytest.raises(RuntimeError, match=r"in.?place"):
        loss.backward()


def test_copies_differences_and_sums_of_assorted_tensors(gpu):
    tensors = assorted(engine, gpu)
    arrays, halves = [x.cpu().numpy() for x in tensors], [x / 2 for x in tensors]
    pairs = [*zip(tensors, halves, strict=True), *((x, None) for x in tensors)]
    squares = np.array([np.square(x, dtype=float).sum() for x in arrays])
    np.testing.assert_allclose(
        foreach.squared_distances(pairs).tolist(), [*squares / 4, *squares], rtol=1e-12
    )
    copies, differences = foreach.clone(tensors), foreach.sub(tensors, halves)
    joined = foreach.join_as_float64([*tensors, engine.tensor([2**40 + 1], device=gpu)])
    for x, array, copy, difference in zip(tensors, arrays, copies, differences, strict=True):
        x.zero_()
        assert (copy.tolist(), difference.tolist()) == (array.tolist(), (array / 2).tolist())
    assert joined.tolist() == [*np.concatenate([x.ravel() for x in arrays]), 2**40 + 1]


def test_a_sum_of_squares_does_not_overflow(gpu):
    huge = engine.full((4,), 2.0**100, device=gpu)
    assert foreach.squared_distances([(huge, None)]).item() == 2.0**202


@pytest.mark.parametrize(
    ("rule", "message"),
    [(lambda xp, x: x + 1, "returns its result"), (lambda xp, x: x and None, "may branch only")],
)
def test_a_rule_that_cannot_be_batched_is_refused(card, rule, message):
    with pytest.raises(TypeError, match=message):
        batched(lambda: one_kernel(rule)(engine.ones(2, device="cuda")._array))
