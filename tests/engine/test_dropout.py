import pytest

import engine
from engine import nn
from engine.nn import functional as F


@pytest.mark.parametrize("inplace", [False, True])
def test_drops_a_fraction_and_scales_the_rest_in_both_passes(inplace):
    engine.manual_seed(0)
    x = engine.ones(200, 100, requires_grad=True)
    given = x * 1
    y = nn.Dropout(0.2, inplace)(given)
    y.sum().backward()
    assert (y is given, y.dtype) == (inplace, engine.float32)
    assert set(y.flatten().tolist()) == {0, 1.25}
    assert (y == 0).float().mean().item() == pytest.approx(0.2, abs=0.01)
    assert engine.equal(x.grad, y)


@pytest.mark.parametrize("shape", [(50, 40, 3, 2), (50, 40, 3)])
def test_dropout2d_drops_whole_channels_of_single_samples(shape):
    engine.manual_seed(0)
    y = nn.Dropout2d(0.75)(engine.ones(shape)).flatten(2)
    assert engine.equal(y.amin(2), y.amax(2))
    assert set(y.flatten().tolist()) == {0, 4}
    assert y.mean().item() == pytest.approx(1, abs=0.1)
    assert not engine.equal(y[0], y[1])


def test_a_seed_drops_the_same_elements_of_any_dtype():
    masks = []
    for dtype in (engine.float32, engine.float64):
        engine.manual_seed(3)
        masks.append(F.dropout(engine.ones(100, dtype=dtype)).tolist())
    assert masks[0] == masks[1] != F.dropout(engine.ones(100)).tolist()


def test_attention_drops_weights_after_the_softmax():
    engine.manual_seed(0)
    weights = F.scaled_dot_product_attention(*[engine.zeros(8, 2)] * 2, engine.eye(8), None, 0.5)
    assert set(weights.flatten().tolist()) == {0, 0.25}
