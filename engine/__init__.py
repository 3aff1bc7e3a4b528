"""Tensors, autograd, layers and optimizers with PyTorch's API, on NumPy and CuPy.

The public names are those in `__all__`, here and in the subpackages that PyTorch also has. Every
other module is private.
"""

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from engine import accelerator, autograd, backends, cuda, lazy, nn, optim, random, utils
from engine._tensor import Tensor
from engine.autograd.anomaly import is_anomaly_enabled
from engine.autograd.mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from engine.backend import device
from engine.dtypes import (
    bool,
    can_cast,
    dtype,
    finfo,
    float32,
    float64,
    get_default_dtype,
    iinfo,
    int32,
    int64,
    promote_types,
    set_default_dtype,
    uint8,
)
from engine.ops.activation import relu, sigmoid, tanh
from engine.ops.arithmetic import (
    abs,
    add,
    addcdiv,
    addcmul,
    div,
    lerp,
    mul,
    neg,
    pow,
    reciprocal,
    sign,
    square,
    sub,
)
from engine.ops.assembly import cat, diag, flip, repeat_interleave, roll, stack, tril, triu
from engine.ops.comparison import (
    allclose,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    eq,
    equal,
    ge,
    gt,
    isclose,
    isfinite,
    isinf,
    isnan,
    le,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    lt,
    ne,
)
from engine.ops.conversion import clone, memory_format
from engine.ops.creation import (
    BoolTensor,
    ByteTensor,
    DoubleTensor,
    FloatTensor,
    IntTensor,
    LongTensor,
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_numpy,
    full,
    full_like,
    is_tensor,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from engine.ops.einsum import einsum
from engine.ops.elementwise import result_type
from engine.ops.exponential import erf, exp, expm1, log, log1p, log2, log10, rsqrt, sqrt
from engine.ops.extremes import amax, amin, argmax, argmin, argsort, max, min, sort, topk
from engine.ops.gather import (
    bincount,
    gather,
    index_select,
    masked_select,
    nonzero,
    scatter,
    scatter_add,
    take,
)
from engine.ops.products import addmm, bmm, dot, matmul, mm, mv, outer
from engine.ops.random import (
    bernoulli,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    randperm,
)
from engine.ops.reduction import all, any, count_nonzero, cumsum, logsumexp, mean, prod, sum
from engine.ops.rounding import ceil, floor, floor_divide, remainder, round, trunc
from engine.ops.selection import (
    clamp,
    clamp_max,
    clamp_min,
    masked_fill,
    maximum,
    minimum,
    nan_to_num,
    where,
)
from engine.ops.softmax import log_softmax, softmax
from engine.ops.statistics import norm, std, var
from engine.ops.trigonometry import acos, asin, atan, atan2, cos, cosh, sin, sinh, tan
from engine.ops.views import (
    chunk,
    flatten,
    movedim,
    narrow,
    permute,
    reshape,
    select,
    split,
    squeeze,
    t,
    transpose,
    unbind,
    unflatten,
    unsqueeze,
)
from engine.printing import set_printoptions
from engine.random import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from engine.serialization import load, save
from engine.shapes import Size
from engine.threads import get_num_threads, set_num_threads
from engine.utils.dlpack import from_dlpack

if TYPE_CHECKING:
    from engine import vision
else:
    __getattr__ = lazy.submodules(__name__, "vision")

float, double, int, long = float32, float64, int32, int64
contiguous_format, preserve_format = memory_format.contiguous_format, memory_format.preserve_format
clip, concat, multiply, divide, subtract = clamp, cat, mul, div, sub
numel, is_floating_point, detach = Tensor.numel, Tensor.is_floating_point, Tensor.detach

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "Generator", "IntTensor",
    "LongTensor", "Size", "Tensor", "abs", "accelerator", "acos", "add", "addcdiv", "addcmul",
    "addmm", "all", "allclose", "amax", "amin", "any", "arange", "argmax", "argmin", "argsort",
    "as_tensor", "asin", "atan", "atan2", "autograd", "backends", "bernoulli", "bincount",
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "bmm", "bool", "can_cast", "cat",
    "ceil", "chunk", "clamp", "clamp_max", "clamp_min", "clip", "clone", "concat",
    "contiguous_format", "cos", "cosh", "count_nonzero", "cuda", "cumsum", "default_generator",
    "detach", "device", "diag", "div", "divide", "dot", "double", "dtype", "e", "einsum", "empty",
    "empty_like", "enable_grad", "eq", "equal", "erf", "exp", "expm1", "eye", "finfo", "flatten",
    "flip", "float", "float32", "float64", "floor", "floor_divide", "from_dlpack", "from_numpy",
    "full", "full_like", "gather", "ge", "get_default_dtype", "get_num_threads", "get_rng_state",
    "gt", "iinfo", "index_select", "inf", "inference_mode", "initial_seed", "int", "int32", "int64",
    "is_anomaly_enabled", "is_floating_point", "is_grad_enabled", "is_tensor", "isclose",
    "isfinite", "isinf", "isnan", "le", "lerp", "linspace", "load", "log", "log1p", "log2", "log10",
    "log_softmax", "logical_and", "logical_not", "logical_or", "logical_xor", "logsumexp", "long",
    "lt", "manual_seed", "masked_fill", "masked_select", "matmul", "max", "maximum", "mean",
    "memory_format", "min", "minimum", "mm", "movedim", "mul", "multinomial", "multiply", "mv",
    "nan", "nan_to_num", "narrow", "ne", "neg", "nn", "no_grad", "nonzero", "norm", "normal",
    "numel", "ones", "ones_like", "optim", "outer", "permute", "pi", "pow", "preserve_format",
    "prod", "promote_types", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like",
    "random", "randperm", "reciprocal", "relu", "remainder", "repeat_interleave", "reshape",
    "result_type", "roll", "round", "rsqrt", "save", "scatter", "scatter_add", "seed", "select",
    "set_default_dtype", "set_grad_enabled", "set_num_threads", "set_printoptions", "set_rng_state",
    "sigmoid", "sign", "sin", "sinh", "softmax", "sort", "split", "sqrt", "square", "squeeze",
    "stack", "std", "sub", "subtract", "sum", "t", "take", "tan", "tanh", "tensor", "topk",
    "transpose", "tril", "triu", "trunc", "uint8", "unbind", "unflatten", "unsqueeze", "utils",
    "var", "vision", "where", "zeros", "zeros_like",
]  # fmt: skip
