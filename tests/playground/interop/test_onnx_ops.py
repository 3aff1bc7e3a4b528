"""Tensor expressions that no layer in the catalogue uses, exported as the body of a layer."""

import pytest

import engine
from engine.nn import functional as F
from playground import layers as L
from playground.errors import UserError
from playground.training.trainer import Trainer
from tests.playground.interop.test_onnx import assert_same_network, exported, network_on

WIDTH = 200
"""The size of the layer's input and output, which has room for the result of any expression."""

EXPRESSIONS = """
x + 2 * x - x / 3 + 1 / (x.abs() + 1) - (-x) ** 2 + 2**x + x.sign() + (x * x + 1).reciprocal()
x.exp() + x.expm1() + x.erf() + x.abs().sqrt() + (x * x + 1).rsqrt()
(p := x.abs() + 1).log() + p.log2() + p.log10() + p.log1p()
x.sin() + x.cos() + (x / 9).tan() + (x / 9).asin() + (x / 9).acos() + x.atan() + x.sinh() - x.cosh()
x.floor() + 2 * x.ceil() + 3 * x.round() + 5 * x.trunc()
x // 0.3 + x % 0.7 + (x * 9).long() // 4 + (x * 9).long() % 4
x.clamp(-0.5, 0.5) + x.maximum(x * x) + x.minimum(x * x)
F.mish(x) + F.hardswish(x) + F.relu6(4 * x) + F.logsigmoid(x)
engine.where(x > 0, x, 2) + x.masked_fill(x <= -1, 7) + (x < 1) + (x >= 0.5)
(x.round() == 0).int() + 2 * (x.round() != 1)
((x > 0) & (x < 1) | (x < -1)) ^ ~(x > 0.5)
engine.logical_and(x.round(), x > 0).int() + 2 * x.round().logical_not()
x.log().isnan().int() + 2 * (1 / x.round()).isinf() + 4 * x.log().isfinite()
x.sum(1) + x.mean(-2) + x.logsumexp(1) + x.amax(1) + 2 * x.amin(1) + x.prod(1)
x.var(2, keepdim=True) + x.std((1, 2), keepdim=True) + x.norm(dim=2, keepdim=True)
x.cumsum(2) + x.max() - x.min() + x.mean()
(x > 1).any(2).int() + 2 * (x > -1).all(2)
x.argmax(1) + 2 * x.argmin(1) + x.argmax() + x.max(1).values + x.min(1).indices
x.gather(2, x.argmax(2, keepdim=True))
x[:, 1, None, 1::2] + x[:, -1:, :3] + x[0, 0, 0]
x[:, :, [5, 0, 0]] + x.index_select(2, engine.tensor([1, 2, 3]))
engine.cat(x.chunk(3, 2), 1) + engine.stack(x.unbind(2), 2).flatten(1)[:, :2, None].mT
x.flip(1, 2) + x.roll(2, 2) + x.triu(1) + 2 * x.tril(-1)
x[:, :1].expand(-1, 3, -1).repeat(1, 2, 1)
x.transpose(0, 1).reshape(4, -1).softmax(0).reshape(4, -1, 6).transpose(0, 1)
x.flatten(0, 1)[: 4 * len(x)].unflatten(0, (-1, 4))
engine.cat([x, engine.ones_like(x), x.new_zeros(len(x), 1, 6)], 1)
x @ x.mT + engine.einsum("nij,nkj->nik", x, x.tanh())
F.scaled_dot_product_attention(x, x.flip(1), x.tanh(), is_causal=True)
F.pad(x, (1, -2, 0, 3), value=2.5)
F.interpolate(x, size=9, mode="linear", align_corners=True) + F.interpolate(x, scale_factor=1.5)
F.conv1d(x, engine.arange(16.0).view(2, 4, 2), padding="same")
F.one_hot(x.argmax(2), 6) * F.normalize(x, dim=2)
""".strip().splitlines()


def with_expression(monkeypatch, expression):
    """A network whose Identity layer computes `expression`, where x is N×4×6."""

    def forward(self, context, inputs):
        names = {"x": inputs[:, :24].reshape(-1, 4, 6), "engine": engine, "F": F}
        result = eval(expression, names).float().flatten(1)
        return F.pad(result, (0, WIDTH - result.shape[1]))

    monkeypatch.setattr(L.Identity, "forward", forward)
    return network_on((WIDTH,), L.Identity())


@pytest.mark.slow
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_layer_composed_of_tensor_ops_gives_the_apps_values(monkeypatch, expression):
    assert_same_network(with_expression(monkeypatch, expression))


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("x.sort(2).values", "It uses the op argsort, which has no ONNX form"),
        ("x / len(x)", "It depends on the batch size"),
        ("x + engine.arange(len(x)).view(-1, 1, 1)", "It depends on the batch size"),
        ("x + x[len(x) - 1]", "It depends on the batch size"),
        ("engine.stack([row * 2 for row in x])", "It depends on the batch size"),
        ("x * x.max().item()", "It uses the values of a tensor outside"),
        ("x + x.data", "It uses the values of a tensor outside"),
        ("(x * 2).add_(1)", "add_ cannot write"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_layer_and_the_reason(
    monkeypatch, expression, reason
):
    trainer = Trainer(with_expression(monkeypatch, expression))
    with pytest.raises(UserError, match=f"^identity1 cannot be exported to ONNX. {reason}"):
        exported(trainer)
    assert engine.ones(2).sort().values.tolist() == [1, 1], "The tracer was left switched on."
