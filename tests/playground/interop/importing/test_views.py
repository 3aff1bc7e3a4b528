"""Any run of reshapes, transposes and slices comes out as cards that move the same values."""

import random
from math import prod

import pytest
import torch

from tests.playground.interop.importing import models
from tests.playground.interop.importing.test_importing import assert_export_equals, imported


def random_shape(rng, count):
    sizes = []
    while count > 1 and len(sizes) < 3:
        sizes.append(rng.choice([n for n in range(1, count + 1) if count % n == 0]))
        count //= sizes[-1]
    return [*sizes, count]


def random_moves(seed):
    """A function that makes the same moves whatever the batch size, and ends batch first."""

    def moves(x):
        rng = random.Random(seed)
        for _ in range(5):
            order = rng.sample(range(x.ndim), x.ndim)
            batch, moved = order.index(0), x.permute(order)
            axis = rng.choice([axis for axis in range(x.ndim) if axis != batch])
            size = moved.size(axis)
            moved = rng.choice([
                lambda x, axis, size: x.tanh(),
                lambda x, axis, size: x.narrow(axis, size // 3, size - size // 3),
                lambda x, axis, size: x - x.mean(axis, keepdim=True) / 2,
                lambda x, axis, size: torch.cat([x, x.sin()], axis),
                lambda x, axis, size: x.softmax(axis) + x,
                lambda x, axis, size: x.select(axis, -1).unsqueeze(axis).expand_as(x) * x,
                lambda x, axis, size: x.repeat_interleave(2, axis),
            ])(moved, axis, size)  # fmt: skip
            x = moved.movedim(batch, 0)
            x = x.reshape(len(x), *random_shape(rng, prod(x.shape[1:])))
        return x

    return moves


@pytest.mark.parametrize("seed", range(40))
def test_random_moves(seed):
    torch.manual_seed(seed)
    module = models.after(torch, models.SEQUENCE, random_moves(seed))
    assert_export_equals(module, imported(module, models.SEQUENCE), models.SEQUENCE)
