"""The normal distribution of vectors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import engine
from engine import shapes
from engine._tensor import Tensor
from engine.distributions import constraints
from engine.distributions.constraints import Constraint
from engine.distributions.distribution import Distribution
from engine.distributions.utils import (
    given_one,
    lazy_property,
)

__all__ = ["MultivariateNormal"]


class MultivariateNormal(Distribution):
    """The distribution of loc + L · z, where z is a vector of standard normal numbers.

    Its covariance is Σ = L · Lᵀ. Give exactly one of the three matrices.

    Args:
        loc: The mean, of shape (*, D).
        covariance_matrix: Σ, of shape (*, D, D), which is symmetric and positive definite.
        precision_matrix: The inverse of Σ.
        scale_tril: L, which is lower triangular, with a positive diagonal.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    arg_constraints: Mapping[str, Constraint] = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        matrices = {
            "covariance_matrix": covariance_matrix,
            "precision_matrix": precision_matrix,
            "scale_tril": scale_tril,
        }
        matrix = given_one(self, **matrices)
        if loc.ndim == 0 or matrix.shape[-2:] != (loc.shape[-1], loc.shape[-1]):
            raise ValueError(
                "MultivariateNormal needs a loc of (*, D) and a matrix of (*, D, D), but got "
                f"{tuple(loc.shape)} and {tuple(matrix.shape)}."
            )
        batch_shape = shapes.broadcast("MultivariateNormal", loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch_shape, -1)
        name = next(name for name in matrices if matrices[name] is not None)
        vars(self)[name] = matrix.expand(*batch_shape, -1, -1)
        super().__init__(batch_shape, loc.shape[-1:], validate_args)
        if covariance_matrix is not None:
            matrix = engine.linalg.cholesky(matrix)
        elif precision_matrix is not None:
            # Factoring with the order reversed gives Σ⁻¹ = U · Uᵀ with U upper, so L = (Uᵀ)⁻¹.
            matrix = _inverse(engine.linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT)
        self._lower: Tensor = matrix
        """L, before it is broadcast to the batch."""

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower triangular L for which L · Lᵀ is the covariance."""
        return self._lower.expand(*self.batch_shape, -1, -1)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance of each pair of elements."""
        return engine.matmul(self._lower, self._lower.mT).expand(*self.batch_shape, -1, -1)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance matrix."""
        inverse = _inverse(self._lower)
        return engine.matmul(inverse.mT, inverse).expand(*self.batch_shape, -1, -1)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._lower.square().sum(-1).expand(self.loc.shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + (self._lower @ noise.unsqueeze(-1)).squeeze(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -self._whitened_square((value - self.loc).unsqueeze(-1)) / 2 - self._log_normalizer()

    def entropy(self) -> Tensor:
        return (self._log_normalizer() + self.event_shape[0] / 2).expand(self.batch_shape)

    def _whitened_square(self, columns: Tensor) -> Tensor:
        """The sum of the squares of L⁻¹ · columns."""
        return (_inverse(self._lower) @ columns).square().sum((-2, -1))

    def _log_normalizer(self) -> Tensor:
        """log √det(2π · Σ)."""
        log_det = self._lower.diagonal(0, -2, -1).log().sum(-1)
        return log_det + self.event_shape[0] * math.log(2 * math.pi) / 2


def _inverse(lower: Tensor) -> Tensor:
    identity = engine.eye(lower.shape[-1], dtype=lower.dtype, device=lower.device)
    return engine.linalg.solve_triangular(lower, identity, upper=False)
