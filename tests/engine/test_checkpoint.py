import gc
import tracemalloc
import weakref
from contextlib import contextmanager

import pytest
import torch
import torch.utils.checkpoint

import engine
from engine import nn
from engine.utils.checkpoint import checkpoint, checkpoint_sequential
from tests.engine.oracle import assert_same
from tests.engine.table.notation import lines


class Cube(engine.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x, None, y := x**3)
        return y

    @staticmethod
    def backward(ctx, grad):
        x, _, y = ctx.saved_tensors
        return grad * 3 * y / x


BODIES = lines("""
    x; x + 1; F.dropout(x @ w).tanh(); x.exp() * h; Cube.apply(x * w[0]).sin()
    (x * w[0]).relu_().mul_(h[1:2]).t()[1]; checkpoint(lambda y: F.dropout(y @ w), x.sin()).cos()
    F.layer_norm(F.linear(x, w), (4,)).softmax(1); F.max_pool1d(x * h, 2)
    F.scaled_dot_product_attention(x[None], h[None], h[None]); lstm(x.tanh())[0]
    engine.autograd.grad((x @ w).sin().sum(), x, create_graph=True)[0]
""")


def plain(function, *args, use_reentrant=None, **kwargs):
    return function(*args, **kwargs)


@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize("body", BODIES)
def test_changes_no_value_derivative_or_later_random_number(body, use_reentrant):
    def run(wrapper):
        engine.manual_seed(0)
        leaf, w = (engine.randn(n, 4, dtype=engine.float64, requires_grad=True) for n in (3, 4))
        x = leaf * 2
        names = {"w": w, "h": x.cos(), "lstm": nn.LSTM(4, 2).double(), "checkpoint": wrapper}
        function = eval(f"lambda x: {body}", globals() | names | {"F": nn.functional})
        y = wrapper(function, x, use_reentrant=use_reentrant)
        loss = (y * engine.rand_like(y)).sin().sum() + w.sum()
        grads = engine.autograd.grad(loss, (leaf, w), create_graph=True)
        (loss + sum(grad.square().sum() for grad in grads)).backward()
        return y, *grads, leaf.grad, w.grad, engine.rand(3)

    for ours, expected in zip(run(checkpoint), run(plain), strict=True):
        assert_same(ours, expected, rtol=0, atol=0)


def test_takes_keywords_and_returns_any_nest():
    def function(x, name, *, scale):
        return {"name": name, "parts": [(x * scale).exp(), (x.argmax(), None)], "unused": x.sin()}

    x, scale = (engine.tensor(values, requires_grad=True) for values in ([0.0, 1.0], 2.0))
    result = checkpoint(function, x, "a", scale=scale, use_reentrant=False)
    assert (result["name"], result["parts"][1]) == ("a", (1, None))
    loss = result["parts"][0].log().sum()
    del result
    loss.backward()
    assert [*x.grad.tolist(), scale.grad.item()] == pytest.approx([2, 2, 1])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("use_reentrant", [False, True, None])
@pytest.mark.parametrize("segments", [1, 2, 3])
def test_a_sequence_trains_as_in_pytorch(segments, use_reentrant):
    def run(t):
        t.manual_seed(0)
        layers = [t.nn.Linear(3, 4), t.nn.BatchNorm1d(4), t.nn.Dropout(), t.nn.Tanh()]
        net = t.nn.Sequential(*layers, t.nn.Linear(4, 4), t.nn.Dropout(), t.nn.Linear(4, 1))
        for requires_grad in (False, True):
            net.zero_grad()
            x = t.randn(5, 3, requires_grad=requires_grad)
            y = t.utils.checkpoint.checkpoint_sequential(net, segments, x, use_reentrant)
            y.square().sum().backward()
            yield from (y, x.grad, *(p.grad for p in net.parameters()), net[1].running_mean.clone())

    for ours, theirs in zip(run(engine), run(torch), strict=True):
        assert (ours is None) == (theirs is None)
        if theirs is not None:
            assert_same(ours, theirs)


def test_the_reentrant_kind_warns_when_it_leaves_parameters_without_gradients():
    with pytest.warns(UserWarning, match="use_reentrant=False"):
        assert not checkpoint(nn.Linear(2, 2), engine.ones(2), use_reentrant=True).requires_grad


def test_memory_is_that_of_one_segment_and_the_boundaries():
    x = engine.ones(50_000, requires_grad=True)
    layers = [engine.sin, engine.cos, Cube.apply] * 12

    def arrays_held(segments):
        tracemalloc.start()
        try:
            loss = checkpoint_sequential(layers, segments, x, use_reentrant=False).sum()
            after_forward = tracemalloc.get_traced_memory()[0]
            engine.autograd.grad(loss, x)
            after_backward, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        return [size / (x.numel() * 4) for size in (after_forward, peak, after_backward)]

    assert arrays_held(1)[0] > 35
    after_forward, peak, after_backward = arrays_held(6)
    assert after_forward < 13  # Five boundaries, and the last segment's six results.
    assert peak < 18
    assert after_backward < 2


def test_a_dropped_result_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        x = engine.ones(2, requires_grad=True) * 2
        y, reference = checkpoint(engine.sin, x, use_reentrant=False), weakref.ref(x)
        del x, y
        assert reference() is None
    finally:
        gc.enable()


def test_runs_again_only_once_and_each_time_in_its_context():
    events = []

    @contextmanager
    def context(name):
        events.append(name)
        yield

    def function(x):
        (hidden := x.exp()).register_hook(lambda grad: events.append("hook"))
        return hidden.sin()

    x = engine.ones(1, requires_grad=True)
    y = checkpoint(function, x, use_reentrant=False, context_fn=lambda: map(context, "12"))
    y.backward()
    assert events == ["1", "2", "hook"]
    with pytest.raises(RuntimeError, match="a second time"):
        y.backward()


def test_without_the_same_draws_the_gradient_has_another_mask():
    engine.manual_seed(0)
    x = engine.ones(64, requires_grad=True)
    y = checkpoint(nn.Dropout(), x, use_reentrant=False, preserve_rng_state=False)
    y.sum().backward()
    assert not engine.equal(x.grad, y)


def test_an_input_that_was_changed_is_refused():
    x = engine.ones(2, requires_grad=True) * 2
    y = checkpoint(lambda x: (x + 1).exp(), x, use_reentrant=False)
    x.add_(1)
    with pytest.raises(RuntimeError, match=r"Checkpoint.* was modified by an inplace operation"):
        y.sum().backward()


def test_a_function_that_does_something_else_the_second_time_is_refused():
    functions = [engine.sin, engine.exp]
    y = checkpoint(lambda x: functions.pop()(x), engine.ones(1, requires_grad=True))
    with pytest.raises(RuntimeError, match="ran other ops"):
        y.backward()


def test_more_segments_than_layers_are_refused():
    with pytest.raises(ValueError, match="from 1 to 1, the number of layers, not 2"):
        checkpoint_sequential([engine.sin], 2, engine.ones(1))
