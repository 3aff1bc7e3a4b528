"""Special functions, under SciPy's names."""

import math

from engine import (
    Tensor,
    digamma,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    lgamma,
    log1p,
    log_softmax,
    logit,
    logsumexp,
    mvlgamma,
    polygamma,
    sigmoid,
    sinc,
    softmax,
    xlogy,
)

__all__ = [
    "digamma", "entr", "erf", "erfc", "erfinv", "exp2", "expit", "expm1", "gammaln", "log1p",
    "log_softmax", "logit", "logsumexp", "multigammaln", "ndtr", "polygamma", "psi", "sinc",
    "softmax", "xlogy",
]  # fmt: skip

expit, gammaln, multigammaln, psi = sigmoid, lgamma, mvlgamma, digamma


def entr(input: Tensor) -> Tensor:
    """Each element's term of an entropy: −x log x, with 0 at 0 and −inf below."""
    return (-xlogy(input, input)).masked_fill(input < 0, -math.inf)


def ndtr(input: Tensor) -> Tensor:
    """The probability that a standard normal number is below each element."""
    return erfc(input * -math.sqrt(0.5)) / 2
