import engine
from engine import nn
from engine.autograd import profiler
from engine.utils.tensorboard import SummaryWriter
from tests.engine.event_files import read_events


def test_values_and_models_on_the_gpu_are_logged(gpu, tmp_path):
    x = engine.full((1, 2), 1.5, device=gpu)
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("sum", x.sum())
        writer.add_graph(nn.Linear(2, 1).to(gpu), x)
    scalar, graph = read_events(tmp_path)
    assert scalar.summary.value[0].simple_value == 3
    assert "linear" in [node.op for node in graph.graph_def.node]


def test_the_profiler_waits_for_the_gpu_before_and_after_an_op(gpu, monkeypatch):
    x, waits, synchronize = engine.ones(2, device=gpu), [], engine.cuda.synchronize
    monkeypatch.setattr(engine.cuda, "synchronize", lambda: waits.append(synchronize()))
    with profiler.profile(use_cuda=True) as profile:
        x.exp()
    assert ([row.key for row in profile.key_averages()], len(waits)) == (["exp"], 2)
