"""Operations on tensors."""

from tests.engine.table.notation import each, lines, unary

PAIRS = lines("""
    m § m2; m § v; col § v; s § m; s § s; none § v; m § 2; 2.5 § m; m § np.sqrt(2)
    np.float32(2) § m
    ties § ties[0]; wild § m; m § wild; edge § edge[:, None]
    ints § divisors; ints § 3; ints § 2.5; ints § m; small § ints; small § int0; bytes § 3
    bytes § small; ints § s; single § double; single § double0; ints § double0
""")


def operator(symbol):
    return [pair.replace("§", symbol) for pair in PAIRS]


def reduction(name, tuples=True, empty=True):
    cases = [f"t.{name}(cube)", f"cube.{name}(1)", f"cube.{name}(dim=-1, keepdim=True)"]
    cases += [f"s.{name}()", f"s.{name}(0)", f"none.{name}(1)"]
    cases += [f"{x}.{name}({dim})" for x in ("ties", "wild") for dim in ("", "0", "1")]
    if tuples:
        cases += [f"cube.{name}((0, -1))", f"cube.{name}([2, 1], keepdim=True)"]
    return [*cases, f"none.{name}()", f"none.{name}(0)"] if empty else cases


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

FUNCTIONS = [
    *(
        case
        for name in [
            "exp",
            "expm1",
            "erf",
            "sin",
            "cos",
            "tan",
            "atan",
            "sinh",
            "cosh",
            "square",
            "floor",
            "ceil",
            "round",
            "trunc",
        ]
        for case in unary(name)
    ),
    *(
        case
        for name in ["sqrt", "rsqrt", "reciprocal", "log", "log1p", "log2", "log10", "asin", "acos"]
        for case in unary(name, "unit")
    ),
    *lines("""
    t.atan2(m, v); edge.atan2(edge[:, None]); ints.atan2(divisors); m.clone().atan2_(m2)
    m.round(decimals=2); (m * 100).round(decimals=-1); t.lerp(m, m2, 0.25); m.lerp(v, unit)
    m.clone().lerp_(m2, 1); t.addcmul(m, m2, v, value=0.5); m.clone().addcmul_(col, v)
    ints.addcmul(ints, divisors, value=2); t.addcdiv(m, m2, pos, value=-2); +m
    m.clone().addcdiv_(v, pos)
    """),
]

DIVISION = lines("""
    m % pos; m % -0.7; 2 % pos.detach(); ints % divisors; ints % 2.5; edge % 1; wild % 2; bytes % 7
    huge % 7
    ints // divisors; ints // 2.5; 7 // divisors; edge.detach() // 0; m.detach() // pos.detach()
    m.clone().remainder_(pos); ints.clone().floor_divide_(2); t.tensor(1.0) // 0.1
    t.div(m, pos, rounding_mode="floor"); m.div(-0.3, rounding_mode="trunc")
    ints.div(divisors, rounding_mode="floor"); ints.div(divisors, rounding_mode="trunc")
    ints.clone().div_(2, rounding_mode="trunc"); wild.div(2, rounding_mode="floor")
""")

COMPARISON = [
    *(case for symbol in ("==", "!=", "<", "<=", ">", ">=") for case in operator(symbol)),
    *lines("""
    mask & flags; mask | flags; mask ^ flags; ~mask; ints & 6; ~ints; True & mask
    ties.clone().eq_(1); wild.isnan(); ints.isnan(); ties.logical_not(); m == None
    t.equal(m, m); m.equal(m2); m.equal(v); wild.equal(wild); wild.isinf(); wild.isfinite()
    ints.isfinite(); t.logical_and(mask, flags); ties.logical_or(ints); wild.logical_xor(mask)
    mask.clone().logical_and_(flags); ints.clone().logical_not_(); t.isclose(m, m + 1e-6)
    wild.isclose(wild); wild.isclose(wild, equal_nan=True); m.isclose(m2, rtol=0.5, atol=0.1)
    ints.isclose(divisors, atol=2); t.allclose(m, m); m.allclose(m2); none.allclose(none); 9 in ints
    """),
]

SELECTION = lines("""
    t.where(mask, m, v); t.where(flags, m, 0); t.where(mask, 1, 2.5); t.where(mask, ints, s)
    t.where(mask, wild, m); m.masked_fill(flags, -1.5); m.masked_fill(mask, s)
    ints.masked_fill(mask, 2.7); m.clone().masked_fill_(mask, -inf); v.masked_fill(mask, 0)
    t.where(mask); m.where(mask, v); t.maximum(m, v); t.minimum(col, v); t.max(m, m2); m.min(v)
    ties.maximum(ties[0]); ties.minimum(ties[2]); wild.maximum(m); m.minimum(wild); ints.maximum(m)
    m.clamp(-0.5, 0.5); m.clamp(min=0); t.clamp(m, max=v); m.clamp(-pos, unit); m.clamp(1, -1)
    edge.clamp(-0.5, 1); edge.clamp(min=0); edge.clamp(max=0); wild.clamp(0, 2); ints.clamp(0, 3)
    ties.clamp(ties[2], ties[0] + 4); ints.clamp(0.5); m.clone().clamp_(0, 1); m.clip(0, 1)
    m.clamp_min(0.1); m.clamp_max(0.1); m.clamp(unit, -pos); edge.clamp(0.5, 0.5)
    wild.nan_to_num(); wild.clone().nan_to_num_(1, 2, -3); ints.nan_to_num(); t.nan_to_num(m)
""")

REDUCTION = [
    *reduction("sum"),
    *(case for name in ("mean", "var", "std", "any", "all") for case in reduction(name)),
    *(case for case in reduction("prod", tuples=False) if "wild" not in case),
    *(
        f"{x}.norm({p}{rest})"
        for x, rest in [("cube", ""), ("cube", ", (0, 2), True"), ("ties", ", 1"), ("(0 * m)", "")]
        for p in ("2", "1", "3", "0.5", "inf", "-inf", "-1")
    ),
    *lines("""
    t.norm(m); m.norm(dim=0); m.norm("fro", dim=(0, 1)); none.norm(); s.norm(); ints.prod(0)
    m.var(correction=0); m.var(1, False); m.std(0, correction=2); m.std(unbiased=False)
    m.var(False)
    m.detach().var(0, correction=5); ties.detach().norm(0, 1); wild.detach().norm(0)
    t.logsumexp(cube, (0, 2)); m.logsumexp(1, True); huge.logsumexp(0)
    wild.logsumexp(1); none.logsumexp(0); s.logsumexp(0); ints.logsumexp(1); t.cumsum(cube, 1)
    s.cumsum(0); none.cumsum(0); mask.cumsum(-1); small.cumsum(1); wild.cumsum(1); bytes.any()
    m.clone().cumsum_(0); ties.count_nonzero(); t.count_nonzero(ints, (0,)); mask.all(1)
    mask.prod()
    m.sum(axis=0, keepdims=True); m.argmax(axis=1); t.sort(m); cube.sort(1, True); s.sort()
    ties.sort(stable=True); ties.sort(descending=True, stable=True); wild.sort(stable=True)
    wild.argsort(dim=1, descending=True, stable=True); t.argsort(m, 0); none.sort(0); ints.sort(0)
    t.topk(m, 2); cube.topk(1, 1, largest=False); m.topk(0); s.topk(1); ties.topk(3).values.detach()
    m.topk(4, -1, True, True); wild[1].topk(2)
    """),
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
    m.split([1, 0, 3], 1); m.split(split_size=3, dim=1); t.split(m, split_size_or_sections=2)
    none.split(2); m.clone().t_(); col.clone().squeeze_(); m.clone().unsqueeze_(1)
    cube.clone().transpose_(0, 2); m.t().contiguous(); m.t().clone(); m.stride()
    (m.t() * 2).stride()
    cube.mT[[0, 0]].stride(); cube.permute(2, 1, 0)[:, rows].stride()
    (cube.permute(2, 0, 1) + u).stride(); (m2 + m).stride(); cube.mT.double().stride()
""")

ASSEMBLY = lines("""
    m.unflatten(1, (2, -1)); t.unflatten(cube, -2, [3, 1]); cube.movedim(0, -1); s.movedim(0, 0)
    t.movedim(cube, (0, 1), (2, 0)); cube.select(1, -1); m.chunk(3, 1); m.chunk(2); none.chunk(2)
    cube.unbind(1); t.unbind(v); t.cat([m, m2]); t.cat((m, col, m), -1); t.cat([none, m])
    t.cat([ints, m]); t.cat([t.tensor([]), m]); t.cat([m]); t.cat([m, m2], axis=1); t.stack([s, s])
    t.stack([m, m2], 2); t.stack((v, divisors), -2); v.repeat(2); m.repeat(2, 1, 3); s.repeat(2, 2)
    m.repeat(0, 1); m.repeat((1, 1)); m.repeat_interleave(2); m.repeat_interleave(rows, dim=1)
    t.repeat_interleave(rows); cube.repeat_interleave(2, -2); s.repeat_interleave(3); m.flip(0)
    t.flip(cube, (0, -1)); s.flip(0); none.flip([0]); m.flip(()); m.roll(5); cube.roll(-1, 1)
    t.roll(m, (1, 6), (0, 1)); none.roll(1, 0); s.roll(1); m.tril(); cube.triu(1); wild.tril(-1)
    mask.triu(); m.clone().triu_(-1); none.tril(); v.diag(); v.diag(-2); m.diag(); m.diag(2)
    t.diag(m, -5); divisors.diag(1)
""")

GATHERING = lines("""
    m.gather(0, grid); t.gather(m, -1, grid[:1, :2]); m.gather(1, labels[:, None])
    v.gather(0, int0)
    s.gather(0, int0 * 0); m.gather(0, grid[:0]); m.scatter(0, grid[:1], m2[:1])
    m.scatter(1, grid, 7)
    m.clone().scatter_(1, labels[:, None], col); m.scatter(0, grid, value=-1.5)
    t.scatter_add(m, 0, grid, m2[1:]); ints.clone().scatter_add_(1, grid, ints)
    m.index_select(0, rows)
    t.index_select(cube, -1, int0); m.index_select(1, rows.int()); m.index_select(0, rows[:0])
    m.masked_select(mask); v.masked_select(mask); s.masked_select(s > -9); ties.nonzero()
    t.nonzero(mask, as_tuple=True); s.nonzero(); none.nonzero(); wild.nonzero()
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
    t.bmm(cube, stack); m.mv(v); v.dot(v2); divisors.dot(rows); t.outer(u, v); u.outer(divisors)
    t.addmm(w[0], m, w); col.addmm(m, w, beta=0.5, alpha=-2); t.addmm(wild, m, sq, beta=0)
    m.clone().addmm_(m2, sq)
""")

EINSUM = each(
    "t.einsum(§)",
    *lines("""
    "ij,jk->ik", m, w; "ij,jk", m, w; "ji", m; "ii", sq; "ii->i", sq; "i,i", v, v2; "i,j->ji", u, v
    "bij, bjk -> bki", cube, stack; "...j,jk", cube, w; "...ij,...jk->...ik", m, stack; "->", s
    "ij,ij,j->i", m, m2, v; "ijk->", cube; "ij,ij->ij", col, m; ",ij", s, m; "a...->...", cube
    "ij,kj", [ints, ints]; "ij,jk", none, w; "bhqd,bhkd->bhqk", image, image; "Ba,aA", m, w
    "iji->j", stack[:, :, :2]; "ij,jk,kl->il", m, sq, w
    """),
)

WRITES = lines("""
    m.clone().copy_(v); m.clone().copy_(ints); ints.clone().copy_(m); t.zeros(3, 4).copy_(col)
    (x := v.clone()).fill_(x[1]); (x := m.clone())[:, 0].add_(x[:, 1]); (x := v * 1).add_(x[:])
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
    t.eye(3); t.eye(2, 3, dtype=t.int64); t.eye(0); t.linspace(0, 1, 5); t.linspace(2, -1, 1)
    t.linspace(0, 7, 4, dtype=t.int64); t.linspace(0, 1, 0); t.FloatTensor([1, 2]); t.is_tensor(m)
    t.LongTensor([[1], [2]]); ints.type(t.FloatTensor); m.type(t.int32); t.numel(m)
    isinstance(ints, t.LongTensor); t.finfo(t.float32).min; t.iinfo(t.uint8).max
    t.randint(3, 4, (2,)); t.randint(1, (2, 1)); t.randint(high=1, size=()); t.randint_like(m, 1)
    t.randint(2, 3, size=[1], dtype=t.float32); t.normal(2, 0, (3,)); t.normal(m.detach(), 0)
    t.bernoulli(mask.float()); ints.clone().bernoulli_(1); t.eye(3).multinomial(1); t.randperm(1)
    t.multinomial(t.eye(3)[1], 4, replacement=True); ints.clone().random_(2, 3)
""")

CASES = [
    *ARITHMETIC, *FUNCTIONS, *DIVISION, *COMPARISON, *SELECTION, *REDUCTION, *VIEWS, *ASSEMBLY,
    *GATHERING, *INDEXING, *PRODUCTS, *EINSUM, *WRITES, *CREATION,
]  # fmt: skip

CASES += lines(
    "t.bincount(rows); labels.bincount(minlength=7); rows[:0].bincount(); bytes.bincount()"
)
CASES += lines("(s.detach() * 0 + 1) // 0.1; (s.detach() * 0 + 1) % 0.1; huge.detach() % 7")

MISTAKES = {
    "t.bincount(v)": "vector of integers",
    "t.bincount(divisors)": "negative",
    "ints // 0": "integer division by zero",
    "ints % (divisors * 0)": "integer division by zero",
    "m.div(2, rounding_mode='up')": "rounding_mode",
    "m.clamp()": "at least one of min and max",
    "t.where(ints, m, m)": "where needs a boolean tensor but got engine.int64",
    "ints.var()": "var needs a floating-point tensor",
    "m.topk(5)": r"topk cannot take 5 from dim -1 of shape \(3, 4\)",
    "t.cat([m, w])": r"cat cannot take \(3, 4\) and \(4, 5\)",
    "t.cat(m)": "list or a tuple",
    "t.cat([s, s])": "cat cannot take",
    "t.stack([m, v])": r"one shape but got \(3, 4\) and \(4,\)",
    "m.repeat(2)": "each dimension",
    "m.repeat_interleave(labels, 1)": "one for each slice",
    "m.unflatten(1, (3, -1))": "unflatten: shape",
    "m.gather(0, rows)": "as many dimensions",
    "m.gather(0, -grid)": "gather: index -2 is out of bounds",
    "m.gather(0, m)": "integer indices",
    "m.scatter(0, grid, v)": "covers the index",
    "m.index_select(0, labels)": "index_select: index 3 is out of bounds for size 3",
    "t.mm(cube, w)": "mm needs 2-D and 2-D tensors",
    "t.bmm(cube, stack[:1])": "stacks of one length",
    "t.einsum('ij,jk', m, m)": "the sizes 4 and 3 stand for one subscript",
    "t.einsum('ij->k', m)": "each subscript of the result",
    "t.einsum('i', m)": "does not describe 2 dimensions",
    "t.randint(3, 3, (1,))": "less than high",
    "t.multinomial(m, 1)": "at least 0",
    "t.bernoulli(m)": "between 0 and 1",
    "m.sum(colour=1)": "colour",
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
    "(x := v.clone())[1:].copy_(x[:-1])": "yet to read",
    "(x := v.clone()).sub_(x[0])": "yet to read",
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
}
