import copy
import inspect
import io

import numpy as np
import pytest
import torch

import engine
from tests.engine.oracle import assert_same
from tests.engine.table.notation import lines

OPTIMIZERS = lines("""
    SGD(params, 0.1); SGD(params, lr=0.05, momentum=0.9); SGD(params, 0.05, 0.9, nesterov=True)
    SGD(params, 0.05, 0.5, dampening=0.3, weight_decay=0.1); SGD(params, maximize=True)
    SGD([{"params": params[:1], "lr": 0.2}, {"params": params[1:]}], lr=0.01, momentum=0.9)
    SGD(params, 0.1, 0.9, foreach=False); SGD(zip("abc", params), 0.1, 0.9)
    Adam(params); Adam(params, 0.05, (0.5, 0.6), 1e-3, 0.1); Adam(params, 0.05, (0.0, 0.0))
    Adam(params, 0.1, (0.9, 0.5), amsgrad=True); Adam(params, maximize=True, weight_decay=0.2)
    Adam(params, 0.05, weight_decay=0.3, decoupled_weight_decay=True, foreach=True)
    Adam([{"params": params[0], "betas": (0.7, 0.8)}, {"params": params[1:], "lr": 0.1}])
    AdamW(params); AdamW(params, 0.1, (0.8, 0.5), weight_decay=0.5, amsgrad=True, maximize=True)
    RMSprop(params); RMSprop(params, 0.02, 0.8, 1e-3, 0.1); RMSprop(params, momentum=0.5)
    RMSprop(params, centered=True); RMSprop(params, 0.01, 0.9, 1e-4, 0.1, 0.5, True, maximize=True)
    Adagrad(params); Adagrad(params, 0.1, 0.05, 0.2, 0.3, 1e-3); Adagrad(params, maximize=True)
    Adadelta(params); Adadelta(params, 0.5, 0.7, 1e-3, 0.1, maximize=True)
    Adamax(params); Adamax(params, 0.05, (0.5, 0.6), 1e-3, 0.1, maximize=True)
    NAdam(params); NAdam(params, 0.05, (0.5, 0.6), 1e-3, 0.1, 0.5, maximize=True)
    NAdam(params, 0.05, weight_decay=0.3, decoupled_weight_decay=True)
    RAdam(params); RAdam(params, 0.05, (0.5, 0.9), 1e-3, 0.1, maximize=True)
    RAdam(params, 0.05, (0.9, 0.5), weight_decay=0.3, decoupled_weight_decay=True)
""")
STATEFUL = lines("""
    SGD(params, number(0.1), number(0.9), number(0.1), number(0.1))
    Adam(params, number(0.1), (number(0.9), number(0.7)), number(0.01), number(0.1), True)
    AdamW(params, number(0.1), weight_decay=number(0.1))
    RMSprop(params, number(0.1), number(0.9), number(0.01), number(0.1), number(0.5), True)
    Adagrad(params, number(0.1), number(0.1), number(0.1), number(0.1), number(0.01))
    Adadelta(params, number(0.5), number(0.8), number(0.01), number(0.1))
    Adamax(params, number(0.1), (number(0.9), number(0.7)), number(0.01), number(0.1))
    RAdam(params, number(0.1), (number(0.9), number(0.9)), number(0.01), number(0.1))
""")
NADAM = "NAdam(params, number(0.1), (number(0.9), number(0.7)), number(0.01), number(0.1))"
"""Apart, because loading gives its `mu_product` the parameters' precision, as in PyTorch."""


def problem(library, constructor, dtype="float64", number=float):
    """An optimizer of three parameters, the last of which never gets a gradient."""
    random = np.random.default_rng(0)
    arrays = [np.asarray(random.standard_normal(shape), dtype) for shape in [(3, 2), (), (2,)]]
    params = [library.tensor(item, requires_grad=True) for item in arrays]
    scope = {"optim": library.optim, "params": params, "number": number}
    return params, eval(f"optim.{constructor}", scope)


def train(params, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        ((params[0] * params[1] - 1).tanh() ** 2).sum().backward()
        optimizer.step()


def from_pytorch(value):
    """A nest of PyTorch's tensors, as the engine's."""
    if isinstance(value, dict):
        return {key: from_pytorch(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(from_pytorch, value))
    return engine.tensor(value.detach().numpy()) if torch.is_tensor(value) else value


def assert_same_run(ours, theirs, **tolerance):
    for mine, reference in zip(ours[0], theirs[0], strict=True):
        assert_same(mine, reference, **tolerance)
    mine, reference = ours[1].state_dict(), theirs[1].state_dict()
    assert mine["param_groups"] == reference["param_groups"]
    assert mine["state"].keys() == reference["state"].keys()
    for number, state in reference["state"].items():
        assert mine["state"][number].keys() == state.keys()
        for name, value in state.items():
            assert_same(mine["state"][number][name], value, name, **tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("constructor", OPTIMIZERS)
def test_follows_pytorch(constructor, dtype):
    ours, theirs = (problem(library, constructor, dtype) for library in (engine, torch))
    assert_same_run(ours, theirs)
    train(*ours, 20)
    train(*theirs, 20)
    assert_same_run(ours, theirs)
    for mine, reference in zip(ours[0][:2], theirs[0], strict=False):
        assert_same(mine.grad, reference.grad)


@pytest.mark.parametrize("name", [name for name in engine.optim.__all__ if name[0].isupper()])
def test_has_pytorchs_signature(name):
    ours, theirs = (
        [(item.name, item.kind, item.default) for item in signature.parameters.values()]
        for signature in (inspect.signature(getattr(t.optim, name)) for t in (engine, torch))
    )
    assert ours == theirs


@pytest.mark.parametrize("constructor", [*STATEFUL, NADAM])
def test_numpy_scalars_as_settings_do_not_widen_the_arithmetic(constructor):
    runs = [problem(engine, constructor, "float32", number) for number in (np.float64, float)]
    for run in runs:
        train(*run, 20)
    assert_same_run(*runs, rtol=0, atol=0)


@pytest.mark.parametrize("constructor", STATEFUL)
def test_a_saved_or_copied_run_continues_exactly(constructor):
    original, restored = problem(engine, constructor), problem(engine, constructor)
    train(*original, 5)
    duplicate, snapshot = copy.deepcopy(original), original[1].state_dict()
    for mine, source in zip(restored[0], original[0], strict=True):
        mine.data.copy_(source)
    train(*original, 5)
    engine.save(snapshot, file := io.BytesIO())
    loaded = engine.load(io.BytesIO(file.getvalue()))
    restored[1].param_groups[0]["lr"] = 7
    restored[1].load_state_dict(loaded)
    for run in (duplicate, restored):
        train(*run, 5)
        assert_same_run(run, original, rtol=0, atol=0)
    for name, value in snapshot["state"][0].items():
        assert_same(loaded["state"][0][name], value, name, rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("constructor", STATEFUL)
def test_state_follows_the_parameters_dtype(constructor):
    cast, wide = problem(engine, constructor, "float32"), problem(engine, constructor)
    reference = problem(torch, constructor)
    train(*cast, 3)
    train(*reference, 4)
    wide[1].load_state_dict(cast[1].state_dict())
    for item in cast[0]:
        item.data = item.data.double()
    train(*cast, 1)
    expected = {name: str(x.dtype)[-7:] for name, x in reference[1].state[reference[0][0]].items()}
    for params, optimizer in (cast, wide):
        state = optimizer.state[params[0]]
        assert {name: str(x.dtype)[-7:] for name, x in state.items()} == expected
    assert_same(cast[0][0], reference[0][0], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Adam(params[:2], 0.5)", r"hold \[2\] parameters, but the optimizer's hold \[3\]"),
        ("Adam([{'params': each} for each in params])", r"\[1, 1, 1\]"),
        ("Adam(params[::-1], 0.5)", r"exp_avg of parameter 2 .* \(2,\), not \(3, 2\)"),
        ("SGD(params, 0.5)", "no betas"),
    ],
)
def test_a_state_dict_that_does_not_fit_changes_nothing(source, message):
    ours, untouched, other = (problem(engine, c) for c in ("Adam(params)", "Adam(params)", source))
    for run in (ours, untouched, other):
        train(*run, 2)
    with pytest.raises(ValueError, match=message):
        ours[1].load_state_dict(other[1].state_dict())
    assert_same_run(ours, untouched, rtol=0, atol=0)


@pytest.mark.parametrize("constructor", [*STATEFUL, NADAM])
def test_continues_from_pytorchs_state_dict(constructor):
    ours, theirs = (problem(library, constructor) for library in (engine, torch))
    train(*theirs, 5)
    for mine, source in zip(ours[0], theirs[0], strict=True):
        mine.data.copy_(from_pytorch(source))
    ours[1].load_state_dict(from_pytorch(theirs[1].state_dict()))
    theirs[1].load_state_dict(theirs[1].state_dict())
    for run in (ours, theirs):
        train(*run, 5)
    assert_same_run(ours, theirs)


def test_loads_the_state_dict_of_an_older_pytorch():
    runs = [problem(library, "AdamW(params, maximize=True)") for library in (engine, torch)]
    for run in runs:
        train(*run, 2)
        saved = run[1].state_dict()
        for name in ("maximize", "foreach", "capturable", "fused", "decoupled_weight_decay"):
            del saved["param_groups"][0][name]
        for state in saved["state"].values():
            state["step"] = 2
        run[1].load_state_dict(saved)
        train(*run, 3)
    assert_same_run(*runs)


def test_adamw_stays_adamw_after_loading_adams_state():
    runs = [problem(library, "AdamW(params)") for library in (engine, torch)]
    for library, run in zip((engine, torch), runs, strict=True):
        run[1].load_state_dict(problem(library, "Adam(params, weight_decay=0.5)")[1].state_dict())
        train(*run, 3)
    assert_same_run(*runs)


def test_a_users_own_optimizer_works():
    def run(t):
        class SignMomentum(t.optim.Optimizer):
            def __init__(self, params):
                super().__init__(params, {"lr": 0.1})

            def __setstate__(self, state):
                super().__setstate__(state)

            @t.no_grad()
            def step(self):
                for group in self.param_groups:
                    for p in group["params"][:2]:
                        state = self.state[p]
                        state["step"] = state.get("step", 0) + 1
                        state.setdefault("mean", t.zeros_like(p)).lerp_(p.grad, 0.5)
                        p.add_(state["mean"].sign(), alpha=-group["lr"] / state["step"])

        params = problem(t, "SGD(params)")[0]
        train(params, optimizer := SignMomentum(params), 3)
        params, optimizer = copy.deepcopy((params, optimizer))
        optimizer.load_state_dict(optimizer.state_dict())
        train(params, optimizer, 3)
        return params[0]

    assert_same(run(engine), run(torch))


def test_a_closure_records_even_under_no_grad():
    weight = engine.tensor(3.0, requires_grad=True)

    def closure():
        (loss := weight**2).backward()
        return loss

    with engine.no_grad():
        assert engine.optim.Adam([weight], 0.5).step(closure).item() == 9
    assert weight.item() == pytest.approx(2.5)


def test_a_step_invalidates_a_graph_that_saved_the_old_weights():
    params, optimizer = problem(engine, "SGD(params, 0.1)")
    loss = (params[0] * params[1]).sum()
    loss.backward(retain_graph=True)
    optimizer.step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("constructor", "message"),
    [
        ("SGD([], 0.1)", "empty"),
        ("SGD(params[0], 0.1)", "in a list"),
        ("SGD(params, -1)", "lr must be at least 0"),
        ("SGD(params, 0.1, nesterov=True)", "Nesterov"),
        ("SGD([params[0] * 2], 0.1)", "non-leaf"),
        ("SGD(params + params, 0.1)", "listed twice"),
        ("SGD([{'params': set(params)}])", "not a set"),
        ("SGD([{'lr': 0.1}])", 'under "params"'),
        ("Adam(params, betas=(0.9, 1))", "betas must be"),
        ("Adam(params, betas=0.9)", "betas must be"),
        ("Adam(params, capturable=True)", "Adam does not support capturable"),
        ("AdamW(params, differentiable=True)", "AdamW does not support differentiable"),
        ("Adadelta(params, rho=1.5)", "rho must be between 0 and 1"),
        ("NAdam(params, momentum_decay=-1)", "momentum_decay must be at least 0"),
        ("LBFGS([{'params': each} for each in params])", "takes one group"),
        ("LBFGS(params, line_search_fn='armijo')", "None or 'strong_wolfe'"),
        ("LBFGS(params).step(lambda: None)", "closure returned None"),
        ("RMSprop(params, alpha=-1)", "alpha must be at least 0"),
        ("Adagrad(params, lr_decay=float('nan'))", "lr_decay must be at least 0"),
    ],
)
def test_bad_settings_are_named(constructor, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        problem(engine, constructor)
