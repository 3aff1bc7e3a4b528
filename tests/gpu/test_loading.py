"""PyTorch's files, loaded onto the GPU."""

import pytest
import torch

from tests.engine.torch_files import load, written


@pytest.mark.parametrize(
    ("location", "where"),
    [("cuda:0", None), ("cpu", "cuda"), ("cpu", lambda storage, _: storage.cuda())],
)
def test_views_share_memory_on_the_gpu(gpu, monkeypatch, location, where):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: location)
    x = torch.arange(6.0).view(2, 3).half()
    whole, column, empty = load(written([x, x[:, 1], x[:0]]), map_location=where)
    column.fill_(9)
    assert whole.is_cuda and empty.is_cuda
    assert (whole.tolist(), empty.shape) == ([[0, 9, 2], [3, 9, 5]], (0, 3))


def test_tensors_of_a_second_gpu_need_map_location(gpu, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:1")
    with pytest.raises(RuntimeError, match=r"for cuda:1\. Load it with map_location"):
        load(written(torch.ones(1)))
