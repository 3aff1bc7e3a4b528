import inspect

import numpy as np
import pytest
import torch

import engine
from engine.autograd.function import once_differentiable
from tests.engine.oracle import assert_same
from tests.engine.table.notation import lines

CALLS = lines("""
    jacobian(lambda x: x.exp().sum(1), a); jacobian(lambda x, y: x @ y, (a, b))
    jacobian(lambda x: (x.tanh(), x.sum()), b); jacobian(lambda x, y: (x * x, x * y), (a, b))
    jacobian(lambda x: x, a); jacobian(lambda x: x**3, c); jacobian(lambda x: x * x, (b,))
    jacobian(lambda x, y: x * y * y, (b, b)); jacobian(lambda x: x * b, b)
    jacobian(lambda x: (x * x, x.argmax(), t.ones(2)), b); jacobian(t.sin, a, vectorize=True)
    jacobian(lambda x: x.softmax(0), b, strict=True); hessian(lambda x: (x**3).sum(), a)
    hessian(lambda x, y: (x @ y).tanh().sum(), (a, b)); hessian(lambda x: (x * 2).sum(), b)
    hessian(lambda x, y: (x**3).sum().view(1, 1), (b, c)); hessian(t.cos, c, strict=True)
    hessian(lambda x: t.nn.functional.cross_entropy(x, t.tensor([2, 0])), a, vectorize=True)
    vjp(lambda x: x.exp().sum(0), a, b); vjp(lambda x: (x * x).sum(), b)
    vjp(lambda x, y, z: (x * y, y.sum() ** 2), (a, b, c), (a, c))
    jvp(lambda x: x.exp().sum(0), a, a); jvp(lambda x: x.sin() * b, c)
    jvp(lambda x, y, z: (x * y, y.sum() ** 2, t.ones(2)), (a, b, c), (a, b, c))
    vhp(lambda x: (x**3).sum(), a, a.cos()); hvp(lambda x: (x**3).sum(), a, a.cos())
    vhp(lambda x, y: (x @ y).tanh().sum(), (a, b), (a, b)); vhp(t.sin, c); hvp(t.sin, c)
    hvp(lambda x, y, z: (x @ y).tanh().sum(), (a, b, c), (a, b, c)); hvp(t.sum, b, b)
    hvp(lambda x: (x * x.flip(0).detach() * x.sum()).sum(), b, b.cos())
""")


def scope(library, requires_grad=False):
    random = np.random.default_rng(0)
    shapes = {"a": (2, 3), "b": (3,), "c": ()}
    tensors = {
        name: library.tensor(random.standard_normal(shape), requires_grad=requires_grad)
        for name, shape in shapes.items()
    }
    return vars(library.autograd.functional) | tensors | {"t": library}


def paired_tensors(ours, theirs):
    if isinstance(theirs, tuple):
        assert isinstance(ours, tuple)
        return [x for pair in zip(ours, theirs, strict=True) for x in paired_tensors(*pair)]
    return [(ours, theirs)]


@pytest.mark.parametrize("recording", [True, False])
@pytest.mark.parametrize("call", CALLS)
def test_agrees_with_pytorch(call, recording):
    with engine.set_grad_enabled(recording), torch.set_grad_enabled(recording):
        results = [eval(call, scope(library, True)) for library in (engine, torch)]
    for ours, theirs in paired_tensors(*results):
        assert_same(ours, theirs)
        assert not ours.requires_grad


@pytest.mark.parametrize("call", CALLS)
def test_the_results_can_be_differentiated(call):
    scopes = [scope(library, True) for library in (engine, torch)]
    pairs = paired_tensors(*(eval(f"{call[:-1]}, create_graph=True)", each) for each in scopes))
    grads = []
    for names, results in zip(scopes, zip(*pairs, strict=True), strict=True):
        inputs = [names[name] for name in "abc"]
        total = sum(x.double().sin().sum() for x in (*results, *inputs))
        grads.append(names["t"].autograd.grad(total, inputs))
    for ours, theirs in paired_tensors(*grads):
        assert_same(ours, theirs)


@pytest.mark.parametrize("name", engine.autograd.functional.__all__)
def test_has_pytorchs_signature(name):
    ours, theirs = (
        [
            (item.name, item.default)
            for item in inspect.signature(scope(t)[name]).parameters.values()
        ]
        for t in (engine, torch)
    )
    assert ours == theirs


def test_an_empty_output_has_an_empty_jacobian():
    assert eval("jacobian(lambda x: x[:0], a)", scope(engine)).shape == (0, 3, 2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("jacobian(t.sin, [a])", "as the inputs, but got list"),
        ("jacobian(lambda x: 1.0, a)", "as the function's result, but got float"),
        ("hessian(t.sin, b)", "gives one number"),
        ("vjp(t.sin, b)", r"shapes \[\(3,\)\] but got None"),
        ("jvp(t.sin, b, a)", r"shapes \[\(3,\)\] but got \[\(2, 3\)\]"),
        ("jacobian(lambda x, y: x * 2, (a, b), strict=True)", "independent"),
        ("jacobian(lambda x: x * 2, a, create_graph=True, strict=True)", "independent"),
        ("vjp(lambda x: (x, t.ones(3)), b, (b, b), strict=True)", "independent"),
        ("hessian(t.sum, b, strict=True)", "independent"),
    ],
)
def test_refuses_what_pytorch_refuses(call, message):
    with pytest.raises((TypeError, RuntimeError)):
        eval(call, scope(torch))
    with pytest.raises((TypeError, RuntimeError), match=message):
        eval(call, scope(engine))


class Power(engine.autograd.Function):
    @staticmethod
    def forward(ctx, x, exponent):
        ctx.save_for_backward(x)
        ctx.exponent = exponent
        return x**exponent

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        slope = ctx.exponent * ctx.saved_variables[0].numpy() ** (ctx.exponent - 1)
        return grad * engine.tensor(slope), None


def test_a_backward_that_is_differentiable_once_gives_one_derivative_and_refuses_a_second():
    x = engine.tensor([1.0, 2.0], requires_grad=True)
    Power.apply(x, 3).sum().backward()
    assert x.grad.tolist() == [3, 12]
    (gradient,) = engine.autograd.grad((Power.apply(x, 3) ** 2).sum(), x, create_graph=True)
    assert gradient.tolist() == [6, 192]
    with pytest.raises(RuntimeError, match="marked with @once_differentiable"):
        gradient.sum().backward()
    with pytest.raises(RuntimeError, match="marked with @once_differentiable"):
        engine.autograd.functional.jvp(lambda x: Power.apply(x, 3), x, x)
