import gc
import weakref

import pytest

import engine
from engine import nn
from engine.autograd import profiler, tracing
from engine.autograd.op import Op


@pytest.fixture
def wait(monkeypatch):
    """Stop the profiler's clock, and return a function that moves it on by some seconds."""
    waits = []
    monkeypatch.setattr(profiler, "perf_counter", lambda: sum(waits))
    return waits.append


def counts(profile):
    return {row.key: row.count for row in profile.key_averages()}


def test_ops_are_counted_only_inside_the_block_and_give_their_usual_results():
    x = engine.tensor([1.0, 2.0])
    with engine.autograd.profiler.profile(use_cuda=False, record_shapes=True) as profile:
        y = (x * x * x).view(2, 1)
    y.exp()
    assert counts(profile) == {"mul": 2, "view": 1}
    assert y.tolist() == [[1], [8]]
    assert profile.key_averages()[0].cpu_time_total > 0


def test_the_backward_pass_of_a_fused_op_is_timed_and_its_graph_still_frees_itself():
    layer = nn.Linear(2, 1)
    gc.disable()
    try:
        with profiler.profile() as profile:
            y = layer(engine.tensor([[3.0, 4.0]]))
            y.backward()
        node = weakref.ref(y.grad_fn)
        del y
        assert node() is None
    finally:
        gc.enable()
    assert counts(profile) == {"linear": 1, "LinearBackward0": 1}
    assert layer.weight.grad.tolist() == [[3, 4]]


def test_self_time_leaves_out_nested_rows(wait):
    class Slow(Op):
        def forward(self, xp, x):
            wait(2)
            return x + 1

    @profiler.record_function("step")
    def step():
        wait(1)
        Slow()(Slow()(engine.ones(1)))

    step()
    with profiler.profile() as profile:
        step()
        wait(100)
        step()
    rows = profile.key_averages()
    times = {x.key: (x.count, x.cpu_time_total, x.self_cpu_time_total, x.cpu_time) for x in rows}
    assert times == {"slow": (4, 8e6, 8e6, 2e6), "step": (2, 10e6, 2e6, 5e6)}
    assert rows.table(sort_by="cpu_time_total", row_limit=1).splitlines()[1:] == [
        "Name  Self CPU %    Self CPU    CPU total  CPU time avg  # of Calls",
        "----  ----------  ----------  -----------  ------------  ----------",
        "step      20.00%  2000.000ms  10000.000ms    5000.000ms           2",
        "----  ----------  ----------  -----------  ------------  ----------",
        "Self CPU time total: 10000.000ms",
    ]
    lines = rows.table(sort_by="self_cpu_time_total", row_limit=-1).splitlines()
    assert [line.split()[0] for line in lines[3:5]] == ["slow", "step"]


def test_an_error_ends_the_profile_and_a_disabled_one_measures_nothing():
    with pytest.raises(RuntimeError, match="broadcast"), profiler.profile():
        engine.ones(2) + engine.ones(3)
    assert tracing.tracers == {}
    with profiler.profile(enabled=False) as profile, profiler.record_function("block"):
        engine.ones(2).exp()
    assert counts(profile) == {}


def test_what_is_not_measured_is_refused():
    with pytest.raises(NotImplementedError, match="profile_memory"):
        profiler.profile(profile_memory=True)
    with pytest.raises(NotImplementedError, match="only by name"):
        profiler.profile().key_averages(group_by_input_shape=True)
    with pytest.raises(ValueError, match="not 'cpu_memory_usage'"):
        profiler.profile().key_averages().table(sort_by="cpu_memory_usage")
