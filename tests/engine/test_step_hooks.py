import copy
import pickle
from importlib import import_module

import pytest
import torch

import engine
from engine.optim import optimizer as hooks


def parameter(library):
    weight = library.ones(1, requires_grad=True)
    weight.grad = library.ones(1)
    return weight


def own_optimizer(library, params):
    class Halving(library.optim.Optimizer):
        def __init__(self):
            super().__init__(params, {})

        @library.no_grad()
        def step(self, closure=None):
            params[0].mul_(0.5)
            return closure()

    return Halving()


@pytest.mark.parametrize(
    "make",
    [lambda t, p: t.optim.SGD(p, 0.5), lambda t, p: t.optim.LBFGS(p, max_iter=1), own_optimizer],
)
def test_hooks_are_called_as_in_pytorch(make):
    def run(library):
        weight, calls = parameter(library), []
        optimizer, module = (
            make(library, [weight]),
            import_module(f"{library.__name__}.optim.optimizer"),
        )

        def hook(name):
            return lambda source, args, kwargs: calls.append(
                (name, source is optimizer, args == (optimizer,), list(kwargs), weight.item())
            )

        with (
            module.register_optimizer_step_post_hook(hook("after all")),
            optimizer.register_step_post_hook(hook("after")),
            optimizer.register_step_pre_hook(hook("before")),
            module.register_optimizer_step_pre_hook(hook("before all")),
        ):
            assert optimizer.step(closure=lambda: 7.0) == 7
        optimizer.step(lambda: 7.0)
        return calls

    assert run(engine) == run(torch)
    assert len(run(engine)) == 4


def test_a_pre_hook_can_replace_the_arguments():
    optimizer = engine.optim.SGD([parameter(engine)])
    with optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"closure": lambda: 3})):
        assert optimizer.step() == 3
    optimizer.register_step_pre_hook(lambda *_: 3)
    for _ in range(2):  # An error does not switch the hooks off.
        with pytest.raises(RuntimeError, match=r"None or \(args, kwargs\), not 3"):
            optimizer.step()


def test_a_step_that_extends_another_calls_the_hooks_once_around_the_whole():
    class Doubling:
        @engine.no_grad()
        def step(self):
            super().step()
            weight.mul_(2)

    class DoublingSGD(Doubling, engine.optim.SGD):
        pass

    weight, seen = parameter(engine), []
    with hooks.register_optimizer_step_post_hook(lambda *_: seen.append(weight.item())):
        DoublingSGD([weight], 0.25).step()
    assert seen == [1.5]


def test_a_wrapper_that_skips_the_constructor_has_hooks_too():
    class Wrapper(engine.optim.Optimizer):
        def __init__(self):
            self.inner = engine.optim.SGD([parameter(engine)])

        def step(self):
            self.inner.step()

    seen = []
    with hooks.register_optimizer_step_pre_hook(lambda source, *_: seen.append(type(source))):
        Wrapper().step()
    assert seen == [Wrapper, engine.optim.SGD]


def test_a_hook_belongs_to_one_optimizer_and_may_remove_itself():
    first, second, seen = *(engine.optim.SGD([parameter(engine)]) for _ in range(2)), []
    handle = first.register_step_post_hook(
        lambda source, *_: (seen.append(source), handle.remove())
    )
    for optimizer in (
        second,
        copy.deepcopy(first),
        pickle.loads(pickle.dumps(first)),
        first,
        first,
    ):
        optimizer.step()
    assert seen == [first]
