"""A captured project takes the step that its script would have taken next."""

from textwrap import dedent

import numpy as np
import pytest
import torch

import playground
from playground.api.project import Project
from playground.errors import DivergenceError, UserError
from playground.model.planning.planner import make_plan
from playground.project import read_project, save_project
from playground.training.diagnostics.health import Diagnosis
from tests.playground.attach.scripts import GAN, on_both, watched

LANGUAGE_MODEL = """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(7, 4), nn.Linear(4, 7, bias=False)
        self.embed.weight = self.head.weight
        self.decode = lambda x: self.head(x)
    def forward(self, ids, targets=None, scale=1.0):
        logits = self.decode(self.embed(ids) * scale)
        return logits, F.cross_entropy(logits.view(-1, 7), targets.view(-1))
model, ids = Model(), torch.randint(7, (6, 6))
optimizer = torch.optim.AdamW(model.parameters(), 0.01, betas=(0.8, 0.9))
def step():
    inputs, targets = ids[:, :-1], ids[:, 1:].contiguous()
    train(model, optimizer, 1, lambda _: model(inputs, targets, scale=2.0)[1] / 2)
"""

SCRIPTS = {
    "momentum, BatchNorm and a target with no name": """
        model = mlp(nn.BatchNorm1d(8), nn.ReLU())
        optimizer = sgd(model, momentum=0.9, weight_decay=0.1)
        criterion = nn.CrossEntropyLoss(label_smoothing=0.2)
        def step():
            train(model, optimizer, 1, lambda _: criterion(model(X[:10]), Y[:10]))
        """,
    "Adam, clipping and accumulation": """
        model = mlp(); optimizer = torch.optim.Adam(model.parameters(), 0.01)
        def step():
            for i in range(2):
                (F.cross_entropy(model(X[i::2]), Y[i::2]) / 2).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.05)
            optimizer.step()
            optimizer.zero_grad()
        """,
    "a loss and an update written by hand": """
        model, target = mlp(outputs=1), X.sum(1)
        def step():
            wanted = target
            model.zero_grad()
            (model(X).squeeze() - wanted).pow(2).sum().backward()
            with torch.no_grad():
                for x in model.parameters():
                    x -= 0.003 * x.grad
        """,
    "a sigmoid outside the model, and frozen parts": """
        model = mlp(nn.BatchNorm1d(8), nn.Linear(8, 8))
        model[1].eval(); model[0].requires_grad_(False)
        optimizer, labels = torch.optim.RMSprop(model[3].parameters()), (X[:, :3] > 0).float()
        def step():
            train(model, optimizer, 1, lambda _: F.binary_cross_entropy(model(X).sigmoid(), labels))
        """,
    "a forward method that is called by name": """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.fc1, self.fc2 = nn.Linear(4, 8), nn.Linear(8, 3)
            def forward(self, x):
                x = x / 2
                return F.log_softmax(self.fc2(self.fc1(x).tanh()), 1)
        model = Net(); optimizer = torch.optim.Adagrad(model.parameters())
        def step():
            train(model, optimizer, 1, lambda _: F.nll_loss(model.forward(X), Y, reduction="sum"))
        """,
    "class weights": """
        model = mlp(); optimizer = sgd(model)
        criterion = nn.CrossEntropyLoss(torch.tensor([0.3, 1.0, 7.0]), label_smoothing=0.1)
        def step():
            train(model, optimizer, 1, lambda _: criterion(model(X), Y))
        """,
    "a weight for positives": """
        model = mlp(); optimizer, labels = sgd(model), (X[:, :3] > 0).float()
        criterion = nn.BCEWithLogitsLoss(pos_weight=torch.tensor([2.0, 0.5, 9.0]))
        def step():
            train(model, optimizer, 1, lambda _: criterion(model(X), labels))
        """,
    "a loss inside forward, and tied weights": LANGUAGE_MODEL,
}  # fmt: skip


def reopened(file, folder):
    save_project(path := folder / "capture.playground", *file.runs)
    return Project(read_project(path))


@on_both
@pytest.mark.parametrize("name", SCRIPTS)
def test_one_step_of_a_capture_equals_the_scripts_next(lib, name, tmp_path):
    watcher, script = watched(lib, dedent(SCRIPTS[name]) + "for _ in range(5): step()")
    project = reopened(file := watcher.capture(), tmp_path)
    assert file.state.position.step == 5 and "differ" not in file.document.description
    before = {key: x.numpy().copy() for key, x in script["model"].state_dict().items()}
    project.train(1)
    script["step"]()
    weights = project.session.trainer.runtime.weights()
    assert weights.keys() == before.keys()
    for key, tensor in script["model"].state_dict().items():
        np.testing.assert_allclose(
            weights[key] - before[key], tensor.numpy() - before[key], 2e-3, 2e-7, err_msg=key
        )


def test_a_gan_is_captured_as_its_generators_turn():
    watcher, _ = watched(torch, GAN)
    plan = Project(watcher.capture()).plan
    frozen = {spec.name.partition(".")[0]: spec.frozen for spec in plan.parameters}
    assert frozen == {"G": False, "D": True} and plan.document.optimizer.kind == "SGD"
    assert plan.program.losses[0].layer.kind == "BCEWithLogitsLoss"


@pytest.mark.parametrize(
    ("optimizer", "loss", "said"),
    [
        ("torch.optim.Adadelta(model.parameters())", "F.cross_entropy(model(X), Y)", "Adadelta"),
        ("sgd(model, momentum=0.5, dampening=0.5)", "F.cross_entropy(model(X), Y)", "dampening"),
        ("torch.optim.SGD([{'params': [x], 'lr': x.ndim / 10} for x in model.parameters()])",
         "F.cross_entropy(model(X), Y)", "0.bias with lr=0.1"),
        ("sgd(model)", "F.cross_entropy(model(X), Y, torch.arange(3.0))", "class weights"),
        ("sgd(model)", "F.cross_entropy(model(X), Y) + model[0].weight.norm()", "further terms"),
        ("sgd(model)", "model(X).sin().mean()", "made-up targets"),
    ],
)  # fmt: skip
def test_whatever_cannot_carry_over_is_said(optimizer, loss, said):
    watcher, _ = watched(torch, f"model = mlp(); train(model, {optimizer}, 2, lambda _: {loss})")
    assert said in watcher.capture().document.description


BAD_BATCH = """
model = mlp(nn.BatchNorm1d(8)); optimizer = sgd(model); train(model, optimizer, 6)
good = {{key: x.detach().clone() for key, x in model.named_parameters()}}
X[3, 1] = float("nan")
{then}
X.zero_()
"""


@on_both
@pytest.mark.parametrize("then", ["train(model, optimizer)", "F.cross_entropy(model(X), Y)"])
def test_the_first_nan_is_captured_with_the_weights_and_the_batch_that_gave_it(lib, then, tmp_path):
    watcher, script = watched(lib, BAD_BATCH.format(then=then))
    assert (watcher.findings[0].diagnosis, watcher.findings[0].step) == (Diagnosis.NOT_FINITE, 7)
    project = reopened(watcher.captured, tmp_path)
    weights = project.session.trainer.runtime.weights()
    for key, tensor in script["good"].items():
        np.testing.assert_array_equal(weights[key], tensor.numpy())
    assert np.argwhere(np.isnan(project.plan.document.data.load().x_train)).tolist() == [[3, 1]]
    with pytest.raises(DivergenceError):
        project.train(1)


@on_both
def test_a_run_that_blows_up_is_captured_while_its_weights_are_finite(lib):
    watcher, _ = watched(lib, """
        model = mlp(outputs=4)
        optimizer = torch.optim.SGD(model.parameters(), 9)
        train(model, optimizer, 30, lambda _: F.mse_loss(model(X), 2 * X))
    """)  # fmt: skip
    file = watcher.captured
    assert 2 < file.state.position.step < 30 and file.document.optimizer.lr == 9
    assert all(np.isfinite(x).all() for x in file.state.weights.values())
    assert Project(file).plan.program.losses[0].layer.caption() == "MSELoss"


@on_both
def test_a_nan_in_the_backward_pass_is_captured_before_it_is_applied(lib):
    watcher, script = watched(lib, """
        class Root(nn.Module):
            def forward(self, x):
                return (x * x).sqrt()
        model = nn.Sequential(nn.Linear(4, 8, bias=False), Root(), nn.Linear(8, 3))
        optimizer = sgd(model); train(model, optimizer, 5)
        good = model[0].weight.detach().clone(); X[0] = 0
        train(model, optimizer)
    """)  # fmt: skip
    assert [(x.layer, x.step) for x in watcher.findings] == [("0", 6)]
    weights = Project(watcher.captured).session.trainer.runtime.weights()
    np.testing.assert_array_equal(weights["0.weight"], script["good"].numpy())


def test_a_model_that_cannot_be_imported_is_refused_with_its_line():
    watcher, _ = watched(torch, """
        class Odd(nn.Module):
            def forward(self, x):
                return x if x.sum() > 0 else -x
        model = mlp(Odd()); train(model, sgd(model))
    """)  # fmt: skip
    with pytest.raises(UserError, match=r"cannot be captured.*script\d+\.py, line 17"):
        watcher.capture()


@on_both
def test_a_with_block_watches_and_captures_from_python(lib, capsys):
    model = lib.nn.Linear(2, 1)
    optimizer = lib.optim.SGD(model.parameters(), 0.1)
    with playground.watch(window=False) as watching:
        for _ in range(3):
            lib.nn.functional.mse_loss(model(lib.ones(4, 2)), lib.zeros(4, 1)).backward()
            optimizer.step()
        project = watching.capture()
    optimizer.step()
    assert (watching.steps, project.step) == (3, 3)
    assert [x.name for x in watching.parameters] == ["weight", "bias"]
    assert [x.title for x in watching.findings] == ["No zero_grad"]
    assert "No zero_grad" in capsys.readouterr().err


@on_both
def test_a_parameter_that_the_optimizer_lacks_is_frozen_in_a_capture_but_not_in_the_window(lib):
    source = "model = mlp(nn.Linear(8, 8)); model[0].requires_grad_(False)\n"
    watcher, script = watched(lib, f"{source}train(model, sgd(model[2]))", shown=True)
    assert not watcher.refusal
    assert [x.name for x in watcher.plan.parameters if x.frozen] == ["0.weight", "0.bias"]
    gradient = watcher.slot(watcher.plan.parameters[2]).parameter.grad
    np.testing.assert_array_equal(gradient.numpy(), script["model"][1].weight.grad.numpy())
    captured = make_plan(watcher.capture().document)
    assert [x.name for x in captured.parameters if not x.frozen] == ["2.weight", "2.bias"]
