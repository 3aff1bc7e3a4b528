"""Each scenario runs on the engine and on PyTorch, and must note the same things in its log."""

import copy
import warnings
import weakref

import pytest
import torch

import engine
from engine import nn


def plain(value):
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def mixer(t):
    class Mixer(t.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = t.nn.Parameter(t.tensor([2.0, 3]))

        def forward(self, a, b=None, scale=1):
            y = a * a * self.weight * scale
            return y if b is None else (y, "text", b * 4, t.ones(1))

    return Mixer()


def forward_hooks_change_arguments_and_outputs(module, x, log):
    module.register_forward_pre_hook(lambda _, args: args[0] + 1)
    module.register_forward_pre_hook(lambda _, args: log(args), prepend=True)
    module.register_forward_pre_hook(lambda _, a, k: (a, k | {"scale": 5}), with_kwargs=True)
    module.register_forward_hook(lambda _, *logged: log(logged), with_kwargs=True)
    module.register_forward_hook(lambda _, args, y: -y, prepend=True)
    module(x).sum().backward()


def hooks_can_be_removed_even_by_themselves(module, x, log):
    once = module.register_forward_hook(lambda *_: (log("once"), once.remove())[1])
    with module.register_forward_pre_hook(lambda *_: log("inside")):
        module(x), module(x)
    module(x)


def only_always_call_survives_an_error(module, x, log):
    module.register_forward_hook(lambda _, args, y: log("usual"))
    module.register_forward_hook(lambda _, args, y: log(y), always_call=True)
    module(x)
    with pytest.raises(TypeError):
        module(None)


def backward_hooks_change_gradients(module, x, log):
    module.register_full_backward_pre_hook(lambda _, out: (out[0] * 10,))
    module.register_full_backward_hook(lambda _, *grads: log(grads))
    module.register_full_backward_hook(lambda _, into, out: (into[0] + 1,), prepend=True)
    (module(x) + x).sum().backward()


def each_call_has_its_own_gradients(module, x, log):
    module.register_full_backward_hook(lambda _, *grads: log(grads))
    y = module(module(x)).sum()
    y.backward(retain_graph=True)
    y.backward()


def several_inputs_and_outputs(module, x, log):
    module.register_full_backward_hook(lambda _, *grads: log(grads))
    y, _, z, constant = module(x, x * 2, 3)
    log(constant.requires_grad)
    (y + 2 * z).sum().backward()
    module(x, x * 2)[0].sum().backward()
    module(x, x.detach())[0].sum().backward()


def inputs_that_need_no_gradient(module, x, log):
    module.register_full_backward_hook(lambda _, *grads: log(grads))
    module(x.detach()).sum().backward()
    module(a=x).sum().backward()


def second_derivatives_pass_through(module, x, log):
    module.register_full_backward_hook(lambda _, *grads: log(grads))
    module(x).sum().backward(create_graph=True)
    gradient, x.grad = x.grad, None
    gradient.sum().backward()


def a_copy_has_its_own_hooks(module, x, log):
    handle = module.register_forward_hook(lambda called, *_: log(called is module))
    duplicate = copy.deepcopy(module)
    handle.remove()
    module(x), duplicate(x)


@pytest.mark.parametrize(
    "scenario",
    [
        forward_hooks_change_arguments_and_outputs,
        hooks_can_be_removed_even_by_themselves,
        only_always_call_survives_an_error,
        backward_hooks_change_gradients,
        each_call_has_its_own_gradients,
        several_inputs_and_outputs,
        inputs_that_need_no_gradient,
        second_derivatives_pass_through,
        a_copy_has_its_own_hooks,
    ],
)
def test_hooks_see_what_pytorchs_see(scenario):
    def log_of(t):
        logged, module, x = [], mixer(t), t.tensor([1.0, -2], requires_grad=True)
        scenario(module, x, lambda value: logged.append(plain(value)))
        return [*logged, plain(x.grad), plain(module.weight.grad)]

    with warnings.catch_warnings(action="ignore"):
        expected = log_of(torch)
    assert log_of(engine) == expected


def test_global_hooks_run_for_every_module_before_its_own_until_they_are_removed():
    def log_of(t):
        logged, module, hooks = [], mixer(t), t.nn.modules.module
        module.register_forward_hook(lambda _, args, y: logged.append(("own", plain(y))))
        x = t.tensor([1.0, -2], requires_grad=True)
        with (
            hooks.register_module_forward_pre_hook(lambda _, args: args[0] + 1),
            hooks.register_module_forward_hook(lambda _, args, y: -y),
            hooks.register_module_full_backward_pre_hook(lambda _, out: (out[0] * 10,)),
            hooks.register_module_full_backward_hook(lambda _, *x: logged.append(plain(x))),
        ):
            t.nn.Identity()(module(x)).sum().backward()
        return [*logged, plain(x.grad), plain(module(x))]

    assert log_of(engine) == log_of(torch)


def test_backward_hooks_make_no_cycles(no_collector):
    layer = nn.Linear(2, 2)
    layer.register_full_backward_hook(lambda *_: None)
    y = layer(engine.ones(2, requires_grad=True))
    y.sum().backward()
    call = weakref.ref(y.grad_fn.edges[0])
    del y
    assert call() is None


def test_a_backward_hook_must_return_every_gradient():
    layer = nn.Tanh()
    layer.register_full_backward_hook(lambda _, into, out: into[0])
    with pytest.raises(RuntimeError, match="None or a tuple of 1"):
        layer(engine.ones(1, requires_grad=True)).backward()


def test_the_deprecated_backward_hook_names_its_successor():
    with pytest.raises(NotImplementedError, match="Use register_full_backward_hook"):
        nn.Tanh().register_backward_hook(print)
