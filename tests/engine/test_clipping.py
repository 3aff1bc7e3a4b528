import pytest
import torch

import engine
from tests.engine.oracle import assert_same, evaluate, make_inputs
from tests.engine.table.notation import lines


@pytest.mark.parametrize(
    "call",
    lines("""
    clip_grad_norm_([m, v, s], 1); clip_grad_norm_([m, v], 100); clip_grad_norm_(m, 0.5, 1)
    clip_grad_norm_(iter([m, v]), 1, "inf"); clip_grad_norm_([m, none], 1, 3, True)
    clip_grad_norm_([m, wild], 1); clip_grad_norm_([single, double], 1); clip_grad_norm_([], 1)
    clip_grad_norm_([m, v.detach()], 0); clip_grad_value_([m, wild, v.detach()], 0.5)
    clip_grad_value_(v, 0.1)
    """),
)
def test_clips_as_pytorch_does(call):
    outputs = []
    for library in (engine, torch):
        inputs = make_inputs(library, call, "float32")
        for tensor in inputs.values():
            tensor.grad = tensor.detach().clone()
        results = evaluate(library, f"nn.utils.{call}", inputs)
        outputs.append([x for x in results if x is not None] + [x.grad for x in inputs.values()])
    for ours, theirs in zip(*outputs, strict=True):
        assert_same(ours, theirs, rtol=2e-5)


def test_a_non_finite_norm_can_be_refused_before_anything_changes():
    x = engine.ones(2, requires_grad=True)
    x.grad = engine.tensor([1, engine.inf])
    with pytest.raises(RuntimeError, match=r"non-finite \(inf\)"):
        engine.nn.utils.clip_grad_norm_(x, 1, error_if_nonfinite=True)
    assert x.grad.tolist() == [1, engine.inf]
