"""A watcher reports a script's own numbers, and changes none of them."""

import gc
import random
import weakref

import numpy as np
import pytest
import torch

import engine
from playground.attach import scene
from playground.attach.ending import summarize
from playground.attach.watcher import Watcher
from playground.training.metrics import history as keys
from tests.playground.attach.scripts import GAN, on_both, run, watched


def norms_of(watcher):
    return {x.name: x.grad_norm for x in watcher.parameters}


def gradient_norms(model, prefix=""):
    return {
        prefix + name: pytest.approx(x.grad.norm().item(), 1e-5)
        for name, x in model.named_parameters()
    }


@on_both
@pytest.mark.parametrize(("set_to_none", "depth"), [(True, 1), (False, 1), (False, 9)])
def test_the_report_is_of_the_last_step_though_its_gradients_are_gone(lib, set_to_none, depth):
    watcher, script = watched(lib, f"""
        model = mlp(*(nn.Linear(8, 8) for _ in range({depth}))); optimizer = sgd(model)
        for _ in range(13):
            loss = F.cross_entropy(model(X), Y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            norms = {{name: x.grad.norm().item() for name, x in model.named_parameters()}}
            optimizer.step()
            optimizer.zero_grad({set_to_none})
        F.cross_entropy(model(X + 1), Y).backward()
    """)  # fmt: skip
    assert (watcher.step, watcher.loss) == (13, script["loss"].item())
    assert norms_of(watcher) == pytest.approx(script["norms"], 1e-5)
    assert [x.shape for x in watcher.parameters[:4]] == [(8, 4), (8,), (8, 8), (8,)]
    assert len(watcher.history[keys.TRAIN_LOSS].table) == 13


@on_both
@pytest.mark.parametrize("shown", [False, True])
def test_a_gans_optimizers_share_a_step_and_its_models_are_named_by_their_variables(lib, shown):
    watcher, script = watched(lib, GAN, shown=shown)
    assert watcher.step == 6
    assert watcher.loss == pytest.approx(
        sum(script[x].item() for x in ("on_real", "on_fake", "fooled"))
    )
    of_discriminator = {name: pytest.approx(x, 1e-5) for name, x in script["applied"].items()}
    assert norms_of(watcher) == gradient_norms(script["G"], "G.") | of_discriminator
    assert [x.node.name for x in watcher.plan.program.losses] == ["on_real", "on_fake", "fooled"]
    assert ("take turns" in watcher.refusal) == shown


@on_both
def test_a_backward_pass_after_the_last_step_does_not_add_to_its_norms(lib):
    source = "model = mlp(); train(model, sgd(model), 5)"
    watcher, _ = watched(lib, f"{source}; model(X).sum().backward()")
    assert norms_of(watcher) == gradient_norms(run(lib, source)["model"])


@on_both
def test_accumulated_passes_make_one_step_and_discarded_ones_are_left_out(lib):
    watcher, script = watched(lib, """
        model = mlp(); optimizer = sgd(model)
        for _ in range(3):
            model(X).sum().backward()
            optimizer.zero_grad()
            losses = [F.cross_entropy(model(X[i::2]), Y[i::2]) / 2 for i in range(2)]
            for loss in losses:
                loss.backward()
            optimizer.step()
    """)  # fmt: skip
    assert (watcher.step, watcher.loss) == (3, pytest.approx(sum(script["losses"]).item()))


@on_both
def test_a_loop_without_an_optimizer_or_a_module_is_watched(lib):
    watcher, script = watched(lib, """
        w, b = torch.zeros(4, 3, requires_grad=True), torch.zeros(3, requires_grad=True)
        for _ in range(7):
            loss = F.cross_entropy(X @ w + b, Y)
            loss.backward()
            norms = {"w": w.grad.norm().item(), "b": b.grad.norm().item()}
            with torch.no_grad():
                for x in (w, b):
                    x -= 0.1 * x.grad
                    x.grad.zero_()
    """, shown=True)  # fmt: skip
    assert (watcher.step, watcher.loss, watcher.findings) == (7, script["loss"].item(), ())
    assert norms_of(watcher) == pytest.approx(script["norms"], 1e-5)
    assert "No call of a module" in watcher.refusal


@on_both
def test_an_optimizer_that_calls_anothers_step_takes_one_step(lib):
    watcher, _ = watched(lib, """
        class Mine(torch.optim.SGD):
            def step(self):
                return super().step()
        model = mlp(); sgd(model); train(model, Mine(model.parameters(), 0.1), 3)
    """)  # fmt: skip
    assert watcher.step == 3


@pytest.mark.parametrize("fused", [False, True])
def test_a_grad_scaler_is_seen_through_and_its_skipped_steps_are_no_failure(fused):
    watcher, script = watched(torch, f"""
        model = mlp(); optimizer = torch.optim.Adam(model.parameters(), fused={fused})
        scaler = torch.amp.GradScaler("cpu", 2.0**127)
        for _ in range(9):
            optimizer.zero_grad()
            loss = 20 * F.cross_entropy(model(X), Y)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
    """)  # fmt: skip
    taken = script["optimizer"].state[script["model"][0].bias]["step"]
    assert 0 < watcher.step == taken < 9 and watcher.findings == ()
    assert watcher.loss == script["loss"].item()
    assert norms_of(watcher) == gradient_norms(script["model"])


@on_both
def test_a_model_that_the_script_has_dropped_is_let_go(lib):
    watcher, script = watched(lib, """
        import weakref
        def fold():
            model = mlp(); train(model, sgd(model))
            return weakref.ref(model)
        models = [fold() for _ in range(3)]
    """)  # fmt: skip
    gc.collect()
    assert [x() is None for x in script["models"]] == [True, True, False]
    assert watcher.step == 12 and len(watcher.parameters) == 4


@on_both
def test_a_forward_pass_without_a_backward_one_is_not_kept(lib, no_collector):
    watcher = Watcher("script.py")
    watcher.start()
    try:
        model, x = run(lib, "model = mlp()")["model"], lib.ones(2, 4, requires_grad=True)
        saved = weakref.ref(hidden := x * 2)
        model(hidden)
        del hidden
        assert saved() is None
    finally:
        watcher.finish()


UNSTEADY = """
import copy, io, pickle, random, numpy
random.seed(0); numpy.random.seed(0)
class Noisy(nn.Module):
    def forward(self, x):
        print("forward")
        return x
model = mlp(nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Dropout())
optimizer, files, noisy = torch.optim.Adam(model.parameters()), [], Noisy()
noisy.register_forward_hook(lambda *_: files.append("hook"))
for _ in range(4):
    train(nn.Sequential(model, noisy), optimizer, 1)
    files.append(pickle.dumps(sorted(vars(copy.deepcopy(model)))))
    torch.save(model.state_dict(), io.BytesIO()); pickle.dumps(model)
draws = torch.rand(1).item(), random.random(), numpy.random.rand()
"""


@on_both
def test_results_random_numbers_and_output_are_the_same_bit_for_bit(lib, capsys):
    state = random.getstate()
    plain, printed = run(lib, UNSTEADY), capsys.readouterr()
    watcher, script = watched(lib, UNSTEADY, shown=True)
    random.setstate(state)
    assert capsys.readouterr() == printed and watcher.step == 4
    assert (script["draws"], script["files"]) == (plain["draws"], plain["files"])
    ours, theirs = script["model"], plain["model"]
    for name, tensor in theirs.state_dict().items():
        assert lib.equal(ours.state_dict()[name], tensor), name
    assert all(map(lib.equal, *([x.grad for x in m.parameters()] for m in (ours, theirs))))


def test_reading_the_engines_values_does_not_reorder_them_and_so_change_their_rounding():
    source = """
        model = nn.Sequential(
            nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 3, 3), nn.Tanh(),
            nn.AdaptiveAvgPool2d(1), nn.Flatten(),
        )
        X = torch.randn(16, 1, 8, 8); train(model, sgd(model))
    """
    ours, theirs = watched(engine, source, shown=True)[1]["model"], run(engine, source)["model"]
    assert all(map(engine.equal, ours.state_dict().values(), theirs.state_dict().values()))


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_compiling_makes_the_same_graphs_and_results_and_prints_no_warning():
    source = """
        graphs = []
        def backend(graph, inputs):
            graphs.append([str(x.op) for x in graph.graph.nodes])
            return graph.forward
        torch.compiler.reset()
        whole, model = mlp(nn.Dropout()), mlp()
        loss = train(torch.compile(whole, backend=backend, fullgraph=True), sgd(whole)).item()
        model.compile(backend=backend); train(model, sgd(model))
    """
    plain, (watcher, script) = run(torch, source), watched(torch, source)
    assert (script["graphs"], script["loss"]) == (plain["graphs"], plain["loss"])
    assert watcher.step == 8 and norms_of(watcher) == gradient_norms(script["model"])


@on_both
def test_finishing_leaves_the_library_as_it_was(lib):
    def patched():
        owners = lib.nn.Module, lib.autograd, lib.amp.GradScaler, lib.nn.utils
        return [{k: v for k, v in vars(x).items() if callable(v)} for x in owners]

    run(lib, "model = mlp(); train(model, sgd(model))")
    before = patched()
    watcher, _ = watched(lib, "model = mlp(); train(model, sgd(model))")
    run(lib, "model = mlp(); train(model, sgd(model))")
    assert patched() == before and watcher.step == 4


def test_a_fault_of_the_watchers_own_reaches_neither_the_script_nor_the_report(monkeypatch):
    monkeypatch.setattr(scene, "draw_outline", lambda *_, **__: 1 / 0)
    source = "model = mlp(); loss = train(model, sgd(model)).item()"
    (watcher := Watcher("script.py")).start()
    try:
        loss = run(engine, source)["loss"]
    finally:
        watcher.finish()
    assert loss == run(engine, source)["loss"] and "ZeroDivisionError" in watcher.fault
    assert watcher.findings == () and len(watcher.parameters) == 4


RESIDUAL = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.fc2, self.out = nn.Linear(4, 8), nn.Linear(8, 8), nn.Linear(8, 3)
    def forward(self, x):
        hidden = F.relu(self.fc1(x))
        {branch}
        return self.out(hidden + self.fc2(hidden))
model = Net(); optimizer = sgd(model, momentum=0.5); train(model, optimizer, 3)
import copy; before = copy.deepcopy(model)
train(model, optimizer, 1)
"""


@on_both
@pytest.mark.parametrize(
    "branch", ["", "if x.sum() > 1e9: hidden = -hidden"], ids=["imported", "outline"]
)
def test_a_window_gets_the_graph_with_the_scripts_own_numbers(lib, branch):
    watcher, script = watched(lib, RESIDUAL.format(branch=branch), shown=True)
    plan, model, before = watcher.plan, script["model"], script["before"]
    assert ("script" in watcher.refusal and "line" in watcher.refusal) == bool(branch)
    nodes = {x.node.name: x for x in plan.nodes.values()}
    add = plan.nodes[nodes["out"].wired[0][:1]]
    assert sorted(plan.nodes[x[:1]].layer.kind for x in add.wired) == ["Linear", "ReLU"]
    assert [x.name for x in plan.parameters] == [name for name, _ in model.named_parameters()]
    for spec, new, old in zip(
        plan.parameters, model.parameters(), before.parameters(), strict=True
    ):
        tensors = watcher.slot(spec).tensors()
        state = script["optimizer"].state[new]["momentum_buffer"]
        for values, expected in zip(
            tensors.values(), (new, new.grad, new - old, state), strict=True
        ):
            np.testing.assert_array_equal(values.numpy(), expected.detach().numpy())
    port, hidden = (nodes["fc2"].path, 0), before.fc1(script["X"]).relu()
    output = before.fc2(hidden)
    loss = lib.nn.functional.cross_entropy(before.out(hidden + output), script["Y"])
    np.testing.assert_allclose(watcher.activations[port].numpy(), output.detach().numpy())
    np.testing.assert_allclose(
        watcher.activations[add.path, 0].numpy(), (hidden + output).detach().numpy()
    )
    gradient = lib.autograd.grad(loss, output)[0].numpy()
    np.testing.assert_allclose(watcher.activation_gradients[port].numpy(), gradient)
    norm = lib.cat([model.fc2.weight.grad.flatten(), model.fc2.bias.grad]).norm().item()
    assert watcher.history.latest(keys.layer_key(keys.GRADIENT, port[0]), 4) == pytest.approx(norm)


@on_both
@pytest.mark.parametrize(("call", "is_said"), [("step", True), ("step()", False)])
def test_the_summary_says_if_gradients_were_never_applied(lib, call, is_said):
    watcher, _ = watched(lib, f"""
        model = mlp(); optimizer = sgd(model)
        for _ in range(3):
            F.cross_entropy(model(X), Y).backward()
            optimizer.{call}
            optimizer.zero_grad()
    """)  # fmt: skip
    assert any("optimizer.step()" in line for line in summarize(watcher)) == is_said


@on_both
@pytest.mark.parametrize("stages", ["model[2], model", "model, model[2]"])
def test_no_step_is_lost_between_training_the_head_and_the_whole_model(lib, stages):
    watcher, script = watched(lib, f"""
        model = mlp()
        for part in {stages}:
            loss = train(model, sgd(part), 3)
    """)  # fmt: skip
    assert (watcher.step, watcher.loss) == (6, script["loss"].item())
