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
    assert repr(y.sum().grad_fn).startswith("<SumBackward0 object at 0x")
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


def test_inference_mode_records_nothing():
    x = leaf([1])
    with t.inference_mode():
        assert not (x * 2).requires_grad
    assert not t.inference_mode()(lambda: x * 2)().requires_grad
    assert t.inference_mode(False)(lambda: x * 2)().requires_grad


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


def test_a_dropped_result_dies_without_the_cycle_collector(no_collector):
    y = (leaf([1, 2]) * 2).exp().clone()
    y[:1].mul_(y[1:])
    references = weakref.ref(y), weakref.ref(y.grad_fn)
    del y
    assert [reference() for reference in references] == [None, None]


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


def test_grad_returns_gradients_and_leaves_dot_grad_alone():
    x, unused = leaf([2]), leaf([1])
    hidden = x * x
    y = hidden * x
    dx, dhidden = t.autograd.grad(y, (x, hidden), create_graph=True)
    assert (dx.item(), dhidden.item(), t.autograd.grad(dx, x)[0].item()) == (12, 2, 12)
    assert x.grad is None
    with pytest.raises(RuntimeError, match="allow_unused=True"):
        t.autograd.grad(x * 2, unused)
    assert t.autograd.grad(x * 2, unused, allow_unused=True) == (None,)


def test_grad_frees_only_the_part_of_the_graph_that_it_visits():
    x = leaf([2])
    hidden = x * x
    assert t.autograd.grad(hidden * 3, hidden)[0].item() == 3
    hidden.backward()
    assert x.grad.item() == 4


def test_backward_fills_only_the_named_inputs():
    a, b = leaf([2]), leaf([3])
    hidden = a * b
    (hidden * 2).backward(inputs=[b, hidden])
    assert (a.grad, b.grad.item(), hidden.grad.item()) == (None, 4, 2)


def test_hooks_and_retain_grad_agree_with_pytorch():
    results = []
    for library in (t, torch):
        x, hooked = library.tensor([1.0, 2.0], requires_grad=True), []
        hidden = x * 3
        hidden.register_hook(lambda grad: grad * 10)
        hidden.retain_grad()
        hidden.mul_(2)
        hidden.register_hook(lambda grad: grad + 1)
        x.register_hook(lambda grad, hooked=hooked: hooked.append(grad.tolist()))
        x.register_hook(lambda grad: grad * 0).remove()
        for _ in range(2):
            (hidden * hidden + x).sum().backward(retain_graph=True)
        results.append((hooked, x.grad.tolist(), hidden.grad.tolist(), hidden.retains_grad))
    assert results[0] == results[1]


def test_a_gradient_that_a_hook_kept_is_not_changed_later():
    x, saved = leaf([[1, 2]]), []
    x.register_hook(saved.append)
    for _ in range(2):
        (x @ t.ones(2, 1)).backward()
    assert [grad.tolist() for grad in saved] == [[[1, 1]]] * 2


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda x: (x - 1).log().exp().tanh(), r"first nan values came from log \('LogBackward0'"),
        (lambda x: t.where(x > 1, (x - 1).sqrt(), x), "first nan values came from sqrt"),
        (lambda x: x.sqrt() * 0, "'SqrtBackward0' returned nan"),
    ],
)
def test_detect_anomaly_names_the_op_and_the_line(compute, message):
    with t.autograd.detect_anomaly():
        y = compute(leaf([0, 2])).sum()
        with pytest.raises(RuntimeError, match=rf"(?s){message}.*test_autograd.py.*lambda x"):
            y.backward()
    compute(x := leaf([0, 2])).sum().backward()
    assert x.grad[0].isnan()


@pytest.mark.parametrize(("factor", "first", "second"), [(2, True, True), (3, False, True)])
def test_gradcheck_tells_a_right_derivative_from_a_wrong_one(factor, first, second):
    class Square(t.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        backward = staticmethod(lambda ctx, grad: grad * ctx.saved_tensors[0] * factor)

    x = t.tensor([1.0, -2.0], dtype=t.float64, requires_grad=True)
    assert t.autograd.gradcheck(Square.apply, x, raise_exception=False) is first
    assert t.autograd.gradgradcheck(Square.apply, (x,)) is second
    assert x.tolist() == [1, -2]


def test_gradgradcheck_catches_a_backward_that_drops_its_history():
    class Square(t.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.x = x.detach()
            return x * x

        backward = staticmethod(lambda ctx, grad: grad * ctx.x * 2)

    x = t.tensor([1.0, -2.0], dtype=t.float64, requires_grad=True)
    assert t.autograd.gradcheck(Square.apply, x)
    with pytest.raises(RuntimeError, match="Jacobian mismatch"):
        t.autograd.gradgradcheck(Square.apply, x)


def test_a_graph_is_walked_through_first_inputs_whichever_side_a_number_is_on():
    x = t.ones(2, requires_grad=True)
    node, names = (1 + 2 * x.sin()).grad_fn, []
    while node.next_functions:
        node = node.next_functions[0][0]
        names.append(node.name())
    assert names == ["MulBackward0", "SinBackward0", "AccumulateGrad"]
