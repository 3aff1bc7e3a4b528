"""Tensors, autograd, layers and optimizers with PyTorch's API, on NumPy and CuPy.

The public names are those in `__all__` here and in `autograd`, `cuda`, `nn`, `nn.functional` and
`optim`. Every other module is private.
"""

from engine import autograd, cuda, nn, optim
from engine._tensor import Tensor
from engine.autograd.mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from engine.backend import device
from engine.dtypes import (
    bool,
    dtype,
    float32,
    float64,
    get_default_dtype,
    int32,
    int64,
    set_default_dtype,
    uint8,
)
from engine.ops.activation import log_softmax, relu, sigmoid, softmax, tanh
from engine.ops.arithmetic import abs, add, div, mul, neg, pow, sign, sub
from engine.ops.comparison import eq, equal, ge, gt, isnan, le, logical_not, lt, ne
from engine.ops.conversion import clone, memory_format
from engine.ops.creation import (
    arange,
    as_tensor,
    empty,
    empty_like,
    from_numpy,
    full,
    full_like,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from engine.ops.extremes import amax, amin, argmax, argmin, max, min
from engine.ops.indexing import take
from engine.ops.products import matmul, mm
from engine.ops.random import Generator, manual_seed, rand, rand_like, randn, randn_like, randperm
from engine.ops.reduction import mean, sum
from engine.ops.selection import masked_fill, where
from engine.ops.transcendental import exp, log, sqrt
from engine.ops.views import (
    flatten,
    narrow,
    permute,
    reshape,
    split,
    squeeze,
    t,
    transpose,
    unsqueeze,
)
from engine.printing import set_printoptions
from engine.shapes import Size

float, double, int, long = float32, float64, int32, int64
contiguous_format, preserve_format = memory_format.contiguous_format, memory_format.preserve_format

__all__ = [
    "Generator", "Size", "Tensor", "abs", "add", "amax", "amin", "arange", "argmax", "argmin",
    "as_tensor", "autograd", "bool", "clone", "contiguous_format", "cuda", "device", "div",
    "double", "dtype", "empty", "empty_like", "enable_grad", "eq", "equal", "exp", "flatten",
    "float", "float32", "float64", "from_numpy", "full", "full_like", "ge", "get_default_dtype",
    "gt", "int", "int32", "int64", "is_grad_enabled", "isnan", "le", "log", "log_softmax",
    "logical_not", "long", "lt", "manual_seed", "masked_fill", "matmul", "max", "mean",
    "memory_format", "min", "mm", "mul", "narrow", "ne", "neg", "nn", "no_grad", "ones",
    "ones_like", "optim", "permute", "pow", "preserve_format", "rand", "rand_like", "randn",
    "randn_like", "randperm", "relu", "reshape", "set_default_dtype", "set_grad_enabled",
    "set_printoptions", "sigmoid", "sign", "softmax", "split", "sqrt", "squeeze", "sub", "sum", "t",
    "take", "tanh", "tensor", "transpose", "uint8", "unsqueeze", "where", "zeros", "zeros_like",
]  # fmt: skip
