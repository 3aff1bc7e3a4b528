"""Modules that place tensors on a device by themselves."""

import engine
from engine import nn
from tests.engine.oracle import assert_same


def test_a_lazy_model_in_data_parallel_runs_where_it_was_moved(gpu):
    outputs = []
    for device in ("cpu", gpu):
        engine.manual_seed(0)
        net = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())
        outputs.append(nn.DataParallel(net).to(device)(engine.randn(4, 2)))
    assert all(tensor.is_cuda for tensor in (outputs[1], *net.state_dict().values()))
    assert_same(*outputs)
