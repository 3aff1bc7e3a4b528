"""Whether copies of tensors that share memory share it too, compared with PyTorch."""

import copy
import io
import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
import torch

import engine


def saved_and_loaded(t, value):
    t.save(value, file := io.BytesIO())
    return t.load(io.BytesIO(file.getvalue()))


def tied(t):
    net = t.nn.Sequential(t.nn.Linear(2, 2, bias=False), t.nn.Linear(2, 2, bias=False))
    net[1].weight = net[0].weight
    t.nn.init.ones_(net[0].weight)
    return net


DUPLICATES = {
    "deepcopy": lambda t, value: copy.deepcopy(value),
    "copy": lambda t, value: [copy.copy(item) for item in value],
    "pickle": lambda t, value: pickle.loads(pickle.dumps(value)),
    "save": saved_and_loaded,
    "deepcopy twice": lambda t, value: copy.deepcopy(copy.deepcopy(value)),
    "save, then deepcopy": lambda t, value: copy.deepcopy(saved_and_loaded(t, value)),
}
FAMILIES = [
    "x, x", "x, x[1]", "x[1], x", "x.t(), x.view(-1)", "x[:2], x[1:]", "x[:, ::2], x[1, 2], x",
    "x, x.detach(), x.data", "x, x[0].expand(2, 4)", "x, x.clone()", "x[:0], x",
    "(y := x.long()), y[1:]", "(y := x.t() * 2), y[1]", "(y := t.from_numpy(a[1:])), y[1]",
    "(p := t.nn.Parameter(x)), p", "(p := t.nn.Parameter(x)), p.detach()[0]",
    "t.nn.Parameter(x), t.nn.Parameter(x[1])", "x, x[1].detach().requires_grad_()",
    "tied(t).state_dict().values()", "tied(t).state_dict(keep_vars=True).values()",
]  # fmt: skip


def effects(t, family, duplicate):
    """The values of the originals and the copies after a write to each copy in turn."""
    scope = {"t": t, "tied": tied, "x": t.arange(12.0).reshape(3, 4), "a": np.ones((3, 4))}
    originals = list(eval(family, scope))
    copies = DUPLICATES[duplicate](t, originals)
    observed = [[(type(x).__name__, x.requires_grad, x is copies[0]) for x in copies]]
    for number, item in enumerate(copies):
        item.data.fill_(-1 - number)
        observed.append([x.tolist() for x in (*originals, *copies)])
    return observed


@pytest.mark.parametrize("duplicate", DUPLICATES)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_write_to_a_copy_reaches_what_it_reaches_in_pytorch(family, duplicate):
    assert effects(engine, family, duplicate) == effects(torch, family, duplicate)


@pytest.mark.parametrize("duplicate", ["deepcopy", "save"])
def test_copies_that_share_keep_their_strides(duplicate):
    def strides(t):
        x = t.ones(3, 4)
        copies = DUPLICATES[duplicate](t, [x, x.t(), x[:, ::2], x[0].expand(2, 4)])
        return [(item.stride(), item.is_contiguous()) for item in copies]

    assert strides(engine) == strides(torch)


def test_a_copied_model_keeps_its_views_its_ties_and_its_optimizer():
    def trained(t):
        net = tied(t)
        net.register_buffer("table", t.zeros(2, 2))
        net.register_buffer("row", net.table[0])
        clone, optimizer = copy.deepcopy((net, t.optim.SGD(net.parameters(), 0.5, momentum=0.5)))
        clone.table += 1
        clone(clone.row).sum().backward()
        optimizer.step()
        return [
            {name: x.tolist() for name, x in item.state_dict().items()} for item in (net, clone)
        ]

    assert trained(engine) == trained(torch)


def test_a_write_through_one_copy_cannot_silently_spoil_the_gradient_of_another():
    x = engine.ones(2)
    whole, part = copy.deepcopy([x, x[:1]])
    loss = (part * engine.ones(1, requires_grad=True)).sum()
    whole += 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_copying_a_tensor_made_from_part_of_an_array_leaves_the_rest_alone():
    clone = copy.deepcopy(engine.from_numpy(np.ones((1000, 4))[:2]))
    assert clone.numpy().base.nbytes == 2 * 4 * 8


def test_a_file_with_shared_memory_is_still_whole_for_any_safetensors_reader():
    x = engine.arange(6.0).reshape(2, 3)
    engine.save({"x": x, "again": x, "column": x[:, 1]}, file := io.BytesIO())
    read = {name: item.tolist() for name, item in safetensors.numpy.load(file.getvalue()).items()}
    assert read == {"x": x.tolist(), "again": x.tolist(), "column": [1, 4]}


@pytest.mark.parametrize(
    "block",
    [
        [20, {"x": [4, [4]]}], [20, {"x": [0, [2**62]]}], [20, {"x": [0, [-4]]}],
        [0, {"x": [0, [4]]}], [10**12, {"x": [0, [4]]}], [20, {"y": [0, [4]]}], [20, ["x"]],
    ],
)  # fmt: skip
def test_a_file_whose_shared_memory_does_not_fit_is_refused(block):
    structure = {"version": 1, "value": {"tensor": ["x", "cpu", False]}, "shared": [block]}
    content = safetensors.numpy.save({"x": np.ones(5, "f4")}, {"engine": json.dumps(structure)})
    with pytest.raises(RuntimeError, match="damaged"):
        engine.load(io.BytesIO(content))
