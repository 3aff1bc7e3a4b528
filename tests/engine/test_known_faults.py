"""Kinds of bug that other autograd libraries have shipped, each with its correct result."""

import threading

import numpy as np
import pytest

import engine as t
from engine import nn
from engine.nn import functional as F


def leaf(values):
    return t.tensor(values, dtype=t.float32, requires_grad=True)


def gradient(compute, values):
    compute(x := leaf(values)).sum().backward()
    return x.grad.tolist()


def test_broadcasting_works_backwards():
    a, b = leaf([[1], [2]]), leaf([1, 2, 3])
    (a + b).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([[3], [3]], [2, 2, 2])


def test_a_repeated_index_passes_its_gradient_each_time():
    assert gradient(lambda x: x[[2, 0, 2, 2]], [1, 2, 3]) == [1, 0, 3]
    rows = t.tensor([2, 0, 2, 2])
    assert gradient(lambda x: F.embedding(rows, x[:, None]), [1, 2, 3]) == [1, 0, 3]


def test_ties_in_a_maximum():
    assert gradient(t.max, [4, 1, 4]) == gradient(t.amax, [4, 1, 4]) == [0.5, 0, 0.5]
    assert gradient(lambda x: x.max(0).values, [4, 1, 4]) == [1, 0, 0]
    assert gradient(lambda x: F.max_pool2d(x.view(1, 1, 3), (1, 3)), [4, 1, 4]) == [1, 0, 0]


def test_a_reused_intermediate_is_counted_once_for_each_use():
    assert gradient(lambda x: (h := 3 * x) * h + h, 2) == 39


def test_two_gradients_never_share_a_buffer():
    a, b = leaf(1), leaf(1)
    (a + b).backward()
    (5 * a).backward()
    assert (a.grad.item(), b.grad.item()) == (6, 1)


def test_a_write_through_a_view_does_not_escape_the_check():
    x = leaf([1, 2])
    h = x * 1
    y = h * h
    h[:1].mul_(3)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    h.sum().backward()
    assert x.grad.tolist() == [3, 1]


def test_a_shared_layer_is_updated_once():
    layer = nn.Linear(1, 1, bias=False)
    layer.weight.data.fill_(2)
    net = nn.Sequential(layer, layer)
    net(t.ones(1)).backward()
    t.optim.SGD(net.parameters(), lr=0.1).step()
    assert (layer.weight.grad.item(), layer.weight.item()) == (4, pytest.approx(1.6))


def test_mse_refuses_to_enlarge_the_prediction():
    with pytest.raises(RuntimeError, match=r"\(3, 1\) and targets of shape \(3,\)"):
        F.mse_loss(t.ones(3, 1), t.ones(3))
    assert F.mse_loss(t.zeros(1, 10), t.arange(10)).item() == 28.5


def test_cross_entropy_of_huge_logits():
    label = t.tensor([0])
    assert F.cross_entropy(t.full((1, 3), 3e8), label).item() == pytest.approx(np.log(3))
    assert F.cross_entropy(t.tensor([[-1000.0, 1000]]), label).item() == 2000


@pytest.mark.filterwarnings("error")
def test_sigmoids_gradient_far_out():
    assert gradient(t.sigmoid, [-200, 0, 200]) == [0, 0.25, 0]


def test_running_variance_is_unbiased():
    norm = nn.BatchNorm1d(1)
    norm(t.tensor([[0.0], [4.0]]))
    assert (norm.running_mean.item(), norm.running_var.item()) == pytest.approx((0.2, 1.7))


def test_float32_does_not_drift_to_float64():
    assert (t.ones(2) * np.sqrt(2)).dtype is (np.sqrt(2) * t.ones(2)).dtype is t.float32


def test_a_deep_graph_needs_no_recursion():
    y = x = leaf(0)
    for _ in range(20_000):
        y = y + 1
    y.backward()
    del y
    assert x.grad.item() == 1


def test_no_grad_does_not_leak_into_another_thread():
    x, results = leaf([1]), []
    with t.no_grad():
        thread = threading.Thread(target=lambda: results.append((x * 2).requires_grad))
        thread.start()
        thread.join()
    assert results == [True]


def test_max_pooling_does_not_pad_with_zero():
    assert F.max_pool2d(t.full((1, 2, 2), -7.0), 2, padding=1).tolist() == [[[-7, -7], [-7, -7]]]


def test_a_transposed_tensor_is_saved_in_order(tmp_path):
    t.save({"x": t.arange(6).view(2, 3).t()}, tmp_path / "x.pt")
    assert t.load(tmp_path / "x.pt")["x"].tolist() == [[0, 3], [1, 4], [2, 5]]
