"""Activation functions."""

from tests.engine.table.notation import each, lines, unary

EVERYWHERE = [
    case
    for call in lines("""
    F.leaky_relu(§); F.leaky_relu(§, -1.5); F.prelu(§, s); F.elu(§); F.elu(§, 0.3); F.silu(§)
    F.gelu(§); F.gelu(§, approximate="tanh"); F.softplus(§); F.softplus(§, 2, 1); F.logsigmoid(§)
    F.mish(§); F.hardswish(§); F.relu6(§); F.selu(§); F.celu(§, 0.5); F.hardtanh(§)
    F.hardshrink(§); F.softshrink(§); F.tanhshrink(§); F.softsign(§)
    F.threshold(§, 0.5, -2); F.rrelu(§); F.softmin(§, 0)
    """)
    for case in each(call, "m", "s", "none", "edge", "huge")
]

# PyTorch's own results for ELU's derivative at NaN and for GELU at +inf change with the dtype.
NOT_FINITE = lines("""
    F.leaky_relu(wild); F.prelu(wild, v); F.silu(wild); F.softplus(wild); F.logsigmoid(wild[1:])
    F.elu(wild[1:]); F.elu(wild.detach()); F.gelu(wild[::2]); F.gelu(wild, approximate="tanh")
    F.logsigmoid(wild.detach()); F.mish(wild); F.hardswish(wild[1:]); F.hardswish(wild.detach())
    F.relu6(wild[1:]); F.relu6(wild.detach())
""")

# `edge * 6` has elements on the kinks: at 0 and 6, and at −3 and 3.
KINKS = lines("""
    F.relu6(edge * 6); F.hardswish(edge * 6); F.relu6(m * 5); F.hardswish(m * 3); F.mish(m * 10)
""")

SETTINGS = lines("""
    F.prelu(cube, u); F.prelu(image, v); F.prelu(m, v); F.prelu(v, u[:1]); F.prelu(none, v)
    F.softplus(m, beta=-2); F.softplus(edge, threshold=1); F.leaky_relu(m, np.float64(0.2))
    F.elu(m, np.float64(2)); F.softplus(m, np.float64(2))
    F.relu(m.clone(), inplace=True); F.leaky_relu_(m.clone(), 0.2); F.elu_(m.clone(), 2)
    [F.leaky_relu(x := m * 1, 0.2, True) is x, x]; [F.elu(x := m * 1, 2, True) is x, x]
    [F.silu(x := m * 1, inplace=True) is x, x]; [F.silu((x := m * 1)[1], inplace=True), x]
    [F.mish(x := m * 1, True) is x, x]; [F.hardswish(x := m * 3, inplace=True) is x, x]
    [F.relu6(x := m * 5, True) is x, x]; F.relu6(ints); F.relu6(bytes)
    F.celu(m, -2); F.hardtanh(ints, -2.5, 4); F.threshold(ints, 2, 9); F.softshrink(m, 0)
    F.glu(m); F.glu(image, 1); F.glu(none, 0); F.rrelu(m, 0.5, 0.5, True); F.softsign(ints)
    F.selu_(m * 1); F.celu_(m * 1, 2); F.hardtanh_(m * 1, 0, 0.5); F.threshold_(m * 1, 0, 1)
    F.rrelu_(m * 1, 0.1, 0.3)
""")

# In float32, because PyTorch's derivative is a float32 sixth even for float64.
HARDSIGMOID = lines("""
    F.hardsigmoid(m.float() * 3); F.hardsigmoid(edge.float() * 6); F.hardsigmoid(huge.float())
    [(layer := nn.Hardsigmoid(True))(x := m.float() * 3) is x, x, repr(layer)]
""")

SOFTMAX = [
    f"F.{name}({arguments})"
    for name in ("softmax", "log_softmax")
    for arguments in lines("""
    cube, 1; s, 0; none, 0; huge, -1; wild, 1; s; v; m; cube; image; ints, 1, dtype=t.float64
    """)
]

CASES = [
    *(case for name in ("relu", "tanh", "sigmoid") for case in unary(name)),
    *EVERYWHERE,
    *NOT_FINITE,
    *KINKS,
    *SETTINGS,
    *HARDSIGMOID,
    *SOFTMAX,
    *each("§(cube, -1)", "t.softmax", "t.log_softmax", "t.Tensor.softmax", "t.Tensor.log_softmax"),
]

MODULES = lines("""
    ReLU() <- m; ReLU(inplace=True) <- m * 1; Tanh() <- m; Sigmoid() <- m
    LeakyReLU() <- m; LeakyReLU(0.2, True) <- m * 1; PReLU() <- m; PReLU(4, 0.1) <- image
    ELU() <- m; ELU(0.5, True) <- m * 1; SiLU() <- m; SiLU(True) <- m * 1
    Mish() <- m; Mish(True) <- m * 1; Hardswish() <- m * 3; Hardswish(True) <- m * 3
    ReLU6() <- m * 5; ReLU6(inplace=True) <- m * 5
    GELU() <- m; GELU("tanh") <- m; Softplus() <- m; Softplus(2, 1) <- m
    Softmax(0) <- m; Softmax() <- cube; LogSoftmax(dim=-1) <- cube; LogSoftmax() <- image
    Softmin(1) <- m; Softmax2d() <- image; SELU() <- m; SELU(True) <- m * 1; CELU(2, True) <- m * 1
    Hardtanh() <- m; Hardtanh(0, 2, True) <- m * 1; Hardshrink() <- m
    Softshrink(0.2) <- m; Tanhshrink() <- m; Softsign() <- m; LogSigmoid() <- m; GLU(0) <- cube
    Threshold(0.1, 5) <- m; RReLU().eval() <- m; RReLU(0.25, 0.25, True) <- m * 1
""")

MISTAKES = {
    "F.gelu(m, approximate='erf')": "'none' or 'tanh', not 'erf'",
    "F.gelu(ints)": "gelu needs a floating-point tensor but got .*int64",
    "F.leaky_relu(ints)": "leaky_relu needs a floating-point tensor",
    "F.mish(ints)": "mish needs a floating-point tensor",
    "F.hardswish(ints)": "hardswish needs a floating-point tensor",
    "F.relu6(mask)": "relu6 needs numbers but got a boolean tensor",
    "F.elu(m, inplace=True)": "leaf",
    "F.prelu(m, u)": r"each of the 4 channels of \(3, 4\), but got .* \(3,\)",
    "F.prelu(m, double0)": "float32 weight.* but got .*float64",
    "F.glu(m, 0)": r"cannot halve dim 0 of shape \(3, 4\)",
    "F.celu(m, 0)": "alpha of 0",
    "F.hardtanh(m, 1, 0)": "min_val ≤ max_val",
    "F.softshrink(m, -1)": "lambd of 0 or more",
    "F.rrelu(m, 1, 0)": "lower ≤ upper",
    "nn.Softmax2d()(m)": r"Softmax2d needs an input of \(N, C, H, W\)",
    "F.softmax(m, 2)": "softmax got dim 2",
}
