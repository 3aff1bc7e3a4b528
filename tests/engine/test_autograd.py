import gc
import threading
import weakref

import pytest
import torch

import engine as t
from tests.engine.oracle import assert_same


def leaf(values):
    return t.tensor(values, dtype=t.float32, requires_grad=True)


def test_gradients_accumulate_until_they_are_cleared():
    x = leaf([1, 2])
    assert x.grad is None
    (x * x).sum().backward()
    (x * x).backward(t.tensor([1.0, 10.0]))
    assert x.grad.tolist() == [4, 44]
    x.grad.data.zero_()
    x.sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_only_results_have_a_grad_fn():
    x = leaf([1])
    y = x + 1
    assert (x.grad_fn, x.is_leaf, y.is_leaf) == (None, True, False)
    assert y.grad_fn.name() == "AddBackward0"
    assert y.grad_fn.next_functions[0][0].variable is x


def test_no_grad_works_as_a_block_and_as_a_decorator():
    x = leaf([1])
    with t.no_grad():
        assert not (x * 2).requires_grad
        with t.enable_grad():
            assert (x * 2).requires_grad
    assert not t.no_grad()(lambda: x * 2)().requires_grad
    assert not t.no_grad(lambda: x * 2)().requires_grad
    with t.set_grad_enabled(False):
        assert not t.is_grad_enabled()
    assert (x * 2).requires_grad


def test_no_grad_does_not_leak_into_another_thread():
    x, seen = leaf([1]), []
    with t.no_grad():
        thread = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        thread.start()
        thread.join()
    assert seen == [True]


def test_a_freed_graph_says_to_retain_it():
    x = leaf([3])
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()
    assert x.grad.tolist() == [12]


def test_a_write_through_detach_is_noticed_and_one_through_data_is_not():
    x = leaf([3])
    y = x * x
    x.data.add_(1)
    y.backward(retain_graph=True)
    assert x.grad.tolist() == [8]
    x.detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_an_operand_may_alias_the_target_of_a_write():
    x = leaf([3, -2])
    y = x.clone()
    y.mul_(y).sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([9, 4], [6, -4])


def test_a_refused_write_touches_no_data():
    x, spread = leaf([1, 2]), t.ones(1).expand(3)
    for write in (lambda: x.mul_(2), lambda: x[:1].zero_(), lambda: spread.copy_(t.arange(3))):
        with pytest.raises(RuntimeError):
            write()
    assert (x.tolist(), spread.tolist()) == ([1, 2], [1, 1, 1])


def test_a_dropped_result_dies_without_the_cycle_collector():
    gc.disable()
    try:
        y = (leaf([1, 2]) * 2).exp().clone()
        y[:1].mul_(y[1:])
        references = weakref.ref(y), weakref.ref(y.grad_fn)
        del y
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def multiply_add(library):
    class MultiplyAdd(library.autograd.Function):
        @staticmethod
        def forward(ctx, w, x, scale):
            ctx.scale = scale
            product = w * x
            ctx.save_for_backward(w, x, product)
            return product, product * product * scale

        @staticmethod
        def backward(ctx, first, second):
            w, x, product = ctx.saved_tensors
            grad = first + 2 * second * product * ctx.scale
            return grad * x, grad * w if ctx.needs_input_grad[1] else None, None

    return MultiplyAdd


@pytest.mark.parametrize("use", [lambda a, b: a, lambda a, b: b, lambda a, b: a * b + a])
@pytest.mark.filterwarnings("ignore:Using backward")
def test_a_custom_function_agrees_with_pytorch_to_second_order(use):
    grads = []
    for library in (t, torch):
        w = library.tensor([2.0], requires_grad=True)
        x = library.tensor([1.0, -3.0], requires_grad=True)
        use(*multiply_add(library).apply(w, x, 0.5)).sum().backward(create_graph=True)
        first, w.grad = w.grad, None
        (first * first).sum().backward()
        grads.append((first, x.grad))
    for ours, theirs in zip(*grads, strict=True):
        assert_same(ours, theirs)


def test_a_custom_function_with_too_few_gradients_is_named():
    class Careless(t.autograd.Function):
        forward = staticmethod(lambda ctx, a, b: a + b)
        backward = staticmethod(lambda ctx, grad: grad)

    with pytest.raises(RuntimeError, match=r"Careless\.backward returned 1 gradients for 2 inputs"):
        Careless.apply(leaf([1]), leaf([2])).backward()
