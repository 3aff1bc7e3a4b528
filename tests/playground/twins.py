"""A trainer's network in PyTorch, made from its exported script."""

import numpy as np
import torch

from playground.training.trainer import Trainer
from tests.playground.export.scripts import load_script


def trained(document, steps):
    trainer = Trainer(document)
    for _ in range(steps):
        trainer.step()
    return trainer


def twin(trainer):
    return load_script(trainer, torch)[1].eval()


def theirs(*tensors):
    return [torch.tensor(each.numpy()) for each in tensors]


def path_of(trainer, name):
    return next(path for path in trainer.plan.nodes if trainer.plan.qualified_name(path) == name)


def close(ours, expected, tolerance=1e-4):
    expected = expected.detach().numpy() if isinstance(expected, torch.Tensor) else expected
    scale = np.abs(expected).max()
    np.testing.assert_allclose(ours, expected, rtol=tolerance, atol=tolerance * scale / 10)


def unfolded(picture):
    """The whole tensor that a picture shows."""
    shown, values = picture.index >= 0, np.full(np.prod(picture.shape), np.nan)
    values[picture.index[shown]] = picture.values[shown]
    return values.reshape(picture.shape)
