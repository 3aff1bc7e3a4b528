"""A trainer's network in PyTorch, made from its exported script."""

import numpy as np
import torch

from playground.training.trainer import Trainer
from tests.playground.interop.scripts import load_script


def trained(document, steps):
    trainer = Trainer(document)
    for _ in range(steps):
        trainer.step()
    return trainer


def torch_net(trainer):
    """Build a trainer's network in PyTorch, with its weights, in evaluation mode."""
    return load_script(trainer, torch)[1].eval()


def to_torch(*tensors):
    """Copy the engine's tensors into PyTorch's."""
    return [torch.tensor(tensor.numpy()) for tensor in tensors]


def path_of(trainer, name):
    return next(path for path in trainer.plan.nodes if trainer.plan.qualified_name(path) == name)


def assert_close(ours, expected, tolerance=1e-4):
    """Assert that an array matches a PyTorch tensor or another array."""
    expected = expected.detach().numpy() if isinstance(expected, torch.Tensor) else expected
    scale = np.abs(expected).max()
    np.testing.assert_allclose(ours, expected, rtol=tolerance, atol=tolerance * scale / 10)


def image_values(image):
    """Rebuild the whole tensor that a `TensorImage` shows."""
    shown, values = image.index >= 0, np.full(np.prod(image.shape), np.nan)
    values[image.index[shown]] = image.values[shown]
    return values.reshape(image.shape)
