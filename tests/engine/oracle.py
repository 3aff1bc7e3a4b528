"""Run one expression on the engine and on PyTorch, and compare everything about the results."""

import warnings

import numpy as np
import torch

import engine
from tests.engine.table.inputs import AWKWARD, INF, INPUTS, KEEP_THEIR_DTYPE, NAN

TOLERANCE = {"float32": {"rtol": 2e-5, "atol": 2e-5}, "float64": {"rtol": 1e-10, "atol": 1e-11}}


def array_of(tensor):
    return tensor.detach().cpu().numpy()


def assert_same(ours, theirs, what="value", **tolerance):
    ours, theirs = array_of(ours), array_of(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), what
    if ours.dtype.kind == "f":
        np.testing.assert_allclose(
            ours, theirs, err_msg=what, **(tolerance or TOLERANCE[ours.dtype.name])
        )
    else:
        np.testing.assert_array_equal(ours, theirs, err_msg=what)


def names_in(expression):
    def visit(code):
        yield from code.co_names
        for constant in code.co_consts:
            if hasattr(constant, "co_names"):
                yield from visit(constant)

    return sorted(set(visit(compile(expression, "<case>", "eval"))) & INPUTS.keys())


def make_inputs(library, expression, dtype, transposed=False):
    tensors = {}
    for name in names_in(expression):
        array = INPUTS[name]
        if array.dtype.kind == "f" and name not in KEEP_THEIR_DTYPE:
            array = array.astype(dtype)
        tensor = library.from_numpy(array.copy(order="F" if transposed else "C"))
        tensors[name] = tensor.requires_grad_(array.dtype.kind == "f")
    return tensors


def evaluate(library, expression, tensors):
    """The expression's results as a list. `t`, `F` and `nn` stand for the library's modules."""
    scope = {"t": library, "F": library.nn.functional, "nn": library.nn, "np": np, "put": put}
    with warnings.catch_warnings():
        if library is torch:
            warnings.simplefilter("ignore")
        result = eval(expression, scope | {"nan": NAN, "inf": INF} | tensors)
    return flattened(result)


def flattened(result):
    if isinstance(result, tuple | list):
        return [x for part in result for x in flattened(part)]
    return [result]


class put:
    """`put(x)[index](value)` is a copy of x after `x[index] = value`, as an expression."""

    def __init__(self, tensor):
        self.tensor = tensor.clone()

    def __getitem__(self, index):
        return lambda value: (self.tensor.__setitem__(index, value), self.tensor)[1]


def weighted_sum(library, results):
    """A random weighting of the results. A plain sum would hide misplaced gradients."""
    random, total = np.random.default_rng(1), None
    for result in results:
        if getattr(result, "requires_grad", False):
            weights = np.asarray(random.uniform(0.5, 1.5, tuple(result.shape)))
            term = (result * library.tensor(weights).to(result)).sum()
            total = term if total is None else total + term
    return total


def compare(expression, dtype, transposed=False, library=engine):
    (inputs, results), (their_inputs, expected) = (
        (tensors, evaluate(x, expression, tensors))
        for x in (library, torch)
        for tensors in [make_inputs(x, expression, dtype, transposed)]
    )
    assert len(results) == len(expected)
    for ours, theirs in zip(results, expected, strict=True):
        if isinstance(theirs, torch.Tensor):
            assert_same(ours, theirs)
            assert ours.requires_grad == theirs.requires_grad
            assert ours.is_contiguous() or not theirs.is_contiguous()
        else:
            assert (type(ours), ours) == (type(theirs), theirs)
    if (total := weighted_sum(torch, expected)) is not None:
        total.backward()
        weighted_sum(engine, results).backward()
    # A float64 gradient that has passed through a float32 result is only as precise as that.
    has_float32 = any(getattr(x, "dtype", None) is torch.float32 for x in expected)
    tolerance = TOLERANCE["float32"] if has_float32 else {}
    for name, theirs in their_inputs.items():
        assert_same(inputs[name], theirs, f"{name} afterwards")
        assert (inputs[name].grad is None) == (theirs.grad is None), f"{name}.grad"
        if theirs.grad is not None:
            assert_same(inputs[name].grad, theirs.grad, f"{name}.grad", **tolerance)


def is_smooth(expression):
    """Whether finite differences are a fair test: judged on PyTorch's results, not the engine's."""
    if not AWKWARD.keys().isdisjoint(names_in(expression)):
        return False
    results = evaluate(torch, expression, make_inputs(torch, expression, "float64"))
    tracked = [x for x in results if getattr(x, "requires_grad", False)]
    usable = (x.dtype is torch.float64 and x.numel() and x.isfinite().all() for x in tracked)
    return bool(tracked) and all(usable)


def check_by_differences(run, variables, step=1e-6):
    """Compare first and second derivatives along one random direction with central differences."""
    random = np.random.default_rng(2)
    directions = [engine.tensor(random.standard_normal(x.shape)).to(x) for x in variables]
    origins = [x.detach().clone() for x in variables]

    def directional_derivative(scalar):
        if not scalar.requires_grad:
            return scalar * 0
        grads = engine.autograd.grad(scalar, variables, create_graph=True, materialize_grads=True)
        return sum(
            (grad * direction).sum() for grad, direction in zip(grads, directions, strict=True)
        )

    def measure(distance):
        for variable, origin, direction in zip(variables, origins, directions, strict=True):
            variable.data.copy_(origin + distance * direction)
        engine.manual_seed(0)
        # Through tanh, so that even a linear op's backward has to be differentiable.
        results = [x.tanh() for x in run() if getattr(x, "requires_grad", False)]
        value = weighted_sum(engine, results)
        derivative = directional_derivative(value)
        return value.item(), derivative.item(), directional_derivative(derivative).item()

    below, above, here = (np.array(measure(distance)) for distance in (-step, step, 0))
    np.testing.assert_allclose(here[1:], (above - below)[:2] / (2 * step), rtol=1e-5, atol=1e-6)


def twins(constructor, noise=0.2):
    """Build the same module in the engine and in PyTorch, with the same random weights."""
    torch.manual_seed(0)
    ours = eval(f"nn.{constructor}", {"nn": engine.nn, "t": engine})
    with warnings.catch_warnings(action="ignore"):
        theirs = eval(f"nn.{constructor}", {"nn": torch.nn, "t": torch})
    # Weights that start as all ones or all zeros, or as copies of each other, would hide mistakes.
    for parameter in theirs.parameters():
        parameter.detach().add_(torch.rand_like(parameter), alpha=noise)
    ours.load_state_dict({k: engine.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    return ours, theirs


def forward_and_backward(library, module, call, dtype):
    """Everything that one forward and backward pass gives or changes."""
    inputs = make_inputs(library, call, dtype)
    results = evaluate(library, call, inputs | {"module": module})
    module.zero_grad()
    weighted_sum(library, results).backward()
    grads = [x.grad for x in (*inputs.values(), *module.parameters())]
    return [*results, *grads, *module.state_dict().values()]


def compare_modules(case, dtype, our_library=engine, device="cpu"):
    constructor, arguments = case.split("<-")
    modules, call = twins(constructor), f"module({arguments})"
    modules[0].to(device)
    assert repr(modules[0]) == repr(modules[1])
    assert list(modules[0].state_dict()) == list(modules[1].state_dict())
    # Twice in the mode that it was built in, so that running statistics accumulate.
    for training in (modules[1].training, modules[1].training, False):
        outputs = [
            forward_and_backward(
                library, module.to(getattr(library, dtype)).train(training), call, dtype
            )
            for library, module in zip((our_library, torch), modules, strict=True)
        ]
        for ours, theirs in zip(*outputs, strict=True):
            assert (ours is None) == (theirs is None)
            if theirs is not None:
                assert_same(ours, theirs)
                assert ours.is_contiguous() or not theirs.is_contiguous()
