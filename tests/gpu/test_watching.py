"""A script that trains on a GPU is watched and captured like any other."""

import numpy as np
import pytest

import engine
from playground.api.project import Project
from tests.playground.attach.scripts import watched


def test_a_script_on_a_gpu_is_reported_shown_and_captured(gpu):
    source = "model, X, Y = mlp().cuda(), X.cuda(), Y.cuda(); optimizer = sgd(model, momentum=0.9)"
    watcher, script = watched(engine, f"{source}; train(model, optimizer)", shown=True)
    model = script["model"]
    norms = [x.grad.norm().item() for x in model.parameters()]
    assert [x.grad_norm for x in watcher.parameters] == pytest.approx(norms, 1e-5)
    gradient = watcher.slot(watcher.plan.parameters[0]).parameter.grad
    np.testing.assert_array_equal(gradient.numpy(), model[0].weight.grad.cpu().numpy())
    (project := Project(watcher.capture())).train(1)
    script["train"](model, script["optimizer"], 1)
    weights = project.session.trainer.runtime.weights()
    np.testing.assert_allclose(weights["0.weight"], model[0].weight.numpy(force=True), atol=1e-6)
