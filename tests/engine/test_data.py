import collections
import subprocess
import sys

import numpy as np
import pytest
import torch

import engine
from engine.utils import data
from tests.engine.oracle import assert_same
from tests.engine.table.notation import lines

Pair = collections.namedtuple("Pair", "left right")

LOADERS = lines("""
    DataLoader(rows); DataLoader(rows, 4); DataLoader(rows, 4, drop_last=True); DataLoader(rows, 5)
    DataLoader(rows, 11, drop_last=True); DataLoader(rows, None); DataLoader(Subset(rows, []), 2)
    DataLoader(rows, 2, sampler=[9, -1, 0]); DataLoader(rows, batch_sampler=[[3, 1], (2,), [0, 0]])
    DataLoader(rows, 2, sampler=t.tensor([4, 2, 1])); DataLoader(rows, 2, sampler=np.arange(3))
    DataLoader(rows, 2, sampler=[[0, 1], [2, 3]]); DataLoader(rows, 3, collate_fn=list)
    DataLoader(rows, None, sampler=BatchSampler(SequentialSampler(rows), 4, False))
    DataLoader(Subset(rows, range(2, 9)), 3); DataLoader(Subset(rows, np.array([5, 1, 7])), 2)
    DataLoader(Subset(Subset(rows, t.arange(3, 9)), [4, 0, 1]), 2); DataLoader(rows + rows, 7)
    DataLoader(ConcatDataset([Subset(rows, []), rows, Subset(rows, [3])]), 2, sampler=[-1, 0, 9])
    DataLoader(Doubled(x), 4); DataLoader(Subset(Doubled(x), [1, 2]), 2); DataLoader(Bulk(x), 4)
    DataLoader(Subset(Bulk(x), [1, 2]), 2); DataLoader(Wrapper(rows), 4); DataLoader(x, 4)
    DataLoader(Stream(), 2); DataLoader(Stream(), 2, drop_last=True); DataLoader(Stream(), None)
    DataLoader(Stream() + Stream(), 4); DataLoader(range(5), 2)
    DataLoader([(1, 0.5, True, "a", np.float32(2), np.ones(2, "int32"), np.array(1.0))] * 3, 2)
    DataLoader([{"a": [1, 2], "b": Pair(x[0], collections.OrderedDict(c=1.5))}] * 3, 2)
    DataLoader([{"a": np.ones(2), "b": (1, "c", np.int64(2), Pair(np.ones(1), 2))}], None)
    DataLoader([t.tensor(1), t.tensor(2.5)], 2); DataLoader([1, 2.5], 2)
""")


def build(t, text):
    module = t.utils.data

    class Doubled(module.TensorDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)[0] * 2

    class Bulk(module.TensorDataset):
        def __getitems__(self, keys):
            return [-key for key in keys]

    class Wrapper(module.Dataset):
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def __getitem__(self, index):
            return self.inner[index][::-1]

        def __len__(self):
            return len(self.inner)

    class Stream(module.IterableDataset):
        def __iter__(self):
            assert module.get_worker_info() is None
            return ((n, np.full(2, n)) for n in range(5))

        def __len__(self):
            return 5

    x = t.arange(30.0).view(3, 10).t()
    rows = module.TensorDataset(x, t.arange(10))
    return eval(text, globals() | vars(module) | locals())


def assert_alike(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        assert_same(ours, theirs)
        return
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert_alike(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    else:
        assert ours == theirs


@pytest.mark.parametrize("text", LOADERS)
def test_gives_pytorchs_batches(text):
    ours, theirs = build(engine, text), build(torch, text)
    assert (len(ours), ours.batch_size) == (len(theirs), theirs.batch_size)
    for _ in range(2):
        assert_alike(list(ours), list(theirs))


@pytest.mark.parametrize("wrap", [data.TensorDataset, lambda x: [(row,) for row in x]])
def test_batches_are_copies_that_pass_gradients(wrap):
    x = engine.zeros(3, 2, requires_grad=True)
    for source in (x.detach(), x):
        (batch,) = next(iter(data.DataLoader(wrap(source), 3, sampler=[2, 0, 2])))
        batch.add_(1).view(-1)
    batch.sum().backward()
    assert (x.sum().item(), x.grad[:, 0].tolist()) == (0, [1, 0, 2])


def test_tensor_datasets_are_indexed_once_a_batch(monkeypatch):
    monkeypatch.setattr(data.dataloader, "fetch_samples", None)
    assert len(list(build(engine, "DataLoader(random_split(rows, [7, 3])[0], 4, True)"))) == 2


def test_a_subset_that_fetches_in_its_own_way_is_honoured():
    class Shifted(data.Subset):
        def __getitem__(self, index):
            return super().__getitem__(index)[1] + 100

    (batch,) = data.DataLoader(Shifted(build(engine, "rows"), [3, 1]), 2)
    assert batch.tolist() == [103, 101]


@pytest.mark.parametrize("own_generator", [True, False])
def test_shuffling_is_seeded_and_differs_between_epochs(own_generator):
    def epochs(seed):
        generator = engine.Generator().manual_seed(seed) if own_generator else None
        engine.manual_seed(0 if own_generator else seed)
        hints = {"num_workers": 4, "pin_memory": True, "persistent_workers": True}
        loader = data.DataLoader(range(20), 6, True, generator=generator, **hints)
        return [engine.cat(list(loader)).tolist() for _ in range(2)]

    first, second = epochs(1)
    assert sorted(first) == sorted(second) == list(range(20))
    assert first != second
    assert epochs(1) == [first, second] != epochs(2)


def test_random_samplers_draw_what_they_promise():
    engine.manual_seed(0)
    assert sorted(np.bincount(list(data.RandomSampler(range(4), num_samples=9)))) == [2, 2, 2, 3]
    assert sorted(data.SubsetRandomSampler([7, 3, 5])) == [3, 5, 7]
    assert sorted(data.WeightedRandomSampler([1, 0, 9], 2, replacement=False)) == [0, 2]
    for sampler, fractions in [
        (data.RandomSampler(range(4), True, 4000), [0.25] * 4),
        (data.WeightedRandomSampler([1, 0, 3], 4000), [0.25, 0, 0.75]),
    ]:
        np.testing.assert_allclose(np.bincount(list(sampler)) / len(sampler), fractions, atol=0.03)


@pytest.mark.parametrize("lengths", [[8, 3], [11, 0], [0.8, 0.2], [0.3, 0.3, 0.4], [0.1] * 10, [1]])
def test_random_split_has_pytorchs_sizes_and_uses_each_sample_once(lengths):
    ours, again, theirs = (
        t.utils.data.random_split(range(11), lengths, t.Generator().manual_seed(3))
        for t in (engine, engine, torch)
    )
    assert [len(part) for part in ours] == [len(part) for part in theirs]
    samples = [sample for part in ours for sample in part]
    assert samples == [sample for part in again for sample in part] != sorted(samples)
    assert sorted(samples) == list(range(11))


def test_an_empty_part_of_a_split_warns():
    with pytest.warns(UserWarning, match="Part 1 of the split is empty"):
        data.random_split(range(3), [0.9, 0.1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TensorDataset(x, x[1:])", r"same number of rows .*\(10, 3\), \(9, 3\)"),
        ("TensorDataset(np.ones(3))", "needs tensors but got ndarray"),
        ("random_split(rows, [5, 4])", r"10 samples.* \[5, 4\]"),
        ("random_split(rows, [1.5, -0.5])", "fractions"),
        ("(rows + rows)[20]", "out of bounds for a dataset of 20"),
        ("rows + Stream()", "Use ChainDataset"),
        ("DataLoader(rows, 0)", "batch_size must be a positive whole number"),
        ("DataLoader(rows, 2.0)", "batch_size must be a positive whole number"),
        ("DataLoader([], shuffle=True)", "no samples"),
        ("DataLoader(rows, shuffle=True, sampler=[0])", "a sampler, .* shuffle"),
        ("DataLoader(rows, 2, batch_sampler=[[0]])", "a batch_sampler, .* batch_size"),
        ("DataLoader(rows, None, drop_last=True)", "drop_last"),
        ("DataLoader(Stream(), shuffle=True)", "IterableDataset, .* shuffle"),
        ("setattr(DataLoader(rows), 'batch_size', 2)", "Make a new DataLoader"),
        ("list(DataLoader(rows, sampler=[10]))", "out of bounds"),
        ("default_collate([x, x[1:]])", r"one shape but got \(9, 3\) and \(10, 3\)"),
        ("default_collate([[1], [1, 2]])", "one length but got 1 and 2"),
        ("default_collate([x, 1])", "one type but got Tensor, int"),
        ("default_collate([None])", "found NoneType"),
    ],
)
def test_bad_arguments_are_explained(text, message):
    with pytest.raises((TypeError, ValueError, RuntimeError, IndexError), match=message):
        build(engine, text)


def test_a_plain_import_reaches_everything_and_loads_nothing_slow():
    code = """if True:
        import sys, engine
        engine.utils.data.DataLoader, engine.vision.datasets.MNIST
        print(*{"urllib.request", "tqdm", "safetensors", "tarfile", "PIL"} & sys.modules.keys())
    """
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()
