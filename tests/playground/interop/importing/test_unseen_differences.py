"""What comparing a few numbers cannot show is kept all the same, or refused."""

import numpy as np
import pytest
import torch

from playground import from_module
from playground import layers as L
from playground.interop.importing.records import ImportRefused
from tests.playground.interop.importing import models
from tests.playground.interop.importing.models import FLAT, IDS, SEQUENCE
from tests.playground.interop.importing.test_importing import LIBRARIES, imported

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
nn, F = torch.nn, torch.nn.functional


def with_fc(lib, forward, **members):
    return models.model(lib, forward, fc=lib.nn.Linear(8, 8), **members)


def layers_of(module, *inputs, kind=L.Layer):
    document = imported(module, *inputs).document
    graphs = document.graph, *document.blocks.values()
    return [x.layer for graph in graphs for x in graph.nodes if isinstance(x.layer, kind)]


def refusals(lib):
    def clamp_column(m, x):
        y = m.fc(x)
        y[:, 0].clamp_(-9, 9)
        return y

    def clamp_weight(m, x):
        m.fc.weight.data.clamp_(-9, 9)
        return m.fc(x)

    def assign_weight(m, x):
        m.fc.weight.data = m.fc.weight.data.clamp(-9, 9)
        return m.fc(x)

    def share_mask(m, x):
        if not m.training:
            return m.fc(x)
        mask = lib.bernoulli(lib.full_like(x, 0.5)) / 0.5
        return m.fc(x * mask) * mask

    return [
        ("only in evaluation", lambda m, x: m.fc(x) if m.training else m.fc(x).clamp(-9, 9)),
        ("only in training", lambda m, x: m.fc(x.relu() if m.training else x)),
        ("only in training", lambda m, x: m.fc(x).clamp(max=9 + m.training)),
        (r"line \d+: this writes in place to a view", clamp_column),
        (r"line \d+: this changes fc.weight", clamp_weight),
        ("assigns to fc.weight.data", assign_weight),
        ("mask a second time", share_mask),
        ("randint draws", lambda m, x: m.fc(x if lib.randint(999, (1,)).item() else -x)),
        ("sets threshold", lambda m, x: m.fc(lib.nn.functional.softplus(x, 1, 2))),
    ]


@LIBRARIES
def test_what_changes_none_of_the_checked_values_is_still_refused(lib):
    for reason, forward in refusals(lib):
        with pytest.raises(ImportRefused, match=reason):
            imported(with_fc(lib, forward), FLAT)


@LIBRARIES
def test_a_mask_that_dropout_makes_of_ones_is_drawn_once(lib):
    def forward(m, x):
        mask = lib.nn.functional.dropout(x.new_ones(len(x), 1, 8), 0.3, m.training)
        return m.fc(x * mask) * mask

    assert layers_of(with_fc(lib, forward), SEQUENCE, kind=L.Dropout) == [L.Dropout(0.3)]


@LIBRARIES
def test_a_transformer_layer_keeps_rates_that_differ(lib):
    layer = lib.nn.TransformerEncoderLayer(8, 2, 16, 0.1, batch_first=True)
    layer.self_attn.dropout, layer.dropout2.p = 0.25, 0.5
    found = layers_of(lib.nn.Sequential(layer), SEQUENCE)
    assert [x.p for x in found if isinstance(x, L.Dropout)] == [0.1, 0.1, 0.5]
    assert [x.dropout for x in found if isinstance(x, L.MultiheadAttention)] == [0.25]


def test_a_frozen_weight_stays_as_it_is_while_its_bias_learns():
    net = nn.Sequential(nn.Linear(8, 3))
    net[0].weight.requires_grad = False
    project = from_module(net, FLAT)
    project.train(1)
    kept = {key: torch.equal(x, net.state_dict()[key]) for key, x in project.state_dict().items()}
    assert kept == {"0.weight": True, "0.bias": False}


def test_a_card_that_cannot_be_partly_frozen_is_refused():
    net = nn.Sequential(nn.BatchNorm1d(8))
    net[0].bias.requires_grad = False
    with pytest.raises(ImportRefused, match="only a part is frozen"):
        imported(net, FLAT)


@pytest.mark.parametrize("function", [F.normalize, lambda x: x + x.std(1, keepdim=True)])
def test_the_norm_of_zeros_has_a_gradient(function):
    net = with_fc(torch, lambda m, x: function(m.fc(x)))
    nn.init.zeros_(net.fc.bias)
    x = torch.randn(40, 8) * (torch.arange(40)[:, None] % 2)
    project = from_module(net, data=(x, torch.arange(40) % 8))
    project.train(2)
    assert project.step == 2 and all(x.isfinite().all() for x in project.state_dict().values())


@pytest.mark.parametrize(
    ("forward", "highest"),
    [
        (lambda m, x, t: m.fc(x + (t[:, None] * torch.logspace(-3, -2, 8)).sin()), 999),
        (lambda m, x, t: m.fc(x + t.float().unsqueeze(1) / 1000), 999),
        (lambda m, x, t: m.fc(x * torch.linspace(1, 0.1, 50)[t][:, None]), 49),
        (lambda m, x, t: m.fc(x + F.one_hot(t, 8)), 7),
        (lambda m, x, t: m.fc(x + m.embed(t[:, None].expand(-1, 3)).sum(1)), 4),
        (lambda m, x, t: m.fc(x + m.embed(t) * t.to(torch.bool)[:, None]), 4),
    ],
)
def test_a_time_step_or_a_label_can_be_computed_with(forward, highest):
    net = with_fc(torch, forward, embed=nn.Embedding(5, 8))
    x, t = torch.randn(3, 8), torch.tensor([0, 2, highest])
    ours = from_module(net, [FLAT, "scalar:int64"]).predict(x, t)
    np.testing.assert_allclose(ours, net(x, t).detach(), atol=1e-5)


@pytest.mark.parametrize("size", [2, 5])
def test_local_response_norm_is_spelled_out(size):
    net = nn.Sequential(nn.Conv2d(4, 6, 3), nn.LocalResponseNorm(size, 0.5), nn.Flatten())
    x = torch.randn(2, 4, 8, 8)
    np.testing.assert_allclose(from_module(net, x).predict(x), net(x).detach(), atol=1e-5)


@LIBRARIES
def test_a_forward_that_names_a_gpu_is_followed_on_the_cpu(lib):
    def forward(m, x):
        ones = lib.ones(8, device=lib.device("cuda")) + lib.ones(8).to("cuda:0")
        return m.fc(x.cuda()) * ones

    assert layers_of(with_fc(lib, forward), FLAT, kind=L.Constant) == [L.Constant(2.0, "8")]


@LIBRARIES
def test_a_model_may_hold_tensors_that_are_no_buffers(lib):
    def forward(m, x):
        m.kept = [m.gru(x, m.start.repeat(1, len(x), 1))[0]]
        return m.kept[0]

    net = models.model(lib, forward, gru=lib.nn.GRU(8, 3, batch_first=True))
    net.start = lib.zeros(1, 1, 3)
    net(lib.ones(2, 6, 8))
    assert layers_of(net, SEQUENCE, kind=L.GRU)
    assert net.start.dtype == lib.float32 and net.kept[0].requires_grad


@LIBRARIES
def test_the_limits_of_a_tensors_type_are_those_of_float32(lib):
    net, x = with_fc(lib, lambda m, x: m.fc((x + lib.finfo(x.dtype).eps).log())), lib.zeros(1, 8)
    np.testing.assert_allclose(from_module(net, x).predict(x), net(x).detach(), atol=1e-4)
    assert lib.finfo(lib.float64).eps == 2.0**-52


def test_a_mask_of_ids_is_still_given_zeros_and_ones():
    net = models.model(torch, lambda m, x, k: m.embed(x) * k[..., None], embed=nn.Embedding(5, 8))
    assert imported(net, IDS, IDS).document.data.inputs == "6 of 5; 6 of 2"
