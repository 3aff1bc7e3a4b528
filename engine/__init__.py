"""Tensors, autograd, layers and optimizers with PyTorch's API, on NumPy and CuPy.

The public names are those in `__all__`, here and in the subpackages that PyTorch also has. Every
other module is private.
"""

# The imports are packed into full lines, where the import sorter would give each name its own.
# ruff: noqa: I001

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from engine import accelerator, amp, autograd, backends, cuda, distributed, lazy, nn, optim, random
from engine import serialization, utils, version
from engine._tensor import Tensor
from engine.amp import GradScaler, autocast
from engine.autograd.anomaly import is_anomaly_enabled
from engine.autograd.mode import (
    enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled,
)  # fmt: skip
from engine.backend import device, get_default_device, set_default_device
from engine.dtypes import (
    bfloat16, bool, can_cast, dtype, finfo, float16, float32, float64, get_default_dtype, iinfo,
    int8, int16, int32, int64, promote_types, set_default_dtype, uint8,
)  # fmt: skip
from engine.nn.functional import (
    conv1d, conv2d, conv3d, cosine_similarity, pairwise_distance, pdist, pixel_shuffle, selu,
)  # fmt: skip
from engine.ops.activation import relu, sigmoid, tanh
from engine.ops.arithmetic import (
    abs, add, addcdiv, addcmul, div, float_power, lerp, mul, neg, pow, reciprocal, rsub, sign,
    square, sub,
)  # fmt: skip
from engine.ops.arrangement import (
    atleast_1d, atleast_2d, atleast_3d, block_diag, broadcast_shapes, broadcast_tensors,
    cartesian_prod, column_stack, combinations, dsplit, dstack, fliplr, flipud, hsplit, hstack,
    meshgrid, ravel, rot90, tensor_split, tile, vsplit, vstack,
)  # fmt: skip
from engine.ops.assembly import cat, flip, repeat_interleave, roll, stack, tril, triu
from engine.ops.comparison import (
    allclose, bitwise_and, bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift,
    bitwise_xor, eq, equal, ge, gt, isclose, isfinite, isinf, isnan, isneginf, isposinf, le,
    logical_and, logical_not, logical_or, logical_xor, lt, ne, signbit,
)  # fmt: skip
from engine.ops.contractions import (
    addbmm, addmm, addmv, addr, baddbmm, cross, inner, kron, tensordot,
)  # fmt: skip
from engine.ops.conversion import clone, memory_format
from engine.ops.counting import bincount, histc, histogram, isin, unique, unique_consecutive
from engine.ops.creation import (
    BoolTensor, ByteTensor, CharTensor, DoubleTensor, FloatTensor, IntTensor, LongTensor,
    ShortTensor, arange, as_tensor, empty, empty_like, eye, from_numpy, full, full_like, is_tensor,
    linspace, logspace, ones, ones_like, tensor, zeros, zeros_like,
)  # fmt: skip
from engine.ops.diagonals import (
    diag, diag_embed, diagflat, diagonal, trace, tril_indices, triu_indices,
)  # fmt: skip
from engine.ops.einsum import einsum
from engine.ops.elementwise import result_type
from engine.ops.exponential import (
    exp, exp2, expm1, ldexp, log, log1p, log2, log10, logaddexp, logaddexp2, logit, rsqrt, sqrt,
    xlogy,
)  # fmt: skip
from engine.ops.extremes import amax, amin, aminmax, argmax, argmin, argsort, max, min, sort, topk
from engine.ops.gather import (
    argwhere, gather, index_select, masked_select, nonzero, take, take_along_dim,
)  # fmt: skip
from engine.ops.matrices import (
    cholesky, cholesky_inverse, cholesky_solve, det, inverse, logdet, matrix_exp, matrix_power,
    pinverse, qr, slogdet, svd,
)  # fmt: skip
from engine.ops.norms import cdist, dist, norm, renorm
from engine.ops.products import bmm, dot, matmul, mm, mv, outer
from engine.ops.random import (
    bernoulli, multinomial, normal, rand, rand_like, randint, randint_like, randn, randn_like,
    randperm,
)  # fmt: skip
from engine.ops.ranks import (
    bucketize, kthvalue, median, mode, msort, nanmedian, nanquantile, quantile, searchsorted,
)  # fmt: skip
from engine.ops.reduction import all, any, count_nonzero, cumsum, logsumexp, mean, prod, sum
from engine.ops.rounding import ceil, floor, floor_divide, fmod, frac, remainder, round, trunc
from engine.ops.scans import (
    cummax, cummin, cumprod, cumulative_trapezoid, diff, logcumsumexp, trapezoid,
)  # fmt: skip
from engine.ops.scatter import (
    index_add, index_copy, index_fill, index_put, index_reduce, masked_scatter, put, scatter,
    scatter_add, scatter_reduce,
)  # fmt: skip
from engine.ops.selection import (
    clamp, clamp_max, clamp_min, copysign, fmax, fmin, heaviside, masked_fill, maximum, minimum,
    nan_to_num, where,
)  # fmt: skip
from engine.ops.softmax import log_softmax, softmax
from engine.ops.special import digamma, erf, erfc, erfinv, lgamma, mvlgamma, polygamma
from engine.ops.statistics import corrcoef, cov, nanmean, nansum, std, std_mean, var, var_mean
from engine.ops.trigonometry import (
    acos, acosh, asin, asinh, atan, atan2, atanh, cos, cosh, deg2rad, hypot, rad2deg, sin, sinc,
    sinh, tan,
)  # fmt: skip
from engine.ops.views import (
    chunk, flatten, movedim, narrow, permute, reshape, select, split, squeeze, t, transpose, unbind,
    unflatten, unsqueeze,
)  # fmt: skip
from engine.printing import set_printoptions
from engine.random import (
    Generator, default_generator, get_rng_state, initial_seed, manual_seed, seed, set_rng_state,
)  # fmt: skip
from engine.serialization import load, save
from engine.shapes import Size
from engine.switches import (
    are_deterministic_algorithms_enabled, compile, get_float32_matmul_precision,
    set_float32_matmul_precision, set_num_interop_threads, use_deterministic_algorithms,
)  # fmt: skip
from engine.kernels.sets import get_kernel_set, set_kernel_set
from engine.threads import get_num_threads, set_num_threads
from engine.utils.dlpack import from_dlpack
from engine.version import __version__

if TYPE_CHECKING:
    from engine import distributions, functional, jit, linalg, multiprocessing, onnx, special
    from engine import testing, vision
else:
    __getattr__ = lazy.submodules(
        __name__, "distributions", "functional", "jit", "linalg", "multiprocessing", "onnx",
        "special", "testing", "vision",
    )  # fmt: skip

float, double, half, short, int, long = float32, float64, float16, int16, int32, int64
contiguous_format, preserve_format, channels_last = memory_format
xpu = mps = backends.mps

# Second names, most of them NumPy's.
multiply, subtract, negative, absolute, sgn, fix = mul, sub, neg, abs, sign, trunc
divide = true_divide = div
arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
arcsinh, arccosh, arctanh = asinh, acosh, atanh
not_equal, less, less_equal, greater, greater_equal = ne, lt, le, gt, ge
concat = concatenate = cat
swapaxes = swapdims = transpose
clip, moveaxis, row_stack, trapz, vdot, ger = clamp, movedim, vstack, trapezoid, dot, outer
numel, is_floating_point, detach = Tensor.numel, Tensor.is_floating_point, Tensor.detach
sin_, cos_, exp_, relu_ = Tensor.sin_, Tensor.cos_, Tensor.exp_, Tensor.relu_
broadcast_to, split_with_sizes = Tensor.expand, Tensor.split

__all__ = [
    "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor", "Generator",
    "GradScaler", "IntTensor", "LongTensor", "ShortTensor", "Size", "Tensor", "__version__", "abs",
    "absolute", "accelerator", "acos", "acosh", "add", "addbmm", "addcdiv", "addcmul", "addmm",
    "addmv", "addr", "all", "allclose", "amax", "amin", "aminmax", "amp", "any", "arange", "arccos",
    "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "are_deterministic_algorithms_enabled", "argmax", "argmin", "argsort", "argwhere", "as_tensor",
    "asin", "asinh", "atan", "atan2", "atanh", "atleast_1d", "atleast_2d", "atleast_3d", "autocast",
    "autograd", "backends", "baddbmm", "bernoulli", "bfloat16", "bincount", "bitwise_and",
    "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "block_diag", "bmm", "bool", "broadcast_shapes", "broadcast_tensors", "broadcast_to",
    "bucketize", "can_cast", "cartesian_prod", "cat", "cdist", "ceil", "channels_last", "cholesky",
    "cholesky_inverse", "cholesky_solve", "chunk", "clamp", "clamp_max", "clamp_min", "clip",
    "clone", "column_stack", "combinations", "compile", "concat", "concatenate",
    "contiguous_format", "conv1d", "conv2d", "conv3d", "copysign", "corrcoef", "cos", "cos_",
    "cosh", "cosine_similarity", "count_nonzero", "cov", "cross", "cuda", "cummax", "cummin",
    "cumprod", "cumsum", "cumulative_trapezoid", "default_generator", "deg2rad", "det", "detach",
    "device", "diag", "diag_embed", "diagflat", "diagonal", "diff", "digamma", "dist",
    "distributed", "distributions", "div", "divide", "dot", "double", "dsplit", "dstack", "dtype",
    "e", "einsum", "empty", "empty_like", "enable_grad", "eq", "equal", "erf", "erfc", "erfinv",
    "exp", "exp2", "exp_", "expm1", "eye", "finfo", "fix", "flatten", "flip", "fliplr", "flipud",
    "float", "float16", "float32", "float64", "float_power", "floor", "floor_divide", "fmax",
    "fmin", "fmod", "frac", "from_dlpack", "from_numpy", "full", "full_like", "functional",
    "gather", "ge", "ger", "get_default_device", "get_default_dtype",
    "get_float32_matmul_precision", "get_kernel_set", "get_num_threads",
    "get_rng_state", "greater", "greater_equal",
    "gt", "half", "heaviside", "histc", "histogram", "hsplit", "hstack", "hypot", "iinfo",
    "index_add", "index_copy", "index_fill", "index_put", "index_reduce", "index_select", "inf",
    "inference_mode", "initial_seed", "inner", "int", "int8", "int16", "int32", "int64", "inverse",
    "is_anomaly_enabled", "is_floating_point", "is_grad_enabled", "is_tensor", "isclose",
    "isfinite", "isin", "isinf", "isnan", "isneginf", "isposinf", "jit", "kron", "kthvalue",
    "ldexp", "le", "lerp", "less", "less_equal", "lgamma", "linalg", "linspace", "load", "log",
    "log1p", "log2", "log10", "log_softmax", "logaddexp", "logaddexp2", "logcumsumexp", "logdet",
    "logical_and", "logical_not", "logical_or", "logical_xor", "logit", "logspace", "logsumexp",
    "long", "lt", "manual_seed", "masked_fill", "masked_scatter", "masked_select", "matmul",
    "matrix_exp", "matrix_power", "max", "maximum", "mean", "median", "memory_format", "meshgrid",
    "min", "minimum", "mm", "mode", "moveaxis", "movedim", "mps", "msort", "mul", "multinomial",
    "multiply", "multiprocessing", "mv", "mvlgamma", "nan", "nan_to_num", "nanmean", "nanmedian",
    "nanquantile", "nansum", "narrow", "ne", "neg", "negative", "nn", "no_grad", "nonzero", "norm",
    "normal", "not_equal", "numel", "ones", "ones_like", "onnx", "optim", "outer",
    "pairwise_distance", "pdist", "permute", "pi", "pinverse", "pixel_shuffle", "polygamma", "pow",
    "preserve_format", "prod", "promote_types", "put", "qr", "quantile", "rad2deg", "rand",
    "rand_like", "randint", "randint_like", "randn", "randn_like", "random", "randperm", "ravel",
    "reciprocal", "relu", "relu_", "remainder", "renorm", "repeat_interleave", "reshape",
    "result_type", "roll", "rot90", "round", "row_stack", "rsqrt", "rsub", "save", "scatter",
    "scatter_add", "scatter_reduce", "searchsorted", "seed", "select", "selu", "serialization",
    "set_default_device", "set_default_dtype", "set_float32_matmul_precision", "set_grad_enabled",
    "set_kernel_set", "set_num_interop_threads",
    "set_num_threads", "set_printoptions", "set_rng_state", "sgn",
    "short", "sigmoid", "sign", "signbit", "sin", "sin_", "sinc", "sinh", "slogdet", "softmax",
    "sort", "special", "split", "split_with_sizes", "sqrt", "square", "squeeze", "stack", "std",
    "std_mean", "sub", "subtract", "sum", "svd", "swapaxes", "swapdims", "t", "take",
    "take_along_dim", "tan", "tanh", "tensor", "tensor_split", "tensordot", "testing", "tile",
    "topk", "trace", "transpose", "trapezoid", "trapz", "tril", "tril_indices", "triu",
    "triu_indices", "true_divide", "trunc", "uint8", "unbind", "unflatten", "unique",
    "unique_consecutive", "unsqueeze", "use_deterministic_algorithms", "utils", "var", "var_mean",
    "vdot", "version", "vision", "vsplit", "vstack", "where", "xlogy", "xpu", "zeros", "zeros_like",
]  # fmt: skip
