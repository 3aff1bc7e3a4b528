"""Every op, as expressions over the arrays in `inputs.py`. The generic tests all read this."""


def each(template, *values):
    return [template.replace("§", value) for value in values]


def lines(text):
    """Cases are separated by line breaks and by semicolons."""
    return [case.strip() for line in text.splitlines() for case in line.split(";") if case.strip()]


PAIRS = lines("""
    m § m2; m § v; col § v; s § m; s § s; none § v; m § 2; 2.5 § m; m § np.sqrt(2)
    np.float32(2) § m
    ties § ties[0]; wild § m; m § wild; edge § edge[:, None]
    ints § divisors; ints § 3; ints § 2.5; ints § m; small § ints; small § int0; bytes § 3
    bytes § small; ints § s; single § double; single § double0; ints § double0
""")


def operator(symbol):
    return [pair.replace("§", symbol) for pair in PAIRS]


def unary(name, domain="m"):
    return [f"t.{name}({domain})", f"{domain}.clone().{name}_()"] + [
        f"{x}.{name}()" for x in ("s", "none", "edge", "huge", "wild", "ints", "bytes")
    ]


def reduction(name, tuples=True, empty=True):
    cases = [f"t.{name}(cube)", f"cube.{name}(1)", f"cube.{name}(dim=-1, keepdim=True)"]
    cases += [f"s.{name}()", f"s.{name}(0)", f"none.{name}(1)"]
    cases += [f"{x}.{name}({dim})" for x in ("ties", "wild") for dim in ("", "0", "1")]
    cases += [f"cube.{name}((0, -1))", f"cube.{name}([2, 1], keepdim=True)"] * tuples
    return cases + [f"none.{name}()", f"none.{name}(0)"] * empty


ARITHMETIC = [
    *(case for symbol in "+-*/" for case in operator(symbol)),
    *(case for name in ("neg", "abs", "sign") for case in unary(name)),
    *lines("""
    -m; abs(m); mask + flags; mask * flags; mask * 2; mask / 2; mask * m; bytes - 8; mask + True
    t.add(m, v, alpha=-1.5); m.sub(2, alpha=3); ints.add(divisors, alpha=2); m.add(ints, alpha=0.5)
    m.clone().add_(v, alpha=2); m.clone().sub_(s); m.clone().mul_(m2); m.clone().div_(pos)
    single.clone().add_(double); ints.clone().mul_(2)
    t.add(ints, 2, out=t.zeros(0)); t.mul(ints, ints, out=ints.clone())
    pos ** m; m ** 2; m ** 3; pos ** -0.5; 2 ** m; m ** 0; m ** 1; edge ** 2; edge ** 0; edge ** 0.5
    edge.abs() ** edge[:, None]; 0 ** pos; ints ** 2; ints ** 0.5; ints ** divisors; wild ** 2
    pos.clone().pow_(m); t.pow(pos, exponent=s)
    """),
]

TRANSCENDENTAL = [*unary("exp"), *unary("log", "pos"), *unary("sqrt", "pos")]

COMPARISON = [
    *(case for symbol in ("==", "!=", "<", "<=", ">", ">=") for case in operator(symbol)),
    *lines("""
    mask & flags; mask | flags; mask ^ flags; ~mask; ints & 6; ~ints; True & mask
    ties.clone().eq_(1); wild.isnan(); ints.isnan(); ties.logical_not(); m == None
    t.equal(m, m); m.equal(m2); m.equal(v); wild.equal(wild)
    """),
]

SELECTION = lines("""
    t.where(mask, m, v); t.where(flags, m, 0); t.where(mask, 1, 2.5); t.where(mask, ints, s)
    t.where(mask, wild, m); m.masked_fill(flags, -1.5); m.masked_fill(mask, s)
    ints.masked_fill(mask, 2.7); m.clone().masked_fill_(mask, -inf); v.masked_fill(mask, 0)
""")

REDUCTION = [
    *reduction("sum"),
    *reduction("mean"),
    *(case for name in ("amax", "amin") for case in reduction(name, empty=False)),
    *(
        case
        for name in ("max", "min", "argmax", "argmin")
        for case in reduction(name, tuples=False, empty=False)
    ),
    *lines("""
    ints.sum(); small.sum(1); bytes.sum(); mask.sum(0); m.sum(dtype=t.float64); m.sum(())
    ints.mean(dtype=t.float32); ints.max(); ints.min(0); mask.max(); cube.sum_to_size(3, 1)
    m.max(1).values; m.max(1).indices; m.argmax(keepdim=True); (t.ones(50000, 2) * 0.1).mean(0)
    """),
]

VIEWS = lines("""
    cube.contiguous().view(4, -1); cube.view(2, 3, 2, 2); s.view(1, 1); none.view(2, 0, 3)
    cube.reshape(-1); t.reshape(cube, (6, 4)); m.t().reshape(12); m.contiguous().view_as(w[:3, :4])
    cube.flatten(); cube.flatten(1); t.flatten(cube, 0, -2); s.flatten(); none.flatten()
    col.squeeze(); col.squeeze(0); col[None].squeeze((0, -1)); s.squeeze(0); m.unsqueeze(-1)
    s.unsqueeze(0); m.t(); v.t(); s.t(); m.T; cube.mT; cube.transpose(0, -1); cube.permute(2, 0, 1)
    t.permute(cube, (1, -1, 0)); col.expand(2, 3, 4); col.expand(-1, 5); s.expand(2); v.expand_as(m)
    col.expand(3, 0); cube.narrow(2, 1, 2); cube.narrow(-2, -2, 2); m.split(2)
    m.split([1, 0, 3], 1)
    none.split(2); m.clone().t_(); col.clone().squeeze_(); m.clone().unsqueeze_(1)
    cube.clone().transpose_(0, 2); m.t().contiguous(); m.t().clone(); m.stride()
    (m.t() * 2).stride()
    (cube.permute(2, 0, 1) + u).stride(); (m2 + m).stride(); cube.mT.double().stride()
""")

INDEXING = [
    *each(
        "cube[§]",
        *lines("""
        0; -1, 2; 1, 2, 3; :, 1:; ..., ::2; None; 0, None, ..., None; 1:1; ...; (); 5:; -9:9:2
        [1, 0, 1]; :, rows; :, rows, rows; [0, 1], :, [3, 1]; 0, :, [1, 2]; :, grid; ..., flags
        :, mask; cube > 0; 1, mask; [[0], [1]], [0, 2]; []; :, [], 0; int0 - 2; True; False, 0
        np.array([1, 0]); np.int64(1); :, [True, False, True]; None, [1], None, 2; :, :int0
        """),
    ),
    *each(
        "put(m)[§",
        *lines("""
        0](v); :, 1](s); 1:, ::2](7); ...](v); 0](v[None]); 1, 2](s); mask](0); mask](s); [2, 0]](v)
        :, [3, 1]](m2[:, :2]); [0, 2], [1, 1]](v[:2]); 0](divisors); :, flags](col); None, 1](v)
        1, [0, 3]](v[:2]); m > 9](1.5); 0](m[1] * 2)
        """),
    ),
    *lines("s[...]; s[None]; none[:, 1]; put(ints)[0](2.9); put(mask)[1](1); m.take(grid)"),
]

PRODUCTS = lines("""
    m @ w; v @ w; m @ v; v @ v2; cube @ w; cube @ stack; m @ stack; v @ stack; cube @ v
    cube[:, None] @ stack; none @ w; none.t() @ none; ints @ ints.t(); t.mm(m, w); sq @ sq
    F.linear(m, w.t()); F.linear(cube, m2, u); F.linear(v, m, u); F.linear(none, m, u)
""")

WRITES = lines("""
    m.clone().copy_(v); m.clone().copy_(ints); ints.clone().copy_(m); t.zeros(3, 4).copy_(col)
    m.clone().fill_(2); m.clone().fill_(s); m.clone().zero_(); t.zeros(3, 1).expand(3, 2).fill_(1)
""")

CREATION = lines("""
    t.tensor(3); t.tensor(2.5); t.tensor([True]); t.tensor([[1, 2.5]]); t.tensor([]); t.tensor(m)
    t.tensor(np.ones(2)); t.tensor([1, 2], dtype=t.float64); t.tensor([s, s]); t.tensor(range(3))
    t.tensor([np.float32(1), 2]); t.tensor([np.float64(1), 2.0]); t.tensor([[], []])
    t.Tensor([[1, 2], [3, 4]]); t.Tensor(3, 4).size(1); t.Tensor(m.size()).dim(); t.Tensor()
    t.zeros(2, 3); t.ones((2,), dtype=t.int32); t.ones(()); t.zeros(size=(0, 2)); t.full((2,), 7)
    t.full([1, 2], 0.5); t.full((1,), True); t.arange(5); t.arange(1, 2, 0.3); t.arange(5, 0, -2)
    t.arange(0, 10, dtype=t.float32); t.arange(int0); t.arange(3.0); t.arange(2, 2)
    t.zeros_like(ints); t.ones_like(m, dtype=t.bool); t.full_like(m, 2); m.new_zeros(2, 1)
    ints.new_ones(2); m.new_full((2,), 3); m.new_tensor([1, 2]); t.as_tensor([1.5])
    m.double(); m.float(); m.long(); m.int(); pos.byte(); ties.bool(); m.to(ints); ints.type_as(m)
    m.to("cpu", t.float64); m.to(dtype=t.float32, copy=True); m.cpu(); m.tolist(); s.item(); len(m)
""")

ACTIVATIONS = [
    *(case for name in ("relu", "tanh", "sigmoid") for case in unary(name)),
    *each("F.softmax(§)", "cube, 1", "s, 0", "none, 0", "huge, -1", "wild, 1"),
    *each("F.log_softmax(§)", "cube, 1", "s, 0", "none, 0", "huge, -1", "wild, 1"),
    "F.relu(m.clone(), inplace=True)",
]

CONVOLUTION = lines("""
    F.conv2d(image, filters); F.conv2d(image, filters, b6, 2, 1); F.conv2d(image[0], filters, b6)
    F.conv2d(image, filters, stride=(3, 1), padding=(0, 2), dilation=(2, 3))
    F.conv2d(image, halves, b6, groups=2); F.conv2d(image, halves[:4, :1], padding=1, groups=4)
    F.conv2d(image, filters[..., :1, :1], stride=4); F.conv2d(image[:0], filters, b6)
    F.conv2d(image[:1], filters, padding=4)
""")

POOLING = [
    f"F.{name}({arguments})"
    for name in ("max_pool2d", "avg_pool2d")
    for arguments in lines("""
    image, 2; image, (2, 3); image, 3, 1; image, 3, 2, 1; image[0], 2; image, 1, 3; image[:0], 2
    flat, 2; flat, 2, 1; flat, 2, padding=1; flat, 3, 1, 1
    """)
]

LOSSES = lines("""
    F.mse_loss(m, m2); F.mse_loss(m, v, reduction="sum"); F.mse_loss(m, m2, reduction="none")
    F.mse_loss(v[None], t.arange(0, 4)); F.mse_loss(s, s * 2); F.mse_loss(none, none)
    F.cross_entropy(m, labels); F.cross_entropy(m, labels, reduction="none")
    F.cross_entropy(v, int0); F.cross_entropy(cube, grid, reduction="sum")
    F.cross_entropy(huge[None], labels[:1]); F.cross_entropy(none, labels[:0])
""")

CASES = [
    *ARITHMETIC, *TRANSCENDENTAL, *COMPARISON, *SELECTION, *REDUCTION, *VIEWS, *INDEXING,
    *PRODUCTS, *WRITES, *CREATION, *ACTIVATIONS, *CONVOLUTION, *POOLING, *LOSSES,
]  # fmt: skip

# Mistakes that PyTorch refuses too, each with a pattern that our message has to contain.
MISTAKES = {
    "m + u": r"add cannot broadcast shapes \(3, 4\) and \(3,\)",
    "m @ m": r"matmul: shapes \(3, 4\) and \(3, 4\)",
    "single @ double.t()": "matmul .* float32 and float64",
    "F.linear(m, w)": r"linear cannot take \(3, 4\) and \(4, 5\)",
    "m.view(5, -1)": r"view: shape \[5, -1\] is invalid for an input of size 12",
    "m.t().view(12)": "Use reshape",
    "(m.t() * 2).view(12)": "Use reshape",
    "m.sum(2)": r"sum got dim 2, but it must be in \[-2, 1\]",
    "m.sum((1, -1))": "same dimension twice",
    "ints.mean()": "mean needs a floating-point tensor but got engine.int64",
    "none.max()": r"max cannot take \(0, 4\)",
    "cube.t()": "Use transpose",
    "m.expand(3, 5)": "only sizes of 1 can grow",
    "m.permute(0, 0)": "each dimension",
    "m[3]": "Index 3 is out of bounds for dim 0",
    "m[[0, 3]]": "index 3 is out of bounds for size 3",
    "m[0, 0, 0]": "Too many indices",
    "m[::-1]": "Use flip",
    "m[v]": "not engine.float32",
    "m[flags]": r"mask of shape \(4,\)",
    "m[[0, 1], [0, 1, 2]]": "cannot broadcast",
    "put(m)[0](u)": r"cannot fit shape \(3,\) into shape \(4,\)",
    "m.add_(1)": "leaf tensor that requires grad",
    "m[0].zero_()": "view of a leaf",
    "m.t_()": "leaf tensor that requires grad",
    "v.clone().add_(m)": r"add_ cannot fit its result of shape \(3, 4\)",
    "ints.div_(2)": "div_ cannot store its engine.float32 result in a tensor of engine.int64",
    "t.zeros(1).expand(3).add_(1)": "share one memory location",
    "-mask": "neg is not defined for engine.bool",
    "ints ** -1": "negative power",
    "m + 'a'": "unsupported operand",
    "ints.requires_grad_()": "Only floating-point",
    "m.backward()": "only for scalar outputs",
    "m.backward(v)": r"gradient of shape \(4,\)",
    "ints.sum().backward()": "does not require grad",
    "m.numpy()": r"\.detach\(\)\.numpy\(\)",
    "m.item()": "12 elements",
    "bool(m)": "ambiguous",
    "t.tensor([[1], [2, 3]])": "one length",
    "t.tensor(['a'])": "needs numbers",
    "t.zeros(2.5)": "whole numbers",
    "t.zeros(-1)": "negative size",
    "t.arange(0, 3, -1)": "arange cannot get from 0 to 3",
    "m.to('gpu')": "Unknown device 'gpu'",
    "F.conv2d(image, halves)": "needs an input of 2 channels, not 4",
    "F.conv2d(m, filters)": r"conv2d needs an input of \(N, C, H, W\)",
    "F.conv2d(image[..., :1], filters)": "3×2 window does not fit in a 7×1 image",
    "F.max_pool2d(image, 2, padding=2)": "at most half",
    "F.cross_entropy(m, labels + 1)": "index 4 is out of bounds for size 4",
    "F.cross_entropy(m, rows)": r"\(3, 4\) and \(4,\)",
    "F.mse_loss(m, m, reduction='max')": "reduction must be",
}
