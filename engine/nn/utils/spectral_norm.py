"""Spectral normalization, which limits how far a layer can stretch its input."""

from typing import TypeVar

from engine._tensor import Tensor
from engine.autograd import no_grad
from engine.nn.module import Module
from engine.nn.parameter import Buffer
from engine.nn.utils.computed_weight import ComputedWeight
from engine.ops.layers.normalization import normalize

M = TypeVar("M", bound=Module)


class SpectralNorm(ComputedWeight):
    """weight = W / σ, where σ = uᵀ W v estimates the largest singular value of W."""

    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__(name)
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps

    def as_matrix(self, weight: Tensor) -> Tensor:
        return weight.movedim(self.dim, 0).reshape(weight.shape[self.dim], -1)

    def unit(self, vector: Tensor) -> Tensor:
        return normalize(vector, dim=0, eps=self.eps)

    def compute(self, *parts: Tensor, training: bool) -> Tensor:
        weight, u, v = parts
        matrix = self.as_matrix(weight)
        with no_grad():
            for _ in range(self.n_power_iterations if training else 0):
                v.copy_(self.unit(matrix.T @ u))
                u.copy_(self.unit(matrix @ v))
        # Copies, because a GAN calls its discriminator again before the backward pass.
        return weight / (u.clone() @ (matrix @ v.clone()))


def spectral_norm(
    module: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Make a layer divide its weight by the weight's largest singular value, and return the layer.

    The parameter becomes `weight_orig`. The buffers `weight_u` and `weight_v` estimate its singular
    vectors, and power iteration improves them at each call in training.

    Args:
        name: The parameter to normalize.
        n_power_iterations: The number of iterations at each call.
        eps: The smallest length that a vector is divided by.
        dim: The dimension of the outputs. By default, 0; or 1 for a transposed convolution.
    """
    if n_power_iterations < 1:
        raise ValueError(f"spectral_norm needs at least 1 iteration but got {n_power_iterations}.")
    if dim is None:
        dim = 1 if getattr(module, "transposed", False) else 0
    hook, weight = SpectralNorm(name, n_power_iterations, dim, eps), module.get_parameter(name)
    u, v = (hook.unit(weight.new_empty(size).normal_()) for size in hook.as_matrix(weight).shape)
    hook.install(module, weight, Buffer(u), Buffer(v))
    return module


def remove_spectral_norm(module: M, name: str = "weight") -> M:
    """Undo `spectral_norm`, keeping the weight's normalized value, and return the layer."""
    SpectralNorm.remove(module, name)
    return module
