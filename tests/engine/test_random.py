"""One seed gives the same numbers here as in PyTorch."""

import random
import warnings

import numpy as np
import pytest
import torch

import engine
from engine.random import fast_generator, fast_seed
from tests.engine.oracle import assert_same, evaluate, flattened
from tests.engine.table import MODULES
from tests.engine.table.notation import each, lines

EXACT = [
    *lines("""
    t.rand(3, 5); t.rand(()); t.rand(0, 2); t.rand(700, dtype=t.float64); t.rand_like(swapped)
    t.empty(999).uniform_(-0.37, 0.41); swapped.uniform_(2, 5); t.ones(4, 6)[:, ::2].uniform_()
    t.randint(10, (4, 5)); t.randint(-5, 5, (9,), dtype=t.float32); t.randint(2**28, (5,))
    t.randint(2**28 - 1, (5,)); t.randint(-2**62, 2**62, (5,)); t.randint_like(swapped, 3, 9)
    t.randperm(0); t.randperm(1); t.randperm(1000); t.empty(5).random_(7); t.empty(5).random_()
    t.empty(5, dtype=t.int64).random_(); t.empty(5, dtype=t.uint8).random_()
    t.empty(5, dtype=t.int32).random_(); t.empty(5).random_(3, None)
    t.empty(5, dtype=t.float64).random_(); t.empty(9, dtype=t.bool).random_()
    t.bernoulli(t.rand(30)); t.bernoulli(t.rand(30).double()); t.rand(6, 5).t().bernoulli()
    swapped.bernoulli_(0.3); swapped.bernoulli_(t.rand(5)); t.empty(40).geometric_(0.2)
    t.multinomial(t.rand(50), 1); t.multinomial(t.rand(7, 50), 1, True)
    t.rand(9, 6).t().multinomial(1)
    t.multinomial(t.rand(3, 50), 20); t.multinomial(t.rand(3, 9), 200, True)
    t.multinomial(t.tensor([0, 2, 0, 1.0]).double(), 99, True)
    t.rand(4, generator=t.Generator()); t.rand(4, generator=t.Generator().manual_seed(-3))
    t.rand(4, generator=t.Generator().manual_seed(2**40 + 1))
    t.rand(2, 2, out=t.ones(2, 2).double())
    """),
    *each("F.dropout(§) > 0", "t.ones(9, 7), 0.3", "swapped", "swapped, 1", "swapped, 0"),
    *each("F.dropout(§) > 0", "t.ones(5).expand(4, 5)", "swapped.double(), inplace=True"),
    *each("F.dropout2d(t.ones(§))", "4, 5, 2, 2", "4, 5, 2", "4, 5"),
]
CLOSE = [
    *(f"t.randn({count})" for count in (1, 2, 15, 16, 17, 32, 1001)),
    *lines("""
    t.randn(3), t.rand(2), t.randn(0), t.randn(20), t.randn(4); t.randn(37, dtype=t.float64)
    t.randn_like(swapped); swapped.normal_(3, 2); t.normal(1, 2, (5, 5)); t.randn(())
    t.normal(t.arange(20.0), t.rand(20)); t.normal(t.zeros(3, 1), 2); t.normal(1.0, t.rand(17))
    (lambda y: (t.normal(t.ones(5), 2, out=y), y))(t.zeros(5))
    swapped.exponential_(2); t.empty(30).cauchy_(1, 2); t.empty(30).log_normal_(0, 0.5)
    F.scaled_dot_product_attention(*t.rand(3, 2, 4, 5, 6), dropout_p=0.4, is_causal=True)
    """),
    *each(
        "nn.init.§",
        *lines("""
        uniform_(t.empty(6, 5), -1); normal_(t.empty(6, 5), 1, 2); xavier_uniform_(t.empty(6, 5))
        xavier_normal_(t.empty(6, 5, 2), 2); kaiming_uniform_(t.empty(6, 5))
        kaiming_normal_(t.empty(6, 5, 3), mode='fan_out'); orthogonal_(t.empty(6, 5), 2)
        orthogonal_(t.empty(3, 2, 4)); sparse_(t.empty(8, 5), 0.3); trunc_normal_(t.empty(60, 5))
        trunc_normal_(t.empty(60), std=0.02); trunc_normal_(t.empty(60), a=1, b=2.5)
        """),
    ),
]


def seeded(library, expression):
    """The results, and then a draw that shows whether both took as many numbers."""
    library.manual_seed(7)
    swapped = library.ones(5, 4, 3).permute(1, 2, 0)
    return [*evaluate(library, expression, {"swapped": swapped}), library.rand(3)]


@pytest.mark.parametrize("expression", EXACT)
def test_a_draw_is_pytorchs_to_the_last_bit(expression):
    for ours, theirs in zip(seeded(engine, expression), seeded(torch, expression), strict=True):
        assert_same(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("expression", CLOSE)
def test_a_draw_is_pytorchs_but_for_rounding(expression):
    for ours, theirs in zip(seeded(engine, expression), seeded(torch, expression), strict=True):
        assert_same(ours, theirs, rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize("constructor", sorted({case.split("<-")[0] for case in MODULES}))
def test_a_layer_starts_with_pytorchs_weights(constructor):
    expression = f"list(nn.{constructor}.state_dict().values())"
    for ours, theirs in zip(seeded(engine, expression), seeded(torch, expression), strict=True):
        assert_same(ours, theirs, rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize("first", ["batch_first=True", "batch_first=False"])
@pytest.mark.parametrize(
    "call",
    lines("""
    nn.LSTM(8, 4, 3, dropout=0.4, §)(x)[0]
    nn.GRU(8, 4, 2, dropout=0.4, bidirectional=True, §)(x)[0]
    nn.RNN(8, 4, §)(x)[0]; nn.MultiheadAttention(8, 2, 0.3, §)(x, x, x)[0]
    nn.MultiheadAttention(8, 2, §)(x, x, x, need_weights=False)[0]
    nn.TransformerEncoderLayer(8, 2, 16, 0.3, §)(x); nn.Transformer(8, 2, 2, 2, 16, §)(x, x + 1)
    nn.TransformerDecoderLayer(8, 2, 16, 0.3, norm_first=True, §)(x, x + 1)
    """),
)
def test_dropout_inside_and_after_a_layer_drops_the_same_elements(call, first):
    def run(t):
        t.manual_seed(1)
        (output,) = evaluate(t, call.replace("§", first), {"x": t.rand(3, 5, 8)})
        return t.nn.functional.dropout(output)

    assert_same(run(engine), run(torch))


@pytest.mark.parametrize("taken", [0, 1, 623, 624, 700])
def test_a_state_passes_between_the_two_libraries(taken):
    for source, target in (engine, torch), (torch, engine):
        source.manual_seed(5)
        source.rand(taken), source.randn(taken % 2)
        target.set_rng_state(target.tensor(source.get_rng_state().numpy()))
        assert target.initial_seed() == 5
        assert_same(target.randn(3), source.randn(3))
        assert_same(target.rand(700), source.rand(700), rtol=0, atol=0)


def test_a_state_that_is_not_one_is_refused():
    for size in (3, 5056):
        with pytest.raises(RuntimeError, match="needs a state that get_state returned"):
            engine.set_rng_state(engine.zeros(size, dtype=engine.uint8))


def test_fork_rng_puts_the_numbers_back():
    with engine.random.fork_rng():
        inside = engine.rand(3)
    assert engine.equal(engine.rand(3), inside)


@pytest.mark.skipif(engine.cuda.is_available(), reason="With a GPU it seeds the one generator.")
def test_seeding_a_gpu_that_is_not_there_changes_nothing():
    engine.manual_seed(1)
    engine.cuda.manual_seed_all(2)
    assert engine.initial_seed() == 1


def test_the_fast_stream_is_numpys_and_lasts_until_the_next_seed():
    expected = np.random.default_rng(3).random(6, "float32")
    assert engine.rand(6, generator=fast_generator(3)).tolist() == expected.tolist()
    fast_seed(3)
    state = engine.get_rng_state()
    dropped = engine.nn.functional.dropout(engine.ones(3, 2).t()) == 0
    assert dropped.flatten().tolist() == (expected < 0.5).tolist()
    assert_same(*(seeded(library, "t.rand(2)")[0] for library in (engine, torch)))
    engine.set_rng_state(state)
    assert engine.rand(6).tolist() == expected.tolist()


class Noisy:
    """Samples that draw from all three global generators."""

    def __init__(self, library):
        self.library = library.__name__

    def __len__(self):
        return 11

    def __getitem__(self, index):
        t = {"engine": engine, "torch": torch}[self.library]
        worker = t.utils.data.get_worker_info()
        numbers = t.rand(()).item(), random.random(), np.random.rand()
        return t.tensor([index, *numbers, worker.id if worker else -1])


class Eager:
    """A batch sampler that draws as soon as it is asked for an iterator."""

    def __init__(self, library):
        self.randperm = library.randperm

    def __iter__(self):
        return iter(self.randperm(6).view(3, 2).tolist())


def begun(loader):
    batches = iter(loader)
    next(batches)
    assert len(batches) == 11
    return loader


@pytest.mark.parametrize(
    "loader",
    lines("""
    DataLoader(data, 4); DataLoader(data, 4, True); DataLoader(data, 4, True, generator=g)
    DataLoader(data, 3, sampler=RandomSampler(data, True, 70)); RandomSampler(data, False, 25, g)
    DataLoader(data, 4, sampler=SubsetRandomSampler([1, 3, 5, 7, 9]))
    DataLoader(data, 4, sampler=WeightedRandomSampler(range(11), 9))
    DataLoader(random_split(data, [0.7, 0.3])[1], 2, True)
    WeightedRandomSampler([1, 2, 3], 3, False)
    DataLoader(data, 2, True, num_workers=2); DataLoader(data, 2, True, num_workers=1, generator=g)
    DataLoader(data, 2, True, num_workers=2, persistent_workers=True)
    DataLoader(data, 4, num_workers=2, worker_init_fn=np.random.seed)
    DataLoader(data, None, sampler=SubsetRandomSampler(range(6)))
    DataLoader(data, batch_sampler=Eager(t), num_workers=2)
    DataLoader(data, batch_sampler=Eager(t))
    begun(DataLoader(data, 1, True, num_workers=2, persistent_workers=True))
    DistributedSampler(data, 3, 2, seed=4); DistributedSampler(data, 3, 1, False, drop_last=True)
    """),
)
def test_two_epochs_give_pytorchs_batches(loader):
    def run(t):
        t.manual_seed(2), random.seed(2), np.random.seed(2)
        given = {"data": Noisy(t), "g": t.Generator().manual_seed(9), "np": np}
        given |= {"t": t, "Eager": Eager, "begun": begun}
        with warnings.catch_warnings(action="ignore"):
            made = eval(loader, vars(t.utils.data) | given)
            steps = [(t.as_tensor(x), t.rand(1)) for _ in range(2) for x in made]
        return [*flattened(steps), t.tensor([random.random(), np.random.rand()])]

    for ours, theirs in zip(run(engine), run(torch), strict=True):
        assert_same(ours, theirs, rtol=0, atol=0)


def test_an_endless_sampler_draws_as_it_goes():
    def first(t):
        t.manual_seed(0)
        data = t.utils.data
        sampler = data.RandomSampler(range(50), replacement=True, num_samples=10**10)
        return next(iter(data.DataLoader(range(50), 40, sampler=sampler)))

    assert_same(first(engine), first(torch))
