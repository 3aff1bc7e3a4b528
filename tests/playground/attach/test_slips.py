"""The slips of a hand-written loop are found in a few steps, and correct loops raise no alarm."""

import pytest
import torch

from playground.training.diagnostics.health import Diagnosis
from tests.playground.attach.scripts import GAN, on_both, watched

NET = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(4, 8)
        self.fc2 = nn.Linear(8, 3)
        {init}
    def forward(self, x):
        return {forward}
model = Net()
train(model, sgd(model))
"""

SLIPS = {
    "no zero_grad": (
        """
        model = mlp(); optimizer = sgd(model)
        for _ in range(2):
            F.cross_entropy(model(X), Y).backward()
            optimizer.step()
        """,
        (Diagnosis.NO_ZERO_GRAD, "0", "backward()"),
    ),
    "zero_grad once an epoch": (
        """
        model = mlp(); optimizer = sgd(model)
        for step in range(9):
            if step < 7: optimizer.zero_grad()
            F.cross_entropy(model(X), Y).backward()
            optimizer.step()
        """,
        (Diagnosis.NO_ZERO_GRAD, "0", "backward()"),
    ),
    "no zeroing by hand": (
        """
        w = torch.zeros(4, 3, requires_grad=True)
        for _ in range(3):
            F.cross_entropy(X @ w, Y).backward()
            w.data -= 0.1 * w.grad
        """,
        (Diagnosis.NO_ZERO_GRAD, "w", "backward()"),
    ),
    "a head replaced too late": (
        "model = mlp(); optimizer = sgd(model)\n"
        "model[2] = nn.Linear(8, 3); train(model, optimizer, 1)",
        (Diagnosis.NOT_IN_OPTIMIZER, "2", "SGD("),
    ),
    "layers in a plain list": (
        NET.format(
            init="self.more = [nn.Linear(8, 8)]", forward="self.fc2(self.more[0](self.fc1(x)))"
        ),
        (Diagnosis.NOT_IN_OPTIMIZER, "more.0", "SGD("),
    ),
    "a layer made in forward": (
        NET.format(init="", forward="self.fc2(nn.Linear(8, 8)(self.fc1(x)))"),
        (Diagnosis.NOT_IN_OPTIMIZER, "Linear", "nn.Linear(8, 8)("),
    ),
    "a parameter beside the model": (
        "model, scale = mlp(), nn.Parameter(torch.ones(1))\n"
        "train(model, sgd(model), loss_of=lambda _: F.cross_entropy(model(X) * scale, Y))",
        (Diagnosis.NOT_IN_OPTIMIZER, "scale", "SGD("),
    ),
    "a model left out": (
        "body, head = nn.Linear(4, 8), nn.Linear(8, 3)\n"
        "train(body, sgd(head), loss_of=lambda _: F.cross_entropy(head(body(X)), Y))",
        (Diagnosis.NOT_IN_OPTIMIZER, "body", "SGD("),
    ),
    "a detach": (
        NET.format(init="", forward="self.fc2(self.fc1(x).detach())"),
        (Diagnosis.NO_GRADIENT, "fc1", "detach()"),
    ),
    "an unused layer": (
        NET.format(init="self.spare = nn.Linear(2, 2)", forward="self.fc2(self.fc1(x))"),
        (Diagnosis.NO_GRADIENT, "spare", "self.spare ="),
    ),
    "zero_grad after backward": (
        """
        model = nn.Sequential(nn.Linear(4, 3)); optimizer = sgd(model)
        for _ in range(3):
            F.cross_entropy(model(X), Y).backward()
            optimizer.zero_grad(set_to_none=False)
            optimizer.step()
        """,
        (Diagnosis.NO_GRADIENT, "0", "zero_grad"),
    ),
    "eval after the first epoch": (
        "model = mlp(nn.Dropout()); optimizer = sgd(model); train(model, optimizer, 9)\n"
        "model.eval()\ntrain(model, optimizer, 1)",
        (Diagnosis.EVAL_MODE, "1", "model.eval()"),
    ),
    "a Softmax module": (
        NET.format(init="self.out = nn.Softmax(1)", forward="self.out(self.fc2(self.fc1(x)))"),
        (Diagnosis.SOFTMAX_BEFORE_LOSS, "out", "Softmax(1)"),
    ),
    "a softmax function, with label smoothing": (
        "model = mlp(); criterion = nn.CrossEntropyLoss(label_smoothing=0.1)\n"
        "train(model, sgd(model), 1, lambda _: criterion(model(X).softmax(1).view(-1, 3), Y))",
        (Diagnosis.SOFTMAX_BEFORE_LOSS, "softmax1", "softmax(1)"),
    ),
}  # fmt: skip


@on_both
@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_found_with_its_layer_and_its_line(lib, name):
    source, (diagnosis, layer, text) = SLIPS[name]
    watcher, _ = watched(lib, source)
    assert [(x.diagnosis, x.layer) for x in watcher.findings] == [(diagnosis, layer)]
    assert text in watcher.findings[0].line.text
    assert watcher.findings[0].path in watcher.plan.nodes


CORRECT = {
    "accumulation": """
        model = mlp(); optimizer = sgd(model)
        for step in range(9):
            (F.cross_entropy(model(X), Y) / 3).backward()
            if step % 3 == 2:
                optimizer.step()
                optimizer.zero_grad(set_to_none=False)
        """,
    "zero_grad through the model, between forward and backward": """
        model = mlp(); optimizer = sgd(model)
        for _ in range(4):
            loss = F.cross_entropy(model(X), Y)
            model.zero_grad()
            loss.backward()
            optimizer.step()
        """,
    "zeroing through data": """
        model = mlp(); optimizer = sgd(model)
        for _ in range(4):
            F.cross_entropy(model(X), Y).backward()
            optimizer.step()
            for parameter in model.parameters():
                parameter.grad.data.zero_()
        """,
    "frozen layers": "model = mlp(); model[0].requires_grad_(False); train(model, sgd(model))",
    "frozen BatchNorm": "model = mlp(nn.BatchNorm1d(8)); model[1].eval(); train(model, sgd(model))",
    "only the head in training": """
        model = mlp(nn.Dropout()).eval(); model[0].requires_grad_(False); model[2].train()
        train(model, sgd(model))
        """,
    "evaluation between steps, with gradients on": """
        model = mlp(nn.Dropout()); optimizer = sgd(model)
        for _ in range(4):
            train(model.train(), optimizer, 1)
            F.cross_entropy(model.eval()(X), Y).item()
        """,
    "evaluation between backward and step": """
        model = mlp(nn.Dropout()); optimizer = sgd(model)
        for _ in range(4):
            optimizer.zero_grad()
            F.cross_entropy(model.train()(X), Y).backward()
            with torch.no_grad():
                model.eval()(X)
            optimizer.step()
        """,
    "evaluation after an update by hand": """
        model = mlp(nn.Dropout())
        for _ in range(3):
            model.train().zero_grad()
            F.cross_entropy(model(X), Y).backward()
            for parameter in model.parameters():
                parameter.data -= 0.1 * parameter.grad
            model.eval()(X)
        """,
    "a parameter beside the model, updated by hand": """
        model, scale = mlp(), nn.Parameter(torch.ones(1)); optimizer = sgd(model)
        for _ in range(4):
            train(model, optimizer, 1, lambda _: F.cross_entropy(model(X) * scale, Y))
            scale.data -= 0.1 * scale.grad
            scale.grad = None
        """,
    "layers in nested lists, given to the optimizer": """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.first, self.rows = nn.Linear(4, 8), [[nn.Linear(8, 3)]]
            def forward(self, x):
                return self.rows[0][0](self.first(x))
        model = Net()
        train(model, torch.optim.SGD([*model.parameters(), *model.rows[0][0].parameters()], 0.1))
        """,
    "a GAN": GAN,
    "a generator that waits for five steps": """
        G, D = mlp(outputs=4), mlp(outputs=1); for_g = sgd(G)
        train(D, sgd(D), 4, lambda _: D(G(X)).mean() - D(X).mean())
        """,
    "a target network": """
        model, target = mlp(), mlp().eval()
        train(model, sgd(model), loss_of=lambda _: F.mse_loss(model(X), target(X).detach()))
        train(model, sgd(model), loss_of=lambda _: F.mse_loss(model(X), target(X)))
        """,
    "LogSoftmax": "model = nn.Sequential(mlp(), nn.LogSoftmax(1)); train(model, sgd(model))",
    "softmax in attention": NET.format(
        init="", forward="self.fc2((x @ x.T).softmax(1) @ self.fc1(x))"
    ),
    "a teacher's softmax": """
        model = mlp()
        train(model, sgd(model), 4, lambda _: F.cross_entropy(model(X), model(-X).softmax(1)))
        """,
    "heads that take turns": """
        model = nn.ModuleList([mlp(), mlp()]); optimizer = sgd(model)
        for step in range(9):
            train(model[step == 8], optimizer, 1)
        """,
    "a closure": """
        model = mlp(); optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)
        def closure():
            optimizer.zero_grad()
            loss = F.cross_entropy(model(X), Y)
            loss.backward()
            return loss
        for _ in range(3):
            optimizer.step(closure)
        """,
    "a gradient of the input": """
        model = mlp(); x = X.clone().requires_grad_()
        train(model, sgd(model), loss_of=lambda _: F.cross_entropy(model(x), Y))
        """,
}


@on_both
@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_loop_has_no_findings(lib, name):
    watcher, _ = watched(lib, CORRECT[name])
    assert watcher.step >= 3 and watcher.findings == ()


@on_both
@pytest.mark.parametrize(("relu", "layer"), [("self.relu", "relu"), ("F.relu", "relu1")])
def test_dead_relus_are_found_whether_a_module_or_a_function(lib, relu, layer):
    source = NET.format(
        init="self.relu = nn.ReLU(); nn.init.constant_(self.fc1.bias, -99)",
        forward=f"self.fc2({relu}(self.fc1(x)))",
    )
    watcher, _ = watched(lib, f"X, Y = X.repeat(2, 1), Y.repeat(2){source}")
    assert [(x.diagnosis, x.layer) for x in watcher.findings] == [(Diagnosis.DEAD, layer)]


@pytest.mark.parametrize(("shown", "layer"), [(False, "relu2"), (True, "1.relu1")])
def test_a_finding_calls_a_function_what_its_card_is_called(shown, layer):
    watcher, _ = watched(torch, """
        X, Y = X.repeat(2, 1), Y.repeat(2)
        class Block(nn.Module):
            def __init__(self, width, bias):
                super().__init__()
                self.fc = nn.Linear(4, width)
                nn.init.constant_(self.fc.bias, bias)
            def forward(self, x):
                return F.relu(self.fc(x))
        model = nn.Sequential(Block(4, 1), Block(8, -99), nn.Linear(8, 3))
        train(model, sgd(model))
    """, shown=shown)  # fmt: skip
    (finding,) = watcher.findings
    assert finding.layer == watcher.plan.qualified_name(finding.path) == layer
    assert f"units of {layer} gave 0" in finding.evidence


def test_a_learning_rate_that_is_too_low_is_found_from_the_training_loss_alone():
    source = "model = mlp(); train(model, torch.optim.SGD(model.parameters(), 1e-6), 100)"
    watcher, _ = watched(torch, source)
    assert [x.diagnosis for x in watcher.findings] == [Diagnosis.RATE_TOO_LOW]
