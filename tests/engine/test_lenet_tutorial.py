"""The classic LeNet tutorial, step by step, with the library as a parameter."""

import numpy as np
import pytest
import torch

import engine
from tests.engine.oracle import assert_same


def lenet(t):
    nn, F = t.nn, t.nn.functional

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1 = nn.Conv2d(1, 6, 5)
            self.conv2 = nn.Conv2d(6, 16, 5)
            self.fc1 = nn.Linear(16 * 5 * 5, 120)
            self.fc2 = nn.Linear(120, 84)
            self.fc3 = nn.Linear(84, 10)

        def forward(self, x):
            x = F.max_pool2d(F.relu(self.conv1(x)), (2, 2))
            x = F.max_pool2d(F.relu(self.conv2(x)), 2)
            x = x.view(x.size()[0], -1)
            return self.fc3(F.relu(self.fc2(F.relu(self.fc1(x)))))

    return Net()


def lenet_pair(dtype="float32"):
    torch.manual_seed(0)
    theirs, ours = lenet(torch).to(getattr(torch, dtype)), lenet(engine).to(getattr(engine, dtype))
    ours.load_state_dict({k: engine.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    return ours, theirs


def test_prints_and_names_its_parameters_as_pytorch_does():
    ours, theirs = lenet_pair()
    assert str(ours) == str(theirs)
    assert [(name, p.size()) for name, p in ours.named_parameters()] == [
        (name, p.size()) for name, p in theirs.named_parameters()
    ]
    assert next(ours.parameters()) is ours.conv1.weight
    assert next(ours.named_parameters())[0] == "conv1.weight"


def test_walkthrough_with_an_integer_target():
    image = np.random.default_rng(0).standard_normal((1, 32, 32), dtype="float32")
    nets = lenet_pair()
    for t, net in zip((engine, torch), nets, strict=True):
        input = t.autograd.Variable(t.from_numpy(image).unsqueeze(0))
        assert net.conv1.bias.grad is None
        net(input).backward(t.ones(1, 10))
        net.zero_grad()
        assert net.conv1.bias.grad is None
        with pytest.warns(UserWarning) if t is torch else t.enable_grad():
            loss = t.nn.MSELoss()(net(input), t.arange(0, 10))
        assert loss.grad_fn.next_functions[0][0] is not None
        loss.backward()
        for f in net.parameters():
            f.data.sub_(f.grad.data * 0.01)
    for ours, theirs in zip(nets[0].parameters(), nets[1].parameters(), strict=True):
        assert_same(ours.grad, theirs.grad)
        assert_same(ours, theirs)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-10)])
def test_loss_follows_pytorch_for_fifty_steps(dtype, tolerance):
    random = np.random.default_rng(0)
    labels = random.integers(0, 10, (50, 16))
    prototypes = random.standard_normal((10, 1, 32, 32))
    images = (prototypes[labels] + random.standard_normal((50, 16, 1, 32, 32))).astype(dtype)
    curves = []
    for t, net in zip((engine, torch), lenet_pair(dtype), strict=True):
        optimizer = t.optim.SGD(net.parameters(), lr=0.02, momentum=0.9)
        curves.append([])
        for x, y in zip(images, labels, strict=True):
            optimizer.zero_grad()
            loss = t.nn.CrossEntropyLoss()(net(t.from_numpy(x)), t.from_numpy(y))
            loss.backward()
            optimizer.step()
            curves[-1].append(loss.item())
    np.testing.assert_allclose(*curves, rtol=tolerance)
    assert curves[0][-1] < 0.95 * curves[0][0]
